"""From amplitudes to colours, the same on the page and in the terminal."""

import math

import numpy as np
from numpy.typing import NDArray

from twlive.support.arrays import Reals

_INFERNO = np.array(
    [
        (0, 0, 3),
        (22, 11, 57),
        (65, 9, 103),
        (106, 23, 110),
        (147, 37, 103),
        (187, 55, 84),
        (220, 80, 57),
        (243, 119, 25),
        (251, 164, 10),
        (245, 215, 69),
        (252, 254, 164),
    ]
)
"""Even steps along Smith and van der Walt's colour map, which is in the public domain."""
_STEP_OF_LEVEL = np.linspace(0, 1, 256) ** 0.65 * (len(_INFERNO) - 1)

PALETTE = np.column_stack(
    [np.interp(_STEP_OF_LEVEL, range(len(_INFERNO)), channel) for channel in _INFERNO.T]
).astype(np.uint8)
"""(256, 3), in equal steps of amplitude. It brightens early, so that faint limbs show."""

MIN_SCALE = 20.0
"""In noise floors. A scale that followed an empty room's noise would make it look occupied."""
_RISE_S = 0.4
"""Quick enough for someone who walks up, yet one flash does not darken the next ten seconds."""
_FALL_S = 4.0
_ROUND_NUMBERS = (1.2, 1.6, 2, 3, 4, 6, 8, 10)


class Scale:
    """The one scale of raw and clean. It follows their peak by the stream's own clock."""

    def __init__(self) -> None:
        self._peak = 0.0
        self._mono_ns = -math.inf

    def follow(self, raw: Reals, clean: Reals, mono_ns: int) -> None:
        peak = max(float(image.max(initial=0, where=np.isfinite(image))) for image in (raw, clean))
        step_s = abs(mono_ns - self._mono_ns) / 1e9
        memory_s = _RISE_S if peak > self._peak else _FALL_S
        self._peak += (peak - self._peak) * (1 - math.exp(-step_s / memory_s))
        self._mono_ns = mono_ns

    @property
    def top(self) -> float:
        """A round number, in noise floors."""
        peak = max(self._peak, MIN_SCALE)
        decade = 10.0 ** math.floor(math.log10(peak))
        return decade * next(step for step in _ROUND_NUMBERS if step >= peak / decade)


def levels(values: Reals, top: float) -> NDArray[np.uint8]:
    """Indices into `PALETTE`: 0 for zero or NaN, and 255 from `top` on."""
    scaled = np.fmin(np.fmax(values, 0, dtype=float), top) * (255 / top) + 0.5
    return scaled.astype(np.uint8)
