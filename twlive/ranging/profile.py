"""Echoes against range alone, which takes only one pair."""

import numpy as np

from twlive.arrays import Complexes
from twlive.ranging.background import BackgroundRemover
from twlive.sensor.antennas import INTERNAL_DELAY_S, LIGHT_M_S
from twlive.sensor.description import SensorDescription

_POINTS = 4096
_COUPLING_M = 0.15


def strongest_echo_m(sensor: SensorDescription, tones: Complexes, background: Complexes) -> float:
    """Where (pairs, tones) differ most from the background, less the internal delay."""
    residual, _ = BackgroundRemover(background)(tones)
    power = (np.abs(np.fft.ifft(residual.astype(complex), _POINTS)) ** 2).sum(axis=0)
    range_m = np.arange(_POINTS) / _POINTS * sensor.unambiguous_range_m
    range_m -= INTERNAL_DELAY_S * LIGHT_M_S / 2
    # The record wraps round, so the coupling's skirt shows at both ends.
    power[(range_m < _COUPLING_M) | (range_m > range_m[-1] - _COUPLING_M)] = 0
    return float(range_m[power.argmax()])
