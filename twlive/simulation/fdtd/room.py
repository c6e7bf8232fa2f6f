"""The paper's simulated room (III-A): ten line sources at 7.5 GHz, and three 30 cm walls."""

from dataclasses import dataclass, replace

import numpy as np

from twlive.sensor.antennas import LIGHT_M_S
from twlive.simulation.fdtd.cache import cached
from twlive.simulation.fdtd.masonry import Inserts, Masonry
from twlive.simulation.fdtd.medium import Grid, Medium, nodes_m
from twlive.simulation.fdtd.solver import in_threads, response
from twlive.support.arrays import Complexes

CARRIER_HZ = 7.5e9
CELL_M = 0.004
"""A tenth of a wavelength."""
ELEMENT_M = (np.arange(10) - 4.5) * 5 * CELL_M
"""The elements' places along x and, in the planar array, along y."""
ARRAY_Z_M = 0.5

_RINGING_M = 1.5
"""Travel allowed for the wall's delay and its inner echoes, beyond the room's diagonal."""

# Brick in ITU-R P.2040, with its conductivity at 1 GHz, which gives about the paper's 12 dB. A
# wider spread would turn the phase by more than a first-order method can follow.
BRICK = Masonry(1.0, 0.3, permittivity=3.91, conductivity_s_m=0.0238, spread=(0.005, 0.05))
WALLS = {
    "dielectric": BRICK,
    "reinforced": replace(BRICK, inserts=(Inserts("rods", 0.2, 0.02, depth_m=0.15),)),
    "air_gaps": replace(BRICK, inserts=(Inserts("gaps", 0.2, 0.14, depth_m=0.15, length_m=0.2),)),
}
"""Each is its own mirror image about x = 0, so five sources give all ten."""


@dataclass(frozen=True)
class Domain:
    """The part of the room that is simulated: by default, all of it."""

    half_width_m: float = 1.0
    near_m: float = 0.0
    far_m: float = 4.0

    @property
    def grid(self) -> Grid:
        """Rows are λ/10 apart in air and λ/20 in the wall. Columns cross both, so they are λ/20."""
        rows_m = [
            nodes_m(self.near_m, BRICK.front_m, CELL_M)[:-1],
            nodes_m(BRICK.front_m, BRICK.back_m, CELL_M / 2)[:-1],
            nodes_m(BRICK.back_m, self.far_m, CELL_M),
        ]
        columns_m = nodes_m(-self.half_width_m, self.half_width_m, CELL_M / 2)
        return Grid.around(columns_m, np.concatenate(rows_m))

    @property
    def kept(self) -> Grid:
        """Where fields are kept: every fifth of a wavelength."""
        across_m = nodes_m(-self.half_width_m, self.half_width_m, 2 * CELL_M)
        return Grid(across_m, nodes_m(self.near_m, self.far_m, 2 * CELL_M))

    def medium(self, wall: Masonry | None) -> Medium:
        """A wall's materials are offset so that the carrier has their true speed and loss.

        Yee's grid slows a wave by 1.4 % here, which across 15 wavelengths of wall would be enough
        to move its inner echoes by 0.4 of a cycle.
        """
        if wall is None:
            return Medium.empty(self.grid)
        per_m = CARRIER_HZ / LIGHT_M_S
        cycles = np.sqrt(wall.permittivity) * per_m * CELL_M / 2
        slowing = np.sinc(cycles) / np.sinc(per_m * self.grid.longest_step_m)
        return replace(
            wall,
            permittivity=wall.permittivity * slowing**2,
            conductivity_s_m=wall.conductivity_s_m * np.sinc(2 * cycles),
        ).on(self.grid)

    def fields(self, wall: Masonry | None) -> Complexes:
        """(layers, elements, rows, columns) on `kept`: the mean and, with a wall, its deviation."""
        left = cached(lambda: self._left_fields(wall), self, wall)
        return np.concatenate([left, left[:, ::-1, :, ::-1]], axis=1)

    def _left_fields(self, wall: Masonry | None) -> Complexes:
        grid, kept, medium = self.grid, self.kept, self.medium(wall)
        travel_m = float(np.hypot(self.half_width_m, self.far_m - ARRAY_Z_M)) + _RINGING_M
        rows = [grid.node(0.0, z_m)[0] for z_m in kept.z_m]
        at = np.ix_(rows, [grid.node(x_m, 0.0)[1] for x_m in kept.x_m])

        def run(x_m: float) -> Complexes:
            return response(medium, (x_m, ARRAY_Z_M), np.array([CARRIER_HZ]), travel_m, at)[..., 0]

        return np.stack(in_threads(run, ELEMENT_M[:5].tolist()), axis=1)
