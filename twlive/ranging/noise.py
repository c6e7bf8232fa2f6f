"""How much noise there is, and where (method.md, equation 3).

The floor is an order statistic over all range bins, as in an OS-CFAR detector. Where the noise is
higher over a stretch of range, a running median finds that too. People hardly raise the median:
noise is what differs from one frame to the next and from one element to the next, and a body
seldom fills half of the window.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from twlive.ranging.profiles import distance, power_of
from twlive.sensor.antennas import ELEMENTS, LATTICE_SHAPE
from twlive.support.arrays import (
    BinReals,
    BinsByElements,
    Complex2,
    Float1,
    Reals,
)
from twlive.support.jit import inlined, kernel

_QUARTILE_SIGMAS = 0.6745
_COUPLING_BINS = 3
_ROUNDING = 1e-6
"""float32 leaves this share of the strongest echo in every range bin, even with no noise at all."""
_REACH_BINS = 7
"""The median reaches this far each way: 0.66 m, more than a body is deep."""
_EDGE_BINS = 2
"""A median finds the edge of a raised stretch only this closely, so it is widened by as much."""
_RAISED_SIGMAS = 2.0
"""A median counts as raised from this many deviations of one bin's noise above the floor. In a
first frame, where a still person counts toward it too, it must reach `_PLATEAU`."""
_MOST_RAISED = 30.0
"""In power: 15 dB. A crowd of walkers can then never hide anyone stronger than 28 dB."""
_PLATEAU, _EVEN, _PLATEAU_FRAMES = 2.0, 1.5, 10
"""Noise is named as uneven when three bins in a row are raised by this in power, each within that
factor of its median, in most of so many frames."""
_WAVEFRONT = 0.4
"""Neighbouring elements that correlate by more than this hold an echo. Noise gives 0.16."""

_ROWS, _COLUMNS = LATTICE_SHAPE


class Noise(NamedTuple):
    floor: float
    by_bin: BinReals
    plateau_bin: int
    """The last range bin of a stretch of raised noise, or 0 if there is none."""


class NoiseEstimator:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._plateaus: deque[int] = deque(maxlen=_PLATEAU_FRAMES)
        self._previous: BinsByElements | None = None

    def measure(self, echoes: BinsByElements, live: int, strongest: float) -> Noise:
        """`live` counts the elements, and `strongest` is the clutter's greatest amplitude."""
        previous = echoes[:0] if self._previous is None else self._previous
        power, by_bin = np.empty(len(echoes), np.float32), np.empty(len(echoes), np.float32)
        floor, total, plateau_bin = _measure(echoes, previous, live, strongest, power, by_bin)
        # With no background, a first frame leaves nothing to compare the second with.
        self._previous = echoes if total else None
        self._plateaus.append(plateau_bin)
        has_lasted = 2 * (len(self._plateaus) - self._plateaus.count(0)) > _PLATEAU_FRAMES
        return Noise(floor**0.5, by_bin, max(self._plateaus) * has_lasted)


@kernel
def noise_power(energy: Float1, live: int) -> float:
    """The power in one element, from the energies of range bins of which most hold only noise.

    Such an energy is a sum of `live` exponentials. Wilson and Hilferty give its lower quartile.
    """
    expected = live * (1 - 1 / (9 * live) - _QUARTILE_SIGMAS / math.sqrt(9 * live)) ** 3
    return _ranked(energy, len(energy) // 4) / expected


@inlined
def _ranked(values: Reals, rank: int) -> float:
    """`sorted(values)[rank]`, by counting, which vectorises and compiles quickly."""
    best = np.float32(0)
    for i in range(len(values)):
        below = np.int32(0)
        for other in range(len(values)):
            below = np.int32(below + (values[other] < values[i]))
        if below <= rank and values[i] > best:
            best = values[i]
    return np.float64(best)


@kernel
def _measure(
    echoes: Complex2, previous: Complex2, live: int, strongest: float, power: Float1, noise: Float1
) -> tuple[float, float, int]:
    """Fills in `noise`. Returns the floor's power, the frame's energy and a plateau's end."""
    bins, total = len(echoes), 0.0
    for i in range(bins):
        power[i], noise[i] = power_of(echoes[i]), 1
        total += power[i]
    floor = max(noise_power(power, live), _ROUNDING**2 * max(strongest**2, total / live) + 1e-30)
    raised = 1 + _RAISED_SIGMAS / math.sqrt(live) if len(previous) else _PLATEAU

    # What may be noise in each range bin, over the floor.
    for i in range(bins):
        wave, energy = echoes[i], np.float64(power[i])
        changing = distance(wave, previous[i]) / 2 if len(previous) else energy
        power[i] = min(energy, changing) / (live * floor)
        if power[i] > 1 and len(wave) == ELEMENTS:
            common = np.complex64(0)
            for row in range(_ROWS):
                for element in range(row * _COLUMNS + 1, (row + 1) * _COLUMNS):
                    common += wave[element] * wave[element - 1].conjugate()
            if math.hypot(common.real, common.imag) > _WAVEFRONT * (1 - 1 / _COLUMNS) * energy:
                power[i] = 1
    # The drift's fit takes the noise out of the coupling's bins, so the next one stands in.
    for i in range(min(_COUPLING_BINS, bins - 1)):
        power[i] = power[min(_COUPLING_BINS, bins - 1)]

    run = plateau_bin = 0
    for i in range(bins):
        # A window that stays centred follows a slope right up to the end of the record.
        half, above, median = min(_REACH_BINS, min(i, bins - 1 - i)), 0, 1.0
        for near in range(i - half, i + half + 1):
            above += power[near] > raised
        if above > half:
            median = _ranked(power[i - half : i + half + 1], half)
            for near in range(max(i - _EDGE_BINS, 0), min(i + _EDGE_BINS + 1, bins)):
                noise[near] = max(np.float64(noise[near]), min(median, _MOST_RAISED))
        is_even = median > _PLATEAU and 1 / _EVEN < power[i] / median < _EVEN
        run = run + 1 if is_even and i >= _COUPLING_BINS else 0
        plateau_bin = i if run >= 3 else plateau_bin
    for i in range(bins):
        noise[i] = math.sqrt(noise[i] * floor)
    return floor, total, plateau_bin
