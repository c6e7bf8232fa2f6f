"""The first axis of the 3D FFT: each pair's tones to range gates, on the virtual array."""

import math

import numpy as np

from twlive.arrays import Complexes, Ints, Reals
from twlive.jit import kernel
from twlive.ranging.fft import fft_rows, fft_twiddles
from twlive.sensor.antennas import (
    ARRAY_CENTRE_M,
    INTERNAL_DELAY_S,
    LIGHT_M_S,
    lattice_order,
    path_lengths_m,
)
from twlive.sensor.description import SensorDescription


def range_window(reference: Complexes) -> Reals:
    """(tones,): what turns the taper that the sensor has applied into about a Hann window.

    The taper is read off (pairs, tones) that hold the coupling, as a power of the Hann window.
    """
    count = reference.shape[1]
    hann = np.sin(np.pi * np.arange(1, count + 1) / (count + 1)) ** 2
    level = np.sqrt((np.abs(reference.astype(complex)) ** 2).mean(axis=0))
    fitted = (hann > 0.15) & (level > 0)
    taper = np.polyfit(np.log(hann[fitted]), np.log(level[fitted]), 1)[0] if fitted.sum() > 4 else 0
    return np.asarray(hann ** np.clip(1 - taper, 0.2, 1.0))


def gate_spacing_m(sensor: SensorDescription) -> float:
    """One range resolution, or nearly: the FFT's size is a power of two."""
    return sensor.unambiguous_range_m / (1 << round(math.log2(sensor.tones)))


class RangeGates:
    def __init__(
        self, sensor: SensorDescription, reference: Complexes, correction: Complexes | None = None
    ) -> None:
        count = round(sensor.unambiguous_range_m / gate_spacing_m(sensor))
        self.range_m = np.arange(count) * gate_spacing_m(sensor)
        self.order = lattice_order(sensor.pairs)
        self.wavelength_m = 2 * LIGHT_M_S / sum(sensor.band_hz)
        self._twiddles = fft_twiddles(count, +1)
        self._blocks = np.empty((2, 2, count, len(self.order)), np.float32)

        weights: Complexes = np.exp(2j * np.pi * sensor.tone_hz * INTERNAL_DELAY_S)
        weights *= range_window(reference)
        weights = weights * (np.ones_like(reference) if correction is None else correction)
        # Dividing by the reference's level keeps float32 powers in range at any gain.
        weights /= np.abs(reference).sum(axis=1).mean() or 1.0
        self.weights = np.ascontiguousarray(weights[self.order].T, np.complex64)
        """(tones, elements): the window, the internal delay and each pair's correction."""

        # Near the board a wavefront is curved. Each gate is focused on the axis at its own range.
        foci_m = ARRAY_CENTRE_M + np.outer(self.range_m, (0, 0, 1))
        bulge_m = path_lengths_m([sensor.pairs[i] for i in self.order], foci_m)
        bulge_m -= 2 * self.range_m[:, None]
        baseband = np.arange(count)[:, None] * (sensor.tones - 1) / (2 * count)
        self.focus = np.exp(2j * np.pi * (bulge_m / self.wavelength_m - baseband)).astype(
            np.complex64
        )
        """(gates, elements)"""

    def __call__(self, tones: Complexes) -> tuple[Reals, Reals]:
        """(2, gates, elements) planes, which the next call reuses, and each gate's energy."""
        _weigh(tones, self.order, self.weights, self._blocks[0])
        gates = fft_rows(self._blocks, self._twiddles)
        return gates, _focus(gates, self.focus)


@kernel
def _weigh(tones: Complexes, order: Ints, weights: Complexes, block: Reals) -> None:
    block[:] = 0
    for f in range(len(weights)):
        # Folding the tones past the FFT's size onto its start samples the same range profile.
        row = np.uint64(f % block.shape[1])
        for element in range(len(order)):
            value = tones[np.uint64(order[element]), f] * weights[f, element]
            block[0, row, element] += value.real
            block[1, row, element] += value.imag


@kernel
def _focus(gates: Reals, focus: Complexes) -> Reals:
    energy = np.empty(len(focus), np.float32)
    for gate in range(len(focus)):
        total = np.float32(0)
        for element in range(focus.shape[1]):
            re, im, turn = gates[0, gate, element], gates[1, gate, element], focus[gate, element]
            gates[0, gate, element] = re * turn.real - im * turn.imag
            gates[1, gate, element] = re * turn.imag + im * turn.real
            total += re * re + im * im
        energy[gate] = total
    return energy
