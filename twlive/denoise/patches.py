"""The general correction of models in format 1, which users' site models still hold.

Each target is cut out of the image in a patch. Newer models have `figures` in its place.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from twlive.denoise.evidence import FEATURES
from twlive.denoise.network import Network
from twlive.denoise.peaks import brightest, restore_peak
from twlive.imaging.picture import Picture
from twlive.imaging.render import render
from twlive.imaging.scatterers import X, Y, Z
from twlive.imaging.settings import ImagingSettings
from twlive.support.arrays import Reals
from twlive.support.jit import kernel

PATCH_SHAPE = (71, 27)
"""±70° of elevation by ±65° of azimuth."""
PATCH_PIXELS = PATCH_SHAPE[0] * PATCH_SHAPE[1]
_PLACE = 5
INPUTS = (PATCH_SHAPE[0] + 1) // 2 * PATCH_SHAPE[1] + _PLACE + FEATURES
"""W1 sees every other row of the patch, the target's place, and the frame's evidence."""
EVIDENCE_WEIGHT = 0.25


class Patch(NamedTuple):
    image: Reals
    """(91, 37): this target's share of the frame."""
    peak: float
    top: int
    left: int
    pixels: Reals
    """`PATCH_SHAPE`, scaled to a peak of 1."""
    inputs: Reals
    """(INPUTS,)"""


def mend(
    gate: Network, correction: Network, picture: Picture, features: Reals, imaging: ImagingSettings
) -> Reals:
    """The image with the correction added to each target, as far as the gate allows."""
    strength = min(float(gate(features)[0]), 1.0)
    if strength <= 0:
        return picture.image
    clean = picture.image.copy()
    for patch in patches(picture, features, imaging):
        estimate = patch.pixels + strength * correction(patch.inputs).reshape(PATCH_SHAPE)
        restore_peak(estimate)
        paste(clean, patch, estimate, strength)
    return clean


def patches(picture: Picture, features: Reals, settings: ImagingSettings) -> Iterator[Patch]:
    """One for each of the picture's groups, in order."""
    for index, group in enumerate(picture.groups):
        own = picture.owner == index
        image = picture.image if own.all() else render(picture.scatterers[own], settings)
        yield Patch(image, *_cut(image, group, features))


@kernel
def _cut(image: Reals, group: Reals, features: Reals) -> tuple[float, int, int, Reals, Reals]:
    range_m = np.sqrt(group[X] ** 2 + group[Y] ** 2 + group[Z] ** 2)
    azimuth, elevation = np.arctan2(group[X], group[Z]), np.arcsin(group[Y] / range_m)
    top = round(45 - np.degrees(elevation) / 2) - PATCH_SHAPE[0] // 2
    left = round(18 + np.degrees(azimuth) / 5) - PATCH_SHAPE[1] // 2
    pixels, peak = crop(image, top, left)
    inputs = np.empty(INPUTS, np.float32)
    seen = INPUTS - FEATURES - _PLACE
    inputs[:seen] = pixels[::2].copy().ravel()
    inputs[seen : seen + 3] = azimuth, abs(azimuth), elevation + elevation
    inputs[seen + 3], inputs[seen + 4] = np.log(range_m), 1 / range_m
    inputs[-FEATURES:] = features * np.float32(EVIDENCE_WEIGHT)
    return peak, top, left, pixels, inputs


@kernel
def crop(image: Reals, top: int, left: int) -> tuple[Reals, float]:
    """A patch of `image`, dark past its edges and scaled to a peak of 1, and the peak it had."""
    pixels = np.zeros(PATCH_SHAPE, np.float32)
    first, last = max(-left, 0), min(PATCH_SHAPE[1], image.shape[1] - left)
    for row in range(max(-top, 0), min(PATCH_SHAPE[0], image.shape[0] - top)):
        source, target = image[top + row, left + first :], pixels[row, first:last]
        for i in range(len(target)):
            target[i] = source[i]
    peak = brightest(pixels)
    pixels *= np.float32(1 / peak if peak > 0 else 0)
    return pixels, float(peak)


@kernel
def paste(clean: Reals, patch: Patch, estimate: Reals, fade: float) -> None:
    """Swap a target's share of `clean` for its estimate. Beyond the patch, that share fades."""
    first, last = max(-patch.left, 0), min(PATCH_SHAPE[1], clean.shape[1] - patch.left)
    peak, kept = np.float32(patch.peak), np.float32(1 - fade)
    flat, share = clean.reshape(-1), patch.image.reshape(-1)
    for i in range(len(flat)):
        flat[i] -= np.float32(fade) * share[i]
    for row in range(max(-patch.top, 0), min(PATCH_SHAPE[0], clean.shape[0] - patch.top)):
        target = clean[patch.top + row, patch.left + first :]
        new, old = estimate[row, first:last], patch.pixels[row, first:last]
        for i in range(len(new)):
            target[i] += peak * (new[i] - kept * old[i])
    for i in range(len(flat)):
        flat[i] = flat[i] if flat[i] > 0 else 0
