"""Every table, sweep and picture of the paper, as resumable steps."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, get_args

from twlive.denoise.network import Activation
from twlive.paper import pictures, published
from twlive.paper.pairs import PANELS, Experiment, Standing, Walking
from twlive.paper.plan import RunSize
from twlive.paper.report import Results, markdown
from twlive.paper.trials import network_for, timed_trial, trial
from twlive.simulation.fdtd.cache import cached
from twlive.simulation.fdtd.room import WALLS
from twlive.support.atomic import check_output, replacing
from twlive.support.kinds import Kind
from twlive.training.autoencoder import Autoencoder
from twlive.training.report import image_sheet, save_figure

log = logging.getLogger(__name__)

_RESULTS = Kind.starting("the paper's results", rb'\{\s*"table_2"')
_TABLES = Kind.starting("the paper's tables", rb"All figures but the paper.s are simulated")

SPLITS = {"seen": False, "held_out": True}
"""Whether the people tested were kept out of training."""


def reproduce(folder: Path, plan: RunSize) -> Results:
    """Write the results and pictures to `folder`. Fits that were done before are not repeated."""
    results_file = folder / f"{plan.prefix}results.json"
    tables_file = folder / f"{plan.prefix}tables.md"
    check_output(results_file, _RESULTS)
    check_output(tables_file, _TABLES)

    @cache
    def scores(case: Experiment, split: str) -> Any:
        return resumable(f"{case}, {split}", plan, partial(trial, plan, case, SPLITS[split]))

    results = Results()
    for table, case, metric, before, after in _cells(plan):
        row = {**case._asdict(), "metric": metric, "paper": {"before": before, "after": after}}
        results.setdefault(table, []).append(row | {s: scores(case, s)[metric] for s in SPLITS})
    results["checks"] = [
        {"case": str(case), **scores(case, "seen")["checks"]}
        for case in (Walking(), Walking("reinforced", "mixed"), Standing())
    ]
    results["sweep"] = [
        resumable(f"{case}, {network}", plan, partial(timed_trial, plan, case, network))
        for case, network in _sweep(plan)
    ]
    with replacing(results_file, _RESULTS, mode=0o644) as file:
        file.write(json.dumps(results, indent=1).encode())
    with replacing(tables_file, _TABLES, mode=0o644) as file:
        file.write(markdown(results).encode())

    log.info("drawing the pictures")
    figures = {
        "fields": pictures.field_maps(plan.domain),
        "walking": _before_and_after(plan, Walking(), list(WALLS)),
        "standing": _before_and_after(plan, Standing(), list(PANELS)),
        "sweep": pictures.sweeps(results["sweep"]),
    }
    for name, figure in figures.items():
        save_figure(figure, folder / f"{plan.prefix}{name}.png")
    return results


def resumable(name: str, plan: RunSize, step: Callable[[], Any]) -> Any:
    """The step's result, as JSON holds it. One of another plan, or of other code, is not reused."""
    log.info("%s", name)
    text = cached(lambda: json.dumps(step()), name, plan, code=Path(__file__).parents[1])
    return json.loads(text.item())


def _cells(plan: RunSize) -> Iterator[tuple[str, Experiment, str, float, float]]:
    """The published cells that `plan` runs: the table, case and metric, before and after."""
    frames = [Walking(frames=count) for count in published.FRAME_COUNTS]
    aspects = [Walking(aspect=aspect) for aspect in published.ASPECTS]
    shares = [Standing(training_percent=percent) for percent in published.TRAINING_PERCENTS]
    columns: dict[str, Sequence[Experiment]]
    columns = {"table_2": frames, "table_3": frames, "table_4": aspects, "table_6": shares}
    planned: list[Experiment] = [*aspects, *(Walking(frames=count) for count in plan.frame_counts)]
    planned += [Standing(training_percent=percent) for percent in plan.training_percents]
    for (table, metric), figures in published.FIGURES.items():
        for wall, (befores, afters) in figures.items():
            for case, before, after in zip(columns[table], befores, afters, strict=True):
                if case in planned:
                    yield table, case._replace(wall=wall), metric, before, after


def _sweep(plan: RunSize) -> Iterator[tuple[Experiment, Autoencoder]]:
    """Each mapping at each size and, at 500 nodes, in the paper's form with no dual variable."""
    for case, mapping in product((Walking(), Standing()), get_args(Activation)):
        network = replace(network_for(plan, case), mapping=mapping)
        yield from ((case, replace(network, hidden=count)) for count in plan.hidden_counts)
        yield case, replace(network, hidden=500, dual=False)


def _before_and_after(plan: RunSize, mixed: Experiment, walls: list[str]) -> Any:
    """The first held-out image through each wall, corrected by the one model for all of them."""
    training = mixed.split(plan, held_out=True)[0]
    network = network_for(plan, mixed).fit(training.wall, training.clear)
    rows = []
    for wall in walls:
        test = mixed._replace(wall=wall).split(plan, held_out=True)[1]
        images = test.clear[0], test.wall[0], network.predict(test.wall[:1])[0]
        rows.append([*zip(("free space", wall.replace("_", " "), "denoised"), images, strict=True)])
    return image_sheet(rows)
