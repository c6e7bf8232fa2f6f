"""The range of a file's strongest echo, for `twlive info`."""

import numpy as np

from twlive.ranging.background import BackgroundRemover
from twlive.ranging.profiles import gate_energy
from twlive.ranging.transform import RangeTransform, gate_spacing_m
from twlive.sensor.antennas import LIGHT_M_S
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import PairsByTones

_STEPS_PER_GATE = 16


def strongest_echo_m(
    sensor: SensorDescription, tones: PairsByTones, background: PairsByTones
) -> float:
    """Where the tones differ most from the background, less the internal delay."""
    residual, _ = BackgroundRemover(background)(tones)
    transform = RangeTransform(sensor, background)
    # Bringing every echo nearer by part of a gate samples the profile between the gates.
    shifts_m = np.arange(_STEPS_PER_GATE) / _STEPS_PER_GATE * gate_spacing_m(sensor)
    nearer = np.exp(4j * np.pi * np.outer(shifts_m, sensor.tone_hz) / LIGHT_M_S)
    energy = np.array([gate_energy(transform(residual * turn)) for turn in nearer])
    shift, gate = np.unravel_index(np.argmax(energy * transform.usable), energy.shape)
    return float(transform.range_m[gate] + shifts_m[shift])
