"""The correction for any wall. An image chip is one target on its canvas, with its features.

A gate network says how much each chip needs correcting. The correction then gives the mean of the
clear chips that could lie behind it, which for a wall's sidelobe is nearly dark. The networks of
format 2 read only the first of the values, since they have no covariances.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.denoise.canvas import (
    CANVAS_PIXELS,
    CANVAS_SHAPE,
    COLUMNS,
    centre_across,
    draw_on,
    nearest_groups,
    paste,
    side,
)
from twlive.denoise.correction import Correction, View
from twlive.denoise.covariance import COVARIANCES
from twlive.denoise.features import ACROSS, FEATURES, ORDERS, POOLS, SCENE
from twlive.denoise.ghosts import find_ghosts
from twlive.denoise.network import Network
from twlive.denoise.peaks import brightest, restore_peak
from twlive.denoise.trails import TRAITS
from twlive.imaging.render import render
from twlive.imaging.scatterers import AMPLITUDE, X, Z
from twlive.imaging.targets import MASS, SPREAD_M
from twlive.support.arrays import Ints, Reals

_OWN = TRAITS + 6 + 6
"""The numbers that describe a chip's trail, its heaviest neighbour and its look in this frame."""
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


class Chip(NamedTuple):
    across: float
    up: float
    """The direction cosines of the canvas's centre."""
    peak: float
    """In noise floors. Both canvases are divided by it."""
    size: float
    """That peak, as a share of the frame's highest."""
    raw_share: float
    """The raw canvas's peak."""
    values: Reals
    """(CHIP_INPUTS,): the integrated canvas, the raw one, and then the gate's features."""


INTEGRATED, RAW = slice(CANVAS_PIXELS), slice(CANVAS_PIXELS, 2 * CANVAS_PIXELS)
GATED = slice(2 * CANVAS_PIXELS, CHIP_INPUTS)
"""The parts of a chip's values."""


def find_chips(view: View) -> tuple[list[Chip], Ints]:
    """One for each of the integrated picture's groups, and the chip of each raw scatterer."""
    raw, picture, trails = view.raw, view.integrated, view.trails
    groups, masses = picture.groups, picture.groups[:, MASS].tolist()
    owner = nearest_groups(picture.scatterers, groups, picture.owner)
    raw_owner = owner if raw is picture else nearest_groups(raw.scatterers, groups)
    rows = list(np.zeros((len(trails), CHIP_INPUTS), np.float32))
    row = np.empty(COLUMNS, np.float32)
    peaks = [
        max(draw_on(rows[g][INTEGRATED], picture.scatterers, owner, g, t.across, t.up, row), 1e-3)
        for g, t in enumerate(trails)
    ]
    live, threshold, chips = picture.cube.live, min(picture.cube.thresholds.tolist()), []
    for g, (trail, values, peak) in enumerate(zip(trails, rows, peaks, strict=True)):
        across, up, size = trail.across, trail.up, peak / max(peaks)
        raw_share = draw_on(values[RAW], raw.scatterers, raw_owner, g, across, up, row) / peak
        # The heaviest other target: this one may be its sidelobe, or the other way round.
        _, other = max(((mass, i) for i, mass in enumerate(masses) if i != g), default=(0, g))
        traits = trail.traits() + trail.traits_beside(trails[other], masses[g] / masses[other])
        looks = (  # Like the frame's features, each is scaled to a spread of about 1.
            3 * (1 - size),
            math.log(min(peak, 400) / 30),
            4 * float(groups[g, SPREAD_M]),
            2 * min(raw_share, 1.5),
            2 * math.log(min(threshold, 8) / 4),  # how far integration lowered the noise
            min(live.tolist().count(False), 3),
        )
        values *= 1 / peak
        now, recent = trail.mirrored_covariances()
        values[GATED] = np.concatenate([trail.features, traits + looks, now, recent])
        values[GATED][ACROSS] *= side(across)
        chips.append(Chip(across, up, peak, size, raw_share, values))
    return chips, raw_owner


@dataclass(frozen=True, eq=False)
class GatedCorrection(Correction):
    """`raw`'s image, with each chip replaced as far as it needs. That may be the image itself."""

    gate: Network
    """From a chip's features to how much of it to replace, 0 to 1."""
    network: Network

    def estimate(self, values: Reals) -> Reals:
        """Flat clear canvases, from (..., CHIP_INPUTS). Format 2 keeps all of the integrated."""
        return values[..., INTEGRATED] + self.network((values * WEIGHTS)[: self.network.inputs])

    def correct(self, view: View) -> tuple[Reals, Reals]:
        raw, groups, (chips, raw_owner) = view.raw, view.integrated.groups.copy(), find_chips(view)
        strengths = [self._strength(chip) for chip in chips]
        if not any(strengths):
            return raw.image, groups
        if min(strengths) == max(strengths):
            image = raw.image * (1 - strengths[0])
        else:
            faded = raw.scatterers.copy()
            faded[:, AMPLITUDE] *= (1 - np.array(strengths, np.float32))[raw_owner]
            image = render(faded, view.imaging)
        for chip, share, group in zip(chips, strengths, groups, strict=True):
            if share:
                canvas = self._canvas(chip)
                paste(image, canvas, share * chip.peak, chip.across, chip.up)
                self._place(group, chip, canvas, share)
        # Restore a peak that runs from raw's to the integrated one's, and keep a share of raw.
        highest, share = max(zip((chip.peak for chip in chips), strengths, strict=True))
        raw_peak = brightest(raw.image)
        peak = (1 - share) * raw_peak + share * highest
        restore_peak(image, peak)
        if raw_peak > 0:
            np.maximum(image, LEAST_KEPT * max(peak / raw_peak, 1) * raw.image, out=image)
        return image, groups

    def _place(self, group: Reals, chip: Chip, canvas: Reals, share: float) -> None:
        """Format 2 leaves a target where the wall has put it."""

    def _strength(self, chip: Chip) -> float:
        unseen = 1 - chip.raw_share / _FAINT if chip.size == 1 else 0.0
        wanted = self.gate(chip.values[GATED][: self.gate.inputs]).item()
        return min(max(wanted, 2 * unseen, 0.0), 1.0)

    def _canvas(self, chip: Chip) -> Reals:
        """A chip beside a brighter one gets its peak back, unless it is a sidelobe."""
        canvas = np.maximum(self.estimate(chip.values), 0)
        if chip.size < 1 and (kept := brightest(canvas)) > _SIDELOBE:
            restore_peak(canvas, max(kept, min((kept - _SIDELOBE) / (_SOMEONE - _SIDELOBE), 1.0)))
        return np.asarray(canvas.reshape(CANVAS_SHAPE))


@dataclass(frozen=True, eq=False)
class ChipCorrection(GatedCorrection):
    """What ships, and what a new site model builds on."""

    trust: Network
    """From a chip's features to the share of its integrated canvas that the estimate keeps."""
    ghost: Network
    """From a target's `ghost_features` to a score that is above 0 for a ghost."""

    corrects_faint = True

    def estimate(self, values: Reals) -> Reals:
        kept = np.minimum(np.maximum(self.trust(values[..., GATED]), 0), 1)
        return np.asarray(kept * values[..., INTEGRATED] + self.network(values * WEIGHTS))

    def _place(self, group: Reals, chip: Chip, canvas: Reals, share: float) -> None:
        """Turn a target about the sensor, by `share` of the way to its corrected body."""
        x_m, y_m, z_m = group[:3].tolist()
        level_m, wanted = math.hypot(x_m, z_m), centre_across(canvas, chip.across)
        x_m += share * (wanted * math.hypot(level_m, y_m) - x_m)
        if abs(x_m) < level_m:
            group[X], group[Z] = x_m, math.sqrt(level_m**2 - x_m**2)

    def ghosts(self, view: View) -> list[int]:
        return find_ghosts(self.ghost, view)
