"""The frontal image: the scatterers' point responses, summed over the gates.

A point response is a Gaussian in direction cosines, 0.7 of the array's beam wide. CLEAN places
a scatterer far more finely than the beam, and at the full width hands and chest would merge.
"""

import numpy as np

from twlive.imaging.scatterers import AMPLITUDE, PHASE, RANGE, X, Y
from twlive.imaging.settings import ImagingSettings
from twlive.result import AZIMUTH_DEG, ELEVATION_DEG, IMAGE_SHAPE
from twlive.support.arrays import Reals
from twlive.support.jit import kernel

SIGMA_ACROSS, SIGMA_UP = 0.114, 0.071
"""15° and 10° wide at half height, straight ahead."""
REACH = 3.5
"""A point response ends this many sigmas from its centre."""

SIN_AZIMUTH = np.sin(np.radians(AZIMUTH_DEG)).astype(np.float32)
SIN_ELEVATION = np.sin(np.radians(ELEVATION_DEG)).astype(np.float32)

_STEPS_PER_SIGMA = 256
_BELL = np.exp(-0.5 * (np.arange(int(REACH * _STEPS_PER_SIGMA) + 1) / _STEPS_PER_SIGMA) ** 2)
_BELL = np.append(_BELL[:-1], 0).astype(np.float32)


def render(scatterers: Reals, settings: ImagingSettings) -> Reals:
    """(91, 37) float32."""
    if settings.summation == "magnitude":
        return _sum_responses(scatterers, scatterers[:, AMPLITUDE].copy())
    real, imag = (
        scatterers[:, AMPLITUDE] * part(scatterers[:, PHASE]) for part in (np.cos, np.sin)
    )
    return np.asarray(np.hypot(_sum_responses(scatterers, real), _sum_responses(scatterers, imag)))


@kernel
def bell(sigmas: float) -> np.float32:
    """exp(-sigmas² / 2) from a table, and zero past `REACH`."""
    return np.float32(_BELL[np.uint32(min(abs(sigmas), REACH) * _STEPS_PER_SIGMA + 0.5)])


@kernel
def _sum_responses(scatterers: Reals, weights: Reals) -> Reals:
    image = np.zeros(IMAGE_SHAPE, np.float32)
    across = np.empty(IMAGE_SHAPE[1], np.float32)
    for i in range(len(scatterers)):
        u, v = scatterers[i, X] / scatterers[i, RANGE], scatterers[i, Y] / scatterers[i, RANGE]
        # Taking the whole response at the scatterer's own elevation makes it separable.
        cos_elevation = np.sqrt(max(1 - v * v, 0))
        for column in range(IMAGE_SHAPE[1]):
            across[column] = bell((SIN_AZIMUTH[column] * cos_elevation - u) / SIGMA_ACROSS)
        for row in range(IMAGE_SHAPE[0]):
            if abs(SIN_ELEVATION[row] - v) < REACH * SIGMA_UP:
                height = weights[i] * bell((SIN_ELEVATION[row] - v) / SIGMA_UP)
                for column in range(IMAGE_SHAPE[1]):
                    image[row, column] += height * across[column]
    return image
