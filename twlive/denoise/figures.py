"""The general correction. A figure is one target on its canvas, with all that is known of it.

A gate network says how much each figure needs mending. The correction network then gives the mean
of the clear figures that could lie behind it, which for a wall's sidelobe is nearly dark.
"""

from typing import NamedTuple

import numpy as np

from twlive.denoise.canvas import CANVAS_PIXELS, CANVAS_SHAPE, draw, nearest_groups, paste, side
from twlive.denoise.evidence import ACROSS, FEATURES, ORDERS, POOLS, SCENE
from twlive.denoise.network import Network
from twlive.denoise.peaks import brightest, restore_to
from twlive.denoise.trails import Trail
from twlive.imaging.picture import Picture
from twlive.imaging.render import render
from twlive.imaging.scatterers import AMPLITUDE
from twlive.imaging.settings import ImagingSettings
from twlive.imaging.targets import MASS, SPREAD_M
from twlive.support.arrays import Bools, Ints, Reals
from twlive.support.jit import kernel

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
    masses = steady.groups[:, MASS].tolist()
    values = np.empty((len(trails), INPUTS), np.float32)
    for g, trail in enumerate(trails):
        # The heaviest other target: this one may be its sidelobe, or the other way round.
        _, other = max(((mass, i) for i, mass in enumerate(masses) if i != g), default=(0, g))
        traits = trail.traits() + trail.traits_beside(trails[other], masses[g] / masses[other])
        _describe(values[g], trail.evidence, traits)
    centres = [(trail.across, trail.up) for trail in trails]
    peaks, raw_owner = _draw_figures(
        raw.scatterers,
        raw is steady,
        steady.scatterers,
        steady.owner,
        steady.groups,
        steady.cube.thresholds,
        steady.cube.live,
        np.array(centres),
        values,
    )
    each = [
        Figure(trails[g].across, trails[g].up, peak, raw_share, values[g])
        for g, (peak, raw_share) in enumerate(peaks.tolist())
    ]
    return Figures(each, max(figure.peak for figure in each), raw_owner)


@kernel
def _describe(values: Reals, evidence: Reals, traits: tuple[float, ...]) -> None:
    for i in range(FEATURES):
        values[i - GATE_INPUTS] = evidence[i]
    for i in range(_TRAITS):
        values[FEATURES + i - GATE_INPUTS] = traits[i]


@kernel
def _draw_figures(
    raw: Reals,
    is_steady: bool,
    steady: Reals,
    claimed: Ints,
    groups: Reals,
    thresholds: Reals,
    live: Bools,
    centres: Reals,
    values: Reals,
) -> tuple[Reals, Ints]:
    """Fill in the canvases and looks. Returns each `peak` and `raw_share`, and `raw_owner`."""
    owner = nearest_groups(steady, groups)
    for i in range(len(owner)):
        owner[i] = owner[i] if claimed[i] < 0 else claimed[i]
    raw_owner = owner if is_steady else nearest_groups(raw, groups)
    peaks = np.empty((len(groups), 2))
    for g in range(len(groups)):
        across, up = centres[g, 0], centres[g, 1]
        canvas, shown = draw(steady, owner, g, across, up), draw(raw, raw_owner, g, across, up)
        peak = np.float32(max(float(brightest(canvas)), 1e-3))
        peaks[g, 0], peaks[g, 1] = peak, brightest(shown) / peak
        for i in range(CANVAS_PIXELS):
            values[g, i], values[g, CANVAS_PIXELS + i] = canvas.flat[i] / peak, shown.flat[i] / peak
        values[g, ACROSS - GATE_INPUTS] *= side(across)
    for g in range(len(groups)):
        # Like the evidence, each is scaled to a spread of about 1.
        look = values[g, -_LOOKS:]
        look[0] = 3 * (1 - peaks[g, 0] / peaks[:, 0].max())
        look[1] = np.log(min(peaks[g, 0], 400) / 30)
        look[2] = 4 * groups[g, SPREAD_M]
        look[3] = 2 * min(peaks[g, 1], 1.5)
        look[4] = 2 * np.log(min(thresholds.min(), 8) / 4)  # how far integration lowered the noise
        look[5] = min(len(live) - live.sum(), 3)
    return peaks, raw_owner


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
    _finish(image, raw.image, figures.peak, of_brightest, LEAST_KEPT)
    return image


@kernel
def _estimate(steady: Reals, correction: Reals, is_companion: bool) -> Reals:
    """The clear canvas. One beside a brighter figure gets its peak back unless it is a sidelobe."""
    for i in range(CANVAS_PIXELS):
        correction[i] = max(steady[i] + correction[i], 0)
    kept = float(brightest(correction))
    if is_companion and kept > _SIDELOBE:
        restore_to(correction, max(kept, min((kept - _SIDELOBE) / (_SOMEONE - _SIDELOBE), 1.0)))
    return correction.reshape(CANVAS_SHAPE)


@kernel
def _finish(image: Reals, raw: Reals, steady_peak: float, strength: float, kept: float) -> None:
    """Restore a peak that runs from raw's to the steady one's, and keep a share of raw."""
    raw_peak = float(brightest(raw))
    peak = (1 - strength) * raw_peak + strength * steady_peak
    restore_to(image, peak)
    if raw_peak > 0:
        flat, floor = image.reshape(-1), raw.reshape(-1)
        share = np.float32(kept * max(peak / raw_peak, 1))
        for i in range(len(flat)):
            flat[i] = max(flat[i], share * floor[i])
