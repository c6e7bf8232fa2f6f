"""Scoring models on the simulated suite, or in the same way on a user's files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from twlive.denoise.model import Model
from twlive.errors import UserError
from twlive.imaging.picture import form_picture
from twlive.pipeline import IMAGING, Chain
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation import Person, Scene, simulate
from twlive.support.arrays import Ints, Reals
from twlive.training.examples import Example, folds, shows_target, thinned, with_target
from twlive.training.intervals import estimate
from twlive.training.progress import on_all_cores
from twlive.training.scoring import INPUT, Rivals, Scores, Trial
from twlive.training.suite import CASES, EMPTY, TWO_PEOPLE, Case, suite_examples
from twlive.training.synthetic import Split

MODEL, SHIPPED = "model", "shipped"
"""The names of the model under test and of the one that it must beat."""

_SITES_PER_JOB = 25
_MAX_FRAMES = 2000


class Sample(NamedTuple):
    """One frame for the picture sheet."""

    title: str
    wall: Reals
    clean: Reals
    truth: Reals


class Batch(NamedTuple):
    scores: Scores
    takes: Ints
    samples: tuple[Sample, Sample] | None = None
    """The median frame, and the one that the model harmed most."""


@dataclass
class Evaluation:
    models: Mapping[str, Model]
    source: str
    runs: dict[str, list[Batch]] = field(default_factory=dict)

    def add(self, case: str, run: Batch | None) -> None:
        if run:
            self.runs.setdefault(case, []).append(run)

    def summary(self) -> dict[str, Any]:
        """Each score's mean over the takes, with its spread and interval, ready for JSON."""
        cases: dict[str, Any] = {}
        for case, runs in self.runs.items():
            takes = np.concatenate([run.takes for run in runs])
            cases[case] = {"frames": len(takes), "takes": len(set(takes))}
            for measure in runs[0].scores:
                cases[case][measure] = {}
                for name in runs[0].scores[measure]:
                    parts = [run.scores[measure][name] for run in runs]
                    if found := estimate(np.concatenate(parts), takes):
                        cases[case][measure][name] = found._asdict()
        ids = {name: model.id for name, model in self.models.items()}
        return {"model": ids[MODEL], "models": ids, "source": self.source, "cases": cases}


def evaluate_suite(
    models: Mapping[str, Model], sites: int, split: Split, cases: Sequence[Case] = CASES
) -> Evaluation:
    """Each case at this many sites, each with its own wall, room, board and people."""
    imaging = models[MODEL].imaging
    for model in models.values():
        if misfit := model.misfit(WALABOT_PRO, imaging):
            raise UserError(f"{model.id} does not fit the simulated suite: {misfit}. Use --pair.")
    # The controls are tuned on uneven walls, where the network has to beat them.
    lessons = [Case(wall, "single") for wall in ("rough", "studs")]
    taught = [e for case in lessons for e in suite_examples(case, "training", range(sites))]
    rivals = Rivals(with_target(taught, imaging), imaging)
    parts = [range(sites)[at : at + _SITES_PER_JOB] for at in range(0, sites, _SITES_PER_JOB)]
    jobs = [(case, part) for case in cases for part in parts]
    runs = on_all_cores(partial(_suite_run, models, rivals, split), jobs, "Scoring")
    evaluation = Evaluation(models, f"simulated {split} suite")
    for (case, _), run in zip(jobs, runs, strict=True):
        evaluation.add(str(case), run)
    return evaluation


def _suite_run(
    models: Mapping[str, Model], rivals: Rivals, split: Split, job: tuple[Case, range]
) -> Batch | None:
    (case, sites), imaging = job, models[MODEL].imaging
    examples = suite_examples(case, split, sites)
    if case.wall != EMPTY:
        return _run(str(case), models, rivals, with_target(examples, imaging))
    return _empty_run(models, rivals, examples, person_peak())


def person_peak() -> float:
    """Of `raw`, for someone 2 m away in the open."""
    take = simulate(Scene((Person(),)), seconds=0.05)
    return float(Chain(take.setup(), stages=IMAGING).run(next(take.frames())).raw.image.max())


def evaluate_files(models: Mapping[str, Model], examples: Sequence[Example]) -> Evaluation:
    """The controls are fitted to half of the takes and scored on the others, both ways round."""
    imaging = models[MODEL].imaging
    usable = with_target(examples, imaging)
    if not usable:
        raise UserError("no frame of the clear files shows a target. Name the wall's file first.")
    evaluation = Evaluation(models, "files")
    # One take cannot be split. Its controls have then seen the answers, which only favours them.
    for taught, tested in folds(usable, 2):
        rivals = Rivals(taught or tested, imaging)
        tested = thinned(tested, _MAX_FRAMES)
        crowded = [e for e in tested if len(form_picture(e.clear, imaging).groups) > 1]
        unwalled = [example.without_wall() for example in tested]
        for case, chosen in (("wall", tested), ("none", unwalled), (TWO_PEOPLE, crowded)):
            evaluation.add(case, _run(case, models, rivals, chosen))
    if empty := [example for example in examples if not shows_target(example.clear, imaging)]:
        peaks = [form_picture(e.clear, imaging).image.max() for e in thinned(usable, _MAX_FRAMES)]
        person = float(np.median(peaks))
        evaluation.add(EMPTY, _empty_run(models, rivals, thinned(empty, _MAX_FRAMES), person))
    return evaluation


def _empty_run(
    models: Mapping[str, Model], rivals: Rivals, examples: Sequence[Example], person: float
) -> Batch:
    trial = Trial(models, examples, models[MODEL].imaging, rivals)
    return Batch(trial.false_frames(person), trial.takes)


def _run(
    case: str, models: Mapping[str, Model], rivals: Rivals, examples: Sequence[Example]
) -> Batch | None:
    if not examples:
        return None
    trial = Trial(models, examples, models[MODEL].imaging, rivals)
    scores = trial.scores()
    before, after = scores["nmse"][INPUT], scores["nmse"][MODEL]

    def sample(i: np.intp) -> Sample:
        pictures = trial.answers[INPUT][i], trial.answers[MODEL][i], trial.truth[i]
        return Sample(f"{case}\n{before[i]:.2f} → {after[i]:.2f}", *map(np.copy, pictures))

    median, worst = np.argsort(before)[len(before) // 2], (after - before).argmax()
    return Batch(scores, trial.takes, (sample(median), sample(worst)))
