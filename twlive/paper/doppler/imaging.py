"""Doppler-enhanced frontal images (III-B): the peak scatterers of every Doppler bin, summed.

Equation 24 doubles the phase step between elements, so the half-wavelength array is unambiguous
within ±30°, with a beam of 5°. The images span that field, as the paper's figure 5 does.
"""

import numpy as np
from scipy.signal.windows import hann

from twlive.imaging.clean import ACROSS, BIN, IMAG, REAL, UP, PeakFinder
from twlive.paper.doppler.walker import SAMPLE_HZ
from twlive.sensor.antennas import LIGHT_M_S
from twlive.sensor.steering import steering_table
from twlive.simulation.fdtd.room import CARRIER_HZ, ELEMENT_M
from twlive.support.arrays import Complexes, Reals

_DWELLS = 30
"""Of one stride. They overlap."""
DWELL_SAMPLES = 100
DOPPLER_HZ = np.fft.fftfreq(DWELL_SAMPLES, 1 / SAMPLE_HZ)
"""Of each bin. An approaching scatterer's is positive."""
AZIMUTH_DEG = np.linspace(-30, 30, 92)
ELEVATION_DEG = AZIMUTH_DEG[::-1]

_SENSITIVITY = 0.003
"""The weakest echo that counts: -50 dB of a square metre, at the walker's range."""
_find_peaks = PeakFinder(*[steering_table(len(ELEMENT_M))] * 2)
_SINE_PER_CYCLE = LIGHT_M_S / CARRIER_HZ / (2 * (ELEMENT_M[1] - ELEMENT_M[0]))
_SIGMA = 0.886 / 2.355 * _SINE_PER_CYCLE / len(ELEMENT_M)
"""A Gaussian point response as wide as the array's beam, in direction cosine."""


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
    peaks = _find_peaks(waves, thresholds, np.ones(waves.shape[1], bool))
    doppler_hz = DOPPLER_HZ[audible][peaks[:, BIN].astype(int)]
    cosines = peaks[:, [ACROSS, UP]] * _SINE_PER_CYCLE
    return np.column_stack([doppler_hz, cosines, np.hypot(peaks[:, REAL], peaks[:, IMAG])])


def render(peaks: Reals) -> Reals:
    """(92, 92): point responses add in magnitude, as they do in the live image."""
    _, u, v, amplitude = peaks.T[..., None]
    across = (np.sin(np.radians(AZIMUTH_DEG)) * np.sqrt(1 - v**2) - u) / _SIGMA
    up = (np.sin(np.radians(ELEVATION_DEG)) - v) / _SIGMA
    image = (amplitude * np.exp(-(up**2) / 2)).T @ np.exp(-(across**2) / 2)
    # The far tails would be denormal in float32, which slows all later arithmetic.
    return np.where(image > 1e-9, image, 0).astype(np.float32)
