"""Examples as the solver's rows: one for each target."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from twlive.denoise.canvas import draw, nearest_groups
from twlive.denoise.chips import find_chips
from twlive.denoise.correction import Correction, View
from twlive.denoise.features import SCENE
from twlive.denoise.ghosts import find_ghosts, ghost_features
from twlive.denoise.model import Distribution, Model
from twlive.denoise.network import Network
from twlive.imaging.cube import THRESHOLD
from twlive.imaging.picture import form_picture
from twlive.imaging.scatterers import X, Z
from twlive.sensor.description import WALABOT_PRO
from twlive.support.arrays import Bools, Ints, Reals
from twlive.training.examples import Example, replay

_BRIGHTEST = 3.0
"""A chip is never asked to grow by more than this: a rare faint one would outweigh the rest."""
_OWN_M = 1.0
"""A body's own target is within this of it, however the wall has bent its echo."""
_STILL_M_S, _INTEGRATED = 0.3, 0.6
"""Someone is still if their trail is slower than this, or integration has left so much noise."""


class _Untrained(Correction):
    corrects_faint = True


class GhostRows(NamedTuple):
    """Of the frames that have several targets."""

    inputs: Reals
    is_ghost: Bools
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


def _views(examples: Sequence[Example]) -> Iterator[tuple[Example, View]]:
    blank = Model(WALABOT_PRO, correction=_Untrained())
    for example, [(denoiser, shown)] in zip(examples, replay(examples, [blank]), strict=True):
        if view := denoiser.observe(*shown):
            yield example, view


def ghost_rows(examples: Sequence[Example]) -> GhostRows:
    """A ghost is a group that is left once each body has been given one."""
    rows = []
    for example, view in _views(examples):
        assert example.places_m is not None
        if len(groups := view.integrated.groups) > 1:
            apart_m = np.linalg.norm(groups[:, None, [X, Z]] - example.places_m, axis=-1)
            chosen = linear_sum_assignment(np.minimum(apart_m, _OWN_M))
            real = chosen[0][apart_m[chosen] < _OWN_M]
            inputs = ghost_features(groups, view.trails).astype(np.float16)
            rows += [(row, g not in real, example.take) for g, row in enumerate(inputs)]
    return GhostRows(*map(np.array, zip(*rows, strict=True)))


def chip_rows(examples: Sequence[Example], ghost: Network) -> ChipRows:
    """The chips that the denoiser would find in each example, beside their truth."""
    rows = []
    for example, whole in _views(examples):
        clear = form_picture(example.clear, whole.imaging)
        if not clear.has_target:
            continue
        view, peak = whole.without(find_ghosts(ghost, whole)), clear.image.max()
        is_integrated = view.integrated.cube.thresholds.min() < _INTEGRATED * THRESHOLD
        owner = nearest_groups(clear.scatterers, view.integrated.groups)
        for g, (chip, trail) in enumerate(zip(find_chips(view)[0], view.trails, strict=True)):
            canvas = draw(clear.scatterers, owner, g, chip.across, chip.up) / (peak * chip.size)
            wide = chip.values, np.minimum(canvas.ravel(), _BRIGHTEST)
            weight = (chip.size * peak) ** 2 / np.vdot(clear.image, clear.image)
            speed_m_s = np.hypot(trail.range_m_s, trail.across_per_s * trail.range_m)
            is_still = is_integrated or (trail.sightings > 1 and speed_m_s < _STILL_M_S)
            labels = weight, chip.size == 1, is_still, example.take
            rows.append((*(part.astype(np.float16) for part in wide), *labels))
    return ChipRows(*map(np.array, zip(*rows, strict=True)))


def fit_distribution(features: Reals, slack: float) -> Distribution:
    """An ellipsoid round all but 1 in 500 of (n, FEATURES), with `slack` added to each variance."""
    centre = features[:, :SCENE].mean(axis=0)
    offsets = features[:, :SCENE] - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    whitening = axes / np.sqrt(variances + slack)
    radius = max(float(np.quantile(np.linalg.norm(offsets @ whitening, axis=1), 0.998)), 5.0)
    return Distribution(centre, (whitening / radius).astype(np.float32))
