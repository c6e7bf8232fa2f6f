"""The dense, complex range profiles that every later stage works on."""

from typing import NamedTuple

import numpy as np

from twlive.support.arrays import Bools, Complexes, GateReals, GatesByElements, Reals
from twlive.support.jit import kernel


class Profiles(NamedTuple):
    """One frame, resolved in range. Its units are fixed for the stream.

    Where the pairs give directions, the elements are the 8×5 virtual array in rows from the bottom
    left, each gate focused at its own range. Otherwise each pair is an element.
    """

    echoes: GatesByElements
    """What is left once the clutter is removed. An element that is not `live` is zero."""
    clutter: GatesByElements
    """The static echoes that were removed: the background, or else a slow running mean."""
    range_m: GateReals
    """From the array's centre."""
    noise: GateReals
    """The RMS of noise in one element, which may be higher at some ranges than `floor`."""
    live: Bools
    """(elements,): false for a pair that is missing, dead or noisy."""
    mono_ns: int
    floor: float
    """The RMS of noise in one element of the quietest gates, from this frame alone."""
    leftover: GateReals
    """The strongest false echo, as an amplitude per element, that the clutter may have left."""

    @property
    def live_count(self) -> int:
        """At least 1, so that it can divide."""
        return int(np.count_nonzero(self.live)) or 1

    def amplitude(self) -> GateReals:
        """Each gate's RMS over the live elements, in multiples of `floor`."""
        return _amplitude(self.echoes, self.live_count * self.floor**2)


@kernel
def _amplitude(echoes: GatesByElements, unit_energy: float) -> GateReals:
    amplitude = gate_energy(echoes)
    for gate in range(len(amplitude)):
        amplitude[gate] = np.sqrt(amplitude[gate] / unit_energy)
    return amplitude


@kernel
def gate_energy(echoes: GatesByElements) -> GateReals:
    """Each gate's squared magnitudes, summed over the elements."""
    parts = echoes.view(np.float32)
    energy = np.empty(len(parts), np.float32)
    for gate in range(len(parts)):
        total = np.float32(0)
        for i in range(parts.shape[1]):
            total += parts[gate, i] * parts[gate, i]
        energy[gate] = total
    return energy


@kernel
def gate_change(echoes: GatesByElements, earlier: GatesByElements) -> GateReals:
    """The energy of each gate's difference."""
    now, then = echoes.view(np.float32), earlier.view(np.float32)
    energy = np.empty(len(now), np.float32)
    for gate in range(len(now)):
        total = np.float32(0)
        for i in range(now.shape[1]):
            total += (now[gate, i] - then[gate, i]) * (now[gate, i] - then[gate, i])
        energy[gate] = total
    return energy


@kernel
def inner(first: Complexes, second: Complexes) -> np.complex64:
    """The inner product of two wavefronts, with the second conjugated."""
    total = np.complex64(0)
    for element in range(len(first)):
        total += first[element] * second[element].conjugate()
    return total


@kernel
def move_toward(values: Reals, toward: Reals, share: float) -> None:
    """One step of a running mean, in place."""
    step = np.float32(share)
    for i in range(len(values)):
        values[i] += step * (toward[i] - values[i])
