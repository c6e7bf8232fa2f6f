"""Making the clean image from a frame's raw picture and its integrated one."""

import math
from typing import NamedTuple

import numpy as np

from twlive.denoise import patches
from twlive.denoise.evidence import evidence
from twlive.denoise.figures import find_figures, mend_figures
from twlive.denoise.lens import focus
from twlive.denoise.model import Model
from twlive.denoise.network import Network
from twlive.denoise.peaks import restore_peak
from twlive.denoise.trails import Trail, Trails
from twlive.imaging.picture import Picture, form_picture
from twlive.imaging.scatterers import MARGIN
from twlive.ranging.faults import OTHER_WALL, UNFAMILIAR
from twlive.support.arrays import Reals

_SPECK_POWER = 1.4
"""In squared thresholds. Noise gives a lone speck now and then, but this much power only once in
50,000 frames. More is someone too faint to be a target, who is left as they are."""
_SPECK_SHARE = 0.5
"""A speck is as likely noise as not, so it is dimmed to this: dark, but not erased."""
_WALL_MEMORY_S = 2.0
"""Whether a site model's wall is there is judged over this long."""
_FIRST_DOUBT = 0.3
"""The score that the wall needs in a first frame, which errs most. It fades as more come."""


class Denoised(NamedTuple):
    image: Reals
    groups: Reals
    """The integrated picture's, unless a lens has moved the scatterers."""
    flags: tuple[str, ...] = ()


class _Seen(NamedTuple):
    picture: Picture
    """The integrated one, through the lens if that is in use."""
    features: Reals
    trails: list[Trail]
    at_site: bool


class Denoiser:
    """No network runs without a target, and its answer is a multiple of that target's peak."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._trails = Trails()
        self.reset()

    def reset(self) -> None:
        self._trails.reset()
        self._wall_seen_ns = self._wall_looks = 0
        self._wall_score = self._focus_gain = 0.0

    def process(
        self, raw: Picture, steady: Picture, mono_ns: int, has_moved: bool = False
    ) -> Denoised:
        """`has_moved` says that the static echoes are not those of a site model's wall."""
        model = self.model
        if not (seen := self.observe(steady, mono_ns, has_moved)):
            return Denoised(self._without_target(raw, steady), steady.groups)
        if model.plain:
            return Denoised(_autoencode(model.plain, steady.image), steady.groups)
        flags: tuple[str, ...] = () if seen.at_site else (OTHER_WALL,)
        if model.familiar and not model.familiar(seen.features):
            if not raw.has_target:  # too faint for the networks, and only integration shows it
                return Denoised(steady.image, steady.groups, flags)
            return Denoised(raw.image, steady.groups, (*flags, UNFAMILIAR))

        # What needs no mending comes out as it went in, but a lens has replaced that already.
        picture, given = seen.picture, raw if seen.picture is steady else seen.picture
        image = given.image
        if model.figure and model.figure_gate:
            figures = find_figures(given, picture, seen.trails)
            image = mend_figures(model.figure_gate, model.figure, figures, given, model.imaging)
        elif model.general and model.gate and seen.at_site:
            patched = patches.mend(model.gate, model.general, picture, seen.features, model.imaging)
            image = image if patched is picture.image and given.has_target else patched
        if model.site and seen.at_site:
            image = _add_site_correction(
                model.site, image if image.any() else picture.image, picture
            )
        if not seen.at_site and image is raw.image:
            flags += (UNFAMILIAR,)
        return Denoised(image, picture.groups, flags)

    def observe(self, steady: Picture, mono_ns: int, has_moved: bool = False) -> _Seen | None:
        """All that a frame does to the stage's state. None if it has no target."""
        if not len(steady.groups):
            return None
        picture, features = through_lens(self.model, steady), evidence(steady)
        at_site = not self.model.own_wall or (
            not has_moved
            and self._is_at_site(self.model.own_wall, steady, picture, features, mono_ns)
        )
        if not at_site:
            picture = steady
        elif picture is not steady:
            features = evidence(picture)
        trails = self._trails.process(picture.groups, features, mono_ns / 1e9)
        return _Seen(picture, features, trails, at_site)

    def _without_target(self, raw: Picture, steady: Picture) -> Reals:
        """The first picture to hold more than noise gives, or else the raw one, dimmed."""
        for picture in (raw, steady):
            margins = picture.scatterers[:, MARGIN].tolist()
            if sum(margin**2 for margin in margins) > _SPECK_POWER:
                return picture.image
        return raw.image * _SPECK_SHARE if len(raw.scatterers) else raw.image

    def _is_at_site(
        self, own_wall: Network, steady: Picture, mended: Picture, features: Reals, mono_ns: int
    ) -> bool:
        """False if the echoes have come through no wall, or through another part of it."""
        self._wall_looks += 1
        elapsed_s, self._wall_seen_ns = max(mono_ns - self._wall_seen_ns, 0) / 1e9, mono_ns
        faded = 1 - math.exp(-elapsed_s / _WALL_MEMORY_S)
        share = max(faded, 1 / self._wall_looks)
        self._wall_score += share * (float(own_wall(features)[0]) - self._wall_score)
        is_walled = self._wall_score >= share * _FIRST_DOUBT
        if not (lens := self.model.lens):
            return is_walled
        self._focus_gain += share * (focus(mended) / focus(steady) - self._focus_gain)
        return is_walled and self._focus_gain >= lens.least_gain


def _autoencode(network: Network, image: Reals) -> Reals:
    """The paper's equation 15, on an image scaled to a peak of 1."""
    peak = image.max()
    return np.asarray(np.maximum(network(image.ravel() / peak), 0) * peak).reshape(image.shape)


def _add_site_correction(network: Network, image: Reals, picture: Picture) -> Reals:
    peak, correction = image.max(), network(picture.image.ravel() / picture.image.max())
    corrected = image / peak + correction.reshape(image.shape)
    restore_peak(corrected)
    return np.asarray(corrected * peak)


def through_lens(model: Model, picture: Picture) -> Picture:
    """The picture through the model's lens, unless it has none or that loses every target."""
    mended = form_picture(model.lens(picture.cube), model.imaging) if model.lens else picture
    return mended if len(mended.groups) else picture
