"""The range of a file's strongest echo, for `twlive info`."""

import numpy as np

from twlive.ranging.background import fit_background
from twlive.ranging.profiles import bin_energy
from twlive.ranging.transform import RangeTransform, bin_spacing_m
from twlive.sensor.antennas import LIGHT_M_S
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import PairsByTones

_STEPS_PER_BIN = 16


def strongest_echo_m(
    sensor: SensorDescription, tones: PairsByTones, background: PairsByTones
) -> float:
    """Where the tones differ most from the background, less the internal delay."""
    residual = fit_background(tones, background).residual
    transform = RangeTransform(sensor, background)
    # Bringing every echo nearer by part of a range bin samples the profile between the range bins.
    shifts_m = np.arange(_STEPS_PER_BIN) / _STEPS_PER_BIN * bin_spacing_m(sensor)
    nearer = np.exp(4j * np.pi * np.outer(shifts_m, sensor.tone_hz) / LIGHT_M_S)
    energy = np.array([bin_energy(transform(residual * turn)) for turn in nearer])
    shift, range_bin = np.unravel_index(np.argmax(energy * transform.usable), energy.shape)
    return float(transform.range_m[range_bin] + shifts_m[shift])
