"""Which gates are searched for people, and how a gate and a wavefront give a place."""

from typing import NamedTuple

import numpy as np

from twlive.imaging.settings import ImagingSettings
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import ARRAY_CENTRE_M, PITCH_M
from twlive.sensor.mounting import Mounting
from twlive.support.arrays import Reals

_BODY_DEPTH_M = 0.25
"""A body's echo reaches this far each way from its middle."""


class Geometry(NamedTuple):
    gates: slice
    """Those that are searched. The scene counts its gates from the first of them."""
    first_m: float
    step_m: float
    elements: int
    wavelength_m: float
    board_to_room: Reals | None
    """None where directions cannot be trusted."""

    @classmethod
    def of(
        cls,
        transform: RangeTransform,
        wavelength_m: float,
        mounting: Mounting,
        imaging: ImagingSettings,
    ) -> "Geometry":
        range_m = transform.range_m
        searched = (imaging.min_range_m <= range_m) & (range_m <= imaging.max_range_m)
        gates = np.flatnonzero(transform.usable & searched).tolist() or [0]
        return cls(
            slice(gates[0], gates[-1] + 1),
            float(range_m[gates[0]]),
            float(range_m[1]),
            len(transform.filled),
            wavelength_m,
            mounting.board_to_room,
        )

    def places_m(self, gates: Reals, across: Reals, up: Reals) -> Reals:
        """(n, 3) from gates and phase steps in cycles. With no direction, z is the range."""
        range_m = self.first_m + self.step_m * gates
        places_m = np.zeros((len(gates), 3))
        places_m[:, 2] = range_m
        if self.board_to_room is None:
            return places_m
        places_m[:, 0] = range_m * across * (self.wavelength_m / PITCH_M)
        places_m[:, 1] = range_m * up * (self.wavelength_m / PITCH_M)
        ahead_m2 = range_m**2 - places_m[:, 0] ** 2 - places_m[:, 1] ** 2
        places_m[:, 2] = np.sqrt(np.maximum(ahead_m2, self.step_m**2))
        return np.asarray((places_m + ARRAY_CENTRE_M) @ self.board_to_room.T)

    def near(self, range_m: float) -> slice:
        """The gates that a body at this range fills."""
        gate, reach = (
            round((range_m - self.first_m) / self.step_m),
            round(_BODY_DEPTH_M / self.step_m),
        )
        return slice(max(gate - reach, 0), max(gate + reach + 1, 0))
