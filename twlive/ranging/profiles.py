"""The dense, complex range profiles that every later stage works on."""

from typing import NamedTuple

import numpy as np

from twlive.support.arrays import (
    BinReals,
    BinsByElements,
    Bools,
    Complex2,
    Complexes,
    Float1,
)
from twlive.support.jit import inlined, kernel

FLUTTER = 0.04
"""The share of a static echo's amplitude that may come and go by itself, with the sensor's drift
or a wall's shiver. It is four times what a real radar's traces show."""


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
        return self.live.tobytes().count(1) or 1

    @property
    def energy(self) -> BinReals:
        return bin_energy(self.echoes)

    def amplitude(self) -> BinReals:
        """Each range bin's RMS over the live elements, in multiples of `floor`."""
        return np.asarray(np.sqrt(self.energy / (self.live_count * self.floor**2)))


def bin_energy(echoes: BinsByElements) -> BinReals:
    """Each range bin's squared magnitudes, summed over the elements."""
    energy = np.empty(len(echoes), np.float32)
    _fill_energy(echoes, energy)
    return energy


@kernel
def _fill_energy(echoes: Complex2, energy: Float1) -> None:
    for i in range(len(echoes)):
        energy[i] = power_of(echoes[i])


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


@inlined
def inner(first: Complexes, second: Complexes) -> np.complex64:
    """With the second conjugated."""
    total = np.complex64(0)
    for i in range(len(first)):
        total += first[i] * second[i].conjugate()
    return total
