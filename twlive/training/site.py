"""Fitting a model to one wall, with nothing to tune: a part is kept if held-out data gain by it."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twlive.denoise.denoiser import through_lens
from twlive.denoise.evidence import evidence
from twlive.denoise.lens import Lens, focus
from twlive.denoise.model import Model
from twlive.denoise.network import Network
from twlive.denoise.wall_echo import WallEcho
from twlive.errors import UserError
from twlive.imaging.cube import Cube
from twlive.imaging.picture import Picture, form_picture
from twlive.support.arrays import Bools
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.examples import Example, deal, shows_target, thinned, with_target
from twlive.training.lens import fit_lens
from twlive.training.metrics import nmse, to_peak
from twlive.training.progress import solver_log
from twlive.training.rows import fit_familiarity
from twlive.training.scoring import Trial

log = logging.getLogger(__name__)

WORTHWHILE = 0.98
"""A step must bring the NMSE under this share of what it was."""

_TRAIN, _VALIDATE, _TEST = range(3)
_PATTERN = (_TRAIN, _VALIDATE, _TEST, _TRAIN, _TRAIN)
_LENSES = ((0.03, 1.0), (0.1, 1.4), (0.3, 2.0), (1.0, 1.4), (10.0, 1.0))
"""Caution and latitude."""
_RIDGES = (0.02, 0.1, 0.6)
_MAX_JUDGED, _MAX_FITTED = 2000, 10_000
"""Frames. Each costs about 100 kB while it is in use."""
_POINT_ENERGY = 11.0
"""The sum of squares of one point response of peak 1: the least that a whole target has."""
_LIKELY_WALL = 0.5
"""The score, from 0 for a clear frame to 1 for the wall's, from which the wall counts as there."""
_DOUBTED = 0.1
"""At most this share of the wall's own frames may fail either test of whether it is there."""


class SiteFit(NamedTuple):
    model: Model
    training: list[Example]
    test: list[Example]
    """Takes that had no part in fitting or choosing, unless there were only two."""


def fit_site(blank: Model, examples: Sequence[Example], start: Model | None) -> SiteFit:
    """`start` lends its general correction, if it has one and fits."""
    usable = with_target(examples, blank.imaging)
    training, validation, test = deal(usable, _PATTERN)
    if not validation:
        raise UserError(
            f"{'only one pose or frame' if usable else 'no frame'} of the clear files shows a "
            "target, and some must be held out. Record more poses (20 is good), the wall's file "
            "first in each option."
        )
    if not test:
        log.warning("With two poses, the one that chose the settings also gives the score.")
    if not any(shows_target(example.steady, blank.imaging) for example in training):
        raise UserError(
            "the wall's files show no target to train on. Stand nearer, and check that the room "
            "was empty when its background was taken."
        )
    training, validation = thinned(training, _MAX_FITTED), thinned(validation, _MAX_JUDGED)
    model = blank
    if start and not start.misfit(blank.sensor, blank.imaging) and start.sideways == blank.sideways:
        parts = "figure_gate", "figure", "gate", "general"
        model = replace(blank, **{part: getattr(start, part) for part in parts})
    judge = _Judge(validation, model)
    model = judge.best(
        (f"lens {tuning}", replace(model, lens=fit_lens(blank, training, *tuning)))
        for tuning in _LENSES
    )

    seen = [e for e in training + validation if shows_target(e.steady, blank.imaging)]
    pictures = [through_lens(model, form_picture(e.steady, blank.imaging)) for e in seen]
    held_out = np.isin([e.take for e in seen], [example.take for example in validation])
    if (~held_out).sum() > 1:
        model = judge.best(_site_corrections(model, seen, pictures, held_out))
    if model.lens or model.site:
        nears = np.median([(e.looks[-1].near, e.clear_near) for e in training], axis=0)
        own_wall = _fit_own_wall(blank, training, validation)
        model = replace(model, wall_echo=WallEcho.between(*nears), own_wall=own_wall)
    if model.lens:
        model = replace(model, lens=_guarded(model.lens, blank, training + validation))
    recipe = {"frames": len(training), "takes": len({e.take for e in training}), "kept": judge.kept}
    familiar = fit_familiarity(np.array([evidence(picture) for picture in pictures]), slack=1.0)
    model = replace(model, familiar=familiar, recipe=recipe)
    return SiteFit(model, training, thinned(test or validation, _MAX_JUDGED))


def _site_corrections(
    model: Model, examples: Sequence[Example], pictures: Sequence[Picture], held_out: Bools
) -> Iterable[tuple[str, Model]]:
    """The paper's network on the whole image, fitted to what `model` leaves to correct."""
    trial = Trial({"model": model}, examples, model.imaging)
    given = np.array([picture.image for picture in pictures])
    inputs, answers, truth = (
        to_peak(stack).reshape(len(stack), -1)
        for stack in (given, trial.answers["model"], trial.truth)
    )
    weights = 1 / np.maximum((truth**2).sum(axis=1), _POINT_ENERGY)
    for ridge in _RIDGES:
        settings = SolverSettings(256, ridge_in=ridge * 3e-4, ridge_out=ridge, output_rank=128)
        progress = solver_log("Site correction")
        solution = fit_network(
            inputs, truth - answers, settings, progress, weights=weights, held_out=held_out
        )
        yield f"site correction, ridge {ridge}", replace(model, site=solution.network)


def _pictures(cubes: Sequence[Cube], blank: Model) -> list[Picture]:
    """Those that show a target."""
    pictures = (form_picture(cube, blank.imaging) for cube in thinned(cubes, _MAX_JUDGED))
    return [picture for picture in pictures if len(picture.groups)]


def _fit_own_wall(blank: Model, training: list[Example], validation: list[Example]) -> Network:
    """From a frame's evidence to a score that is above 0 for the wall's, and below for clear."""
    rows = [
        (evidence(picture), walled, held_out)
        for held_out, examples in ((False, training), (True, validation))
        for walled, cubes in (
            (1.0, [cube for e in examples for cube in (e.wall, e.steady)]),
            (0.0, [cube for e in examples for cube in (e.clear, e.clear_steady or e.clear)]),
        )
        for picture in _pictures(cubes, blank)
    ]
    features, labels, held = map(np.array, zip(*rows, strict=True))
    settings = SolverSettings(24, ridge_in=1e-5)
    network = fit_network(
        features, labels[:, None].astype(np.float32), settings, held_out=held
    ).network
    # What was not fitted shows how low the wall's own frames can score.
    walls = [network(features[part & (labels == 1)]) for part in (held, ~held)]
    lowest = min(float(np.quantile(scores, _DOUBTED)) for scores in walls if len(scores))
    return replace(network, b2=network.b2 - min(lowest, _LIKELY_WALL))


def _guarded(lens: Lens, blank: Model, examples: Sequence[Example]) -> Lens:
    """The lens, told the least that it does for the focus behind its own wall."""
    model = replace(blank, lens=lens)
    pictures = _pictures([example.steady for example in examples], blank)
    gains = [focus(through_lens(model, picture)) / focus(picture) for picture in pictures]
    return replace(lens, least_gain=min(float(np.quantile(gains, _DOUBTED)), 1.0))


class _Judge:
    """Keeps the best model so far, by its NMSE on the validation set."""

    def __init__(self, examples: Sequence[Example], model: Model) -> None:
        self._examples = examples
        self._model, self._error = model, self._score("nothing of the site's own", model)
        self.kept: list[str] = []

    def best(self, candidates: Iterable[tuple[str, Model]]) -> Model:
        scored = ((self._score(name, model), name, model) for name, model in candidates)
        error, name, model = min(scored, key=lambda entry: entry[0])
        if error < WORTHWHILE * self._error:
            self._model, self._error = model, error
            self.kept.append(name)
        return self._model

    def _score(self, name: str, model: Model) -> float:
        trial = Trial({name: model}, self._examples, model.imaging)
        error = float(nmse(trial.answers[name], trial.truth).mean())
        log.info("Validation NMSE %.4f with %s", error, name)
        return error
