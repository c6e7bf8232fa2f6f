"""Format 1 cuts each target out of the image in a patch."""

import math
from dataclasses import dataclass

import numpy as np

from twlive.denoise.correction import Correction, FrameView
from twlive.denoise.features import FEATURES
from twlive.denoise.network import Perceptron
from twlive.denoise.peaks import restore_peak
from twlive.imaging.render import render
from twlive.result import IMAGE_SHAPE
from twlive.support.arrays import Reals

PATCH_SHAPE = (71, 27)
"""±70° of elevation by ±65° of azimuth."""
PATCH_PIXELS = PATCH_SHAPE[0] * PATCH_SHAPE[1]
_PLACE = 5
PATCH_INPUTS = (PATCH_SHAPE[0] + 1) // 2 * PATCH_SHAPE[1] + _PLACE + FEATURES
"""W1 sees every other row of the patch, the target's place, and the frame's features."""
_FEATURES_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class PatchCorrection(Correction):
    gate: Perceptron
    network: Perceptron

    parts = ("gate", FEATURES, 1), ("general", PATCH_INPUTS, PATCH_PIXELS)

    def correct(self, view: FrameView) -> tuple[Reals, Reals]:
        strength, groups = min(self.gate(view.features).item(), 1.0), view.integrated.groups
        if view.at_site and strength > 0:
            return _correct(self.network, strength, view), groups
        shown = view.integrated if view.at_site and not view.raw.has_target else view.raw
        return shown.image, groups


def _correct(correction: Perceptron, strength: float, view: FrameView) -> Reals:
    picture, features, imaging = view.integrated, view.features, view.raw.settings
    clean = picture.image.copy()
    for index, (x_m, y_m, z_m) in enumerate(picture.groups[:, :3].tolist()):
        own = picture.owner == index
        image = picture.image if own.all() else render(picture.scatterers[own], imaging)
        range_m = math.hypot(x_m, y_m, z_m)
        azimuth, elevation = math.atan2(x_m, z_m), math.asin(y_m / range_m)
        rows, patch_rows = _overlap(round(45 - math.degrees(elevation) / 2), axis=0)
        columns, patch_columns = _overlap(round(18 + math.degrees(azimuth) / 5), axis=1)

        pixels = np.zeros(PATCH_SHAPE, np.float32)
        pixels[patch_rows, patch_columns] = image[rows, columns]
        peak = float(pixels.max())
        pixels /= peak or 1
        place = azimuth, abs(azimuth), 2 * elevation, math.log(range_m), 1 / range_m
        seen = pixels[::2].ravel(), place, _FEATURES_WEIGHT * features
        change = correction(np.concatenate(seen, dtype=np.float32)).reshape(PATCH_SHAPE)
        estimate = pixels + strength * change
        restore_peak(estimate.ravel(), 1.0)

        # Swap the target's share of the image for its estimate. Beyond the patch, that share fades.
        clean -= strength * image
        added = peak * (estimate - (1 - strength) * pixels)
        clean[rows, columns] += added[patch_rows, patch_columns]
        np.maximum(clean, 0, out=clean)
    return clean


def _overlap(centre: int, axis: int) -> tuple[slice, slice]:
    """What a patch about `centre` has in common with the image: there, and in the patch."""
    start = centre - PATCH_SHAPE[axis] // 2
    first, last = max(start, 0), min(start + PATCH_SHAPE[axis], IMAGE_SHAPE[axis])
    return slice(first, last), slice(first - start, last - start)
