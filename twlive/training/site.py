"""Fitting a model to one wall, with nothing to tune: a part is kept if cross-validation gains.

Every pose, or stretch of time, is scored by a model that was fitted without it. The model that is
written is then fitted to them all.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twlive.denoise.features import frame_features
from twlive.denoise.model import Model
from twlive.denoise.network import Perceptron
from twlive.denoise.site import SitePart
from twlive.errors import UserError
from twlive.imaging.cube import Cube
from twlive.imaging.picture import Picture, form_picture
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.equaliser import fit_equaliser
from twlive.training.examples import FramePair, folds, shows_target, thinned, with_target
from twlive.training.metrics import as_rows
from twlive.training.progress import solver_log
from twlive.training.rows import fit_distribution
from twlive.training.scoring import Trial

log = logging.getLogger(__name__)

WORTHWHILE = 0.98
"""A part must bring the NMSE under this share of what it was."""

_FOLDS = 4
_RIDGES = (0.1, 1.0, 10.0)
"""The equaliser's ridge weights that are tried."""
_NETWORK = SolverSettings(256, ridge_in=3e-5, ridge_out=0.1, iterations=25, output_rank=128)
_OWN_WALL = SolverSettings(24, ridge_in=1e-5)
_MAX_JUDGED, _MAX_FITTED = 2000, 10_000
"""Frames. Each costs about 100 kB while it is in use."""
_POINT_ENERGY = 11.0
"""The sum of squares of one point response of peak 1: the least that a whole target has."""
_LIKELY_WALL = 0.5
"""The score, from 0 for a clear frame to 1 for the wall's, from which the wall counts as there."""
_DOUBTED = 0.1
"""At most this share of the wall's own frames may fail the test of whether it is there."""


class Fold(NamedTuple):
    model: Model
    training: list[FramePair]
    test: list[FramePair]


class SiteFit(NamedTuple):
    model: Model
    """It has no site part if none gained."""
    folds: list[Fold]
    """The same kind of model, fitted without each share of the takes in turn."""


def fit_site(start: Model, examples: Sequence[FramePair]) -> SiteFit:
    """`start` describes the stream, and has the correction to build on."""
    usable = thinned(with_target(examples, start.imaging), _MAX_FITTED)
    if len(takes := {example.take for example in usable}) < 2:
        raise UserError(
            f"{'only one pose or frame' if usable else 'no frame'} of the clear files shows a "
            "target, and some must be held out. Record more poses (20 is good), the wall's file "
            "first in each option."
        )
    splits = [(fit, thinned(test, _MAX_JUDGED // _FOLDS)) for fit, test in folds(usable, _FOLDS)]
    if not all(any(shows_target(e.steady, start.imaging) for e in fit) for fit, _ in splits):
        raise UserError(
            "too few of the wall's files show a target to train on. Stand nearer, and check that "
            "the room was empty when its background was taken."
        )
    best, model, kept = [Fold(start, *split) for split in splits], start, []
    least = _error("nothing of the site's own", best)

    tried = {
        ridge: [f._replace(model=_equalised(start, f.training, ridge)) for f in best]
        for ridge in _RIDGES
    }
    error, ridge = min(
        (_error(f"an equaliser of ridge {each}", tried[each]), each) for each in tried
    )
    if error < WORTHWHILE * least:
        best, least, model = tried[ridge], error, _equalised(start, usable, ridge)
        kept.append("an equaliser")
    corrected = [fold._replace(model=_corrected(fold.model, fold.training)) for fold in best]
    if _error("a site network", corrected) < WORTHWHILE * least:
        best, model = corrected, _corrected(model, usable)
        kept.append("a site network")

    recipe = {"frames": len(usable), "takes": len(takes), "kept": kept}
    guarded = [fold._replace(model=_guarded(fold.model, fold.training)) for fold in best]
    return SiteFit(replace(_guarded(model, usable), recipe=recipe), guarded)


def _error(label: str, tried: Sequence[Fold]) -> float:
    trials = (Trial({label: fold.model}, fold.test, fold.model.imaging) for fold in tried)
    error = float(np.concatenate([trial.errors()[label] for trial in trials]).mean())
    log.info("Cross-validated NMSE %.4f with %s", error, label)
    return error


def _equalised(model: Model, examples: Sequence[FramePair], ridge: float) -> Model:
    return replace(model, site=SitePart(fit_equaliser(model, examples, ridge)))


def _corrected(model: Model, examples: Sequence[FramePair]) -> Model:
    """With the paper's network on the whole image, fitted to what `model` leaves to correct."""
    site, imaging = model.site or SitePart(), model.imaging
    examples = [example for example in examples if shows_target(example.steady, imaging)]
    trial = Trial({"model": model}, examples, imaging)
    pictures = (form_picture(example.steady, imaging) for example in examples)
    given = [(site.equalised(picture) or picture).image for picture in pictures]
    inputs, answers, truth = map(as_rows, (np.array(given), trial.answers["model"], trial.truth))
    weights = 1 / np.maximum((truth**2).sum(axis=1), _POINT_ENERGY)
    solution = fit_network(inputs, truth - answers, _NETWORK, solver_log("Site"), weights=weights)
    return replace(model, site=replace(site, network=solution.network))


def _guarded(model: Model, examples: Sequence[FramePair]) -> Model:
    """With the tests of whether its wall is there, and whether a frame is like those it knows."""
    if not (site := model.site):
        return model
    # A site network knows only its own poses, but a correction knows all that it was trained on.
    if site.network or not model.distribution:
        pictures = _pictures([example.steady for example in examples], model)
        features = np.array([frame_features(site.equalised(each) or each) for each in pictures])
        model = replace(model, distribution=fit_distribution(features, slack=1.0))
    return replace(model, site=replace(site, own_wall=_fit_own_wall(model, examples)))


def _pictures(cubes: Sequence[Cube], model: Model) -> list[Picture]:
    """Those that show a target."""
    pictures = (form_picture(cube, model.imaging) for cube in thinned(cubes, _MAX_JUDGED))
    return [picture for picture in pictures if picture.has_target]


def _fit_own_wall(model: Model, examples: Sequence[FramePair]) -> Perceptron:
    """From a frame's features to a score that is above 0 for the wall's, and below for clear."""
    training, validation = folds(examples, _FOLDS)[0]
    rows = [
        (frame_features(picture), walled, held_out and bool(training))
        for held_out, part in ((False, training), (True, validation))
        for walled, cubes in (
            (1.0, [cube for e in part for cube in (e.wall, e.steady)]),
            (0.0, [cube for e in part for cube in (e.clear, e.clear_steady or e.clear)]),
        )
        for picture in _pictures(cubes, model)
    ]
    features, labels, held = map(np.array, zip(*rows, strict=True))
    network = fit_network(features, labels[:, None].astype("f4"), _OWN_WALL, held_out=held).network
    # What was not fitted shows how low the wall's own frames can score.
    walls = [network(features[part & (labels == 1)]) for part in (held, ~held)]
    lowest = min(float(np.quantile(scores, _DOUBTED)) for scores in walls if len(scores))
    return replace(network, b2=network.b2 - min(lowest, _LIKELY_WALL))
