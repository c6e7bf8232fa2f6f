"""One still person's breathing: its rate, when that is sure, and a trace of their chest."""

import cmath
import math
from collections.abc import Iterator, Sequence

import numpy as np

from twlive.people.beams import Beams
from twlive.people.history import STEP_S, SlowTime
from twlive.people.network import GatedNetwork
from twlive.people.vital_signs import RATES, Arc, Chest, vital_signs
from twlive.support.arrays import Complexes

SURE = 0.65
"""A rate needs this much of the network's belief `_NEAR` it, and is then right far more often."""
LEAST_S = 22.0
"""A rate is tried after keeping still for two of the slowest breaths."""
_OWN_WITHIN = 0.1
"""A rate is someone's own if it comes from within this of their direction cosine."""
_TRACE_S = 10.0
"""The trace forgets sway and drift over this long."""
_DEEPEST_MM = 20.0
"""No breath goes this far from the middle. Whoever does is shifting, and the trace restarts."""
_QUICKEST, _WITHIN = 61.0, np.maximum(1, RATES[:, None] / 30)
_NEAR = np.clip(0.5 + (_WITHIN - np.abs(RATES - RATES[:, None])) / np.gradient(RATES), 0, 1)
"""The share of each of `RATES` that is within one a minute of another, or more for quick ones."""


class BreathMeter:
    def __init__(self, history: SlowTime, beams: Beams) -> None:
        self._history, self._beams = history, beams
        self.per_minute: float | None = None
        self.measured_s, self._from = -math.inf, 0.0
        self.arc: Arc | None = None
        self._mm_per_rad = 1000 * beams.wavelength_m / (4 * math.pi)
        self._wave: Complexes | None = None
        self._point, self._mm, self._last_s = 0j, 0.0, 0.0

    def measure(self, chest: Chest, others: Sequence[Chest], still_s: float) -> Iterator[None]:
        """Find the arc and then read the rate, with a yield between the two."""
        spectra, self.arc = vital_signs(self._history, self._beams, chest, others, still_s)
        if self._wave is not None:  # The trace goes on along the new arc.
            self._point = self.arc.point(self._wave)
        if still_s < LEAST_S:
            return
        yield
        log_odds = GatedNetwork("breathing")(spectra).ravel()
        chances = np.exp(log_odds - log_odds.max())
        right = _NEAR @ chances / chances.sum()
        rate = float(np.average(RATES, weights=_NEAR[right.argmax()] * chances))
        # Slow frames show a rate and its alias alike, so the alias must be too quick for a breath.
        is_sure = right.max() >= SURE and 60 * self._history.rate_hz - rate > _QUICKEST
        self.per_minute = rate if is_sure else None
        self._from = self._source(rate, self.arc.bins, chest) if self._beams.has_directions else 0.0

    def rate_at(self, across: float) -> float | None:
        """The rate, if it is that of whoever is in this direction."""
        return self.per_minute if abs(across - self._from) < _OWN_WITHIN else None

    def _source(self, per_minute: float, bins: slice, chest: Chest) -> float:
        """Two who lie within one beam may share a track. Their rates differ, though, so the echoes
        at one rate are a single wavefront, whose direction is known far more finely."""
        waves, _ = self._history.last(round(LEAST_S / STEP_S), bins)
        angles = 2 * np.pi * per_minute / 60 * STEP_S * np.arange(len(waves) - 1)
        transform = np.hanning(len(angles)) * np.array([np.cos(angles), np.sin(angles)], "f4")
        line = np.tensordot(transform, np.diff(waves, axis=0), 1)
        tried = chest.across + _OWN_WITHIN * np.linspace(-2, 2, 11)
        power = np.abs(line @ self._beams.wavefronts(tried).conj().T) ** 2
        return float(tried[power.reshape(-1, len(tried)).sum(axis=0).argmax()])

    def trace(self, wave: Complexes, now_s: float) -> float | None:
        """From a frame's (range bins, elements): millimetres, positive toward the sensor."""
        if not (arc := self.arc):
            return None
        then, self._point = self._point, arc.point(wave)
        self._mm += self._mm_per_rad * cmath.phase(self._point * then.conjugate()) if then else 0
        self._mm *= math.exp(min(self._last_s - now_s, 0) / _TRACE_S)
        self._wave, self._last_s = wave, now_s
        if abs(self._mm) > _DEEPEST_MM:
            self._mm = 0.0
            return None
        return self._mm
