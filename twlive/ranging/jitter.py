"""Measuring the trigger's jitter, which the background's fit has already corrected."""

import math
from dataclasses import dataclass

from twlive.ranging.profiles import inner
from twlive.support.arrays import Complexes


@dataclass(frozen=True)
class JitterSettings:
    noticed_rad: float = 0.06
    """RMS phase, about 1.3 ps. Drift between two real captures is under 0.04."""
    memory_frames: int = 20
    fewest_frames: int = 4


class JitterMeter:
    def __init__(self, settings: JitterSettings) -> None:
        self._settings = settings
        self.reset()

    def reset(self) -> None:
        self._previous: Complexes | None = None
        self._steps, self._variance = 0, 0.0

    def process(self, turns: Complexes) -> float:
        """From each pair's fitted phase to the jitter's RMS in radians, or 0 if it is slight."""
        settings = self._settings
        if self._previous is not None:
            # For a small step s, 1 - cos(s) is s² / 2: the variance of each of its two ends.
            variance = 1 - float(inner(turns, self._previous).real) / len(turns)
            self._steps += 1
            self._variance += (variance - self._variance) / min(self._steps, settings.memory_frames)
        self._previous = turns
        if self._steps < settings.fewest_frames or self._variance < settings.noticed_rad**2:
            return 0.0
        return math.sqrt(self._variance)
