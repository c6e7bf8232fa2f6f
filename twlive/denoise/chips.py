"""The correction for any wall. An image chip is one target on its canvas, with its features.

A gate network says how much each chip needs correcting. The correction then gives the mean of the
clear chips that could lie behind it, which for a wall's sidelobe is nearly dark.

Features change slowly, so the gate judges a chip only at each review. Between reviews, only the
chip of a moving target is drawn and corrected again.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twlive.denoise.canvas import (
    CANVAS_PIXELS,
    UNCLAIMED,
    Chip,
    centre_across,
    draw,
    fade,
    paste,
    side,
)
from twlive.denoise.correction import Correction, FrameView
from twlive.denoise.covariance import COVARIANCES, column_covariances
from twlive.denoise.features import ACROSS, FEATURES, ORDERS, POOLS, SCENE
from twlive.denoise.ghosts import GHOST_INPUTS, find_ghosts
from twlive.denoise.network import Perceptron
from twlive.denoise.peaks import highest, restore_peak
from twlive.denoise.smoothing import TRAITS
from twlive.imaging.render import render
from twlive.imaging.scatterers import X, Z
from twlive.imaging.targets import MASS, SPREAD_M
from twlive.support.arrays import Float1, Reals
from twlive.support.jit import kernel

_OWN = TRAITS + 6 + 6
"""The numbers that describe a chip's target, its heaviest neighbour and its canvases."""
GATE_INPUTS = FEATURES + _OWN + 2 * COVARIANCES
CHIP_INPUTS = 2 * CANVAS_PIXELS + GATE_INPUTS
WEIGHTS = np.repeat(
    np.array([1.0, 0.4, 0.25, 0.07, 0.3, 0.3, 0.3], np.float32),
    [CANVAS_PIXELS, CANVAS_PIXELS, SCENE, ORDERS, len(POOLS), _OWN, 2 * COVARIANCES],
)
"""Of the integrated canvas, the raw one and the features' five runs. The solver's ridge
holds back a small input more, and the single orders are the noisiest."""

LEAST_KEPT = 0.3
"""No pixel of `clean` is under this share of `raw`'s, so that nobody in `raw` can be erased."""
_SIDELOBE, _SOMEONE = 0.25, 0.6
"""The share of a chip's peak that the correction leaves of a sidelobe, and of a person."""
_FAINT = 0.5
"""If `raw` shows less than this of the brightest chip, that one is corrected in any case."""
_FAINTEST = 1e-6
"""Added to a peak, so that an empty canvas can be divided by it."""
_STILL_M_S = 0.15
"""A slower target keeps its corrected chip until the next review."""
_REDRAW_S = 0.07
"""A quicker one keeps it for this long, in which a walker moves by about half a pixel."""

INTEGRATED, RAW = slice(CANVAS_PIXELS), slice(CANVAS_PIXELS, 2 * CANVAS_PIXELS)
GATED = slice(2 * CANVAS_PIXELS, CHIP_INPUTS)
_NEWEST = slice(-2 * COVARIANCES, -COVARIANCES)
"""The parts of a chip's values. The last is this frame's covariances."""


def _draw_chip(chip: Chip, view: FrameView, group: int) -> None:
    """Both of its canvases, centred on the group's smoothed target."""
    raw, picture, values, target = view.raw, view.integrated, chip.values, view.targets[group]
    chip.across, chip.up = target.across, target.up
    chip.drawn_s, chip.estimate = target.seen_s, None
    where = picture.groups, group, chip.across, chip.up
    chip.peak = draw(values[INTEGRATED], picture.scatterers, picture.owner, *where) + _FAINTEST
    claimed = raw.owner if raw is picture else UNCLAIMED
    chip.raw_peak = draw(values[RAW], raw.scatterers, claimed, *where) / chip.peak
    values[: RAW.stop] /= chip.peak


def redraw(chip: Chip, view: FrameView, group: int) -> None:
    """Renew the values that change with each step of a walker."""
    _draw_chip(chip, view, group)
    covariances = column_covariances(view.integrated.cube, view.integrated.groups[group, None])
    chip.values[_NEWEST] = covariances[0, :: side(chip.across)]


def new_chips(view: FrameView) -> list[Chip]:
    """One for each of the integrated picture's groups, with all of its values."""
    chips = [Chip(np.empty(CHIP_INPUTS, np.float32)) for _ in view.targets]
    for group, chip in enumerate(chips):
        _draw_chip(chip, view, group)
    groups, cube = view.integrated.groups.tolist(), view.integrated.cube
    masses, top = [group[MASS] for group in groups], max(chip.peak for chip in chips)
    threshold, missing = min(cube.thresholds.tolist()), cube.live.tolist().count(False)
    for g, (target, chip) in enumerate(zip(view.targets, chips, strict=True)):
        # The heaviest other target: this one may be its sidelobe, or the other way round.
        _, other = max(((mass, i) for i, mass in enumerate(masses) if i != g), default=(0, g))
        own = (  # Like the frame's features, each is scaled to a spread of about 1.
            *target.traits(),
            *target.traits_beside(view.targets[other], masses[g] / masses[other]),
            3 * (1 - chip.peak / top),
            math.log(min(chip.peak, 400) / 30),
            4 * groups[g][SPREAD_M],
            2 * min(chip.raw_peak, 1.5),
            2 * math.log(min(threshold, 8) / 4),  # how far integration lowered the noise
            min(missing, 3),
        )
        chip.values[GATED] = np.concatenate([target.features, own, *target.mirrored_covariances()])
        chip.values[GATED.start + ACROSS] *= side(chip.across)
    return chips


@kernel
def _complete(change: Float1, values: Float1, trust: float, is_top: bool, across: float) -> float:
    """Make the network's `change` the estimate, and return its centre. A chip beside a brighter
    one gets its peak back, unless it is a sidelobe."""
    for i in range(len(change)):
        pixel = change[i] + np.float32(trust) * values[i]
        change[i] = pixel if pixel > 0 else np.float32(0)
    kept = np.float64(highest(change))
    if not is_top and kept > _SIDELOBE:
        restore_peak(change, max(kept, min((kept - _SIDELOBE) / (_SOMEONE - _SIDELOBE), 1.0)))
    return centre_across(change, across)


@kernel
def _finish(image: Float1, raw: Float1, integrated_peak: float, share: float) -> None:
    """Restore a peak that runs from raw's to the integrated one's, and keep a share of raw."""
    raw_peak = np.float64(highest(raw))
    peak = (1 - share) * raw_peak + share * integrated_peak
    restore_peak(image, peak)
    kept = np.float32(LEAST_KEPT * max(peak / (raw_peak + 1e-9), 1.0))
    for i in range(len(image)):
        image[i] = image[i] if image[i] > kept * raw[i] else kept * raw[i]


@dataclass(frozen=True, eq=False)
class GatedCorrection(Correction):
    """`raw`'s image, with each chip replaced as far as it needs. That may be the image itself."""

    gate: Perceptron
    """From a chip's features to its strength."""
    network: Perceptron
    """From all of a chip's values to what the trusted share of its integrated canvas lacks."""

    def correct(self, view: FrameView) -> tuple[Reals, Reals]:
        raw, groups, chips = view.raw, view.integrated.groups, self._chips(view)
        strengths = [chip.strength for chip in chips]
        top, share = max([(chip.peak, chip.strength) for chip in chips])
        if view.wall == "even":
            return raw.image + share * (view.integrated.image - raw.image), groups
        if not any(strengths):
            return raw.image, groups
        if min(strengths) == max(strengths):
            image = raw.image * (1 - share)
        else:
            faded = raw.scatterers.copy()
            claimed = raw.owner if raw is view.integrated else UNCLAIMED
            fade(faded, claimed, groups, np.array(strengths))
            image = render(faded, raw.settings)
        groups = groups.copy()
        for group, chip in enumerate(chips):
            if chip.strength:
                if chip.estimate is None:
                    chip.estimate = self._weighted(chip.values[: self.network.inputs])
                    known = chip.values, chip.trust, chip.peak == top, chip.across
                    chip.centre = _complete(chip.estimate, *known)
                paste(image, chip.estimate, chip.strength * chip.peak, chip.across, chip.up)
                self._turn(groups[group], chip, view.targets[group].across)
        _finish(image.ravel(), raw.image.ravel(), top, share)
        return image, groups

    def _chips(self, view: FrameView) -> list[Chip]:
        """New ones after a review, and otherwise those that the targets have."""
        chips = [target.chip for target in view.targets if target.chip]
        if len(chips) == len(view.targets):
            for g, chip in enumerate(chips):
                target = view.targets[g]
                is_due = target.seen_s - chip.drawn_s > _REDRAW_S
                if chip.strength and is_due and target.speed_m_s > _STILL_M_S:
                    redraw(chip, view, g)
            return chips
        chips = new_chips(view)
        top = max(chip.peak for chip in chips)
        for target, chip in zip(view.targets, chips, strict=True):
            target.chip, features = chip, chip.values[GATED]
            wanted = 1.0 if view.wall == "uneven" else self.gate(features[: self.gate.inputs])[0]
            unseen = 1 - chip.raw_peak / _FAINT if chip.peak == top else 0.0
            chip.strength = min(max(float(wanted), 2 * unseen, 0.0), 1.0)
            if chip.strength:
                chip.trust = self._trust(features)
        return chips

    @cached_property
    def _weighted(self) -> Perceptron:
        """`network`, for values that have not been multiplied by `WEIGHTS`."""
        basis = self.network.in_basis
        return replace(self.network, in_basis=basis * WEIGHTS[: len(basis), None])

    def _trust(self, features: Reals) -> float:
        return 1.0

    def _turn(self, group: Reals, chip: Chip, across: float) -> None:
        """Here a target stays where the wall has put it."""


@dataclass(frozen=True, eq=False)
class ChipCorrection(GatedCorrection):
    """What ships, and what a new site model builds on."""

    trust: Perceptron
    """From a chip's features to its trust."""
    ghost: Perceptron
    """From a target's `ghost_features` to a score that is above 0 for a ghost."""
    trusts_bearings: bool = False
    """Whether a target keeps its smoothed bearing as far as its canvas is trusted. Otherwise the
    echoes of other things on its canvas pull it aside, as they do in earlier files."""

    parts = (
        ("chip_gate", GATE_INPUTS, 1),
        ("chip", CHIP_INPUTS, CANVAS_PIXELS),
        ("trust", GATE_INPUTS, 1),
        ("ghost", GHOST_INPUTS, 1),
    )
    corrects_faint = reads_covariances = True
    review_s = 0.48

    def ghosts(self, view: FrameView) -> list[int]:
        return find_ghosts(self.ghost, view)

    def _trust(self, features: Reals) -> float:
        return min(max(self.trust(features).item(), 0.0), 1.0)

    def _turn(self, group: Reals, chip: Chip, across: float) -> None:
        """Turn a target about the sensor, toward its corrected body, by its chip's strength.
        `across` is its smoothed bearing now, which may have moved on since the chip was drawn."""
        x_m, y_m, z_m, *_ = group.tolist()
        level_m = math.hypot(x_m, z_m)
        wanted = across + (1 - self.trusts_bearings * chip.trust) * (chip.centre - chip.across)
        x_m += chip.strength * (wanted * math.hypot(level_m, y_m) - x_m)
        if abs(x_m) < level_m:
            group[X], group[Z] = x_m, math.sqrt(level_m**2 - x_m**2)
