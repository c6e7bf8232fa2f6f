"""Telling the range bins in which something moves from those in which it only breathes."""

import math

import numpy as np

from twlive.ranging.faults import RANGE_ONLY
from twlive.ranging.profiles import distance, power_of
from twlive.stage import Record, Stage
from twlive.support.arrays import (
    BinsByElements,
    Bool1,
    Complex2,
    Float1,
    Float2,
)
from twlive.support.jit import kernel

BODY = np.array([1, 2, 3, 3, 3, 2, 1], np.float32) / 3
"""A body is this many range bins deep, and they are pooled with these weights."""
_REACH = len(BODY) // 2

_BREATHING_RAD_S = 6.0
"""An echo moves if its phase turns faster than this, which is a chest at 2 cm/s."""
_LEAST_TURN_RAD, _MOST_TURN_RAD = 0.15, 1.0
"""The limits of that turn over one frame, at high rates and at low ones."""
_BY_CHANCE = 4.5 * 2 * float(np.sqrt(2 * BODY @ BODY))
"""The change must also pass 4.5 deviations of one element's pooled noise. A difference doubles
that noise's power, and the range window, which makes neighbours alike, doubles the variance."""


class MotionDetector(Stage):
    def reset(self) -> None:
        self._previous: BinsByElements | None = None

    def process(self, record: Record) -> None:
        shown, previous = record.shown, self._previous
        self._previous, record.moving = shown.echoes, np.zeros(len(shown.echoes), bool)
        if previous is None or not record.elapsed_s or RANGE_ONLY in record.flags:
            return
        turn_rad = min(max(_BREATHING_RAD_S * record.elapsed_s, _LEAST_TURN_RAD), _MOST_TURN_RAD)
        excess = np.empty((2, len(previous)), np.float32)
        record.has_motion = _find_moving(
            shown.echoes, previous, shown.noise, shown.live_count, turn_rad, excess, record.moving
        )


@kernel
def _find_moving(
    echoes: Complex2,
    previous: Complex2,
    noise: Float1,
    live: int,
    turn_rad: float,
    excess: Float2,
    moving: Bool1,
) -> bool:
    """A turn of the phase by a small angle changes an echo by that angle times its amplitude."""
    for i in range(len(echoes)):
        excess[0, i] = power_of(echoes[i]) - live * noise[i] ** 2
        excess[1, i] = distance(echoes[i], previous[i]) - 2 * live * noise[i] ** 2
    is_any = False
    for i in range(_REACH, len(echoes) - _REACH):
        signal = change = 0.0
        for near in range(len(BODY)):
            signal += BODY[near] * excess[0, i - _REACH + near]
            change += BODY[near] * excess[1, i - _REACH + near]
        moving[i] = change > max(turn_rad**2 * signal, _BY_CHANCE * math.sqrt(live) * noise[i] ** 2)
        is_any |= moving[i]
    return is_any
