"""The fixed simulated suite, and the same scoring on a user's files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from twlive.arrays import Reals
from twlive.calibration.state import Calibration
from twlive.denoise.model import Model
from twlive.errors import UserError
from twlive.imaging.picture import form_picture
from twlive.pipeline import Imager, Setup
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import Person
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene
from twlive.training.examples import Example, deal, with_target
from twlive.training.metrics import nmse
from twlive.training.progress import on_all_cores
from twlive.training.scoring import Rivals, Scores, Trial, false_frames
from twlive.training.synthetic import (
    FAMILIES,
    FULL_WAVE,
    TRAINING_MIX,
    random_site,
    site_examples,
    training_examples,
)

TWO_PEOPLE, EMPTY = "two people", "empty room"
_TWO_PEOPLE_WALLS = ("none", "wood", "plasterboard", "rough")
_RAY_WALLS = tuple(family for family in FAMILIES if family != FULL_WAVE)
_EMPTY_PER_SCENE = 18


class Sample(NamedTuple):
    """One frame for the picture sheet."""

    title: str
    wall: Reals
    clean: Reals
    truth: Reals


@dataclass
class Evaluation:
    model: str
    source: str
    runs: dict[str, list[Scores]] = field(default_factory=dict)
    """For each case, the scores of each seed or fold."""
    frames: dict[str, int] = field(default_factory=dict)
    typical: dict[str, Sample] = field(default_factory=dict)
    worst: dict[str, Sample] = field(default_factory=dict)
    """The frame that the model harmed most."""

    def add(self, case: str, run: "Run") -> None:
        self.runs.setdefault(case, []).append(run.scores)
        self.frames[case] = self.frames.get(case, 0) + run.frames
        if run.samples and case not in self.typical:
            self.typical[case], self.worst[case] = run.samples

    def summary(self) -> dict[str, Any]:
        """Each score's mean and standard deviation over the runs, ready for JSON."""
        cases: dict[str, Any] = {}
        for case, runs in self.runs.items():
            cases[case] = {"frames": self.frames[case], "runs": len(runs)}
            for measure, first in runs[0].items():
                each = {
                    n: [run[measure][n] for run in runs if n in run.get(measure, ())] for n in first
                }
                cases[case][measure] = {
                    name: {"mean": float(np.mean(values)), "spread": float(np.std(values))}
                    for name, values in each.items()
                }
        return {"model": self.model, "source": self.source, "cases": cases}


class Run(NamedTuple):
    scores: Scores
    frames: int
    samples: tuple[Sample, Sample] | None = None


def evaluate_suite(model: Model, paper: Model | None, scenes: int, seeds: int) -> Evaluation:
    """`scenes` per case and seed, four to a wall, with body builds that training never sees."""
    if misfit := model.misfit(WALABOT_PRO, model.imaging):
        raise UserError(f"the model does not fit the simulated suite: {misfit}. Use --pair.")
    mix = tuple(family for family in TRAINING_MIX if family != FULL_WAVE)
    taught = with_target(training_examples(range(2 * scenes), mix=mix), model.imaging)
    rivals = Rivals.fitted_to(taught, model, paper)
    jobs = [(case, seed) for case in (*FAMILIES, TWO_PEOPLE, EMPTY) for seed in range(seeds)]
    runs = on_all_cores(partial(_suite_run, model, rivals, scenes), jobs, "Scoring")
    evaluation = Evaluation(model.id, "simulated suite")
    for (case, _), run in zip(jobs, runs, strict=True):
        evaluation.add(case, run)
    return evaluation


def suite_examples(case: str, seed: int, scenes: int) -> list[Example]:
    walls = {TWO_PEOPLE: _TWO_PEOPLE_WALLS, EMPTY: _RAY_WALLS}.get(case, (case,))
    counts = {TWO_PEOPLE: [2] * 4, EMPTY: [0] * 4 * _EMPTY_PER_SCENE}.get(case, [1] * 4)
    examples: list[Example] = []
    for index in range(-(-scenes // 4)):
        rng = np.random.default_rng([1, seed, index, *case.encode()])
        site = random_site(rng, walls[index % len(walls)], held_out=True)
        examples += site_examples(site, rng, counts, index)
    return examples


def _suite_run(model: Model, rivals: Rivals, scenes: int, job: tuple[str, int]) -> Run:
    examples = suite_examples(*job, scenes)
    if job[0] != EMPTY:
        return _run(job[0], model, rivals, with_target(examples, model.imaging))
    radar = Radar(Scene((Person(),)))
    cube = (
        Imager(Setup(radar.sensor, Calibration(radar.background())))
        .process(Frame(0, 0, 0, radar.tones()))
        .raw.cube
    )
    person = float(form_picture(cube, model.imaging).image.max())
    return Run({"false_frames": false_frames(model, rivals, examples, person)}, len(examples))


def evaluate_files(model: Model, paper: Model | None, examples: Sequence[Example]) -> Evaluation:
    """The controls are fitted to half of the takes and scored on the others, both ways round."""
    usable = with_target(examples, model.imaging)
    if not usable:
        raise UserError("no frame of the clear files shows a target. Name the wall's file first.")
    evaluation = Evaluation(model.id, "files")
    # One take cannot be split. Its controls have then seen the answers, which only favours them.
    first, second = (hand or usable for hand in deal(usable, (0, 1)))
    for taught, tested in ((first, second), (second, first)):
        rivals = Rivals.fitted_to(taught, model, paper)
        tested = tested[:: -(-len(tested) // 2000)]
        evaluation.add("wall", _run("wall", model, rivals, tested))
        unwalled = [e._replace(wall=e.again or e.clear) for e in tested]
        evaluation.add("none", _run("none", model, rivals, unwalled))
        if crowded := [e for e in tested if len(form_picture(e.clear, model.imaging).groups) > 1]:
            evaluation.add(TWO_PEOPLE, _run(TWO_PEOPLE, model, rivals, crowded))
    shown = set(map(id, usable))
    if empty := [example for example in examples if id(example) not in shown]:
        person = float(
            np.median([form_picture(e.clear, model.imaging).image.max() for e in usable])
        )
        evaluation.add(
            EMPTY, Run({"false_frames": false_frames(model, rivals, empty, person)}, len(empty))
        )
    return evaluation


def _run(case: str, model: Model, rivals: Rivals, examples: Sequence[Example]) -> Run:
    trial = Trial(model, rivals, examples)
    wall, clean = trial.answers["input"], trial.answers["model"]
    before, after = nmse(wall, trial.truth), nmse(clean, trial.truth)

    def sample(i: np.intp) -> Sample:
        title = f"{case}\n{before[i]:.2f} → {after[i]:.2f}"
        return Sample(title, wall[i].copy(), clean[i].copy(), trial.truth[i].copy())

    median, worst = np.argsort(before)[len(before) // 2], (after - before).argmax()
    return Run(trial.scores(), len(examples), (sample(median), sample(worst)))
