"""The part of a model that serves one wall, and the test of whether that wall is there."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.denoise.features import frame_features
from twlive.denoise.network import Perceptron
from twlive.denoise.peaks import restore_peak
from twlive.denoise.smoothing import newest_share
from twlive.imaging.picture import Picture, form_picture
from twlive.support.arrays import Complexes, Reals

_MEMORY_S = 2.0
"""Whether the wall is there is judged over this long."""
_FIRST_DOUBT = 0.3
"""The score that the wall needs in a first frame, which errs most. It fades as more come."""


class Equaliser(NamedTuple):
    """Turns the wavefront that came through the wall into the one that would have without it."""

    matrix: Complexes
    """(40, 40), applied to each range bin's elements from the right. It is nearly unitary, so no
    echo is lost or much raised."""
    delay_m: float
    """How much further off the wall makes everything seem."""


@dataclass(frozen=True, eq=False)
class SitePart:
    """It has whichever of an equaliser and a network gained in its fit."""

    equaliser: Equaliser | None = None
    network: Perceptron | None = None
    """From the whole image to what the model's correction leaves to be done."""
    own_wall: Perceptron | None = None
    """From a frame's features to a score that is below 0 if the wall is not there."""

    def equalised(self, picture: Picture) -> Picture | None:
        """None if there is no equaliser or that loses every target."""
        if not self.equaliser:
            return None
        waves = (picture.cube.waves @ self.equaliser.matrix).astype(np.complex64)
        range_m = np.maximum(picture.cube.range_m - self.equaliser.delay_m, 0.1)
        corrected = form_picture(
            picture.cube._replace(waves=waves, range_m=range_m), picture.settings
        )
        return corrected if len(corrected.groups) else None

    def corrected(self, image: Reals, integrated: Reals) -> Reals:
        if not self.network:
            return image
        image = image if image.any() else integrated
        peak, change = image.max(), self.network(integrated.ravel() / integrated.max())
        corrected = image / peak + change.reshape(image.shape)
        restore_peak(corrected.ravel(), 1.0)
        return np.asarray(corrected * peak)


class WallWatch:
    """Judges from people's echoes whether they have come through the site's part of its wall."""

    def __init__(self) -> None:
        self._frames, self._seen_s, self._score = 0, 0.0, 0.0

    def is_there(self, site: SitePart, picture: Picture, now_s: float) -> bool:
        if not site.own_wall:
            return True
        self._frames += 1
        share = newest_share(self._frames, max(now_s - self._seen_s, 0), _MEMORY_S)
        self._seen_s = now_s
        self._score += share * (site.own_wall(frame_features(picture)).item() - self._score)
        return self._score >= share * _FIRST_DOUBT
