"""What the detector sees: maps of slow-time power over azimuth and range.

A power is given as its logarithm over the noise, so no map depends on the sensor's gain. A change
to this file, to `beams.py` or to `history.py` needs new weights: `twlive-train detector`.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from twlive.people.beams import Beams
from twlive.people.history import STEP_S, STEPS, SlowTime, without_bursts
from twlive.support.arrays import Complexes, Ints, Reals

NEAREST_M, CELL_M, LEAST_CELLS = 0.25, 0.125, 56
"""The maps' range axis is the same for every radar."""

_AGES = (0, 2, 6, 12, 24, 48, 96, STEPS)
"""In steps: the edges of the stretches over which activity is averaged."""
_SPECTRUM_STEPS = 128
_LINES_HZ = np.arange(1, 22) / (_SPECTRUM_STEPS * STEP_S)
_BANDS = (0, 2, 6, 11, len(_LINES_HZ))
"""In lines: sway below 0.08 Hz, and slow, usual and quick breaths."""
STRONGEST_LINE = len(_BANDS) - 1
"""Which of the slow features that is."""
_KNEE_HEIGHT_M = 0.6
"""Pets and floor robots keep below this."""
_SOURCES = 6
_GHOST_BEHIND_M = 0.45
"""A ghost lies at least this far behind its source."""


def cell_ranges_m(range_m: Reals) -> Reals:
    """The middle of each cell of the maps, for these range bins."""
    cells = max(int((range_m[-1] - NEAREST_M) / CELL_M) + 1, LEAST_CELLS)
    return NEAREST_M + CELL_M * np.arange(cells)


def noise_power(history: SlowTime) -> float:
    """That of a first difference, in the quietest range bins."""
    energy = history.last(history.energy, _SPECTRUM_STEPS)
    energy = energy[history.last(history.is_seen, _SPECTRUM_STEPS)]
    by_bin = np.sort(energy.mean(axis=0)) if len(energy) else np.zeros(1)
    # Range bins that a user's stage has blanked hold no noise.
    by_bin = by_bin[by_bin > 1e-6 * by_bin[-1]]
    return float(by_bin[len(by_bin) // 10]) if len(by_bin) else np.inf


def quick_features(history: SlowTime, background: Complexes | None) -> Reals:
    """(features, azimuths, cells) of what is happening now, and of how long it has gone on."""
    beams, maps = history.beams, _Maps(history)
    waves, is_seen = history.last(history.waves, 33), history.last(history.is_seen, STEPS)
    changes = np.diff(waves[-9:], axis=0, prepend=waves[-9:][:1]) * is_seen[-9:, None, None]
    seen = [max(int(is_seen[-steps:].sum()), 1) for steps in (2, 8)]
    now = beams.power_by_transmitter(changes[-2:]) / seen[0]
    lately = beams.power_by_transmitter(changes[-8:]) / seen[1]
    for power in now, lately:
        maps.add_by_height(power)
        maps.add_nearer(power)
    flicker = np.diff(changes, axis=0, prepend=changes[:1])
    maps.add_power(np.vecdot(flicker, flicker).real.sum(axis=0) / (3 * waves.shape[2] * seen[1]))

    weights = np.zeros((len(_AGES) - 1, STEPS), np.float32)
    ages = np.flatnonzero(is_seen[::-1])
    weights[np.searchsorted(_AGES, ages, "right") - 1, (history.steps - 1 - ages) % STEPS] = 1
    sums = np.tensordot(weights, history.activity, 1)
    for total, count, steps in zip(sums, weights.sum(axis=1).tolist(), np.diff(_AGES), strict=True):
        maps.add_power(total / max(count, 1))
        maps.add(count / steps)

    # The means of the last eight seconds. Someone who has just come to rest still changes these.
    seconds = np.tensordot(_seconds(len(waves)), waves.view(np.float32), 1).view(np.complex64)
    slow = beams.power(seconds[:-1] - seconds[1:])
    for young, old in pairwise((0, 1, 3, 7)):
        maps.add_power(beams.pool(slow[young:old].mean(axis=0)) * 4)
    maps.add_power(beams.pool(beams.power(seconds[0])) / 100)
    for age in 60, STEPS - 1:
        before = history.waves[max(history.steps - age, 0) % STEPS]
        maps.add_power(beams.pool(beams.power(seconds[0] - before)))
    new = np.zeros_like(seconds[0]) if background is None else seconds[0] - background
    maps.add_by_height(beams.power(new))

    maps.add(np.log(beams.range_m))
    maps.add(np.abs(beams.across)[:, None])
    maps.add(np.log(history.frames_per_step))
    maps.add(np.log(waves.shape[2]) / 3)
    maps.add(10 * (beams.range_m[1] - beams.range_m[0]))
    maps.add(beams.pose.tilt_deg / 90)
    for fact in background is not None, beams.pose.height_m is not None, True:
        maps.add(fact)
    return maps.on_cells()


@cache
def _seconds(steps: int) -> Reals:
    """(8, steps): each second's mean, newest first. The first step stands for those before it."""
    means = np.zeros((8, steps), np.float32)
    for mean, end in zip(means, steps - 4 * np.arange(8), strict=True):
        mean[max(end - 4, 0) : max(end, 1)] = 1
    return np.asarray(means / means.sum(axis=1, keepdims=True))


def slow_features(history: SlowTime) -> Reals:
    """(features, azimuths, cells) of the last half minute: vital signs, ghosts and machines."""
    beams, maps = history.beams, _Maps(history)
    spectrum = beams.form(_spectrum(history))  # (lines, cosine and sine, beams)
    lines = (np.abs(spectrum) ** 2).mean(axis=1)
    for low, high in pairwise(_BANDS):
        maps.add_power(beams.pool(lines[low:high].mean(axis=0)))
    breaths = lines[_BANDS[1] :]
    maps.add_power(beams.pool((breaths[1:] + breaths[:-1]).max(axis=0)) / 2)
    band = breaths.mean(axis=0)
    maps.add_by_height(band)
    maps.add_nearer(band)
    series = spectrum[_BANDS[1] :].reshape(-1, *band.shape)
    maps.add_power(beams.pool(np.abs(band - _explained_by_nearer(series, band, beams.range_m))))

    is_seen = history.last(history.is_seen, STEPS)
    if (count := np.count_nonzero(is_seen) // 12 * 12) > 0:
        activity = history.last(history.activity, STEPS)[is_seen][-count:]
        stretches = np.sort(activity.reshape(-1, 12, *activity.shape[1:]).mean(axis=1), axis=0)
    else:
        stretches = np.zeros((1, *history.activity.shape[1:]), np.float32)
    for share in 0, 0.5, 0.9:
        maps.add_power(stretches[int(share * len(stretches))])
    for values in _rhythms(history, maps.noise):
        maps.add(values)
    return maps.on_cells()


def _spectrum(history: SlowTime) -> Complexes:
    """(lines, 2, range bins, elements): each line's cosine and sine transform."""
    waves = history.last(history.waves, _SPECTRUM_STEPS)
    waves = waves[len(waves) % 2 :]
    if len(waves) < 4:
        return np.zeros((len(_LINES_HZ), 2, *waves.shape[1:]), np.complex64)
    changes = without_bursts(np.diff(waves[::2] + waves[1::2], axis=0))
    window = np.sin(np.pi * (np.arange(len(changes)) + 0.5) / len(changes)) ** 0.5
    angles = 2 * np.pi * np.outer(_LINES_HZ, 2 * STEP_S * np.arange(len(changes)))
    # Undoing the first difference's gain leaves white noise white.
    gain = np.linalg.norm(window) * 2**0.5 * np.sin(2 * np.pi * STEP_S * _LINES_HZ)
    transform = np.stack([np.cos(angles), np.sin(angles)], axis=1) * window / gain[:, None, None]
    parts = np.tensordot(transform.astype(np.float32), changes.view(np.float32), 1)
    return parts.view(np.complex64)


def _explained_by_nearer(series: Complexes, power: Reals, range_m: Reals) -> Reals:
    """The part of each beam's `power` that a regression on nearer, strong echoes predicts.

    Whatever comes from one person is a blend of the same few motions, by whichever path it comes.
    So little is left of a ghost.
    """
    flat = series.reshape(len(series), -1, len(range_m))
    strongest = flat[:, power.reshape(flat.shape[1:]).argmax(axis=0), np.arange(len(range_m))]
    left, sources = strongest.astype(complex), []
    for _ in range(_SOURCES):
        energy = np.vecdot(left.T, left.T).real
        sources.append(source := int(energy.argmax()))
        left -= np.outer(left[:, source], left[:, source].conj() @ left) / (energy[source] + 1e-300)
    sources.sort()
    basis = np.linalg.qr(strongest[:, sources])[0]
    is_behind = range_m > range_m[sources, None] + _GHOST_BEHIND_M
    parts = np.abs(np.tensordot(basis.conj().T, series, 1)) ** 2
    return np.asarray((parts * is_behind[:, None, None]).sum(axis=0) / len(series))


def _rhythms(history: SlowTime, noise: float) -> list[Reals]:
    """Three correlations of each range bin's activity: with itself a breath later, with itself a
    fan's cycle later, and with that of a stronger bin in front of it."""
    is_seen, range_m = history.last(history.is_seen, STEPS)[:, None], history.beams.range_m
    level = np.log(history.last(history.energy, STEPS) / noise + 1) * is_seen
    mean = level.sum(axis=0) / max(is_seen.sum(), 1)
    level = (level - mean) * is_seen
    lagged = np.fft.irfft(np.abs(np.fft.rfft(level, 2 * STEPS, axis=0)) ** 2, axis=0)
    lagged /= lagged[0] + 1e-6
    recent = level[-64:] - level[-64:].mean(axis=0)
    recent /= np.linalg.norm(recent, axis=0) + 1e-6
    in_front = (range_m[:, None] + _GHOST_BEHIND_M < range_m) & (mean[:, None] > mean)
    return [
        lagged[6:24].max(axis=0),
        lagged[28:90].max(axis=0),
        (recent.T @ recent * in_front).max(axis=0),
    ]


class _Maps:
    """Collects maps over (azimuths, range bins), or anything that broadcasts to one."""

    def __init__(self, history: SlowTime) -> None:
        self._beams: Beams = history.beams
        self.noise = noise_power(history)
        self._maps: list[Reals | float] = []

    def add(self, values: Reals | float) -> None:
        self._maps.append(values)

    def add_power(self, power: Reals) -> None:
        self.add(np.log10(power / self.noise + np.float32(0.1)))

    def add_by_height(self, power: Reals) -> None:
        """Of beams. With directions, also its high and low parts, its height and its angle."""
        beams = self._beams
        self.add_power(strongest := beams.pool(power))
        if beams.has_directions:
            is_high = np.clip(0.5 + 2 * (beams.height_m - _KNEE_HEIGHT_M), 0, 1)
            self.add_power(beams.pool(power * is_high))
            self.add_power(beams.pool(power * (1 - is_high)))
            weights = (power / (strongest + np.float32(1e-30))) ** 2 + np.float32(1e-6)
            weights *= weights
            weights /= weights.sum(axis=0)
            self.add((weights * beams.height_m.clip(-0.5, 2.5)).sum(axis=0))
            self.add(2 * (weights * beams.up).sum(axis=0))

    def add_nearer(self, power: Reals) -> None:
        """The strongest of the beams at this range or nearer, which a ghost would come from."""
        self.add_power(np.maximum.accumulate(self._beams.pool(power).max(axis=0)))

    def on_cells(self) -> Reals:
        """Each cell takes the greatest of its range bins. Those beyond the bins are zero."""
        range_m = self._beams.range_m
        maps = np.zeros((len(self._maps), len(self._beams.across), len(range_m) + 1), np.float32)
        for into, values in zip(maps[..., :-1], self._maps, strict=True):
            into[:] = values
        by_bin = np.ascontiguousarray(maps.T)
        return np.asarray(by_bin[_bins_of_cells(*range_m[:2], len(range_m))].max(axis=0).T)


@cache
def _bins_of_cells(first_m: float, second_m: float, bins: int) -> Ints:
    """(n, cells): each cell's range bins, with repeats. The one past the last stands for none."""
    range_m = first_m + (second_m - first_m) * np.arange(bins)
    cells_m = cell_ranges_m(range_m)
    starts = np.searchsorted(range_m, cells_m - max(CELL_M, second_m - first_m) / 2)
    starts = np.minimum(starts, bins - 1)
    counts = np.maximum(np.diff(starts, append=bins), 1)
    chosen = starts + np.minimum(np.arange(counts.max())[:, None], counts - 1)
    return np.where(
        (cells_m > first_m - CELL_M) & (cells_m < range_m[-1] + CELL_M / 2), chosen, bins
    )
