"""Carrying a field from a line just behind the wall to any point beyond it."""

import numpy as np

from twlive.simulation.multipath import unit_phasors
from twlive.support.arrays import Complexes, Reals


def over_free_space(
    field: Complexes, line_m: Reals, sources_x_m: Reals, points_m: Reals, wavenumber: Reals
) -> Complexes:
    """(sources, points, tones): each source's field at the points, over its field in free space.

    `field` is (tones, sources, samples), at the evenly spaced (samples, 2) x and z of `line_m`. The
    sources are at z = 0, and `points_m` is (points, 2), a few wavelengths or more past the line.
    Wavenumbers are evenly spaced. This is the Rayleigh-Sommerfeld integral.
    """
    x_m, ahead_m = (points_m - (0, line_m[0, 1])).astype(np.float32).T[..., None]
    slant_m = np.sqrt((x_m - line_m[:, 0].astype(np.float32)) ** 2 + ahead_m**2)
    waves = ahead_m / slant_m**1.5 * unit_phasors(-float(wavenumber[0]) * slant_m)
    to_next_tone = unit_phasors(-float(wavenumber[1] - wavenumber[0]) * slant_m)
    sums = np.empty((len(sources_x_m), len(points_m), len(wavenumber)), np.complex64)
    for tone, on_line in enumerate(field):
        sums[..., tone] = on_line @ waves.T
        waves *= to_next_tone

    direct_m = np.hypot(points_m[:, 0] - sources_x_m[:, None], points_m[:, 1])[..., None]
    scale = (2 * (line_m[1, 0] - line_m[0, 0]) * wavenumber * np.sqrt(direct_m)).astype(np.float32)
    return np.asarray(1j * sums * scale * unit_phasors(wavenumber * direct_m))
