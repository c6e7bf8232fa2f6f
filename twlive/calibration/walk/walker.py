"""Finding the walker by range alone, which works however the pairs' phases differ."""

from dataclasses import astuple, dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from twlive.support.arrays import Bools, Complexes, Ints, Reals

_QUIET_QUANTILE = 0.1
"""A walker leaves every bin alone for at least this share of the time, and a fan never does."""
_SEEN_SIGMAS = 6.0
"""A walker's bin stands this far above its quiet level. Among 60 bins, noise reaches 5."""
_BLUR_S = 0.12
"""Power is averaged this far each way, in which a walker moves by about one range bin."""
_SMOOTHING_S = 0.3
"""The deviation of a Gaussian window. It spans a step, and so evens out the swing of the limbs."""
_FASTEST_M_S = 3.0
_STRAY_M = 0.5
"""A frame whose strongest echo is this far from its neighbours' has seen something else."""


@dataclass(frozen=True)
class Sightings:
    """One row for each frame in which someone was seen."""

    frame: Ints
    time_s: Reals
    bins: Ints
    """(rows, 5): the range bins round the body's strongest."""
    range_m: Reals
    """Of the middle of the echo."""
    speed_m_s: Reals
    """Away from the sensor."""

    def __getitem__(self, rows: Bools) -> "Sightings":
        return Sightings(*(column[rows] for column in astuple(self)))

    def with_stand(self, stand: "Sightings") -> "Sightings":
        """The stand's rows, then those of these that come after it."""
        later = self[self.time_s > stand.time_s[-1]]
        return Sightings(*map(np.concatenate, zip(astuple(stand), astuple(later), strict=True)))


def body_bins(strongest: Ints | np.intp, bins: int) -> Ints:
    """(..., 5): the range bins that hold the same body as each strongest one."""
    return np.asarray(np.clip(np.add.outer(strongest, np.arange(-2, 3)), 0, bins - 1))


def middle_m(power: Reals, bin_m: Reals) -> Reals:
    """The centroid of an echo. `power` is in multiples of the noise, with range bins last."""
    weights = np.maximum(power - 1, 1e-3)
    return np.asarray((weights * bin_m).sum(axis=-1) / weights.sum(axis=-1))


def noise_of(echoes: Complexes) -> Reals:
    """(elements,): the RMS of noise in (frames, bins, elements). Most bins hold nothing else."""
    return np.asarray(np.sqrt(np.median(np.abs(echoes[::4]) ** 2, axis=(0, 1)) / np.log(2)))


def find_walker(echoes: Complexes, time_s: Reals, bin_m: Reals) -> Sightings:
    """`echoes` is (frames, range bins, elements), in multiples of each element's noise."""
    power = (np.abs(echoes) ** 2).mean(axis=2)
    # A burst from another transmitter lifts all of a frame's range bins alike.
    power /= np.maximum(np.median(power, axis=1, keepdims=True), 1)
    window = _gaussian(time_s, _BLUR_S)
    power = window @ power
    # Neighbouring range bins share half their noise, so a body's three range bins count as two.
    independent = 2 * echoes.shape[2] / (window**2).sum(axis=1)
    body = uniform_filter1d(power, 3, axis=1)
    quiet = np.quantile(body, _QUIET_QUANTILE, axis=0)
    # A fan's range bin flickers to several times its quiet level, and must not hide the walker.
    excess = (body - quiet) / np.maximum(quiet, 1)
    frame = np.flatnonzero(excess.max(axis=1) * np.sqrt(independent) > _SEEN_SIGMAS)
    bins = body_bins(excess[frame].argmax(axis=1), len(bin_m))
    range_m = middle_m(power[frame[:, None], bins], bin_m[bins])
    time_s = time_s[frame]

    nearby = np.abs(time_s[:, None] - time_s) <= 2 * _SMOOTHING_S
    usual_m = np.array([np.median(range_m[row]) for row in nearby])
    kept = np.abs(range_m - usual_m) < _STRAY_M
    frame, time_s, bins, range_m = frame[kept], time_s[kept], bins[kept], range_m[kept]
    return Sightings(frame, time_s, bins, range_m, _slope(time_s, range_m))


def _gaussian(time_s: Reals, deviation_s: float) -> Reals:
    """(rows, rows): weights that average round each row. Frames may be uneven or missing."""
    weights = np.exp(-0.5 * ((time_s - time_s[:, None]) / deviation_s) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _slope(time_s: Reals, range_m: Reals) -> Reals:
    """Of a straight line fitted round each row."""
    window = _gaussian(time_s, _SMOOTHING_S)
    spread = np.maximum(window @ time_s**2 - (window @ time_s) ** 2, 1e-6)
    joint = window @ (time_s * range_m) - (window @ time_s) * (window @ range_m)
    return np.asarray(np.clip(joint / spread, -_FASTEST_M_S, _FASTEST_M_S))
