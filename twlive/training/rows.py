"""Examples as the solver's rows: one for each target."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import linear_sum_assignment

from twlive.denoise.canvas import CANVAS_PIXELS, UNCLAIMED, draw
from twlive.denoise.chips import ChipCorrection, new_chips, redraw
from twlive.denoise.correction import Correction, FrameView
from twlive.denoise.denoiser import Denoiser
from twlive.denoise.features import SCENE
from twlive.denoise.ghosts import ghost_features
from twlive.denoise.model import Distribution, Model
from twlive.imaging.cube import THRESHOLD
from twlive.imaging.picture import form_picture
from twlive.imaging.scatterers import X, Z
from twlive.sensor.description import WALABOT_PRO
from twlive.support.arrays import Bools, Ints, Reals
from twlive.training.examples import FramePair, replay

_BRIGHTEST = 3.0
"""A chip is never asked to grow by more than this: a rare faint one would outweigh the rest."""
_OWN_M = 1.0
"""A body's own target is within this of it, however the wall has bent its echo."""
_STILL_M_S, _INTEGRATED = 0.3, 0.6
"""Someone is still if their target is slower than this, or integration has left so much noise."""
_MISSED = 0.2
"""About this share of ghosts get past the ghost network, and so have chips of their own."""


class _Untrained(Correction):
    corrects_faint = reads_covariances = True
    review_s = ChipCorrection.review_s


class GhostRows(NamedTuple):
    """Of the frames that have several targets."""

    inputs: Reals
    is_ghost: Bools
    across: Reals
    """The direction cosine, x over range."""
    takes: Ints


class ChipRows(NamedTuple):
    """Canvases are flat, and in half precision, which is far finer than the noise."""

    values: Reals
    clear: Reals
    """The clear canvas, on the scale that gives the clear image the integrated one's peak."""
    weights: Reals
    """They make the squared errors of a frame's chips add up to about the frame's NMSE."""
    is_brightest: Bools
    is_still: Bools
    takes: Ints


def make_rows(examples: Iterable[FramePair], rng: Generator) -> tuple[GhostRows, ChipRows]:
    """What the denoiser would find in each example, beside the truth."""
    blank = Model(WALABOT_PRO, correction=_Untrained())
    ghost_rows: list[tuple[Any, ...]] = []
    chip_rows: list[tuple[Any, ...]] = []
    for is_first, frame, example in replay(examples, blank.imaging):
        if is_first:
            denoiser = Denoiser(blank)
        if not ((view := denoiser.observe(*frame)) and example):
            continue
        if len(view.targets) > 1:
            real = _real_groups(view.integrated.groups, example)
            inputs = ghost_features(view).astype(np.float16)
            for g, target in enumerate(view.targets):
                ghost_rows.append((inputs[g], g not in real, target.across, example.take))
            ghosts = [g for g in range(len(inputs)) if g not in (real or [0])]
            view = view.without([g for g in ghosts if rng.random() > _MISSED])
        chip_rows += _chip_rows(view, example)
    ghost_columns, chip_columns = (zip(*rows, strict=True) for rows in (ghost_rows, chip_rows))
    return GhostRows(*map(np.array, ghost_columns)), ChipRows(*map(np.array, chip_columns))


def _real_groups(groups: Reals, example: FramePair) -> list[int]:
    """Each body is given one group. Those that are left are ghosts."""
    assert example.places_m is not None
    apart_m = np.linalg.norm(groups[:, None, [X, Z]] - example.places_m, axis=-1)
    chosen = linear_sum_assignment(np.minimum(apart_m, _OWN_M))
    return list(chosen[0][apart_m[chosen] < _OWN_M])


def _chip_rows(view: FrameView, example: FramePair) -> Iterator[tuple[Any, ...]]:
    clear = form_picture(example.clear, view.raw.settings)
    if not clear.has_target:
        return
    chips, groups, peak = new_chips(view), view.integrated.groups, float(clear.image.max())
    is_integrated = view.integrated.cube.thresholds.min() < _INTEGRATED * THRESHOLD
    canvas = np.empty(CANVAS_PIXELS, np.float32)
    for g, (chip, target) in enumerate(zip(chips, view.targets, strict=True)):
        redraw(chip, view, g)
        size = chip.peak / max(each.peak for each in chips)
        draw(canvas, clear.scatterers, UNCLAIMED, groups, g, chip.across, chip.up)
        wanted = np.minimum(canvas / (peak * size), _BRIGHTEST).astype(np.float16)
        weight = (size * peak) ** 2 / np.vdot(clear.image, clear.image)
        is_still = is_integrated or (target.sightings > 1 and target.speed_m_s < _STILL_M_S)
        yield chip.values.astype(np.float16), wanted, weight, size == 1, is_still, example.take


def fit_distribution(features: Reals, slack: float) -> Distribution:
    """An ellipsoid round all but 1 in 500 of (n, FEATURES), with `slack` added to each variance."""
    centre = features[:, :SCENE].mean(axis=0)
    offsets = features[:, :SCENE] - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    whitening = axes / np.sqrt(variances + slack)
    radius = max(float(np.quantile(np.linalg.norm(offsets @ whitening, axis=1), 0.998)), 5.0)
    return Distribution(centre, (whitening / radius).astype(np.float32))
