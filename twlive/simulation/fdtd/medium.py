"""The grid, what fills it, and the update's coefficients that follow from them."""

from dataclasses import dataclass

import numpy as np

from twlive.simulation.fdtd.kernels import Stencil
from twlive.support.arrays import Bools, Reals

IMPEDANCE_OHM = 376.730313
PML_CELLS = 12


@dataclass(frozen=True)
class Grid:
    """Where E is sampled, the PML included. Columns are evenly spaced; rows need not be."""

    x_m: Reals
    z_m: Reals

    @classmethod
    def around(cls, x_m: Reals, z_m: Reals) -> "Grid":
        """These nodes, and a PML outside them whose cells mirror the outermost ones."""
        return cls(*(np.pad(axis, PML_CELLS, "reflect", reflect_type="odd") for axis in (x_m, z_m)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.z_m), len(self.x_m)

    @property
    def width_m(self) -> float:
        """Of one cell."""
        return float(self.x_m[1] - self.x_m[0])

    @property
    def longest_step_m(self) -> float:
        """Just inside Courant's limit, in metres of light travel."""
        return 0.99 / float(np.hypot(1 / self.width_m, 1 / np.diff(self.z_m).min()))

    def node(self, x_m: float, z_m: float) -> tuple[int, int]:
        """The nearest row and column."""
        return int(np.abs(self.z_m - z_m).argmin()), int(np.abs(self.x_m - x_m).argmin())


@dataclass(frozen=True)
class Medium:
    """The materials on a grid. Every array is (rows, columns)."""

    grid: Grid
    permittivity: Reals
    """Relative."""
    conductivity_s_m: Reals
    metal: Bools
    spread: Reals | None = None
    """(2, rows, columns): the standard deviations of the two above, for a stochastic run."""

    @classmethod
    def empty(cls, grid: Grid) -> "Medium":
        return cls(grid, np.ones(grid.shape), np.zeros(grid.shape), np.zeros(grid.shape, bool))

    def stencil(self, step_m: float) -> Stencil:
        """The coefficients for a time step of `step_m` / c.

        Smith and Furse's update for E's standard deviation is E's own update, driven by the mean
        field wherever the material is uncertain. Their correlation coefficients are all taken as
        1. That is exact, to first order, for a wall whose cells vary together, and is their upper
        bound for any other.
        """
        per_siemens = IMPEDANCE_OHM * step_m / 2
        loss = per_siemens * self.conductivity_s_m
        gain = np.where(self.metal, 0, 1 / (self.permittivity + loss))
        gain[0] = gain[:, -1] = 0
        spread = np.zeros((2, *self.grid.shape)) if self.spread is None else self.spread
        drive = gain * (np.multiply.outer([1, -1], spread[0]) - per_siemens * spread[1])
        return Stencil(
            keep=(gain * (self.permittivity - loss)).astype(np.float32),
            gain=gain.astype(np.float32),
            along_x=_along(self.grid.x_m, step_m),
            along_z=_along(self.grid.z_m, step_m),
            drive=drive.astype(np.float32),
            uncertain=np.asarray(drive.any(axis=(0, 2))),
        )


def nodes_m(start_m: float, stop_m: float, cell_m: float) -> Reals:
    """The multiples of `cell_m` from about `start_m` to about `stop_m`."""
    return np.arange(round(start_m / cell_m), round(stop_m / cell_m) + 1) * cell_m


def _along(axis_m: Reals, step_m: float) -> Reals:
    """One axis of a `Stencil`. The PML's profile is cubic, up to the usual 3.2 nepers a cell."""
    place = np.arange(len(axis_m)) + np.array([[0.0], [0.5]])
    depth = np.maximum(PML_CELLS - place, place - (len(axis_m) - 1 - PML_CELLS)).clip(min=0)
    cells_m = np.array([np.gradient(axis_m), np.diff(axis_m, append=2 * axis_m[-1] - axis_m[-2])])
    loss = 3.2 * (depth / PML_CELLS) ** 3 * step_m / cells_m / 2
    return np.array([1 - loss, step_m / cells_m] / (1 + loss), np.float32)
