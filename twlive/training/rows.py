"""Examples as the solver's rows: one for each target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from twlive.denoise.canvas import draw, nearest_groups
from twlive.denoise.chips import find_chips
from twlive.denoise.features import SCENE
from twlive.denoise.ghosts import GHOST_INPUTS, ghost_features
from twlive.denoise.model import Distribution, Model
from twlive.imaging.picture import form_picture
from twlive.imaging.scatterers import X, Z
from twlive.support.arrays import Bools, Ints, Reals
from twlive.training.examples import Example, replay

_BRIGHTEST = 3.0
"""A chip is never asked to grow by more than this: a rare faint one would outweigh the rest."""
_OWN_M = 1.0
"""A body's own target is within this of it, however the wall has bent its echo."""


class Rows(NamedTuple):
    """Canvases are flat, and in half precision, which is far finer than the noise."""

    values: Reals
    clear: Reals
    """The clear canvas, on the scale that gives the clear image the integrated one's peak."""
    weights: Reals
    """They make the squared errors of a frame's chips add up to about the frame's NMSE."""
    is_brightest: Bools
    ghost_inputs: Reals
    """Zeros for a frame's only target."""
    is_ghost: Bools
    takes: Ints


def make_rows(examples: Sequence[Example], blank: Model) -> Rows:
    """The chips that the denoiser would find in each simulated example, beside their truth."""
    rows = []
    for example, [(denoiser, shown)] in zip(examples, replay(examples, [blank]), strict=True):
        view, clear = denoiser.observe(*shown), form_picture(example.clear, blank.imaging)
        if not (view and clear.has_target):
            continue
        assert example.places_m is not None
        groups, peak = view.integrated.groups, clear.image.max()
        owner, is_ghost = (
            nearest_groups(clear.scatterers, groups),
            _ghosts(groups, example.places_m),
        )
        seen = ghost_features(groups, view.trails) if len(groups) > 1 else [np.zeros(GHOST_INPUTS)]
        for g, chip in enumerate(find_chips(view)[0]):
            canvas = draw(clear.scatterers, owner, g, chip.across, chip.up) / (peak * chip.size)
            wide = chip.values, np.minimum(canvas.ravel(), _BRIGHTEST)
            weight = (chip.size * peak) ** 2 / np.vdot(clear.image, clear.image)
            labels = weight, chip.size == 1, seen[g].astype(np.float16), is_ghost[g], example.take
            rows.append((*(part.astype(np.float16) for part in wide), *labels))
    return Rows(*map(np.array, zip(*rows, strict=True)))


def _ghosts(groups: Reals, places_m: Reals) -> Bools:
    """The groups that are left once each body has been given one."""
    apart_m = np.linalg.norm(groups[:, None, [X, Z]] - places_m, axis=-1)
    chosen = linear_sum_assignment(np.minimum(apart_m, _OWN_M))
    return ~np.isin(range(len(groups)), chosen[0][apart_m[chosen] < _OWN_M])


def fit_distribution(features: Reals, slack: float) -> Distribution:
    """An ellipsoid round all but 1 in 500 of (n, FEATURES), with `slack` added to each variance."""
    centre = features[:, :SCENE].mean(axis=0)
    offsets = features[:, :SCENE] - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    whitening = axes / np.sqrt(variances + slack)
    radius = max(float(np.quantile(np.linalg.norm(offsets @ whitening, axis=1), 0.998)), 5.0)
    return Distribution(centre, (whitening / radius).astype(np.float32))
