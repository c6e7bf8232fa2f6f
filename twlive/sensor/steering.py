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
"""The FFT's greatest size. It is fixed, so that the innermost loops are unrolled."""


def steering_table(elements: int, beams: int = BEAMS) -> Complexes:
    """(beams × FINE, elements): a unit echo from each direction, in phase at the array's centre."""
    cycles = np.arange(beams * FINE) / (beams * FINE) - 0.5
    offsets = np.arange(elements) - (elements - 1) / 2
    return np.exp(2j * np.pi * np.outer(cycles, offsets)).astype(np.complex64)


def dft_table(steering: Complexes) -> Reals:
    """(elements, 2 × BEAMS): the real parts, then the imaginary ones. Fewer beams are repeated."""
    dft = np.resize(steering[::FINE], (BEAMS, steering.shape[1])).conj().T
    return np.ascontiguousarray(np.hstack([dft.real, dft.imag]))


UP, ACROSS = steering_table(LATTICE_SHAPE[0]), steering_table(LATTICE_SHAPE[1], beams=16)
UP_DFT = dft_table(UP)


@inlined
def form_column_beams(wave: Complex1, dft: Float2, beams: Float2) -> int:
    """The zero-padded FFT up each column of `wave`. Returns the beam that is strongest in all.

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
    # Positive floats sort as their bits do, so the last five can carry the beam's number, and LLVM
    # vectorises an integer maximum.
    most = np.int32(0)
    for k in range(BEAMS):
        marked = np.int32(np.float32(power[k]).view(np.int32) & -BEAMS | k)
        most = marked if marked > most else most
    return int(most) % BEAMS


@inlined
def fine_direction(beam: int, power: Float1) -> int:
    """The steering table's row at the top of a parabola through the amplitudes round `beam`."""
    before, after = math.sqrt(power[(beam - 1) % BEAMS]), math.sqrt(power[(beam + 1) % BEAMS])
    curve = 2 * math.sqrt(power[beam]) - before - after
    steps = round(FINE * (after - before) / (2 * curve)) if 2 * curve > abs(after - before) else 0
    return (beam * FINE + steps) % (BEAMS * FINE)
