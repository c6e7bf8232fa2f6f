"""The general correction. A figure is one target on its canvas, with all that is known of it.

A gate network says how much each figure needs mending. The correction network then gives the mean
of the clear figures that could lie behind it, which for a wall's sidelobe is nearly dark.
"""

import math
from typing import NamedTuple

import numpy as np

from twlive.arrays import Ints, Reals
from twlive.denoise.canvas import CANVAS_PIXELS, CANVAS_SHAPE, Centre, draw, nearest_groups, paste
from twlive.denoise.evidence import ACROSS, FEATURES, ORDERS, POOLS, SCENE
from twlive.denoise.network import Network
from twlive.denoise.peaks import brightest, raise_to, restore_peak
from twlive.denoise.trails import Trail
from twlive.imaging.picture import Picture
from twlive.imaging.render import render
from twlive.imaging.scatterers import AMPLITUDE
from twlive.imaging.settings import ImagingSettings
from twlive.imaging.targets import MASS, SPREAD_M

_TRAITS = 22
GATE_INPUTS = FEATURES + _TRAITS
INPUTS = 2 * CANVAS_PIXELS + GATE_INPUTS
_WEIGHTS = np.repeat(
    np.array([1.0, 0.4, 0.25, 0.07, 0.3, 0.3], np.float32),
    [CANVAS_PIXELS, CANVAS_PIXELS, SCENE, ORDERS, len(POOLS), _TRAITS],
)
"""Of the steady canvas, the raw one, the evidence's three runs and the traits. The solver's ridge
holds back a small input more, and the single orders are the noisiest."""

LEAST_KEPT = 0.3
"""No pixel of `clean` is under this share of `raw`'s, so that nobody in `raw` can be erased."""
_FAINT = 0.5
"""A figure of which `raw` shows less than this is taken from the integrated picture in any case."""


class Figure(NamedTuple):
    centre: Centre
    peak: float
    """In noise floors. Both canvases are divided by it."""
    steady: Reals
    raw: Reals
    features: Reals
    """(GATE_INPUTS,): the smoothed evidence, and then the traits."""

    @property
    def inputs(self) -> Reals:
        """(INPUTS,): what W1 sees."""
        return np.concatenate([self.steady.ravel(), self.raw.ravel(), self.features]) * _WEIGHTS


class Figures(NamedTuple):
    """A frame's figures, one for each of the steady picture's groups."""

    each: list[Figure]
    raw_owner: Ints
    """The figure that each of the raw picture's scatterers belongs to."""

    @property
    def peak(self) -> float:
        return max(figure.peak for figure in self.each)


def find_figures(raw: Picture, steady: Picture, trails: list[Trail]) -> Figures:
    groups = steady.groups
    owner = np.where(steady.owner < 0, nearest_groups(steady.scatterers, groups), steady.owner)
    raw_owner = owner if raw is steady else nearest_groups(raw.scatterers, groups)
    centres = [Centre(trail.across, trail.up) for trail in trails]
    canvases = [draw(steady.scatterers, owner, g, centre) for g, centre in enumerate(centres)]
    peaks = [max(float(brightest(canvas)), 1e-3) for canvas in canvases]
    masses = groups[:, MASS].tolist()
    least_threshold = float(steady.cube.thresholds.min())
    dead = len(steady.cube.live) - np.count_nonzero(steady.cube.live)

    figures = []
    for g, (trail, centre, peak) in enumerate(zip(trails, centres, peaks, strict=True)):
        shown = draw(raw.scatterers, raw_owner, g, centre) / peak
        # The heaviest other target: this one may be its sidelobe, or the other way round.
        other = max(range(len(trails)), key=lambda i: (i != g, masses[i]))
        features = np.empty(GATE_INPUTS, np.float32)
        features[:FEATURES] = trail.evidence
        features[ACROSS] *= centre.side
        # Like the evidence, each trait is scaled to a spread of about 1.
        features[FEATURES:] = (
            *_describe_trail(trail),
            *_describe_company(trail, trails[other], masses[g] / masses[other]),
            3 * (1 - peak / max(peaks)),
            math.log(min(peak, 400) / 30),
            4 * groups[g, SPREAD_M],
            2 * min(brightest(shown), 1.5),
            2 * math.log(min(least_threshold, 8) / 4),  # how far integration lowered the noise
            min(dead, 3),
        )
        figures.append(Figure(centre, peak, canvases[g] / peak, shown, features))
    return Figures(figures, raw_owner)


def _describe_trail(trail: Trail) -> tuple[float, ...]:
    """Where it is, how long it has been seen, and how it moves."""
    return (
        5 * abs(trail.across) - 1,
        4 * trail.up,
        2.5 * math.log(trail.range_m / 2.3),
        2 / trail.range_m,
        math.log(min(trail.sightings, 30)) / 1.5,
        min(trail.age_s, 1.5),
        2 * min(abs(trail.range_m_s), 1.5),
        2 * min(abs(trail.across_per_s) * trail.range_m, 1.5),
        20 * min(trail.jitter, 0.2),
        2.0 * (trail.sightings > 1),
    )


def _describe_company(trail: Trail, other: Trail, mass_ratio: float) -> tuple[float, ...]:
    """A wall's sidelobe is at the range of its source, to one side of it, and weaker."""
    if other is trail:
        return (0.0,) * 6
    return (
        2.0 * (mass_ratio < 1),
        0.7 * math.log(mass_ratio),
        min(math.log(mass_ratio), 0),
        2 * math.exp(-abs(other.range_m - trail.range_m) / 0.25),
        3 * min(abs(other.across - trail.across), 1),
        math.log(min(other.sightings, 8) / min(trail.sightings, 8)),
    )


def strength(gate: Network, figure: Figure) -> float:
    """How much of a figure to replace, from 0 to 1."""
    unseen = 1 - float(brightest(figure.raw)) / _FAINT
    return min(max(float(gate(figure.features)[0]), 2 * unseen, 0.0), 1.0)


def estimate(correction: Network, figure: Figure) -> Reals:
    """The clear canvas, in multiples of the figure's peak."""
    return np.maximum(figure.steady + correction(figure.inputs).reshape(CANVAS_SHAPE), 0)


def mend_figures(
    gate: Network, correction: Network, figures: Figures, raw: Picture, imaging: ImagingSettings
) -> Reals:
    """`raw`'s image, with each figure replaced as far as it needs. That may be the image itself."""
    strengths = [strength(gate, figure) for figure in figures.each]
    if not any(strengths):
        return raw.image
    if min(strengths) < 1:
        faded = raw.scatterers.copy()
        faded[:, AMPLITUDE] *= (1 - np.array(strengths, np.float32))[figures.raw_owner]
        image = render(faded, imaging)
    else:
        image = np.zeros_like(raw.image)
    for figure, share in zip(figures.each, strengths, strict=True):
        if share:
            canvas = estimate(correction, figure)
            paste(image, canvas * np.float32(share * figure.peak), figure.centre)

    # The height to restore runs from raw's to the integrated picture's, as the strength does.
    raw_peak, most = float(brightest(raw.image)), max(strengths)
    peak = (1 - most) * raw_peak + most * figures.peak
    image *= np.float32(1 / peak)
    restore_peak(image)
    image *= np.float32(peak)
    if raw_peak:
        raise_to(image, raw.image, LEAST_KEPT * max(peak / raw_peak, 1))
    return image
