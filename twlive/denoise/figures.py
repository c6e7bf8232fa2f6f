"""The general correction. A figure is one target on its canvas, with all that is known of it.

A gate network says how much each figure needs mending. The correction network then gives the mean
of the clear figures that could lie behind it, which for a wall's sidelobe is nearly dark.
"""

import math
from typing import NamedTuple

import numpy as np

from twlive.denoise.canvas import (
    CANVAS_PIXELS,
    CANVAS_SHAPE,
    COLUMNS,
    draw_on,
    nearest_groups,
    paste,
    side,
)
from twlive.denoise.evidence import ACROSS, FEATURES, ORDERS, POOLS, SCENE
from twlive.denoise.network import Network
from twlive.denoise.peaks import brightest, restore_peak
from twlive.denoise.trails import Trail
from twlive.imaging.picture import Picture
from twlive.imaging.render import render
from twlive.imaging.scatterers import AMPLITUDE
from twlive.imaging.settings import ImagingSettings
from twlive.imaging.targets import MASS, SPREAD_M
from twlive.support.arrays import Ints, Reals

_TRAITS, _LOOKS = 16, 6
"""The numbers that describe a figure's trail, and its look in this frame."""
GATE_INPUTS = FEATURES + _TRAITS + _LOOKS
INPUTS = 2 * CANVAS_PIXELS + GATE_INPUTS
_WEIGHTS = np.repeat(
    np.array([1.0, 0.4, 0.25, 0.07, 0.3, 0.3], np.float32),
    [CANVAS_PIXELS, CANVAS_PIXELS, SCENE, ORDERS, len(POOLS), _TRAITS + _LOOKS],
)
"""Of the steady canvas, the raw one, the evidence's three runs and the rest. The solver's ridge
holds back a small input more, and the single orders are the noisiest."""

LEAST_KEPT = 0.3
"""No pixel of `clean` is under this share of `raw`'s, so that nobody in `raw` can be erased."""
_SIDELOBE, _SOMEONE = 0.25, 0.6
"""The share of a figure's peak that the correction leaves of a sidelobe, and of a person."""
_FAINT = 0.5
"""If `raw` shows less than this of the brightest figure, that one is mended in any case."""


class Figure(NamedTuple):
    across: float
    up: float
    """The direction cosines of the canvas's centre."""
    peak: float
    """In noise floors. Both canvases are divided by it."""
    raw_share: float
    """The raw canvas's peak."""
    values: Reals
    """(INPUTS,): the steady canvas, the raw one, and then the features."""

    @property
    def steady(self) -> Reals:
        return self.values[:CANVAS_PIXELS]

    @property
    def raw(self) -> Reals:
        return self.values[CANVAS_PIXELS:-GATE_INPUTS]

    @property
    def features(self) -> Reals:
        """What the gate sees: the smoothed evidence, the trail's traits and the figure's look."""
        return self.values[-GATE_INPUTS:]

    @property
    def inputs(self) -> Reals:
        """What the correction's W1 sees."""
        return self.values * _WEIGHTS


class Figures(NamedTuple):
    """A frame's figures, one for each of the steady picture's groups."""

    each: list[Figure]
    peak: float
    """The highest of theirs."""
    raw_owner: Ints
    """The figure that each of the raw picture's scatterers belongs to."""


def find_figures(raw: Picture, steady: Picture, trails: list[Trail]) -> Figures:
    groups, masses = steady.groups, steady.groups[:, MASS].tolist()
    owner = nearest_groups(steady.scatterers, groups, steady.owner)
    raw_owner = owner if raw is steady else nearest_groups(raw.scatterers, groups)
    rows, row = list(np.zeros((len(trails), INPUTS), np.float32)), np.empty(COLUMNS, np.float32)
    peaks = [
        max(
            draw_on(rows[g][:CANVAS_PIXELS], steady.scatterers, owner, g, t.across, t.up, row), 1e-3
        )
        for g, t in enumerate(trails)
    ]
    live, threshold, each = steady.cube.live, min(steady.cube.thresholds.tolist()), []
    for g, (trail, values, peak) in enumerate(zip(trails, rows, peaks, strict=True)):
        shown, across, up = values[CANVAS_PIXELS:-GATE_INPUTS], trail.across, trail.up
        raw_share = draw_on(shown, raw.scatterers, raw_owner, g, across, up, row) / peak
        # The heaviest other target: this one may be its sidelobe, or the other way round.
        _, other = max(((mass, i) for i, mass in enumerate(masses) if i != g), default=(0, g))
        traits = trail.traits() + trail.traits_beside(trails[other], masses[g] / masses[other])
        looks = (  # Like the evidence, each is scaled to a spread of about 1.
            3 * (1 - peak / max(peaks)),
            math.log(min(peak, 400) / 30),
            4 * float(groups[g, SPREAD_M]),
            2 * min(raw_share, 1.5),
            2 * math.log(min(threshold, 8) / 4),  # how far integration lowered the noise
            min(live.tolist().count(False), 3),
        )
        values *= 1 / peak
        values[-GATE_INPUTS : FEATURES - GATE_INPUTS] = trail.evidence
        values[FEATURES - GATE_INPUTS :] = traits + looks
        values[ACROSS - GATE_INPUTS] *= side(across)
        each.append(Figure(across, up, peak, raw_share, values))
    return Figures(each, max(peaks), raw_owner)


def strength(gate: Network, figure: Figure, is_brightest: bool) -> float:
    """How much of a figure to replace, from 0 to 1."""
    unseen = 1 - figure.raw_share / _FAINT if is_brightest else 0.0
    return min(max(gate(figure.features).item(), 2 * unseen, 0.0), 1.0)


def mend_figures(
    gate: Network, correction: Network, figures: Figures, raw: Picture, imaging: ImagingSettings
) -> Reals:
    """`raw`'s image, with each figure replaced as far as it needs. That may be the image itself."""
    strengths = [strength(gate, figure, figure.peak == figures.peak) for figure in figures.each]
    if not any(strengths):
        return raw.image
    if min(strengths) == max(strengths):
        image = raw.image * (1 - strengths[0])
    else:
        faded = raw.scatterers.copy()
        faded[:, AMPLITUDE] *= (1 - np.array(strengths, np.float32))[figures.raw_owner]
        image = render(faded, imaging)
    for figure, share in zip(figures.each, strengths, strict=True):
        if share:
            canvas = _estimate(figure.steady, correction(figure.inputs), figure.peak < figures.peak)
            paste(image, canvas, share * figure.peak, figure.across, figure.up)
    _, of_brightest = max(zip((figure.peak for figure in figures.each), strengths, strict=True))
    # Restore a peak that runs from raw's to the steady one's, and keep a share of raw.
    raw_peak = brightest(raw.image)
    peak = (1 - of_brightest) * raw_peak + of_brightest * figures.peak
    restore_peak(image, peak)
    if raw_peak > 0:
        np.maximum(image, LEAST_KEPT * max(peak / raw_peak, 1) * raw.image, out=image)
    return image


def _estimate(steady: Reals, correction: Reals, is_companion: bool) -> Reals:
    """The clear canvas. One beside a brighter figure gets its peak back unless it is a sidelobe."""
    canvas = np.maximum(steady + correction, 0)
    if is_companion and (kept := brightest(canvas)) > _SIDELOBE:
        restore_peak(canvas, max(kept, min((kept - _SIDELOBE) / (_SOMEONE - _SIDELOBE), 1.0)))
    return np.asarray(canvas.reshape(CANVAS_SHAPE))
