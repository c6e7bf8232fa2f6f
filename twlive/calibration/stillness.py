"""Averaging triggers into one picture of a room, provided that nobody is in it.

Much else changes from frame to frame in an empty room. A person is told from it in three steps.

1. A body changes all pairs of its range bin together, and noise does not. So each range bin's
   largest singular value over frames and pairs is compared with its others, which finds someone far
   fainter than the range bin's variance would, however the noise depends on range.
2. The change must be more than a shiver of the static echo there, as flutter or a wall's is.
3. The change must be slow, as breathing and sway are, or else come and go, as a walker does.
   A fan's is fast, and stays.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from twlive.ranging.background import fit_background
from twlive.ranging.profiles import FLUTTER
from twlive.ranging.transform import RangeTransform
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import BinReals, Bools, Complexes, PairsByTones, Reals

MIN_FRAMES = 16

_BURST = 4.0
"""A tone is hit if its power is this many times its usual one, and 12 more over the pairs."""
_SIGMAS = 8.0
"""How far above that of noise a range bin's largest singular value must be. Its tail is long."""
_FEWEST_FOR_BULK = 12
"""With fewer pairs than this, a range bin's lesser singular values cannot measure its noise."""
_SHIVER = 2 * FLUTTER**2
"""The share of a static echo's power that it may change by: a wall that moves 0.18 mm RMS."""
_SLOW_S, _SLOW_CORRELATION = 0.2, 0.5
"""Within this time, even deep and quick breathing leaves an echo this like itself."""
_LONGEST_STEP_S = 0.3
"""With frames further apart, breathing looks as fast as a fan, so any change counts."""
_AVERAGED_S, _FEWEST_AVERAGED = 0.5, 4
"""Averaging this long keeps most of a breath, and is worth it from this many frames."""
_PARTS, _PASSING = 4, 10.0
"""An echo comes and goes if its power differs this much between parts of the measurement."""
_GLIMPSE = 0.7
"""Or if one frame holds this share of its energy."""
_SIDELOBE = 1e-3
"""A Hann window's strongest, in power."""
_FAINT = 0.5
"""An echo's power in one pair, against one frame's noise, at about which an image shows it."""


@dataclass(frozen=True)
class Scan:
    """A few seconds of triggers."""

    sensor: SensorDescription
    tones: Complexes
    """(frames, pairs, tones)"""
    time_s: Reals
    searched_m: tuple[float, float]
    """Whatever is nearer or further than this is of no concern."""

    def mean(self) -> PairsByTones:
        """The frames' mean, with jitter and bursts of interference taken out."""
        plain = self.tones.mean(axis=0, dtype=complex).astype(np.complex64)
        turns = np.stack([fit_background(frame, plain).turns for frame in self.tones])
        aligned = self.tones * turns.conj()[..., None]
        plain = aligned.mean(axis=0, dtype=complex).astype(np.complex64)
        clean = ~_bursts(_residuals(aligned, plain))[:, None, :]
        total = (aligned * clean).sum(axis=0, dtype=complex)
        return np.asarray(total / clean.sum(axis=0), np.complex64)

    def person_m(self) -> float | None:
        """The range of whoever shows most, if anyone does."""
        range_m, searched, changes, static = self._against(self.mean())
        shiver = _SHIVER * maximum_filter1d(static, 3, mode="wrap")
        found = _components(changes, shiver)
        strength = found.energy[:, 0]
        step_s = float(np.median(np.diff(self.time_s)))
        if 0 < step_s <= _LONGEST_STEP_S:
            lags = max(round(_SLOW_S / step_s), 1)
            is_glimpse = np.abs(found.histories[..., 0]).max(axis=1) ** 2 > _GLIMPSE
            strength = strength * (_is_slow(found, lags) | _is_passing(changes) | is_glimpse)
            if _FEWEST_AVERAGED <= (run := round(_AVERAGED_S / step_s)) <= len(self.tones) // 4:
                # What shows only once runs of frames are averaged is both faint and slow.
                runs = np.array_split(changes, len(self.tones) // run, axis=1)
                faint = _components(np.stack([part.mean(axis=1) for part in runs], axis=1), shiver)
                is_quiet = maximum_filter1d(found.energy[:, 0], 3) == 0
                strength = strength + is_quiet * run * faint.energy[:, 0]
        # Only a peak counts, since someone beyond the searched ranges spills into them.
        is_peak = strength == maximum_filter1d(strength, 3)
        strength *= is_peak & searched & (strength > _SIDELOBE * strength.max())
        return float(range_m[strength.argmax()]) if strength.any() else None

    def newcomer_m(self, background: PairsByTones) -> float | None:
        """Where the frames differ most from an earlier background, if they do."""
        range_m, searched, changes, static = self._against(background)
        steady = (np.abs(changes.mean(axis=1)) ** 2).sum(axis=1)
        varying = changes.var(axis=1).sum(axis=1)
        excess = searched * (steady - _FAINT * varying - FLUTTER**2 * static)
        return float(range_m[excess.argmax()]) if excess.max() > 0 else None

    def _against(self, room: PairsByTones) -> tuple[BinReals, Bools, Complexes, BinReals]:
        """Ranges, which are searched, the (bins, frames, pairs) left without `room`, its energy.

        Each pair is in multiples of its own noise, so that a noisy one counts no more than others.
        """
        transform = RangeTransform(self.sensor, room)
        residuals = _residuals(self.tones, room)
        residuals *= ~_bursts(residuals)[:, None, :]
        changes = np.stack([transform(frame) for frame in residuals], axis=1).astype(complex)
        noise = np.sqrt(np.quantile(changes.var(axis=1), 0.4, axis=0))
        weights = np.divide(1, noise, out=np.zeros_like(noise), where=noise > 0)
        static = (np.abs(transform(room) * weights) ** 2).sum(axis=1)
        nearest_m, farthest_m = self.searched_m
        searched = (transform.range_m >= nearest_m) & (transform.range_m <= farthest_m)
        changes = (changes * weights)[..., (weights > 0) | (not weights.any())]
        return transform.range_m, searched & transform.usable, changes, static


def _residuals(tones: Complexes, room: PairsByTones) -> Complexes:
    room = np.ascontiguousarray(room, np.complex64)
    return np.stack([fit_background(frame, room).residual for frame in tones])


def _bursts(residuals: Complexes) -> Bools:
    """(frames, tones): where another transmitter has hit. An echo lifts a frame's every tone."""
    power = np.abs(residuals.astype(complex)) ** 2
    power = (power / (np.median(power, axis=(0, 2), keepdims=True) + 1e-300)).mean(axis=1)
    power /= np.median(power, axis=0) + 1e-300
    usual = np.maximum(np.median(power, axis=1, keepdims=True), 1)
    return np.asarray(power > (_BURST + 12 / residuals.shape[1]) * usual)


class _Components(NamedTuple):
    """The singular value decomposition of each range bin's changes, over frames and pairs."""

    histories: Complexes
    """(bins, frames, k), each of unit length."""
    energy: Reals
    """(bins, k), and zero where noise or a shiver could explain it."""
    chance: BinReals
    """The largest that noise alone gives."""


def _components(changes: Complexes, shiver: BinReals) -> _Components:
    _, frames, pairs = changes.shape
    changes = changes - changes.mean(axis=1, keepdims=True)
    histories, sizes, _ = np.linalg.svd(changes, full_matrices=False)
    energy = sizes**2
    bulk = np.median(energy, axis=1) if pairs >= _FEWEST_FOR_BULK else np.ones(len(energy))
    chance = bulk * np.quantile(energy[:, 0] / (bulk + 1e-300), 0.4)
    # Johnstone's scale for the largest eigenvalue of a Wishart matrix, over its mean.
    deviation = (frames**-0.5 + pairs**-0.5) ** (1 / 3) / (frames**0.5 + pairs**0.5)
    limit = chance * (1 + _SIGMAS * deviation) + frames * shiver
    return _Components(histories, energy * (energy > limit[:, None]), chance)


def _is_slow(components: _Components, lags: int) -> Bools:
    """(bins,): those whose changes stay alike for up to `lags` frames.

    A range bin is judged with its neighbours. One harmonic of a fan may alias to a slow rate, but
    not most of them.
    """
    histories, energy, chance = components
    alike = [
        (energy * (histories[:, lag:] * histories[:, :-lag].conj()).real.sum(axis=1)).sum(axis=1)
        for lag in range(1, lags + 1)
    ]
    # A faint component is partly noise, which is never like itself.
    signal = np.maximum(energy - chance[:, None] / 2, 0).sum(axis=1)
    return np.asarray(_pooled(np.min(alike, axis=0)) > _SLOW_CORRELATION * _pooled(signal))


def _is_passing(changes: Complexes) -> Bools:
    """(bins,): those that change in one part of the time, and in another hardly at all.

    `changes` is (bins, frames, pairs). A fan's head may turn, but it stays within a range bin or
    two.
    """
    steps = (np.abs(np.diff(changes, axis=1)) ** 2).mean(axis=2) / 2
    parts = np.array([part.mean(axis=1) for part in np.array_split(steps, _PARTS, axis=1)])
    noise = np.median(parts)
    doubt = noise / np.sqrt(changes[0].size / _PARTS)
    least = maximum_filter1d(parts, 3, axis=1).min(axis=0)
    return np.asarray(parts.max(axis=0) - noise > _PASSING * (abs(least - noise) + doubt / 2))


def _pooled(values: BinReals) -> BinReals:
    return np.convolve(values, np.ones(5), "same")
