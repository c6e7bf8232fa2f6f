"""Doppler-enhanced frontal images (III-B): a stride's echoes at the 10×10 elements, and the peak
scatterers of every Doppler bin, summed.

Equation 24 doubles the phase step between elements, so the half-wavelength array is unambiguous
within ±30°, with a beam of 5°. The images span that field, as the paper's figure 5 does.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.ndimage import map_coordinates
from scipy.signal.windows import hann

from twlive.imaging.clean import ACROSS, BIN, IMAG, REAL, STEPS, UP, find_peaks
from twlive.paper.walker import RANGE_M, SAMPLE_HZ, Stride
from twlive.sensor.antennas import LIGHT_M_S
from twlive.sensor.steering import dft_table, steering_table
from twlive.simulation.fdtd.medium import Grid
from twlive.simulation.fdtd.room import ARRAY_Z_M, CARRIER_HZ, ELEMENT_M
from twlive.support.arrays import Bools, Complexes, Reals
from twlive.support.jit import kernel

_DWELLS = 30
"""Of one stride. They overlap."""
DWELL_SAMPLES = 100
DOPPLER_HZ = np.fft.fftfreq(DWELL_SAMPLES, 1 / SAMPLE_HZ)
"""Of each bin. An approaching scatterer's is positive."""
AZIMUTH_DEG = np.linspace(-30, 30, 92)
ELEVATION_DEG = AZIMUTH_DEG[::-1]

_SPLINE_MARGIN = 8
_SENSITIVITY = 0.003
"""The weakest echo that counts: -50 dB of a square metre, at the walker's range."""
_STEERING = steering_table(len(ELEMENT_M))
_DFT = dft_table(_STEERING)
_SINE_PER_CYCLE = LIGHT_M_S / CARRIER_HZ / (2 * (ELEMENT_M[1] - ELEMENT_M[0]))
_SIGMA = 0.886 / 2.355 * _SINE_PER_CYCLE / len(ELEMENT_M)
"""A Gaussian point response as wide as the array's beam, in direction cosine."""


class StrideEchoes:
    """Equation 24. Each element hears its own echo, so the one-way transfer function is squared.

    The 2D-to-3D scale is the spherical wave over the FDTD's own free-space field. That also takes
    out the phase error of the grid's air.
    """

    def __init__(self, stride: Stride) -> None:
        self._points_m = stride.points_m
        x_m, y_m, z_m = np.moveaxis(stride.points_m, -1, 0)[..., None, None]
        range_m = np.sqrt((x_m - ELEMENT_M) ** 2 + (y_m - ELEMENT_M[:, None]) ** 2 + z_m**2)
        wave = np.exp(-2j * np.pi * CARRIER_HZ / LIGHT_M_S * range_m) * RANGE_M / range_m
        self._parts = (stride.reflectivity[..., None, None] * wave**2).astype(np.complex64)

    def in_free_space(self) -> Complexes:
        """(samples, rows, columns), from the bottom left. 1 m² at the walker's range gives 1."""
        return np.asarray(self._parts.sum(axis=1))

    def through(self, ratio: Complexes, grid: Grid, rng: Generator) -> Iterator[Complexes]:
        """The same through one sample of a stochastic wall after another.

        `ratio` is the (2, columns, z, x) mean and deviation on `grid`, over the free-space field.
        As in III-A, each element and each point has its own Gaussian draw. The draw is held in
        time, since draws for each instant would only average away in the Fourier transform.
        """
        x_m, z_m = self._points_m[..., 0], self._points_m[..., 2] + ARRAY_Z_M
        place = np.array([z_m - grid.z_m[0], x_m - grid.x_m[0]]) / grid.width_m
        if place.min() < 0 or (place.max(axis=(1, 2)) + 1 > grid.shape).any():
            raise ValueError("the stride leaves the simulated room")
        low = (place.min(axis=(1, 2)).astype(int) - _SPLINE_MARGIN).clip(min=0)
        high = place.max(axis=(1, 2)).astype(int) + _SPLINE_MARGIN
        near, place = ratio[..., low[0] : high[0], low[1] : high[1]], place - low[:, None, None]
        mean, deviation = (
            np.stack([map_coordinates(plane, place, mode="nearest") for plane in layer], axis=-1)
            for layer in near
        )
        row, column = place.round().astype(int)
        while True:
            draws = rng.standard_normal((*near.shape[2:], len(ELEMENT_M)), np.float32)
            one_way = mean + draws[row, column] * deviation
            yield np.einsum("tbmn,tbn->tmn", self._parts, one_way**2)


def frontal_images(echoes: Complexes, frames: int) -> Reals:
    """(frames, 92, 92) float32, from the first of 30 dwells of (samples, rows, columns) echoes."""
    starts = np.linspace(0, len(echoes) - DWELL_SAMPLES, _DWELLS).round().astype(int)[:frames]
    return np.array([render(doppler_peaks(echoes[i : i + DWELL_SAMPLES])) for i in starts])


def doppler_peaks(dwell: Complexes) -> Reals:
    """(n, 4): Doppler in Hz, direction cosines along x and y, and amplitude."""
    window = hann(DWELL_SAMPLES, sym=False)
    bins = np.fft.fft(dwell.reshape(DWELL_SAMPLES, -1) * window[:, None] / window.sum(), axis=0)
    # No peak is stronger than its bin's RMS, so quiet bins need no search.
    audible = np.sqrt((np.abs(bins) ** 2).mean(axis=1)) > _SENSITIVITY
    waves = bins[audible].astype(np.complex64)
    thresholds = np.full(len(waves), _SENSITIVITY, np.float32)
    peaks = np.empty((len(waves) * STEPS, 5), np.float32)
    peaks = peaks[: _find_peaks(waves, thresholds, np.ones(waves.shape[1], bool), peaks)]
    doppler_hz = DOPPLER_HZ[audible][peaks[:, BIN].astype(int)]
    cosines = peaks[:, [ACROSS, UP]] * _SINE_PER_CYCLE
    return np.column_stack([doppler_hz, cosines, np.hypot(peaks[:, REAL], peaks[:, IMAG])])


@kernel
def _find_peaks(waves: Complexes, thresholds: Reals, live: Bools, peaks: Reals) -> int:
    return find_peaks(waves, thresholds, live, _DFT, _STEERING, _STEERING, peaks)


def render(peaks: Reals) -> Reals:
    """(92, 92): point responses add in magnitude, as they do in the live image."""
    _, u, v, amplitude = peaks.T[..., None]
    across = (np.sin(np.radians(AZIMUTH_DEG)) * np.sqrt(1 - v**2) - u) / _SIGMA
    up = (np.sin(np.radians(ELEVATION_DEG)) - v) / _SIGMA
    image = (amplitude * np.exp(-(up**2) / 2)).T @ np.exp(-(across**2) / 2)
    # The far tails would be denormal in float32, which slows all later arithmetic.
    return np.where(image > 1e-9, image, 0).astype(np.float32)
