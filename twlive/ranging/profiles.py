"""The dense, complex range profiles that every later stage works on."""

import math
from typing import NamedTuple

import numpy as np

from twlive.support.arrays import (
    BinReals,
    BinsByElements,
    Bools,
    Complex1,
    Complex2,
    Complexes,
    Float1,
    Int1,
    Ints,
)
from twlive.support.jit import inlined, kernel

FLUTTER = 0.04
"""The share of a static echo's amplitude that may come and go by itself, with the sensor's drift
or a wall's shiver. It is four times what a real radar's traces show."""
_QUARTILE_SIGMAS = 0.6745


class Profiles(NamedTuple):
    """One frame, resolved in range. Its units are fixed for the stream.

    Where the pairs give directions, the elements are the 8×5 virtual array in rows from the bottom
    left, each range bin focused at its own range. Otherwise each pair is an element.
    """

    echoes: BinsByElements
    """What is left once the clutter is removed. An element that is not `live` is zero."""
    clutter: BinsByElements
    """The static echoes that were removed: the background, or else a slow running mean."""
    range_m: BinReals
    """From the array's centre."""
    noise: BinReals
    """The RMS of noise in one element, which may be higher at some ranges than `floor`."""
    live: Bools
    """(elements,): false for a pair that is missing, dead or noisy."""
    mono_ns: int
    floor: float
    """The RMS of noise in one element of the quietest range bins, from this frame alone."""
    leftover: BinReals
    """The clutter residue: the strongest false echo, per element, that the clutter may leave."""

    @property
    def live_count(self) -> int:
        """At least 1, so that it can divide."""
        return count_of(self.live) or 1

    @property
    def energy(self) -> BinReals:
        return bin_energy(self.echoes)

    def whole(self, bins: Ints) -> BinsByElements:
        """All that was received in these range bins, the clutter too."""
        whole = np.empty((len(bins), len(self.live)), np.complex64)
        _add_bins(self.echoes, self.clutter, bins, whole)
        return whole

    def amplitude(self) -> BinReals:
        """Each range bin's RMS over the live elements, in multiples of `floor`."""
        amplitude = np.empty(len(self.echoes), np.float32)
        _fill_amplitude(self.echoes, self.live_count * self.floor**2, amplitude)
        return amplitude


def count_of(chosen: Bools) -> int:
    """Several times as quick as `np.count_nonzero` on so few."""
    return chosen.tobytes().count(True)


def bin_energy(echoes: BinsByElements) -> BinReals:
    """Each range bin's squared magnitudes, summed over the elements."""
    parts = np.ascontiguousarray(echoes, np.complex64).view(np.float32)
    return np.asarray(np.vecdot(parts, parts))


@kernel
def _add_bins(echoes: Complex2, clutter: Complex2, bins: Int1, whole: Complex2) -> None:
    for i in range(len(bins)):
        for element in range(whole.shape[1]):
            whole[i, element] = echoes[bins[i], element] + clutter[bins[i], element]


@kernel
def _fill_amplitude(echoes: Complex2, unit: float, amplitude: Float1) -> None:
    for i in range(len(echoes)):
        amplitude[i] = math.sqrt(power_of(echoes[i]) / unit)


@kernel
def noise_power(energy: Float1, live: int) -> float:
    """The power in one element, from the energies of range bins of which most hold only noise.

    It is an order statistic, as in an OS-CFAR detector. Such an energy is a sum of `live`
    exponentials, and Wilson and Hilferty give its lower quartile.
    """
    expected = live * (1 - 1 / (9 * live) - _QUARTILE_SIGMAS / math.sqrt(9 * live)) ** 3
    return ranked(energy, len(energy) // 4) / expected


@inlined
def ranked(values: Float1, rank: int) -> float:
    """`sorted(values)[rank]`, by counting, which vectorises and compiles quickly."""
    best, beyond = np.float32(0), np.float32(np.inf)
    for i in range(len(values)):
        if best < values[i] < beyond:
            below = np.int32(0)
            for other in range(len(values)):
                below = np.int32(below + (values[other] < values[i]))
            best, beyond = (values[i], beyond) if below <= rank else (best, values[i])
    return np.float64(best)


@inlined
def power_of(wave: Complexes) -> np.float32:
    total = np.float32(0)
    for i in range(len(wave)):
        total += wave[i].real * wave[i].real + wave[i].imag * wave[i].imag
    return total


@inlined
def distance(first: Complexes, second: Complexes) -> np.float32:
    """The energy of their difference."""
    total = np.float32(0)
    for i in range(len(first)):
        step = first[i] - second[i]
        total += step.real * step.real + step.imag * step.imag
    return total


@kernel
def inner(first: Complex1, second: Complex1) -> np.complex64:
    """With the second conjugated."""
    total = np.complex64(0)
    for i in range(len(first)):
        total += first[i] * second[i].conjugate()
    return total
