"""What stands for the empty room: the recorded background, or else a slow running mean."""

import numpy as np

from twlive.ranging.background import BackgroundFit, fit_background
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.sensor.steering import ACROSS, FINE, UP
from twlive.support.arrays import BinReals, BinsByElements, PairsByTones

_MEMORY_S = 20.0
"""Of the running mean: two of the slowest breaths."""


def has_coupling(tones: PairsByTones) -> bool:
    """False for another radar's tones, and for those from which a background was subtracted."""
    window = np.hanning(tones.shape[1])
    power = (np.abs(np.fft.ifft(tones.astype(complex) * window)) ** 2).sum(axis=0)
    return bool(power[:3].max() > max(10 * np.median(power), 1e-3 * power.max()))


class Clutter:
    """The static echoes, as tones and as range profiles."""

    def __init__(self, tones: PairsByTones, transform: RangeTransform) -> None:
        self.transform = transform
        self._become(tones)

    def remove(self, tones: PairsByTones) -> BackgroundFit:
        return fit_background(tones, self.tones)

    def _become(self, tones: PairsByTones) -> None:
        self.tones = tones
        self.echoes: BinsByElements = self.transform(tones)
        self.strongest_beam = _strongest_beam(self.echoes, self.transform)
        """(bins,): the amplitude per element that the clutter would show in an image."""
        self.peak = float(self.strongest_beam.max())


class RunningClutter(Clutter):
    """The mean of recent frames. It is slow enough to leave breathing as it is."""

    def __init__(self, first: PairsByTones, transform: RangeTransform) -> None:
        super().__init__(first.copy(), transform)
        self._frames, self._was_wild = 0, False
        self._has_coupling, self._no_turns = has_coupling(first), np.ones(len(first), np.complex64)

    def remove(self, tones: PairsByTones) -> BackgroundFit:
        if self._has_coupling and self._frames:
            return fit_background(tones, self.tones)
        # With no coupling to anchor it, a fit of the drift would follow the people instead.
        # And of the first frame, which is the mean so far, a fit would leave only rounding error.
        return BackgroundFit(
            tones - self.tones, self._no_turns, np.logical_not(tones.any(axis=1)), 0.0, 0.0
        )

    def learn(
        self,
        tones: PairsByTones,
        left: PairsByTones,
        echoes: BinsByElements,
        elapsed_s: float,
        is_wild: bool,
    ) -> None:
        """Move toward a frame's `tones`, by what this clutter `left` of them and its `echoes`."""
        # One frame that does not fit is a glitch. Two in a row mean that the memory is wrong.
        if is_wild and self._was_wild:
            self._become(tones.copy())
            self._frames = 1
        self._was_wild = is_wild
        if not is_wild:
            self._frames += 1
            share = max(1 / self._frames, elapsed_s / _MEMORY_S)
            self.tones += share * left
            self.echoes = self.echoes + share * echoes


def _strongest_beam(echoes: BinsByElements, transform: RangeTransform) -> BinReals:
    if not transform.on_lattice:
        return np.asarray(np.abs(echoes).max(axis=1))
    beams = UP[:: 2 * FINE].conj() @ echoes.reshape(-1, *LATTICE_SHAPE) @ ACROSS[::FINE].conj().T
    return np.asarray(np.abs(beams).max(axis=(1, 2)) / transform.filled.sum(), np.float32)
