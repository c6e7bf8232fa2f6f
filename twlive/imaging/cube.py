"""One frame resolved in range: the gates that hold something, in multiples of the noise floor."""

from typing import NamedTuple

import numpy as np

from twlive.arrays import Bools, Complexes, Reals
from twlive.imaging.settings import ImagingSettings
from twlive.jit import kernel
from twlive.ranging.gates import RangeGates
from twlive.sensor.antennas import PITCH_M
from twlive.sensor.mounting import Mounting

DETECTION = 4.0
"""In noise floors. Noise passes it in about one frame of 300."""

_ELEMENTS = 40
_NOISE_QUARTILE = 35.57
"""The lower quartile of a sum of 40 unit exponentials, which a noise gate's energy is."""
_MAX_DRIFT = 0.1


class Cube(NamedTuple):
    gates: Reals
    """(n, 2, 40) real and imaginary planes. The floor is the RMS of noise in one beam of a gate."""
    range_m: Reals
    """(n,), from the array's centre."""
    thresholds: Reals
    """(n,): the weakest amplitude that counts as a scatterer."""
    sine_per_cycle: float
    """From a phase step between elements to a direction cosine."""
    board_to_room: Reals


class GateSelector:
    def __init__(
        self, gates: RangeGates, room: Complexes, mounting: Mounting, settings: ImagingSettings
    ) -> None:
        """`room` is the (pairs, tones) background that will have been taken out of each frame."""
        self._gates = gates
        self._clutter = np.sqrt(gates(room)[1] / _ELEMENTS)
        range_m, count = gates.range_m, len(gates.range_m)
        self._searched = (settings.min_range_m <= range_m) & (range_m <= settings.max_range_m)
        # A bound on the window's range sidelobes, by distance in gates, laid out twice over.
        apart = np.minimum(np.arange(2 * count) % count, -np.arange(2 * count) % count)
        sidelobes = np.where(apart > 2, 0.06 * (3 / np.maximum(apart, 1)) ** 2, 0)
        self._sidelobes = sidelobes.astype(np.float32)
        self._geometry = gates.wavelength_m / PITCH_M, mounting.board_to_room

    def __call__(self, residual: Complexes, drift: float) -> Cube:
        gates, energy = self._gates(residual)
        kept = _select(
            gates,
            energy,
            self._gates.range_m,
            self._searched,
            self._clutter,
            drift,
            self._sidelobes,
        )
        return Cube(*kept, *self._geometry)


@kernel
def _select(
    gates: Reals,
    energy: Reals,
    range_m: Reals,
    searched: Bools,
    clutter: Reals,
    drift: float,
    sidelobes: Reals,
) -> tuple[Reals, Reals, Reals]:
    """An echo must stand above noise, other gates' sidelobes and what drift may have left."""
    count = len(energy)
    amplitude = np.sqrt(energy / np.float32(_ELEMENTS))
    rounding = 1e-6 * max(clutter.max(), amplitude.max())
    noise = max(np.sqrt(_lower_quartile(energy) / _NOISE_QUARTILE), rounding)
    floor = noise / np.sqrt(_ELEMENTS)
    # A gate with less energy than this holds nothing that reaches the threshold, save by luck.
    quiet = noise**2 * (_ELEMENTS + np.sqrt(_ELEMENTS))
    kept, thresholds = np.empty(count, np.int64), np.empty(count, np.float32)
    found = 0
    for gate in range(count):
        if searched[gate] and energy[gate] > quiet:
            lobes = sidelobes[count - gate : 2 * count - gate]
            leak = np.float32(0)
            for other in range(count):
                leak += (amplitude[other] * lobes[other]) ** 2
            left_over = 1.2 * min(drift, _MAX_DRIFT) * clutter[gate]
            threshold = np.sqrt((DETECTION * floor) ** 2 + leak / 2 + left_over**2)
            if threshold < amplitude[gate]:
                kept[found], thresholds[found] = gate, threshold / floor
                found += 1
    scaled = np.empty((found, 2, _ELEMENTS), np.float32)
    for i in range(found):
        for plane in range(2):
            for element in range(_ELEMENTS):
                scaled[i, plane, element] = gates[plane, kept[i], element] * np.float32(1 / floor)
    return scaled, range_m[kept[:found]], thresholds[:found]


@kernel
def _lower_quartile(values: Reals) -> float:
    """By counting, which vectorises, and which compiles in a tenth of `np.partition`'s time."""
    quartile = 0.0
    for value in values:
        below = 0
        for i in range(len(values)):
            below += values[i] < value
        if below <= len(values) // 4 and value > quartile:
            quartile = value
    return quartile
