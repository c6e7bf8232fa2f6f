"""What stands in for a background when there is none: the last half second."""

import numpy as np

from twlive.arrays import Complexes
from twlive.ranging.background import MISMATCH, BackgroundRemover

_MEMORY_S = 0.5
_LONG_GAP_S = 2.0


def has_coupling(tones: Complexes) -> bool:
    """False for (pairs, tones) whose owner has already subtracted a background."""
    window = np.hanning(tones.shape[1])
    power = (np.abs(np.fft.ifft(tones.astype(complex) * window)) ** 2).sum(axis=0)
    return bool(power[:3].max() > max(10 * np.median(power), 1e-3 * power.max()))


class MotionFilter:
    """Shows what moves. Someone who stands still fades within a few seconds."""

    def __init__(self) -> None:
        self._recent: Complexes | None = None
        self._mono_ns = 0
        self._was_wild = False

    def __call__(self, tones: Complexes, mono_ns: int) -> tuple[Complexes, float]:
        """As `BackgroundRemover`. A first frame, or one after a long gap, leaves nothing."""
        gap_s = (mono_ns - self._mono_ns) / 1e9
        self._mono_ns = mono_ns
        if self._recent is None or not 0 <= gap_s <= _LONG_GAP_S:
            self._recent = tones.copy()
            return np.zeros_like(tones), 0.0
        residual, drift = BackgroundRemover(self._recent)(tones)
        # One wild frame is a glitch, and is forgotten. Two in a row mean that the memory is wrong.
        if drift <= MISMATCH:
            self._recent += np.float32(1 - np.exp(-gap_s / _MEMORY_S)) * (tones - self._recent)
        elif self._was_wild:
            self._recent = tones.copy()
        self._was_wild = drift > MISMATCH
        return residual, drift
