"""How frames differ from a background, by range. Imaging has its own, faster transform."""

import numpy as np

from twlive.arrays import Complexes, Reals
from twlive.ranging.background import BackgroundRemover
from twlive.sensor.antennas import INTERNAL_DELAY_S
from twlive.sensor.description import SensorDescription

_COUPLING_SHARE = 0.017
"""Of the unambiguous range: 0.2 m with PROF_SENSOR's tones."""
_LEFTOVER = 2e-3
"""The share of the background's power that drift may leave behind: -27 dB."""


class RoomEchoes:
    """Noise is as strong in one gate as in another, so the median gate measures it."""

    def __init__(self, sensor: SensorDescription, background: Complexes) -> None:
        self._remove = BackgroundRemover(background)
        self._size = 1 << sensor.tones.bit_length()
        window = np.hanning(sensor.tones + 2)[1:-1]
        window = window * np.exp(2j * np.pi * sensor.tone_hz * INTERNAL_DELAY_S)
        # Dividing by the background's level keeps float32 powers in range at any gain.
        self._window = (window / (np.abs(background).mean() or 1)).astype(np.complex64)
        # The record wraps round, so the coupling's skirt shows at both ends.
        skirt = round(_COUPLING_SHARE * self._size)
        self._gates = slice(skirt, self._size - 2 * skirt)
        gate_m = sensor.unambiguous_range_m / self._size
        self.range_m: Reals = np.arange(self._size)[self._gates] * gate_m
        self.leftover: Reals = _LEFTOVER * mean_power(self._profile(background))
        """(gates,): the power that may remain of the background although nothing has changed."""

    def __call__(self, tones: Complexes) -> Complexes:
        """(pairs, tones) to the (pairs, gates) that are left without the background."""
        return self._profile(self._remove(tones)[0])

    def _profile(self, tones: Complexes) -> Complexes:
        return np.fft.ifft(tones * self._window, self._size)[:, self._gates]


def mean_power(echoes: Complexes) -> Reals:
    """(..., pairs, gates) to (..., gates)."""
    return np.asarray((echoes.real**2 + echoes.imag**2).mean(axis=-2))
