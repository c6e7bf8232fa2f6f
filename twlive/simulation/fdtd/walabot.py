"""Full-wave walls for the live product: a pulse over the Walabot's band from its antennas.

The FDTD covers the board and the wall. Its field on a line just behind the wall is carried to the
scatterers by an integral. The walls do not vary with height, so each column of antennas is one run.
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import resample
from scipy.signal.windows import tukey

from twlive.sensor.antennas import ANTENNA_M, LIGHT_M_S
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation.fdtd.cache import cached
from twlive.simulation.fdtd.masonry import Inserts, Masonry
from twlive.simulation.fdtd.medium import IMPEDANCE_OHM, PML_CELLS, Grid, nodes_m
from twlive.simulation.fdtd.solver import in_threads, response
from twlive.simulation.multipath import unit_phasors
from twlive.simulation.walls import Layer, Passage, Slab, excess_path_m
from twlive.support.arrays import Complexes, Reals

COLUMNS_X_M = np.unique([x_m for x_m, _, _ in ANTENNA_M.values()])
TONE_HZ = np.linspace(6.25e9, 8.05e9, 46)
"""Close enough to interpolate echoes that ring in the wall for 5 ns."""

_CELL_M = 0.002
_CELLS_PER_SAMPLE = 8
"""The line's samples are just under half a wavelength apart."""
_MAX_SLOPE = np.tan(np.radians(62))
_CLEARANCE_M = 0.1
_FADE_M = 0.3
_RINGING_M = 1.5

# Permittivity and conductivity at 7 GHz, from ITU-R P.2040.
_BRICK, _CONCRETE = np.array([3.91, 0.032]), np.array([5.24, 0.21])


def full_wave_wall(seed: int) -> Slab:
    """A wall with metal rods (even seeds) or air gaps (odd seeds). Made once, then cached."""
    return FullWaveWall(random_masonry(seed))


def random_masonry(seed: int) -> Masonry:
    rng = np.random.default_rng(seed)
    standoff_m = rng.uniform(0.02, 0.15) if rng.random() < 0.3 else rng.uniform(0.15, 0.45)
    material, thickness_m = _BRICK, rng.uniform(0.08, 0.2)
    pitch_m = rng.uniform(0.08, 0.25)
    offset_m = rng.uniform(0, pitch_m)
    if seed % 2:
        width_m, length_m = rng.uniform(0.4, 0.8) * pitch_m, rng.uniform(0.3, 0.7) * thickness_m
        inserts = Inserts("gaps", pitch_m, width_m, thickness_m / 2, length_m, offset_m)
    else:
        if rng.random() < 0.3:
            material, thickness_m = _CONCRETE, rng.uniform(0.05, 0.08)
        width_m, depth_m = rng.uniform(0.008, 0.025), rng.uniform(0.3, 0.7) * thickness_m
        inserts = Inserts("rods", pitch_m, width_m, depth_m, offset_m=offset_m)
    permittivity, conductivity_s_m = material * rng.uniform(0.85, 1.15, 2)
    return Masonry(standoff_m, thickness_m, permittivity, conductivity_s_m, (inserts,))


class FullWaveWall(Slab):
    """A wall whose passage is full-wave in the level plane, within 62° of straight ahead.

    The rest of a ray's slant (its elevation, and any azimuth past 62°) adds the delay of an even
    slab, and so refracts. An antenna of a turned board uses the nearest column's run. Its own echo
    only feeds the background, so that is the slab's, without the inserts.
    """

    def __init__(self, masonry: Masonry) -> None:
        wavenumber = 2 * np.pi * WALABOT_PRO.tone_hz.mean() / LIGHT_M_S
        loss = IMPEDANCE_OHM * masonry.conductivity_s_m / wavenumber
        layer = Layer(masonry.thickness_m, complex(masonry.permittivity, -loss))
        super().__init__(masonry.front_m, (layer,))
        # Wide enough for the steepest ray, its Fresnel zone, and a fade that hides the line's end.
        line_z_m = round(masonry.back_m / _CELL_M + 10) * _CELL_M
        half_m = _MAX_SLOPE * (line_z_m - 0.7 * masonry.thickness_m) + 0.3 + _FADE_M
        samples = 16 * round(half_m / (8 * _CELLS_PER_SAMPLE * _CELL_M) + 0.5)
        x_m = (np.arange(samples * _CELLS_PER_SAMPLE) - samples * _CELLS_PER_SAMPLE // 2) * _CELL_M
        medium = masonry.on(Grid.around(x_m, nodes_m(-0.01, line_z_m + 0.01, _CELL_M)))
        travel_m = float(np.hypot(x_m[0], line_z_m)) + masonry.thickness_m + _RINGING_M

        def run(source_x_m: float) -> Complexes:
            """(samples, tones). Resampling drops only evanescent waves, which would alias."""
            line = medium.grid.node(0.0, line_z_m)[0], slice(PML_CELLS, -PML_CELLS)
            (field,) = response(medium, (source_x_m, 0.0), TONE_HZ, travel_m, line)
            fade = tukey(len(x_m), 2 * _FADE_M / (len(x_m) * _CELL_M))[:, None]
            return np.asarray(resample(field * fade, samples), np.complex64)

        columns_m = COLUMNS_X_M.tolist()
        field = cached(lambda: np.array(in_threads(run, columns_m)), masonry, columns_m)
        self._field = np.ascontiguousarray(field.transpose(2, 0, 1))
        """(tones, columns, samples)"""
        self._line_x_m, self._line_z_m = x_m[::_CELLS_PER_SAMPLE], line_z_m
        inside = (medium.grid.z_m > masonry.front_m) & (medium.grid.z_m < masonry.back_m)
        self._mean_permittivity = np.sqrt(medium.permittivity[inside]).mean() ** 2

    def passage(self, antennas_m: Reals, points_m: Reals, tone_hz: Reals) -> Passage:
        """For evenly spaced tones within `TONE_HZ`."""
        z_m = np.maximum(points_m[:, 2], self._line_z_m + _CLEARANCE_M)
        slope = np.clip(points_m[:, 0] / np.maximum(points_m[:, 2], 1e-3), -_MAX_SLOPE, _MAX_SLOPE)
        level_m = np.stack([slope * z_m, z_m], axis=1)
        spline = _spline(tone_hz[0], tone_hz[-1], len(tone_hz))
        ratio = self._over_free_space(level_m).reshape(-1, len(TONE_HZ)) @ spline
        ripple = ratio.reshape(len(COLUMNS_X_M), len(points_m), -1)

        column = np.abs(antennas_m[:, :1] - COLUMNS_X_M).argmin(axis=1)
        rays_m = points_m - antennas_m[:, None]
        slant = rays_m[..., 2] / np.linalg.norm(rays_m, axis=-1)
        level = z_m / np.hypot(level_m[:, 0] - COLUMNS_X_M[column, None], z_m)
        even = (Layer(self.thickness_m, complex(self._mean_permittivity)),)
        delay_m = excess_path_m(even, slant) - excess_path_m(even, level)
        return Passage(np.ones_like(delay_m), delay_m, np.asarray(ripple, np.complex64), column)

    def _over_free_space(self, points_m: Reals) -> Complexes:
        """(columns, points, tones): each run's field at (points, 2) x and z, over free space's.

        This is the Rayleigh-Sommerfeld integral. It holds from a few wavelengths past the line.
        """
        wavenumber, step_m = 2 * np.pi * TONE_HZ / LIGHT_M_S, _CELLS_PER_SAMPLE * _CELL_M
        x_m, ahead_m = (points_m - (0, self._line_z_m)).astype(np.float32).T[..., None]
        slant_m = np.sqrt((x_m - self._line_x_m.astype(np.float32)) ** 2 + ahead_m**2)
        waves = ahead_m / slant_m**1.5 * unit_phasors(-float(wavenumber[0]) * slant_m)
        to_next_tone = unit_phasors(-float(wavenumber[1] - wavenumber[0]) * slant_m)
        sums = np.empty((len(COLUMNS_X_M), len(points_m), len(TONE_HZ)), np.complex64)
        for tone, on_line in enumerate(self._field):
            sums[..., tone] = on_line @ waves.T
            waves *= to_next_tone

        direct_m = np.hypot(points_m[:, 0] - COLUMNS_X_M[:, None], points_m[:, 1])[..., None]
        scale = (2 * step_m * wavenumber * np.sqrt(direct_m)).astype(np.float32)
        return np.asarray(1j * sums * scale * unit_phasors(wavenumber * direct_m))


@lru_cache(maxsize=4)
def _spline(low_hz: float, high_hz: float, tones: int) -> Complexes:
    """(simulated tones, tones): the matrix that interpolates from one to the other."""
    if low_hz < TONE_HZ[0] or high_hz > TONE_HZ[-1]:
        raise ValueError(f"full-wave walls span {TONE_HZ[0]:.3g} to {TONE_HZ[-1]:.3g} Hz")
    weights = CubicSpline(TONE_HZ, np.eye(len(TONE_HZ)))(np.linspace(low_hz, high_hz, tones))
    return np.ascontiguousarray(weights.T, np.complex64)
