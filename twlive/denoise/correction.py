"""What every kind of correction is given and answers, and the paper's own kind."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from twlive.denoise.network import Network
from twlive.denoise.trails import Trail
from twlive.imaging.picture import Picture
from twlive.imaging.settings import ImagingSettings
from twlive.support.arrays import Reals


class View(NamedTuple):
    """A frame that holds more than noise. With an equaliser, both pictures are the equalised."""

    raw: Picture
    integrated: Picture
    features: Reals
    trails: list[Trail]
    """One for each of the integrated picture's groups."""
    imaging: ImagingSettings
    at_site: bool
    """False if the model has a site part, and its wall is not there."""

    def without(self, ghosts: list[int]) -> "View":
        """Their scatterers go to the nearest of the groups that are left."""
        if not ghosts:
            return self
        kept = [group for group in range(len(self.trails)) if group not in ghosts]
        integrated, trails = self.integrated.with_only(kept), [self.trails[g] for g in kept]
        raw = integrated if self.raw is self.integrated else self.raw
        return self._replace(raw=raw, integrated=integrated, trails=trails)


@dataclass(frozen=True, eq=False)
class Correction:
    """This one changes nothing. A subclass's fields are its networks."""

    corrects_faint: ClassVar[bool] = False
    """Whether it is also given echoes that are too faint to be a target."""

    def correct(self, view: View) -> tuple[Reals, Reals]:
        """The (91, 37) float32 image on the raw one's scale, and the groups."""
        return view.raw.image, view.integrated.groups

    def ghosts(self, view: View) -> list[int]:
        """The integrated picture's groups that are only a ghost or a sidelobe of another."""
        return []


@dataclass(frozen=True, eq=False)
class Autoencoder(Correction):
    """The paper's equation 15, on the whole image, scaled to a peak of 1."""

    network: Network

    def correct(self, view: View) -> tuple[Reals, Reals]:
        image, peak = view.integrated.image, view.integrated.image.max()
        answer = np.maximum(self.network(image.ravel() / peak), 0) * peak
        return np.asarray(answer).reshape(image.shape), view.integrated.groups
