"""Scoring models on the simulated suite, or in the same way on a user's files."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from twlive.denoise.model import Model
from twlive.errors import UserError
from twlive.imaging.picture import form_picture
from twlive.pipeline import IMAGING, Chain
from twlive.simulation import Person, Scene, simulate
from twlive.support.arrays import Ints
from twlive.training.examples import FramePair, folds, shows_target, thinned, with_target
from twlive.training.metrics import estimates
from twlive.training.progress import on_all_cores
from twlive.training.report import Titled
from twlive.training.scoring import INPUT, Rivals, Scores, Trial
from twlive.training.suite import CASES, EMPTY, TWO_PEOPLE, Case, suite_examples
from twlive.training.synthetic import Split

MODEL, SHIPPED = "model", "shipped"
"""The names of the model under test and of the one that it must beat."""

_SITES_PER_JOB = 25
_MAX_FRAMES = 2000


class Batch(NamedTuple):
    """Some frames of one case."""

    case: str
    scores: Scores
    takes: Ints
    images: Sequence[Titled] = ()
    """Wall, clean and truth: of the median frame, and of the one that the model harmed most."""


def summarise(batches: Sequence[Batch]) -> dict[str, Any]:
    """By case, measure and answer: the mean over the takes, with its interval."""
    cases: dict[str, Any] = {}
    for case in dict.fromkeys(batch.case for batch in batches):
        own = [batch for batch in batches if batch.case == case]
        takes = np.concatenate([batch.takes for batch in own])
        cases[case] = {"frames": len(takes), "takes": len(set(takes))}
        for measure in own[0].scores:
            found = estimates([batch.scores[measure] for batch in own], takes)
            cases[case][measure] = {name: each._asdict() for name, each in found.items()}
    return cases


def evaluate_suite(
    models: Mapping[str, Model], sites: int, split: Split, cases: Sequence[Case] = CASES
) -> list[Batch]:
    """Each case at this many sites, each with its own wall, room, board and people."""
    imaging = models[MODEL].imaging
    # The controls are tuned on uneven walls, where the network has to beat them.
    lessons = [Case(wall, "single") for wall in ("rough", "studs")]
    taught = [e for case in lessons for e in suite_examples(case, "training", range(sites))]
    rivals = Rivals(with_target(taught, imaging), imaging)
    parts = [range(sites)[at : at + _SITES_PER_JOB] for at in range(0, sites, _SITES_PER_JOB)]
    jobs = [(case, part) for case in cases for part in parts]
    batches = on_all_cores(partial(_score_job, models, rivals, split), jobs, "Scoring")
    return [batch for batch in batches if batch]


def _score_job(
    models: Mapping[str, Model], rivals: Rivals, split: Split, job: tuple[Case, range]
) -> Batch | None:
    case, sites = job
    examples = suite_examples(case, split, sites)
    if case.wall != EMPTY:
        examples = with_target(examples, models[MODEL].imaging)
    return _score(str(case), models, rivals, examples, person_peak()) if examples else None


def person_peak() -> float:
    """Of `raw`, for someone 2 m away in the open."""
    take = simulate(Scene((Person(),)), seconds=0.05)
    return float(Chain(take.setup(), stages=IMAGING).run(next(take.frames())).raw.image.max())


def evaluate_files(models: Mapping[str, Model], examples: Sequence[FramePair]) -> list[Batch]:
    """The controls are fitted to half of the takes and scored on the others, both ways round."""
    imaging = models[MODEL].imaging
    usable = with_target(examples, imaging)
    if not usable:
        raise UserError("no frame of the clear files shows a target. Name the wall's file first.")
    person = float(np.median([form_picture(e.clear, imaging).image.max() for e in usable]))
    batches = []
    # One take cannot be split. Its controls have then seen the answers, which only favours them.
    for taught, tested in folds(usable, 2):
        rivals = Rivals(taught or tested, imaging)
        tested = thinned(tested, _MAX_FRAMES)
        crowded = [e for e in tested if len(form_picture(e.clear, imaging).groups) > 1]
        unwalled = [example.without_wall() for example in tested]
        cases = {"wall": tested, "none": unwalled, TWO_PEOPLE: crowded}
        batches += [_score(case, models, rivals, own, person) for case, own in cases.items() if own]
    if empty := [example for example in examples if not shows_target(example.clear, imaging)]:
        batches.append(_score(EMPTY, models, rivals, thinned(empty, _MAX_FRAMES), person))
    return batches


def _score(
    case: str, models: Mapping[str, Model], rivals: Rivals, examples: list[FramePair], person: float
) -> Batch:
    """`person` is the peak of someone's image, against which an empty room must stay dark."""
    trial = Trial(models, examples, models[MODEL].imaging, rivals)
    if case == EMPTY:
        return Batch(case, trial.false_frames(person), trial.takes)
    scores = trial.scores()
    before, after = scores["nmse"][INPUT], scores["nmse"][MODEL]
    shown = {"median": np.argsort(before)[len(before) // 2], "worst": (after - before).argmax()}
    images: list[Titled] = []
    for name, i in shown.items():
        images += [
            (f"{case}\n{name}: NMSE {before[i]:.2f}", trial.answers[INPUT][i].copy()),
            (f"clean: {after[i]:.2f}", trial.answers[MODEL][i].copy()),
            ("truth", trial.truth[i].copy()),
        ]
    return Batch(case, scores, trial.takes, images)
