"""The other two axes of the 3D FFT, and the peak scatterers of each wavefront, by CLEAN.

A wavefront is one bin of whatever separates scatterers that the beam cannot: range here, Doppler
in the paper's section III. Directions are spatial frequencies, in cycles from element to element.

The FFT up the columns comes first. By the Cauchy-Schwarz inequality, no beam at an elevation has
more power than the columns have there, times their number. So the FFT across is needed only at the
few elevations that could hold the peak, and not at all in noise.
"""

import math

import numpy as np

from twlive.sensor.steering import BEAMS, FINE, dft_table, fine_direction, form_column_beams
from twlive.support.arrays import Bool1, Bools, Complex1, Complex2, Complexes, Float1, Float2, Reals
from twlive.support.jit import inlined, kernel

STEPS, DEPTH = 4, 0.1
"""A wavefront gives up to four scatterers, down to 20 dB under its strongest."""
_SCALLOPING = 0.9
"""A peak between two elevations shows at least this share of its power in the nearer one."""

BIN, ACROSS, UP, REAL, IMAG = range(5)
"""The columns of a table of peaks."""


class PeakFinder:
    """For a lattice with these steering tables."""

    def __init__(self, up: Complexes, across: Complexes) -> None:
        self._tables = dft_table(up), dft_table(across), up, across
        self._beams_shape = across.shape[1] + 3, 2 * BEAMS

    def __call__(self, waves: Complexes, thresholds: Reals, live: Bools) -> Reals:
        """(n, 5) peaks of (bins, rows × columns) complex64, where what is not `live` is zero.

        A peak's amplitude is per element, and is above its bin's float32 threshold.
        """
        peaks = np.empty((len(waves) * STEPS, 5), np.float32)
        scratch = np.empty(self._beams_shape, np.float32)
        spare = np.empty((2, len(live)), np.complex64)
        return peaks[: _clean(waves, thresholds, live, *self._tables, scratch, spare, peaks)]


@kernel
def _clean(
    waves: Complex2,
    thresholds: Float1,
    live: Bool1,
    up_dft: Float2,
    across_dft: Float2,
    up: Complex2,
    across: Complex2,
    scratch: Float2,
    spare: Complex2,
    peaks: Float2,
) -> int:
    columns, filled, count = across.shape[1], 0, 0
    beams, line, wave = scratch[: columns + 1], scratch[columns + 1 :], spare[0]
    for element in range(len(live)):
        filled += live[element]
    for i in range(len(thresholds)):
        threshold = thresholds[i] * 1.0
        for element in range(len(wave)):
            wave[element] = waves[i, element]
        for _ in range(STEPS):
            likeliest = form_column_beams(wave, up_dft, beams)
            if not columns * beams[columns, likeliest] > _SCALLOPING * (filled * threshold) ** 2:
                break
            u, v = _strongest(beams, likeliest, across_dft, across, spare[1, :columns], line)
            amplitude = _amplitude(wave, up[v], across[u]) * np.float32(1 / filled)
            size = math.sqrt(amplitude.real**2 + amplitude.imag**2)
            if not size > threshold:
                break
            threshold = DEPTH * size if DEPTH * size > threshold else threshold
            peaks[count, BIN] = i
            peaks[count, ACROSS], peaks[count, UP] = u / len(across) - 0.5, v / len(up) - 0.5
            peaks[count, REAL], peaks[count, IMAG] = amplitude.real, amplitude.imag
            count += 1
            for row in range(up.shape[1]):
                in_row = amplitude * up[v, row]
                for column in range(columns):
                    if live[row * columns + column]:
                        wave[row * columns + column] -= in_row * across[u, column]
    return count


@inlined
def _strongest(
    beams: Float2, likeliest: int, dft: Float2, across: Complex2, row: Complex1, line: Float2
) -> tuple[int, int]:
    """The rows of the steering tables, across and up, at the strongest beam's peak."""
    columns, u, coarse_u, v, most = len(row), 0, 0, likeliest, 0.0
    for offset in range(BEAMS):
        elevation = (likeliest + offset) % BEAMS
        if columns * beams[columns, elevation] > most:
            for column in range(columns):
                row[column] = complex(beams[column, elevation], beams[column, BEAMS + elevation])
            azimuth = form_column_beams(row, dft, line)
            if line[1, azimuth] > most:
                u, coarse_u = fine_direction(azimuth, line[1]), azimuth * FINE
                v, most = elevation, line[1, azimuth] * 1.0
    steering = across[coarse_u % len(across)]
    for near in range(v - 1, v + 2):
        k, total = near % BEAMS, np.complex64(0)
        for column in range(columns):
            conjugate = np.complex64(complex(beams[column, k], -beams[column, BEAMS + k]))
            total += conjugate * steering[column]
        line[1, k] = total.real**2 + total.imag**2
    return u % len(across), fine_direction(v, line[1])


@inlined
def _amplitude(wave: Complex1, up: Complex1, across: Complex1) -> np.complex64:
    """Of the plane wave that these steer to, summed over the elements."""
    total = np.complex64(0)
    for row in range(len(up)):
        in_row = np.complex64(0)
        for column in range(len(across)):
            in_row += wave[row * len(across) + column] * across[column].conjugate()
        total += in_row * up[row].conjugate()
    return total
