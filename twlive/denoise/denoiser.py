"""Making the clean image and the targets from a frame's raw picture and its integrated one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twlive.denoise.correction import FrameView
from twlive.denoise.covariance import COVARIANCES, column_covariances
from twlive.denoise.features import frame_features
from twlive.denoise.model import Model
from twlive.denoise.site import WallWatch
from twlive.denoise.smoothing import SmoothedTarget, Smoother
from twlive.imaging.picture import Picture
from twlive.imaging.scatterers import X, Z
from twlive.imaging.settings import WallSetting
from twlive.ranging.faults import NO_MODEL, OTHER_WALL, SENSOR_MOVED, UNFAMILIAR
from twlive.result import Target, Track
from twlive.stage import Record, Stage
from twlive.support.arrays import Reals

_SPECK_POWER = 1.4
"""In squared thresholds. Noise gives a lone speck now and then, but this much power only once in
50,000 frames. More is someone too faint to be a target, who is left as they are."""
_SPECK_SHARE = 0.5
"""A speck is as likely noise as not, so it is dimmed to this: dark, but not erased."""
_FADING_S = 0.5
"""So soon after a target, a speck is far more likely its echo than noise."""
_ON_TRACK_M = 0.5
"""A target this near a track, in plan, may be that person's."""


class Denoised(NamedTuple):
    image: Reals
    groups: Reals
    """The integrated picture's without its ghosts. An equaliser moves them."""
    flags: tuple[str, ...] = ()


class Denoiser:
    """No network runs on noise alone, and its answer is a multiple of an echo's peak."""

    def __init__(self, model: Model, wall: WallSetting = "auto") -> None:
        self.model, self._wall = model, wall
        self._smoother, self._wall_watch = Smoother(), WallWatch()
        self._target_s, self._is_familiar = -math.inf, True
        self._features: Reals = np.zeros(0)

    def process(
        self,
        raw: Picture,
        integrated: Picture,
        mono_ns: int,
        has_moved: bool = False,
        tracks: Sequence[Track] = (),
    ) -> Denoised:
        """`has_moved` says that the sensor has moved, so that a site part no longer applies."""
        model = self.model
        if not (view := self.observe(raw, integrated, mono_ns, has_moved)):
            return Denoised(_without_target(raw, integrated), integrated.groups)
        flags: tuple[str, ...] = () if view.at_site else (OTHER_WALL,)
        if not self._is_familiar:
            if not raw.has_target:  # too faint for the networks, and only integration shows it
                return Denoised(integrated.image, integrated.groups, flags)
            return Denoised(raw.image, integrated.groups, (*flags, UNFAMILIAR))
        ghosts = _untracked(model.correction.ghosts(view), view.integrated.groups, tracks)
        view = view.without(ghosts)
        image, groups = model.correction.correct(view)
        if model.site and view.at_site:
            image = model.site.corrected(image, view.integrated.image)
        elif not view.at_site and image is raw.image:
            flags += (UNFAMILIAR,)
        # What is faint is drawn, but it is no target.
        return Denoised(image, groups if len(integrated.groups) else integrated.groups, flags)

    def observe(
        self, raw: Picture, integrated: Picture, mono_ns: int, has_moved: bool = False
    ) -> FrameView | None:
        """All that a frame does to the denoiser's memory. None if it holds only noise."""
        model, now_s = self.model, mono_ns / 1e9
        if len(integrated.groups):
            self._target_s = now_s
        else:
            faint = integrated if integrated.power > raw.power else raw
            least = 0 if 0 < now_s - self._target_s < _FADING_S else _SPECK_POWER
            if not (model.correction.corrects_faint and faint.power > least):
                return None
            integrated = faint.with_faint_groups()
        site = model.site
        at_site = not site or (not has_moved and self._wall_watch.is_there(site, integrated, now_s))
        if site and at_site and (equalised := site.equalised(integrated)):
            raw = integrated = equalised
        targets = self._smoother.process(integrated.groups, now_s)
        if any(target.needs_review(model.correction.review_s) for target in targets):
            self._review(integrated, targets)
        return FrameView(raw, integrated, self._features, targets, self._wall, at_site)

    def _review(self, picture: Picture, targets: list[SmoothedTarget]) -> None:
        model, self._features = self.model, frame_features(picture)
        self._is_familiar = not model.distribution or self._features in model.distribution
        covariances: Reals = np.zeros((len(targets), COVARIANCES), np.float32)
        if model.correction.reads_covariances:
            covariances = column_covariances(picture.cube, picture.groups)
        for target, own in zip(targets, covariances, strict=True):
            target.review(self._features, own)


def _without_target(raw: Picture, integrated: Picture) -> Reals:
    """The first picture to hold more than noise gives, or else the raw one, dimmed."""
    for picture in (raw, integrated):
        if picture.power > _SPECK_POWER:
            return picture.image
    return raw.image * _SPECK_SHARE if len(raw.scatterers) else raw.image


def _untracked(ghosts: list[int], groups: Reals, tracks: Sequence[Track]) -> list[int]:
    """The ghosts that are no track's nearest group. The tracker has watched for far longer."""
    for track in tracks:
        if ghosts and track.x_m is not None and track.z_m is not None:
            apart_m = [math.hypot(g[X] - track.x_m, g[Z] - track.z_m) for g in groups.tolist()]
            ghosts = [g for g in ghosts if apart_m[g] > min(*apart_m, _ON_TRACK_M)]
    return ghosts


class Denoising(Stage):
    model: Model | None = None
    """The chain sets it. None where no model fits the stream."""

    def reset(self) -> None:
        self._denoiser: Denoiser | None = None

    def process(self, record: Record) -> None:
        if not record.wants_images:
            record.flags += [] if self.model else [NO_MODEL]
            return
        record.clean, groups, flags = self._denoise(record)
        record.flags += flags
        if record.has_directions:
            record.targets = tuple([Target(*group[:4]) for group in groups.tolist()])

    def _denoise(self, record: Record) -> Denoised:
        raw, integrated, model = record.raw, record.steady, self.model
        if model is None:
            return Denoised(raw.image, integrated.groups, (NO_MODEL,))
        if model.sideways != self.setup.mounting.sideways:
            return Denoised(raw.image, integrated.groups, (UNFAMILIAR,))
        if self._denoiser is None or self._denoiser.model is not model:
            self._denoiser = Denoiser(model, self.setup.wall)
        has_moved, mono_ns = SENSOR_MOVED in record.flags, record.frame.mono_ns
        return self._denoiser.process(raw, integrated, mono_ns, has_moved, record.tracks)
