"""Carrying a field from a line just behind the wall to any point beyond it."""

import numpy as np

from twlive.support.arrays import Complexes, Reals
from twlive.support.jit import kernel


def over_free_space(
    field: Reals, line_m: Reals, sources_x_m: Reals, points_m: Reals, wavenumber: Reals
) -> Complexes:
    """(4, points, tones): four sources' fields at the points, over a line source's in free space.

    `field` is (tones, 2, 4, samples) real and imaginary parts, at the evenly spaced (samples, 2) x
    and z of `line_m`. The sources are at z = 0, and `points_m` is (points, 2), a few wavelengths
    or more past the line. Wavenumbers are evenly spaced. This is the Rayleigh-Sommerfeld integral.
    """
    x_m, ahead_m = (points_m - (0, line_m[0, 1])).astype(np.float32).T[..., None]
    slant_m = np.sqrt((x_m - line_m[:, 0].astype(np.float32)) ** 2 + ahead_m**2)
    first, step = float(wavenumber[0]) * slant_m, float(wavenumber[1] - wavenumber[0]) * slant_m
    weight = ahead_m / (slant_m * np.sqrt(slant_m))
    waves = weight * np.cos(first), -weight * np.sin(first)
    sums = _integrate(field, *waves, np.cos(step), -np.sin(step))

    direct_m = np.hypot(points_m[:, 0] - sources_x_m[:, None], points_m[:, 1])[..., None]
    phase = (wavenumber * direct_m).astype(np.float32)
    scale = (2 * (line_m[1, 0] - line_m[0, 0]) * wavenumber * np.sqrt(direct_m)).astype(np.float32)
    return np.asarray(sums * scale * (1j * np.cos(phase) - np.sin(phase)))


@kernel
def _integrate(
    field: Reals, real: Reals, imag: Reals, turn_real: Reals, turn_imag: Reals
) -> Complexes:
    """Sum `field` against each point's (points, samples) waves, turning them from tone to tone."""
    points, samples = real.shape
    sums = np.empty((4, points, len(field)), np.complex64)
    for tone in range(len(field)):
        f, g = field[tone, 0], field[tone, 1]
        for p in range(points):
            # Eight running sums in one loop, so that each wave is loaded once for all four sources.
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = np.float32(0)
            for i in range(samples):
                re, im = real[p, i], imag[p, i]
                a0, b0 = a0 + f[0, i] * re - g[0, i] * im, b0 + f[0, i] * im + g[0, i] * re
                a1, b1 = a1 + f[1, i] * re - g[1, i] * im, b1 + f[1, i] * im + g[1, i] * re
                a2, b2 = a2 + f[2, i] * re - g[2, i] * im, b2 + f[2, i] * im + g[2, i] * re
                a3, b3 = a3 + f[3, i] * re - g[3, i] * im, b3 + f[3, i] * im + g[3, i] * re
                real[p, i] = re * turn_real[p, i] - im * turn_imag[p, i]
                imag[p, i] = re * turn_imag[p, i] + im * turn_real[p, i]
            sums[0, p, tone], sums[1, p, tone] = complex(a0, b0), complex(a1, b1)
            sums[2, p, tone], sums[3, p, tone] = complex(a2, b2), complex(a3, b3)
    return sums
