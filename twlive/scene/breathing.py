"""The rate of breathing, from how a body's signs of life move in the complex plane.

An echo from something that moves by d turns by 4πd/λ about the static echoes in its place, so it
draws an arc. The angle along that arc is the movement itself, without the harmonics that the echo
has. Where the arc is too short or too noisy to fit, its chord does as well.

Sway is as large as breathing and overlaps it in frequency. But it moves the whole body, and
breathing only the chest, so a blend of two such motions can cancel it.
"""

import cmath
import math
from collections import deque
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from twlive.support.arrays import Bools, Complexes, Ints, Reals

_STEP_S = 0.2
"""Motions are resampled to this even step."""
_POINTS = 256
_RATES = 60 * np.fft.rfftfreq(_POINTS, _STEP_S)[3:52]
"""Of the spectrum that is judged, in breaths a minute: from 3.5 to 60."""
_CHORD_LAG = 5
"""In samples: about a second, over which breathing outweighs slow drift."""


@dataclass(frozen=True)
class BreathingSettings:
    slowest: float = 5.5
    quickest: float = 41.0
    """In breaths a minute: 6 to 40, and the error that a rate may have."""
    least_s: float = 20.0
    """Of undisturbed samples: two of the slowest breaths."""
    signs: int = 3
    """How many of a body's strongest signs are used. More would find a rhythm in mere sway."""
    knee: float = 20.0
    """In breaths a minute. Sway is white in speed and noise is white in place, so the spectrum
    is that of speed below this rate and that of place above it."""
    line: float = 2.2
    line_share: float = 0.03
    """A rhythm's power lies within this many breaths a minute of it, plus this share of it: the
    window's main lobe, and the wander of a real rate."""
    likely: float = 0.38
    """A rhythm is likely when its share of the power, less half its best rival's, passes this."""
    likely_of_one_pair: float = 0.35
    """One pair offers fewer independent motions, so chance gives less."""
    sure: float = 1.5
    """Sway alone often looks likely for half a minute, but seldom this many times as much."""
    earlier_s: float = 17.0
    agreement: float = 0.1
    """A likely rhythm is sure too if the one found this long before, in mostly other samples, was
    within this share of its rate."""
    kept: float = 0.75
    """A sure rate stays so down to this certainty, while it agrees from scan to scan."""
    fundamental: float = 0.55
    """A rhythm at a half or a third of the rate that has this share of one motion is the true
    one. If it has nearly as much of a blend, neither is sure."""
    trace_s: float = 10.0
    """The trace forgets sway and drift over this long."""
    trace_mm: float = 20.0
    """No breath goes this far from the middle. Whoever does is shifting, and the trace restarts."""


class Rhythm(NamedTuple):
    per_minute: float
    certainty: float
    """From 1 it is likely."""


class Arc(NamedTuple):
    """How to read a body's movement from one frame."""

    gate: int
    wave: Complexes
    """(elements,)"""
    centre: complex


def find_rhythm(
    series: Complexes, times_s: Reals, one_pair: bool, settings: BreathingSettings
) -> Rhythm | None:
    """`series` is (signs, samples), strongest first, with NaN where a sample was disturbed."""
    series = series[: settings.signs]
    known = ~np.isnan(series.real)
    if known[0].mean() * (times_s[-1] - times_s[0]) < settings.least_s:
        return None
    spectra = _spectra(_motions(series, known), times_s[1:]) / np.hypot(1, _RATES / settings.knee)
    spectra /= np.maximum(np.linalg.norm(spectra, axis=1, keepdims=True), 1e-30)

    # For each two motions and each rate, the blend with the greatest share of its power near that
    # rate is the first eigenvector of a 2×2 matrix, once the two are made orthogonal.
    lines, (one, other) = _lines(settings), _two_of(len(spectra))
    first, second = spectra[one], spectra[other]
    alike = (first * second.conj()).real.sum(axis=1, keepdims=True)
    second = (second - alike * first) / np.sqrt(np.maximum(1 - alike**2, 1e-4))
    alone = np.abs(spectra) ** 2 @ lines
    own, added = alone[one], np.abs(second) ** 2 @ lines
    shared = (first * second.conj()).real @ lines
    shares = (own + added) / 2 + np.hypot((own - added) / 2, shared)
    in_range = (settings.slowest <= _RATES) & (settings.quickest + settings.line >= _RATES)
    best, best_alone = shares.max(axis=0) * in_range, alone.max(axis=0) * in_range

    peak = int(best.argmax())
    for harmonic in (2, 3):
        lower = int(np.abs(_RATES - _RATES[peak] / harmonic).argmin())
        if best_alone[lower] > settings.fundamental:
            peak = lower
            break
        if best[lower] > 0.9 * settings.fundamental:
            return None

    pair = shares[:, peak].argmax()
    mix = math.atan2(2 * shared[pair, peak], own[pair, peak] - added[pair, peak]) / 2
    sharpened = np.abs(math.cos(mix) * first[pair] + math.sin(mix) * second[pair]) ** 4
    rate = float(_RATES[peak])
    for _ in range(2):
        near = sharpened * lines[:, np.abs(_RATES - rate).argmin()]
        rate = float(near @ _RATES / max(near.sum(), 1e-30))
    if not settings.slowest <= rate <= settings.quickest:
        return None
    harmonics = np.clip(np.round(_RATES / rate), 1, 3)
    apart = np.abs(_RATES - harmonics * rate) > 2 * (settings.line + settings.line_share * _RATES)
    lead = best[peak] - (best * apart).max() / 2
    return Rhythm(
        rate, float(lead / (settings.likely_of_one_pair if one_pair else settings.likely))
    )


def arc_centre(series: Complexes) -> complex:
    """What one sign's (samples,) turn about. Of a mere line, it is a guess to one side."""
    series = series[None]
    points, mean, spread = _standardised(series, ~np.isnan(series.real))
    centre = complex(_circle_centres(points)[0, 0])
    # A fit to a cloud of noise lands inside it, where the angle would spin at random.
    distances = np.abs(points[points != 0] - centre)
    if not len(distances) or distances.std() > distances.mean() / 3 or abs(centre) > 10:
        centre = 3j * cmath.exp(0.5j * cmath.phase((points**2).sum()))
    return complex(mean[0, 0] + spread[0, 0] * centre)


class Rate:
    """One person's rate, from the rhythms that successive scans find."""

    def __init__(self, settings: BreathingSettings) -> None:
        self._settings = settings
        self._found: deque[tuple[float, float]] = deque()
        self.per_minute: float | None = None
        """None unless it is sure."""

    def process(self, rhythm: Rhythm | None, now_s: float) -> None:
        settings, before, self.per_minute = self._settings, self.per_minute, None
        if rhythm is None:
            return
        while self._found and self._found[0][0] < now_s - 1.5 * settings.earlier_s:
            self._found.popleft()
        earlier = [rate for at_s, rate in self._found if at_s <= now_s - settings.earlier_s]
        self._found.append((now_s, rhythm.per_minute))

        def agrees(rate: float | None) -> bool:
            return rate is not None and abs(rate / rhythm.per_minute - 1) < settings.agreement

        needed = (
            settings.kept if agrees(before) else 1 if any(map(agrees, earlier)) else settings.sure
        )
        if rhythm.certainty >= needed:
            self.per_minute = rhythm.per_minute


class Trace:
    """One person's movement toward and away from the sensor, a frame at a time."""

    def __init__(self, wavelength_m: float, settings: BreathingSettings) -> None:
        self._mm_per_rad, self._settings = 1000 * wavelength_m / (4 * math.pi), settings
        self._arc: Arc | None = None
        self._wave: Complexes = np.zeros(0, np.complex64)
        self._mm, self._point, self._last_s = 0.0, 0j, 0.0

    def process(self, arc: Arc, wave: Complexes, now_s: float) -> float | None:
        """`wave` is the whole of the arc's gate. Millimetres, positive toward the sensor."""
        point = complex(np.vdot(arc.wave, wave)) - arc.centre
        if self._arc and self._arc.gate == arc.gate:
            if self._arc is not arc:
                self._point = complex(np.vdot(arc.wave, self._wave)) - arc.centre
            self._mm += self._mm_per_rad * cmath.phase(point * self._point.conjugate())
        self._mm *= math.exp((self._last_s - now_s) / self._settings.trace_s)
        self._arc, self._wave, self._point, self._last_s = arc, wave, point, now_s
        if abs(self._mm) > self._settings.trace_mm:
            self._mm = 0.0
            return None
        return self._mm


def _standardised(series: Complexes, known: Bools) -> tuple[Complexes, Complexes, Reals]:
    """Each row at zero mean and unit power, with zero where it is unknown; its mean; its RMS."""
    count = known.sum(axis=1, keepdims=True)
    mean = np.where(known, series, 0).sum(axis=1, keepdims=True, dtype=complex) / count
    points = np.where(known, series - mean, 0)
    spread = np.maximum(np.linalg.norm(points, axis=1, keepdims=True) / np.sqrt(count), 1e-30)
    return points / spread, mean, spread


def _circle_centres(points: Complexes) -> Complexes:
    """Kåsa's least-squares circle through each row of points that have zero mean."""
    power = np.abs(points) ** 2
    energy = np.maximum(power.sum(axis=1, keepdims=True), 1e-30)
    stretch = (points * points).sum(axis=1, keepdims=True) / energy
    skew = (power * points).sum(axis=1, keepdims=True) / energy
    return np.asarray((skew - stretch * skew.conj()) / np.maximum(1 - np.abs(stretch) ** 2, 1e-6))


def _motions(series: Complexes, known: Bools) -> Reals:
    """(3 × signs, samples - 1) steps: along each sign's arc, along its chord, and across that."""
    points = _standardised(series, known)[0]
    radii = points - _circle_centres(points)
    lag = _CHORD_LAG
    chords = (points[:, lag:] - points[:, :-lag]) * (known[:, lag:] & known[:, :-lag])
    steps = np.diff(points) * np.exp(-0.5j * np.angle((chords**2).sum(axis=1, keepdims=True)))
    motions = np.stack([np.angle(radii[:, 1:] * radii[:, :-1].conj()), steps.real, steps.imag])
    return np.asarray((motions * (known[:, 1:] & known[:, :-1])).reshape(-1, steps.shape[1]))


def _spectra(steps: Reals, times_s: Reals) -> Complexes:
    """(motions, rates) of the speed, from steps that end at uneven times."""
    even_s = np.arange(times_s[0], times_s[-1], _STEP_S)
    place = np.interp(even_s, times_s, np.arange(len(times_s)))
    before = np.minimum(place.astype(int), len(times_s) - 2)
    speeds = np.diff(steps.cumsum(axis=1)[:, before] + (place - before) * steps[:, before + 1])
    speeds -= speeds.mean(axis=1, keepdims=True)
    window = np.sin(np.pi * (np.arange(speeds.shape[1]) + 0.5) / speeds.shape[1])
    return np.fft.rfft(speeds * window, _POINTS)[:, 3 : 3 + len(_RATES)]


@cache
def _lines(settings: BreathingSettings) -> Reals:
    """(rates, rates): how much of each bin counts as part of the rhythm at each rate."""
    reach = settings.line + settings.line_share * _RATES
    beyond = (np.abs(_RATES[:, None] - _RATES) - reach) / (_RATES[1] - _RATES[0])
    return np.asarray(np.clip(0.5 - beyond, 0, 1))


@cache
def _two_of(count: int) -> tuple[Ints, ...]:
    return np.triu_indices(count, 1)
