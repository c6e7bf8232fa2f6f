"""The other two axes of the 3D FFT, and the peak scatterers of each wavefront, by CLEAN.

A wavefront is one bin of whatever separates scatterers that the beam cannot: range here, Doppler
in the paper's section III. Directions are spatial frequencies, in cycles from element to element.

The FFT up the columns comes first. By the Cauchy-Schwarz inequality, no beam at an elevation has
more power than the columns have there, times their number. So the FFT across is not needed once
only noise is left.
"""

import math

import numpy as np

from twlive.sensor.steering import (
    BEAMS,
    FINE,
    fine_elevation,
    fine_steps,
    form_column_beams,
    strongest,
)
from twlive.support.arrays import Bool1, Complex1, Complex2, Float1, Float2
from twlive.support.jit import inlined, scratch

STEPS, DEPTH = 4, 0.1
"""A wavefront gives up to four scatterers, down to 20 dB under its strongest."""
_SCALLOPING = 0.9
"""A peak between two elevations shows at least this share of its power in the nearer one."""

BIN, ACROSS, UP, REAL, IMAG = range(5)
"""The columns of a table of peaks."""


@inlined
def find_peaks(
    waves: Complex2,
    thresholds: Float1,
    live: Bool1,
    dft: Float2,
    up: Complex2,
    across: Complex2,
    peaks: Float2,
) -> int:
    """Fill in and count the peaks of (bins, rows × columns), where what is not `live` is zero.

    A peak's amplitude is per element, and is above its bin's threshold.
    """
    columns, filled, count = across.shape[1], 0, 0
    wave, beams = scratch(len(live), np.complex64), scratch((columns + 1, 2 * BEAMS), np.float32)
    power = scratch(len(across) // FINE * BEAMS, np.float32)
    in_columns = beams[columns, :BEAMS]
    for element in range(len(live)):
        filled += live[element]
    for i in range(len(waves)):
        threshold = thresholds[i] * 1.0
        for element in range(len(wave)):
            wave[element] = waves[i, element]
        for _ in range(STEPS):
            form_column_beams(wave, dft, beams)
            most = columns * in_columns[strongest(in_columns)]
            if not most > _SCALLOPING * (filled * threshold) ** 2:
                break
            _form_beams(beams, across, power)
            peak = strongest(power)
            steps = fine_steps(power, peak, peak - BEAMS, peak + BEAMS - len(power))
            u, v = (peak // BEAMS * FINE + steps) % len(across), fine_elevation(power, peak)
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
def _form_beams(beams: Float2, across: Complex2, power: Float1) -> None:
    """The FFT across the columns' `beams`. `power` gets each azimuth's elevations in turn."""
    own = scratch(2 * BEAMS, np.float32)
    for azimuth in range(len(power) // BEAMS):
        for k in range(2 * BEAMS):
            own[k] = 0
        for column in range(across.shape[1]):
            x = across[azimuth * FINE, column]
            for k in range(BEAMS):
                re, im = beams[column, k], beams[column, BEAMS + k]
                own[k] = own[k] + x.real * re + x.imag * im
                own[BEAMS + k] = own[BEAMS + k] + x.real * im - x.imag * re
        for k in range(BEAMS):
            power[np.uint64(azimuth * BEAMS + k)] = own[k] ** 2 + own[BEAMS + k] ** 2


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
