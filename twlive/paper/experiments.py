"""Every table, sweep and picture of the paper, as resumable steps."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from matplotlib.figure import Figure

from twlive.denoise.network import Activation
from twlive.paper import pictures, published
from twlive.paper.journal import run_steps, write_text
from twlive.paper.pairs import PANELS, Pairs, Simulated
from twlive.paper.plan import HEADLINE_FRAMES, Plan
from twlive.paper.report import Results, markdown
from twlive.paper.trials import Scores, denoise, timed_trial, train, trial
from twlive.simulation.fdtd.room import WALLS
from twlive.support.kinds import Kind
from twlive.training.admm import SolverSettings

log = logging.getLogger(__name__)

_RESULTS = Kind.starting("the paper's results", rb'\{\s*"table_2"')
_TABLES = Kind.starting("the paper's tables", rb"All figures but the paper.s are simulated")

SPLITS = {"seen": False, "held_out": True}
"""Whether the people tested were kept out of training."""


class Walking(NamedTuple):
    """A case of section III."""

    wall: str = "mixed"
    aspect: str = "0"
    frames: int = HEADLINE_FRAMES

    def split(self, data: Simulated, held_out: bool) -> tuple[Pairs, Pairs]:
        return data.walking(self.wall, self.aspect, self.frames).split(80, held_out)

    def __str__(self) -> str:
        return f"walking, {self.wall} wall, aspect {self.aspect}, {self.frames} frames"


class Standing(NamedTuple):
    """A case of section IV."""

    wall: str = "mixed"
    training_percent: int = 80

    def split(self, data: Simulated, held_out: bool) -> tuple[Pairs, Pairs]:
        return data.standing(self.wall).split(self.training_percent, held_out)

    def __str__(self) -> str:
        return f"standing, {self.wall} wall, {self.training_percent} % training"


Case = Walking | Standing

# λ is the paper's. It has no ridge terms; these were not tuned on any table.
_SOLVER = SolverSettings(coupling=1.0, ridge_in=3e-6, ridge_out=1e-2)
_NETWORKS = {
    Walking: replace(_SOLVER, hidden=500, activation="linear"),
    Standing: replace(_SOLVER, hidden=1500, activation="sigmoid"),
}
_BESIDE_PIXELS = {Walking: 27, Standing: 5}
"""About 0.8 m."""


def reproduce(folder: Path, plan: Plan) -> Results:
    """Run whatever `folder` does not hold yet, and write the results and pictures there."""
    data, cells, sweep = Simulated(plan), list(_cells(plan)), list(_sweep(plan))

    steps: dict[str, Callable[[], Any]] = {}
    for cell in cells:
        for split, held_out in SPLITS.items():
            steps[f"{cell.case}, {split}"] = partial(_score, data, cell.case, held_out)
    for case, settings in sweep:
        steps[_sweep_name(case, settings)] = partial(_time, data, case, settings)
    done = run_steps(folder / f"{plan.prefix}progress.json", plan, steps)

    results: Results = {}
    for table, case, metric, before, after in cells:
        row = {**case._asdict(), "metric": metric, "paper": {"before": before, "after": after}}
        row |= {split: done[f"{case}, {split}"][metric] for split in SPLITS}
        results.setdefault(table, []).append(row)
    results["checks"] = [
        {"case": str(case), **done[f"{case}, seen"]["checks"]}
        for case in (Walking(), Walking("reinforced", "mixed"), Standing())
    ]
    results["sweep"] = [
        {"images": type(case).__name__.lower()}
        | {name: getattr(settings, name) for name in ("activation", "hidden", "dual")}
        | done[_sweep_name(case, settings)]
        for case, settings in sweep
    ]
    write_text(folder / f"{plan.prefix}results.json", json.dumps(results, indent=1), _RESULTS)
    write_text(folder / f"{plan.prefix}tables.md", markdown(results), _TABLES)

    log.info("drawing the pictures")
    figures = {
        "fields": pictures.field_maps(data),
        "walking": _before_and_after(data, Walking(), list(WALLS)),
        "standing": _before_and_after(data, Standing(), list(PANELS)),
        "sweep": pictures.sweeps(results["sweep"]),
    }
    for name, figure in figures.items():
        pictures.save(figure, folder / f"{plan.prefix}{name}.png")
    return results


class _Cell(NamedTuple):
    table: str
    case: Case
    metric: str
    paper_before: float
    paper_after: float


def _cells(plan: Plan) -> Iterator[_Cell]:
    """The published cells that `plan` runs."""
    frames = [Walking(frames=count) for count in published.FRAME_COUNTS]
    aspects = [Walking(aspect=aspect) for aspect in published.ASPECTS]
    shares = [Standing(training_percent=percent) for percent in published.TRAINING_PERCENTS]
    tables: list[tuple[str, str, published.Figures, Sequence[Case]]] = [
        ("table_2", "ssim", published.TABLE_2_SSIM, frames),
        ("table_3", "nmse", published.TABLE_3_NMSE, frames),
        ("table_4", "ssim", published.TABLE_4_SSIM, aspects),
        ("table_4", "nmse", published.TABLE_4_NMSE, aspects),
        ("table_6", "ssim", published.TABLE_6_SSIM, shares),
        ("table_6", "nmse", published.TABLE_6_NMSE, shares),
    ]
    for table, metric, figures, columns in tables:
        for wall, (befores, afters) in figures.items():
            for case, before, after in zip(columns, befores, afters, strict=True):
                if (
                    case.frames in plan.frame_counts
                    if isinstance(case, Walking)
                    else case.training_percent in plan.training_percents
                ):
                    yield _Cell(table, case._replace(wall=wall), metric, before, after)


def _sweep(plan: Plan) -> Iterator[tuple[Case, SolverSettings]]:
    """Each mapping at each size and, at 500 nodes, in the paper's form with no dual variable."""
    for case in (Walking(), Standing()):
        for activation in get_args(Activation):
            settings = replace(_settings(plan, case), activation=activation)
            yield from ((case, replace(settings, hidden=count)) for count in plan.hidden_counts)
            yield case, replace(settings, hidden=500, dual=False)


def _sweep_name(case: Case, settings: SolverSettings) -> str:
    dual = "" if settings.dual else ", no dual"
    return f"{case}, {settings.hidden} {settings.activation} nodes{dual}"


def _settings(plan: Plan, case: Case) -> SolverSettings:
    return replace(_NETWORKS[type(case)], iterations=plan.iterations)


def _score(data: Simulated, case: Case, held_out: bool) -> Scores:
    return trial(
        *case.split(data, held_out), _settings(data.plan, case), _BESIDE_PIXELS[type(case)]
    )


def _time(data: Simulated, case: Case, settings: SolverSettings) -> dict[str, float]:
    return timed_trial(*case.split(data, held_out=False), settings)


def _before_and_after(data: Simulated, mixed: Case, walls: list[str]) -> Figure:
    """The first held-out image through each wall, corrected by the one model for all of them."""
    network = train(mixed.split(data, held_out=True)[0], _settings(data.plan, mixed))
    tests = [mixed._replace(wall=wall).split(data, held_out=True)[1] for wall in walls]
    before = np.array([test.wall[0] for test in tests])
    return pictures.before_and_after(tests[0].clear[0], before, denoise(network, before), walls)
