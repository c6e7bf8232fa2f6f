"""The other two axes of the 3D FFT, and the peak scatterers of each wavefront, by CLEAN.

A wavefront is one bin of whatever separates scatterers that the beam cannot: range here, Doppler
in the paper's section III. Directions are spatial frequencies, in cycles from element to element.
"""

import math
from typing import NamedTuple

import numpy as np

from twlive.support.arrays import Bool1, Bools, Complex1, Complex2, Complexes, Float1, Float2, Reals
from twlive.support.jit import inlined, kernel

FINE = 16
"""A peak is placed to this fraction of a beam."""
UP_BEAMS = 32
"""The FFT's size upward. It is fixed, so that the innermost loops are unrolled."""
STEPS, DEPTH = 4, 0.1
"""A wavefront gives up to four scatterers, down to 20 dB under its strongest."""

BIN, ACROSS, UP, REAL, IMAG = range(5)
"""The columns of a table of peaks."""


class Axis(NamedTuple):
    """One axis of a uniform array, zero-padded to `beams`. Phase is about the array's centre."""

    steering: Complexes
    """(beams × FINE, elements): what a unit scatterer gives at each fine position."""
    pattern: Reals
    """(beams × FINE, beams): the same after the FFT."""


def plan_axis(elements: int, beams: int) -> Axis:
    offsets = np.arange(elements) - (elements - 1) / 2
    steering = np.exp(
        2j * np.pi * np.outer(np.arange(beams * FINE) / (beams * FINE) - 0.5, offsets)
    )
    pattern = steering @ steering[::FINE].conj().T
    return Axis(steering.astype(np.complex64), pattern.real.astype(np.float32))


class PeakFinder:
    """For a lattice of `rows` by `columns`, with an FFT of `UP_BEAMS` by `across_beams`."""

    def __init__(self, rows: int, columns: int, across_beams: int) -> None:
        self.up, self.across = plan_axis(rows, UP_BEAMS), plan_axis(columns, across_beams)
        dft = self.up.steering[::FINE].conj().T
        self._up_dft = np.ascontiguousarray(np.hstack([dft.real, dft.imag]))
        self._sizes = 2 * UP_BEAMS * columns, 2 * UP_BEAMS * across_beams

    def __call__(self, waves: Complexes, thresholds: Reals, live: Bools) -> Reals:
        """(n, 5) peaks of (bins, rows × columns) complex64, where what is not `live` is zero.

        A peak's amplitude is per element, and is above its bin's float32 threshold.
        """
        peaks = np.empty((len(waves) * STEPS, 5), np.float32)
        partial, beams = np.empty(self._sizes[0], np.float32), np.empty(self._sizes[1], np.float32)
        power = np.empty(len(beams) // 2, np.float32)
        count = _clean(
            *(waves.copy(), thresholds, live, self._up_dft, *self.up, *self.across),
            *(partial, beams, power, peaks),
        )
        return peaks[:count]


@kernel
def _clean(
    waves: Complex2,
    thresholds: Float1,
    live: Bool1,
    up_dft: Float2,
    up: Complex2,
    up_pattern: Float2,
    across: Complex2,
    across_pattern: Float2,
    partial: Float1,
    beams: Float1,
    power: Float1,
    peaks: Float2,
) -> int:
    """`beams` holds, for each beam across, `UP_BEAMS` real parts and then the imaginary ones."""
    columns, filled, count = across.shape[1], 0, 0
    for element in range(len(live)):
        filled += live[element]
    for i in range(len(waves)):
        wave, threshold = waves[i], thresholds[i] * 1.0
        for step in range(STEPS):
            # With an element missing, a scatterer's pattern is no product of the two axes'.
            if step == 0 or filled < len(live):
                _transform(wave, up_dft, across, partial, beams)
            u, v = _strongest(beams, power)
            total = np.complex64(0)
            for row in range(up.shape[1]):
                for column in range(columns):
                    steering = up[v, row] * across[u, column]
                    total += wave[row * columns + column] * steering.conjugate()
            amplitude = total * np.float32(1 / filled)
            size = math.sqrt(amplitude.real**2 + amplitude.imag**2)
            if not size > threshold:
                break
            threshold = DEPTH * size if DEPTH * size > threshold else threshold
            peaks[count, BIN] = i
            peaks[count, ACROSS], peaks[count, UP] = u / len(across) - 0.5, v / len(up) - 0.5
            peaks[count, REAL], peaks[count, IMAG] = amplitude.real, amplitude.imag
            count += 1

            for row in range(up.shape[1]):
                for column in range(columns):
                    if live[row * columns + column]:
                        wave[row * columns + column] -= amplitude * up[v, row] * across[u, column]
            for beam in range(across_pattern.shape[1]):
                part, at = amplitude * across_pattern[u, beam], np.uint64(2 * UP_BEAMS * beam)
                for k in range(_UP):
                    beams[at + k] -= part.real * up_pattern[v, k]
                    beams[at + _UP + k] -= part.imag * up_pattern[v, k]
    return count


_UP = np.uint64(UP_BEAMS)
"""Unsigned indices spare numba its check for negative ones, which stops vectorising."""


@inlined
def _transform(
    wave: Complex1, up_dft: Float2, across: Complex2, partial: Float1, beams: Float1
) -> None:
    """The zero-padded FFT up each column and then across, pruned to the inputs that exist."""
    columns = across.shape[1]
    for k in range(len(partial)):
        partial[k] = 0
    for k in range(len(beams)):
        beams[k] = 0
    for column in range(columns):
        at = np.uint64(2 * UP_BEAMS * column)
        for row in range(len(up_dft)):
            x = wave[row * columns + column]
            for k in range(_UP):
                re, im = up_dft[row, k], up_dft[row, _UP + k]
                partial[at + k] += x.real * re - x.imag * im
                partial[at + _UP + k] += x.real * im + x.imag * re
        for beam in range(len(across) // FINE):
            x, to = across[beam * FINE, column], np.uint64(2 * UP_BEAMS * beam)
            for k in range(_UP):
                re, im = partial[at + k], partial[at + _UP + k]
                beams[to + k] += x.real * re + x.imag * im
                beams[to + _UP + k] += x.real * im - x.imag * re


@inlined
def _strongest(beams: Float1, power: Float1) -> tuple[int, int]:
    """The fine position, across and up, of the strongest beam."""
    wide = len(power) // UP_BEAMS
    for beam in range(wide):
        at, to = np.uint64(2 * UP_BEAMS * beam), np.uint64(UP_BEAMS * beam)
        for k in range(_UP):
            power[to + k] = beams[at + k] ** 2 + beams[at + _UP + k] ** 2
    # Positive floats sort as their bits do, and LLVM vectorises an integer maximum.
    most, best = np.int32(0), np.int32(len(power))
    for i in range(len(power)):
        bits = np.float32(power[i]).view(np.int32)
        most = bits if bits > most else most
    for i in range(len(power)):
        found = np.int32(i if np.float32(power[i]).view(np.int32) == most else len(power))
        best = found if found < best else best
    u, v = best // UP_BEAMS, best % UP_BEAMS
    left, right = power[best - UP_BEAMS], power[best + UP_BEAMS - len(power)]
    below, above = power[best - v + (v - 1) % UP_BEAMS], power[best - v + (v + 1) % UP_BEAMS]
    fine_u = u * FINE + _vertex(left, power[best], right)
    fine_v = v * FINE + _vertex(below, power[best], above)
    return int(fine_u % (wide * FINE)), int(fine_v % (UP_BEAMS * FINE))


@inlined
def _vertex(before: float, peak: float, after: float) -> int:
    """How many fine steps from `peak` the parabola through three powers' roots is highest."""
    before, peak, after = math.sqrt(before), math.sqrt(peak), math.sqrt(after)
    curve = 2 * peak - before - after
    return round(FINE * (after - before) / (2 * curve)) if curve > 0 else 0
