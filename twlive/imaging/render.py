"""The frontal image: the scatterers' point responses, summed over the range bins.

A point response is a Gaussian in direction cosines, 0.7 of the array's beam wide. CLEAN places
a scatterer far more finely than the beam, and at the full width hands and chest would merge.
"""

import math

import numpy as np

from twlive.imaging.scatterers import AMPLITUDE, PHASE, RANGE, X, Y
from twlive.imaging.settings import ImagingSettings
from twlive.result import AZIMUTH_DEG, ELEVATION_DEG, IMAGE_SHAPE
from twlive.support.arrays import Float1, Float2, Reals
from twlive.support.jit import inlined, kernel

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
        return _image(scatterers)
    parts = scatterers.copy(), scatterers.copy()
    for part, share in zip(parts, (np.cos, np.sin), strict=True):
        part[:, AMPLITUDE] *= share(part[:, PHASE])
    return np.asarray(np.hypot(*map(_image, parts)))


def _image(scatterers: Reals) -> Reals:
    image = np.zeros(IMAGE_SHAPE, np.float32)
    if len(scatterers):
        _add_responses(scatterers, np.empty(IMAGE_SHAPE[1], np.float32), image)
    return image


@kernel
def _add_responses(scatterers: Float2, widths: Float1, image: Float2) -> None:
    for i in range(len(scatterers)):
        u, v = scatterers[i, X] / scatterers[i, RANGE], scatterers[i, Y] / scatterers[i, RANGE]
        # Taking the whole response at the scatterer's own elevation makes it separable.
        cos_elevation = math.sqrt(abs(1 - v * v))
        for column in range(len(SIN_AZIMUTH)):
            widths[column] = bell((SIN_AZIMUTH[column] * cos_elevation - u) / SIGMA_ACROSS)
        first = after = np.uint64(0)
        for row in range(len(SIN_ELEVATION)):
            first += np.uint64(SIN_ELEVATION[row] > np.float32(v + REACH * SIGMA_UP))
            after += np.uint64(SIN_ELEVATION[row] > np.float32(v - REACH * SIGMA_UP))
        for row in range(first, after):
            height = scatterers[i, AMPLITUDE] * bell((SIN_ELEVATION[row] - v) / SIGMA_UP)
            for column in range(len(widths)):
                image[row, column] += height * widths[column]


@inlined
def bell(sigmas: float) -> np.float32:
    """exp(-sigmas² / 2) from a table, and zero past `REACH`."""
    within = abs(sigmas) if abs(sigmas) < REACH else REACH
    return np.float32(_BELL[np.uint32(within * _STEPS_PER_SIGMA + 0.5)])
