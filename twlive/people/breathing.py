"""One still person's breathing: its rate, when that is sure, and a trace of their chest."""

import cmath
import math

import numpy as np

from twlive.people.history import SlowTime
from twlive.people.network import shipped
from twlive.people.vital_signs import RATES, Arc, vital_signs
from twlive.support.arrays import Complexes

SURE = 0.6
"""A rate is given if the network puts this much within one breath a minute of it. It was taught
with blurred rates, so it is right far more often than that."""
_LEAST_S = 22.0
"""A rate is tried after keeping still for two of the slowest breaths."""
_TRACE_S = 10.0
"""The trace forgets sway and drift over this long."""
_DEEPEST_MM = 20.0
"""No breath goes this far from the middle. Whoever does is shifting, and the trace restarts."""
_FINE_RATES = np.arange(5.0, 42.0, 0.1)


class BreathMeter:
    def __init__(self, wavelength_m: float) -> None:
        self.per_minute: float | None = None
        self.measured_s = -math.inf
        self._mm_per_rad = 1000 * wavelength_m / (4 * math.pi)
        self._arc: Arc | None = None
        self._wave: Complexes | None = None
        self._mm = self._last_s = 0.0

    def measure(self, history: SlowTime, range_m: float, across: float, still_s: float) -> None:
        spectra, self._arc = vital_signs(history, range_m, across, still_s)
        if still_s < _LEAST_S:
            return
        log_odds = shipped("breathing")(spectra).ravel()
        chances = np.exp(log_odds - log_odds.max())
        chances /= chances.sum()
        # The chance of each rate's being right, from the distribution function on either side.
        below, edges = np.cumsum(chances), RATES * np.sqrt(RATES[1] / RATES[0])
        right = np.interp(_FINE_RATES + 1, edges, below) - np.interp(_FINE_RATES - 1, edges, below)
        near = np.abs(RATES - _FINE_RATES[right.argmax()]) < 1.5
        is_sure = right.max() >= SURE
        self.per_minute = float(np.average(RATES[near], weights=chances[near])) if is_sure else None

    def trace(self, wave: Complexes, now_s: float) -> float | None:
        """From a frame's (range bins, elements): millimetres, positive toward the sensor."""
        if not (arc := self._arc):
            return None
        last, self._wave = self._wave, wave
        if last is not None:
            then, now = (complex(np.vdot(arc.wave, w[arc.bins])) - arc.centre for w in (last, wave))
            self._mm += self._mm_per_rad * cmath.phase(now * then.conjugate())
        self._mm *= math.exp(min(self._last_s - now_s, 0) / _TRACE_S)
        self._last_s = now_s
        if abs(self._mm) > _DEEPEST_MM:
            self._mm = 0.0
            return None
        return self._mm
