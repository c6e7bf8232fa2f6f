"""The wall's own echo in the background, by which a site model knows that its wall is there."""

from typing import NamedTuple, Self

import numpy as np

from twlive.ranging.profiles import Profiles, bin_energy
from twlive.ranging.transform import COUPLING_M
from twlive.support.arrays import BinReals

_FARTHEST_M = 1.2
"""A sensor is mounted within this of its wall."""
_TOLERANCE = 1.4
"""The echo may grow or shrink by this factor. Putting the sensor back within 5 mm changes less."""
_DISTINCT = 1.6
"""A wall that raises no gate by this factor cannot be known by its echo."""


def near_echoes(profiles: Profiles) -> BinReals:
    """The amplitude of the static echoes in the first gates, with zeros for the coupling's."""
    range_m = profiles.range_m[profiles.range_m < _FARTHEST_M]
    return np.asarray(
        np.sqrt(bin_energy(profiles.clutter[: len(range_m)])) * (range_m > COUPLING_M)
    )


class WallEcho(NamedTuple):
    gate: int
    amplitude: float

    @classmethod
    def between(cls, walled: BinReals, clear: BinReals) -> Self | None:
        """Where the wall adds most to the `near_echoes`, which hold the board's own ringing too."""
        added = (walled - clear) * (walled > _DISTINCT * clear)
        gate = int(added.argmax())
        return cls(gate, float(walled[gate])) if added[gate] > 0 else None

    def is_missing(self, near: BinReals) -> bool:
        """Tones from which their owner has subtracted the room cannot tell, so that is False."""
        if not near.any():
            return False
        amplitude = near[self.gate] if self.gate < len(near) else 0.0
        return not 1 / _TOLERANCE < amplitude / self.amplitude < _TOLERANCE
