"""From range gates to point scatterers in the room."""

import numpy as np

from twlive.imaging.cube import Cube
from twlive.imaging.kernels import ACROSS, GATE, IMAG, REAL, UP, find_peaks, plan_axis
from twlive.sensor.antennas import ARRAY_CENTRE_M, LATTICE_SHAPE
from twlive.support.arrays import Bools, Reals
from twlive.support.jit import kernel

X, Y, Z, RANGE, AMPLITUDE, PHASE, MARGIN = range(7)
"""The columns of a table of scatterers: metres from the board's centre, noise floors, radians, and
the amplitude over its gate's threshold."""

STEPS, DEPTH = 4, 0.1
"""A gate gives up to four scatterers, down to 20 dB under its strongest."""
UP_AXIS, ACROSS_AXIS = plan_axis(LATTICE_SHAPE[0], 32), plan_axis(LATTICE_SHAPE[1], 16)


def find_scatterers(cube: Cube) -> Reals:
    """(n, 7) float32, in order of range."""
    return _locate(*cube)


@kernel
def _locate(
    gates: Reals,
    range_m: Reals,
    thresholds: Reals,
    sine_per_cycle: float,
    board_to_room: Reals,
    live: Bools,
) -> Reals:
    peaks = find_peaks(gates, thresholds, UP_AXIS, ACROSS_AXIS, STEPS, DEPTH, live)
    out = np.empty((len(peaks), 7), np.float32)
    count = 0
    for peak in peaks:
        u, v = peak[ACROSS] * sine_per_cycle, peak[UP] * sine_per_cycle
        if u * u + v * v >= 1:
            continue  # The FFT's corners are no real direction.
        distance_m = range_m[int(peak[GATE])]
        x_m, y_m = u * distance_m, v * distance_m + ARRAY_CENTRE_M[1]
        z_m = np.sqrt(1 - u * u - v * v) * distance_m
        out[count, X] = board_to_room[0, 0] * x_m + board_to_room[0, 1] * y_m
        out[count, Y] = board_to_room[1, 0] * x_m + board_to_room[1, 1] * y_m
        out[count, Z] = z_m
        out[count, RANGE] = np.sqrt(x_m**2 + y_m**2 + z_m**2)
        out[count, AMPLITUDE] = np.sqrt(peak[REAL] ** 2 + peak[IMAG] ** 2)
        out[count, PHASE] = np.arctan2(peak[IMAG], peak[REAL])
        out[count, MARGIN] = out[count, AMPLITUDE] / thresholds[int(peak[GATE])]
        count += 1
    return out[:count]
