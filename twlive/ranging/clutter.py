"""What stands for the empty room: the recorded background, or else a slow running mean."""

import numpy as np

from twlive.ranging.background import MISMATCH, BackgroundFit, fit_background
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.support.arrays import GateReals, GatesByElements, PairsByTones


def has_coupling(tones: PairsByTones) -> bool:
    """False for another radar's tones, and for those from which a background was subtracted."""
    window = np.hanning(tones.shape[1])
    power = (np.abs(np.fft.ifft(tones.astype(complex) * window)) ** 2).sum(axis=0)
    return bool(power[:3].max() > max(10 * np.median(power), 1e-3 * power.max()))


class Clutter:
    """The static echoes, as tones and as range profiles."""

    def __init__(self, tones: PairsByTones, transform: RangeTransform) -> None:
        self._transform = transform
        self._become(tones)

    def remove(self, tones: PairsByTones) -> BackgroundFit:
        return fit_background(tones, self.tones)

    def _become(self, tones: PairsByTones) -> None:
        self.tones = tones
        self.echoes: GatesByElements = self._transform(tones)
        self.strongest_beam = _strongest_beam(self.echoes, self._transform)
        """(gates,): the amplitude per element that the clutter would show in an image."""
        self.peak = float(self.strongest_beam.max())


class RunningClutter(Clutter):
    """The mean of recent frames. It is slow enough to leave breathing as it is."""

    def __init__(self, first: PairsByTones, transform: RangeTransform, memory_s: float) -> None:
        super().__init__(first.copy(), transform)
        self._memory_s = memory_s
        self._frames, self._was_wild = 0, False
        self._has_coupling = has_coupling(first)

    def remove(self, tones: PairsByTones) -> BackgroundFit:
        if self._has_coupling and self._frames:
            return fit_background(tones, self.tones)
        # With no coupling to anchor it, a fit of the drift would follow the people instead.
        # And of the first frame, which is the mean so far, a fit would leave only rounding error.
        fit = fit_background(tones - self.tones, np.zeros_like(tones))
        return fit._replace(dead=np.count_nonzero(tones, axis=1) == 0)

    def learn(
        self, tones: PairsByTones, fit: BackgroundFit, echoes: GatesByElements, elapsed_s: float
    ) -> None:
        """Move toward a frame, of which `fit` and `echoes` are what this clutter left."""
        # One wild frame is a glitch, and is forgotten. Two in a row mean that the memory is wrong.
        is_wild = fit.mismatch > MISMATCH
        if is_wild and self._was_wild:
            self._become(tones.copy())
            self._frames = 1
        self._was_wild = is_wild
        if is_wild:
            return
        self._frames += 1
        share = np.float32(max(1 / self._frames, elapsed_s / self._memory_s))
        self.tones += share * fit.residual
        self.echoes = self.echoes + share * echoes  # The same step, without a second transform.


def _strongest_beam(echoes: GatesByElements, transform: RangeTransform) -> GateReals:
    if not transform.on_lattice:
        return np.asarray(np.abs(echoes).max(axis=1))
    beams = np.fft.fft2(echoes.reshape(-1, *LATTICE_SHAPE), (16, 10))
    return np.asarray(np.abs(beams).max(axis=(1, 2)) / transform.filled.sum(), np.float32)
