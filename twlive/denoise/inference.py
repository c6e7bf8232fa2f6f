"""One picture at a time, until the pipeline holds a `Denoiser`."""

from typing import NamedTuple

from twlive.arrays import Reals
from twlive.denoise.denoiser import UNFAMILIAR, Denoiser
from twlive.denoise.model import Model
from twlive.imaging.picture import Picture


class Denoised(NamedTuple):
    image: Reals
    groups: Reals
    familiar: bool = True


def denoise(model: Model, picture: Picture) -> Denoised:
    image, groups, flags = Denoiser(model).process(picture, picture, 0)
    return Denoised(image, groups, UNFAMILIAR not in flags)
