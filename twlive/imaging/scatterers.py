"""From wavefronts to point scatterers in the room."""

import math

import numpy as np

from twlive.imaging.clean import ACROSS, BIN, IMAG, REAL, STEPS, UP, find_peaks
from twlive.imaging.cube import Cube
from twlive.sensor import steering
from twlive.sensor.antennas import ARRAY_CENTRE_M
from twlive.support.arrays import Bool1, Complex2, Double1, Double2, Float1, Float2, Reals
from twlive.support.jit import kernel, scratch

X, Y, Z, RANGE, AMPLITUDE, PHASE, MARGIN = range(7)
"""The columns of a table of scatterers: metres from the board's centre, noise floors, radians, and
the amplitude over its range bin's threshold."""


def find_scatterers(cube: Cube) -> tuple[Reals, float, float]:
    """(n, 7) float32, in order of range. Then their greatest margin, and the sum of the squares."""
    out = np.empty((len(cube.waves) * STEPS, 7), np.float32)
    count, most, power = _locate(*cube, out)
    return out[:count], most, power


@kernel
def _locate(
    waves: Complex2,
    range_m: Double1,
    thresholds: Float1,
    sine_per_cycle: float,
    board_to_room: Double2,
    live: Bool1,
    out: Float2,
) -> tuple[int, float, float]:
    peaks = scratch((len(out), 5), np.float32)
    found = find_peaks(
        waves, thresholds, live, steering.UP_DFT, steering.UP, steering.ACROSS, peaks
    )
    count, most, power = 0, 0.0, 0.0
    for i in range(found):
        u, v = peaks[i, ACROSS] * sine_per_cycle, peaks[i, UP] * sine_per_cycle
        if u * u + v * v >= 1:
            continue  # The FFT's corners are no real direction.
        range_bin, re, im = int(peaks[i, BIN]), peaks[i, REAL], peaks[i, IMAG]
        x_m, y_m = u * range_m[range_bin], v * range_m[range_bin] + ARRAY_CENTRE_M[1]
        z_m = math.sqrt(1 - u * u - v * v) * range_m[range_bin]
        out[count, X] = board_to_room[0, 0] * x_m + board_to_room[0, 1] * y_m
        out[count, Y] = board_to_room[1, 0] * x_m + board_to_room[1, 1] * y_m
        out[count, Z], out[count, RANGE] = z_m, math.sqrt(x_m * x_m + y_m * y_m + z_m * z_m)
        out[count, AMPLITUDE], out[count, PHASE] = math.sqrt(re * re + im * im), math.atan2(im, re)
        out[count, MARGIN] = out[count, AMPLITUDE] / thresholds[range_bin]
        most, power = max(most, out[count, MARGIN] * 1.0), power + out[count, MARGIN] ** 2
        count += 1
    return count, most, power
