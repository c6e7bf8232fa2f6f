"""Making the clean image and the targets from a frame's raw picture and its integrated one."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from twlive.denoise.correction import View
from twlive.denoise.covariance import column_covariances
from twlive.denoise.features import frame_features
from twlive.denoise.model import Model
from twlive.denoise.site import WallWatch, near_echoes
from twlive.denoise.trails import Trails
from twlive.imaging.picture import Picture
from twlive.imaging.scatterers import X, Z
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
    ghosts: Reals = np.empty((0, 7))


class Denoiser:
    """No network runs on noise alone, and its answer is a multiple of an echo's peak."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._trails, self._wall = Trails(), WallWatch()
        self._target_s = -math.inf

    def process(
        self,
        raw: Picture,
        integrated: Picture,
        mono_ns: int,
        has_moved: bool = False,
        tracks: Sequence[Track] = (),
    ) -> Denoised:
        """`has_moved` says that the static echoes are not those of a site model's wall."""
        model = self.model
        if not (view := self.observe(raw, integrated, mono_ns, has_moved)):
            return Denoised(_without_target(raw, integrated), integrated.groups)
        flags: tuple[str, ...] = () if view.at_site else (OTHER_WALL,)
        if model.distribution and view.features not in model.distribution:
            if not raw.has_target:  # too faint for the networks, and only integration shows it
                return Denoised(integrated.image, integrated.groups, flags)
            return Denoised(raw.image, integrated.groups, (*flags, UNFAMILIAR))
        found = view.integrated.groups
        ghosts = _untracked(model.correction.ghosts(view), found, tracks)
        view = view.without(ghosts)
        image, groups = model.correction.correct(view)
        if model.site and view.at_site:
            image = model.site.corrected(image, view.integrated.image)
        elif not view.at_site and image is raw.image:
            flags += (UNFAMILIAR,)
        if not len(integrated.groups):  # What is faint is drawn, but it is no target.
            return Denoised(image, integrated.groups, flags)
        return Denoised(image, groups, flags, found[ghosts])

    def observe(
        self, raw: Picture, integrated: Picture, mono_ns: int, has_moved: bool = False
    ) -> View | None:
        """All that a frame does to the denoiser's memory. None if it holds only noise."""
        site, imaging, now_s = self.model.site, self.model.imaging, mono_ns / 1e9
        if len(integrated.groups):
            self._target_s = now_s
        else:
            faint = max(raw, integrated, key=attrgetter("power"))
            least = 0 if 0 < now_s - self._target_s < _FADING_S else _SPECK_POWER
            if not (self.model.correction.corrects_faint and faint.power > least):
                return None
            integrated = faint.with_faint_groups()
        features, at_site = frame_features(integrated), not (site and has_moved)
        if site and at_site:
            equalised = site.equalised(integrated, imaging)
            at_site = self._wall.is_there(site, integrated, equalised, features, mono_ns)
            if at_site and equalised is not integrated:
                raw = integrated = equalised
                features = frame_features(equalised)
        covariances = column_covariances(integrated.cube, integrated.groups)
        trails = self._trails.process(integrated.groups, features, covariances, now_s)
        return View(raw, integrated, features, trails, imaging, at_site)


def _without_target(raw: Picture, integrated: Picture) -> Reals:
    """The first picture to hold more than noise gives, or else the raw one, dimmed."""
    for picture in (raw, integrated):
        if picture.power > _SPECK_POWER:
            return picture.image
    return raw.image * _SPECK_SHARE if len(raw.scatterers) else raw.image


def _untracked(ghosts: list[int], groups: Reals, tracks: Sequence[Track]) -> list[int]:
    """The tracker knows better than a few frames do where people are, so each keeps a group."""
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
        record.clean, groups, flags, ghosts = self._denoise(record)
        record.flags += flags
        if record.has_directions:
            record.targets, record.ghosts = (
                tuple(Target(*group[:4]) for group in part.tolist()) for part in (groups, ghosts)
            )

    def _denoise(self, record: Record) -> Denoised:
        raw, integrated, model = record.raw, record.steady, self.model
        if model is None:
            return Denoised(raw.image, integrated.groups, (NO_MODEL,))
        if model.sideways != self.setup.mounting.sideways:
            return Denoised(raw.image, integrated.groups, (UNFAMILIAR,))
        if self._denoiser is None or self._denoiser.model is not model:
            self._denoiser = Denoiser(model)
        has_moved = SENSOR_MOVED in record.flags
        if model.site:
            has_moved |= model.site.misses_its_echo(near_echoes(record.profiles))
        mono_ns, tracks = record.frame.mono_ns, record.tracks
        return self._denoiser.process(raw, integrated, mono_ns, has_moved, tracks)
