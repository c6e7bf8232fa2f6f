"""The direction from which a wavefront on the 8×5 virtual array comes."""

import numpy as np

from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.support.arrays import Reals
from twlive.support.jit import kernel

_ROWS, _COLUMNS = LATTICE_SHAPE
_UPS, _ACROSSES = 12, 8
"""Beams along each axis: half as many again as it has elements."""


def _dft(elements: int, beams: int) -> Reals:
    turns = np.exp(-2j * np.pi * np.outer(np.arange(beams) / beams - 0.5, np.arange(elements)))
    return np.ascontiguousarray([turns.real, turns.imag], np.float32)


_UP_DFT, _ACROSS_DFT = _dft(_ROWS, _UPS), _dft(_COLUMNS, _ACROSSES)


@kernel
def strongest_direction(waves: Reals) -> tuple[float, float]:
    """The phase steps across and up, in cycles, of the beam in which most energy arrives.

    `waves` is (2, 40, n): the real and imaginary planes of n wavefronts.
    """
    count = waves.shape[2]
    columns = np.empty((2, _COLUMNS, count), np.float32)
    amplitude = np.empty((_UPS, _ACROSSES), np.float32)
    for up in range(_UPS):
        for column in range(_COLUMNS):
            for n in range(count):
                re = im = np.float32(0)
                for row in range(_ROWS):
                    cos, sin, element = _UP_DFT[0, up, row], _UP_DFT[1, up, row], row * _COLUMNS
                    re += waves[0, element + column, n] * cos - waves[1, element + column, n] * sin
                    im += waves[0, element + column, n] * sin + waves[1, element + column, n] * cos
                columns[0, column, n], columns[1, column, n] = re, im
        for across in range(_ACROSSES):
            energy = np.float32(0)
            for n in range(count):
                re = im = np.float32(0)
                for column in range(_COLUMNS):
                    cos, sin = _ACROSS_DFT[0, across, column], _ACROSS_DFT[1, across, column]
                    re += columns[0, column, n] * cos - columns[1, column, n] * sin
                    im += columns[0, column, n] * sin + columns[1, column, n] * cos
                energy += re * re + im * im
            amplitude[up, across] = np.sqrt(energy)
    up, across = divmod(int(amplitude.argmax()), _ACROSSES)
    peak, level, upright = amplitude[up, across], amplitude[up], amplitude[:, across]
    fine_across = across + _vertex(level[across - 1], peak, level[(across + 1) % _ACROSSES])
    fine_up = up + _vertex(upright[up - 1], peak, upright[(up + 1) % _UPS])
    return fine_across / _ACROSSES % 1 - 0.5, fine_up / _UPS % 1 - 0.5


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """How far from `peak`, in steps, the parabola through three values is highest."""
    curve = 2 * peak - before - after
    return (after - before) / (2 * curve) if curve > 0 else 0.0


@kernel
def steer(across: float, up: float, wave: Reals) -> None:
    """Fill (2, 40) planes with the plane wave of these phase steps, at unit energy."""
    step_across, step_up = np.exp(2j * np.pi * across), np.exp(2j * np.pi * up)
    start = complex((_ROWS * _COLUMNS) ** -0.5)
    for row in range(_ROWS):
        value = start
        for column in range(_COLUMNS):
            wave[0, row * _COLUMNS + column] = value.real
            wave[1, row * _COLUMNS + column] = value.imag
            value *= step_across
        start *= step_up
