"""Walls as a builder would describe them, and their materials on a grid."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from twlive.simulation.fdtd.medium import Grid, Medium
from twlive.support.arrays import Reals


@dataclass(frozen=True)
class Inserts:
    """A row of upright metal rods or air gaps, repeating along x."""

    kind: Literal["rods", "gaps"]
    pitch_m: float
    width_m: float
    """A rod's diameter, or a gap's extent along x."""
    depth_m: float
    """From the wall's front face to their centres."""
    length_m: float = 0.0
    """A gap's extent along z."""
    offset_m: float = 0.0
    """The x of one of their centres."""


@dataclass(frozen=True)
class Masonry:
    """A slab across the beam, endless in x and y."""

    front_m: float
    thickness_m: float
    permittivity: float
    conductivity_s_m: float
    inserts: tuple[Inserts, ...] = ()
    spread: tuple[float, float] | None = None
    """Standard deviations of permittivity and conductivity, as shares of their means."""

    @property
    def back_m(self) -> float:
        return self.front_m + self.thickness_m

    def on(self, grid: Grid) -> Medium:
        """A cell that a face cuts gets the mean by area, which keeps the scheme second order."""
        solid = np.outer(_share(grid.z_m, self.front_m, self.back_m), np.ones_like(grid.x_m))
        metal = np.zeros(grid.shape, bool)
        for row in self.inserts:
            z_m = grid.z_m - self.front_m - row.depth_m
            turns = np.round((grid.x_m - row.offset_m) / row.pitch_m)
            x_m = grid.x_m - row.offset_m - turns * row.pitch_m
            if row.kind == "rods":
                metal |= np.hypot(x_m, z_m[:, None]) <= row.width_m / 2
            else:
                across = np.clip((row.width_m / 2 - np.abs(x_m)) / grid.width_m + 0.5, 0, 1)
                solid -= np.outer(_share(z_m, -row.length_m / 2, row.length_m / 2), across)
        means = np.array([self.permittivity, self.conductivity_s_m])
        return Medium(
            grid,
            permittivity=1 + (self.permittivity - 1) * solid,
            conductivity_s_m=self.conductivity_s_m * solid,
            metal=metal,
            spread=None if self.spread is None else np.multiply.outer(means * self.spread, solid),
        )


def _share(nodes_m: Reals, low_m: float, high_m: float) -> Reals:
    """How much of each node's cell lies between `low_m` and `high_m`."""
    edges_m = np.concatenate([nodes_m[:1], (nodes_m[:-1] + nodes_m[1:]) / 2, nodes_m[-1:]])
    return np.asarray(np.diff(edges_m.clip(low_m, high_m)) / np.diff(edges_m))
