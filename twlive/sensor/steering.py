"""The array's steering tables, and the beams that imaging and motion compensation form with them.

Directions are spatial frequencies, from -1/2 to 1/2 cycle between one element and the next.
"""

import math

import numpy as np

from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.support.arrays import Complex1, Complexes, Float1, Float2, Reals
from twlive.support.jit import inlined

FINE = 16
"""A peak is placed to this fraction of a beam."""
BEAMS = 32
"""The FFT's size upward. It is fixed, so that the innermost loops are unrolled."""


def steering_table(elements: int, beams: int = BEAMS) -> Complexes:
    """(beams × FINE, elements): a unit echo from each direction, in phase at the array's centre."""
    cycles = np.arange(beams * FINE) / (beams * FINE) - 0.5
    offsets = np.arange(elements) - (elements - 1) / 2
    return np.exp(2j * np.pi * np.outer(cycles, offsets)).astype(np.complex64)


def dft_table(up: Complexes) -> Reals:
    """(rows, 2 × BEAMS), from the upward steering table: the real parts, then the imaginary."""
    dft = up[::FINE].conj().T
    return np.ascontiguousarray(np.hstack([dft.real, dft.imag]))


UP, ACROSS = steering_table(LATTICE_SHAPE[0]), steering_table(LATTICE_SHAPE[1], beams=16)
UP_DFT = dft_table(UP)


@inlined
def form_column_beams(wave: Complex1, dft: Float2, beams: Float2) -> None:
    """The zero-padded FFT up each column of `wave`.

    `beams` gets a row for each column, laid out as `dft` is, and then a row of their summed power.
    """
    columns, power = len(beams) - 1, beams[-1]
    for k in range(BEAMS):
        power[k] = 0
    for column in range(columns):
        own = beams[column]
        for k in range(2 * BEAMS):
            own[k] = 0
        for row in range(len(dft)):
            x = wave[np.uint64(row * columns + column)]
            for k in range(BEAMS):
                re, im = dft[row, k], dft[row, BEAMS + k]
                own[k] = own[k] + x.real * re - x.imag * im
                own[BEAMS + k] = own[BEAMS + k] + x.real * im + x.imag * re
        for k in range(BEAMS):
            power[k] += own[k] ** 2 + own[BEAMS + k] ** 2


@inlined
def strongest(power: Float1) -> int:
    """The index of the greatest of up to 1024 powers."""
    # Positive floats sort as their bits do, so the last ten can carry the index, and LLVM
    # vectorises an integer maximum.
    most = np.int32(0)
    for i in range(len(power)):
        marked = np.int32(np.float32(power[i]).view(np.int32) & -1024 | i)
        most = marked if marked > most else most
    return int(most) % 1024


@inlined
def fine_steps(power: Float1, peak: int, before: int, after: int) -> int:
    """How far from `peak` the parabola through the amplitudes of these three beams is highest."""
    low, high = math.sqrt(power[before]), math.sqrt(power[after])
    curve = 2 * math.sqrt(power[peak]) - low - high
    return round(FINE * (high - low) / (2 * curve)) if curve > 0 else 0


@inlined
def fine_elevation(power: Float1, peak: int) -> int:
    """The upward steering table's row at `peak`, where `power` has `BEAMS` elevations in turn."""
    beam = peak % BEAMS
    steps = fine_steps(
        power, peak, peak - beam + (beam - 1) % BEAMS, peak - beam + (beam + 1) % BEAMS
    )
    return (beam * FINE + steps) % (BEAMS * FINE)
