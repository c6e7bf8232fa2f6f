"""What every kind of correction is given and answers, and the paper's own kind."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from twlive.denoise.network import Perceptron
from twlive.denoise.smoothing import SmoothedTarget
from twlive.imaging.picture import Picture
from twlive.imaging.settings import WallSetting
from twlive.result import IMAGE_SHAPE
from twlive.support.arrays import Reals

IMAGE_PIXELS = IMAGE_SHAPE[0] * IMAGE_SHAPE[1]


class FrameView(NamedTuple):
    """A frame that holds more than noise. With an equaliser, both pictures are the equalised."""

    raw: Picture
    integrated: Picture
    features: Reals
    """The `frame_features` of the last review."""
    targets: list[SmoothedTarget]
    """One for each of the integrated picture's groups."""
    wall: WallSetting
    at_site: bool
    """False if the model has a site part, and its wall is not there."""

    def without(self, ghosts: list[int]) -> "FrameView":
        """Their scatterers go to the nearest of the groups that are left."""
        if not ghosts:
            return self
        kept = [group for group in range(len(self.targets)) if group not in ghosts]
        integrated, targets = self.integrated.with_only(kept), [self.targets[g] for g in kept]
        raw = integrated if self.raw is self.integrated else self.raw
        return self._replace(raw=raw, integrated=integrated, targets=targets)


@dataclass(frozen=True, eq=False)
class Correction:
    """This one changes nothing. A subclass's fields are its networks."""

    parts: ClassVar[tuple[tuple[str, int, int], ...]] = ()
    """For each field: the network's name in a model file, its inputs and its outputs."""
    corrects_faint: ClassVar[bool] = False
    """Whether it is also given echoes that are too faint to be a target."""
    reads_covariances: ClassVar[bool] = False
    review_s: ClassVar[float] = 0.0
    """What changes slowly is worked out again after this long, and whenever a target is new."""

    def correct(self, view: FrameView) -> tuple[Reals, Reals]:
        """The (91, 37) float32 image on the raw one's scale, and the groups."""
        return view.raw.image, view.integrated.groups

    def ghosts(self, view: FrameView) -> list[int]:
        """The integrated picture's groups that are only a ghost or a sidelobe of another."""
        return []


@dataclass(frozen=True, eq=False)
class PlainCorrection(Correction):
    """The paper's equation 15, on the whole image, scaled to a peak of 1."""

    network: Perceptron

    parts = (("plain", IMAGE_PIXELS, IMAGE_PIXELS),)

    def correct(self, view: FrameView) -> tuple[Reals, Reals]:
        image, peak = view.integrated.image, view.integrated.image.max()
        answer = np.maximum(self.network(image.ravel() / peak), 0) * peak
        return np.asarray(answer).reshape(image.shape), view.integrated.groups
