"""Averaging triggers into one picture of a room, provided that nobody is in it.

A body changes all pairs of its range bin together, and noise does not. So each bin's largest
singular value over frames and pairs is compared with its others, which finds someone far fainter
than the bin's variance would. The change must also be more than a shiver of the static echo there.

Whether a change is a person's or a fan's is for the tracker to say. But it may miss someone so
faint and slow that no frame differs from the next, and a fan's blades are never that slow.
"""

from dataclasses import dataclass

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
_AVERAGED_S, _FEWEST_AVERAGED = 0.5, 4
"""Averaging this long keeps most of a breath, and is worth it from this many frames."""
_FAN_BINS = 7
"""A fan's head and stand are within so many range bins of its blades."""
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

    def person_m(self, is_clear: bool = False) -> float | None:
        """The range that changes most, if any does. `is_clear` is the tracker's verdict."""
        range_m, searched, changes, static = self._against(self.mean())
        shiver = _SHIVER * maximum_filter1d(static, 3, mode="wrap")
        strength = _change(changes, shiver)
        run = round(_AVERAGED_S / (float(np.median(np.diff(self.time_s))) or np.inf))
        if _FEWEST_AVERAGED <= run <= len(self.tones) // 4:
            runs = np.array_split(changes, len(self.tones) // run, axis=1)
            faint = _change(np.stack([part.mean(axis=1) for part in runs], axis=1), shiver)
            strength = strength + (maximum_filter1d(strength, 3) == 0) * run * faint
        if is_clear:
            quick = _change(np.diff(changes, axis=1), np.zeros_like(shiver))
            searched = searched & (maximum_filter1d(quick, _FAN_BINS) == 0)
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
        changes = (changes * weights)[..., (weights > 0) | (not weights.any())]
        return transform.range_m, transform.between(*self.searched_m), changes, static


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


def _change(changes: Complexes, shiver: BinReals) -> BinReals:
    """Each range bin's largest squared singular value, or 0 if noise or a shiver explains it."""
    _, frames, pairs = changes.shape
    energy = np.linalg.svdvals(changes - changes.mean(axis=1, keepdims=True)) ** 2
    bulk = np.median(energy, axis=1) if pairs >= _FEWEST_FOR_BULK else np.ones(len(energy))
    chance = bulk * np.quantile(energy[:, 0] / (bulk + 1e-300), 0.4)
    # Johnstone's scale for the largest eigenvalue of a Wishart matrix, over its mean.
    deviation = (frames**-0.5 + pairs**-0.5) ** (1 / 3) / (frames**0.5 + pairs**0.5)
    limit = chance * (1 + _SIGMAS * deviation) + frames * shiver
    return np.asarray(energy[:, 0] * (energy[:, 0] > limit))
