"""Every table, sweep and picture of the paper, as resumable steps."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, get_args

from twlive.denoise.network import Activation
from twlive.paper import pictures, published
from twlive.paper.pairs import PANELS, Pairs, Simulated
from twlive.paper.plan import HEADLINE_FRAMES, RunSize
from twlive.paper.report import Results, markdown
from twlive.paper.trials import timed_trial, trial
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

_NETWORKS = {
    Walking: Autoencoder(500, "linear", coupling=1.0),
    Standing: Autoencoder(1500, "sigmoid", coupling=1.0),
}
"""The paper's. It has no ridge terms, and ours were not tuned on any table."""
_BESIDE_PIXELS = {Walking: 27, Standing: 5}
"""About 0.8 m."""


def reproduce(folder: Path, plan: RunSize) -> Results:
    """Write the results and pictures to `folder`. Fits that were done before are not repeated."""
    data, results = Simulated(plan), Results()
    results_file, tables_file = (
        folder / f"{plan.prefix}{n}" for n in ("results.json", "tables.md")
    )
    check_output(results_file, _RESULTS)
    check_output(tables_file, _TABLES)

    @cache
    def scores(case: Case, split: str) -> Any:
        arguments = _network(plan, case), _BESIDE_PIXELS[type(case)]
        name = f"{case}, {split}"
        return resumable(name, plan, lambda: trial(*case.split(data, SPLITS[split]), *arguments))

    for table, case, metric, before, after in _cells(plan):
        row = {**case._asdict(), "metric": metric, "paper": {"before": before, "after": after}}
        results.setdefault(table, []).append(row | {s: scores(case, s)[metric] for s in SPLITS})
    results["checks"] = [
        {"case": str(case), **scores(case, "seen")["checks"]}
        for case in (Walking(), Walking("reinforced", "mixed"), Standing())
    ]
    results["sweep"] = [_swept(data, *point) for point in _sweep(plan)]
    with replacing(results_file, _RESULTS, mode=0o644) as file:
        file.write(json.dumps(results, indent=1).encode())
    with replacing(tables_file, _TABLES, mode=0o644) as file:
        file.write(markdown(results).encode())

    log.info("drawing the pictures")
    figures = {
        "fields": pictures.field_maps(data),
        "walking": _before_and_after(data, Walking(), list(WALLS)),
        "standing": _before_and_after(data, Standing(), list(PANELS)),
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


def _cells(plan: RunSize) -> Iterator[tuple[str, Case, str, float, float]]:
    """The published cells that `plan` runs: the table, case and metric, before and after."""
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
                    yield table, case._replace(wall=wall), metric, before, after


def _sweep(plan: RunSize) -> Iterator[tuple[Case, Autoencoder]]:
    """Each mapping at each size and, at 500 nodes, in the paper's form with no dual variable."""
    for case, mapping in product((Walking(), Standing()), get_args(Activation)):
        network = replace(_network(plan, case), mapping=mapping)
        yield from ((case, replace(network, hidden=count)) for count in plan.hidden_counts)
        yield case, replace(network, hidden=500, dual=False)


def _swept(data: Simulated, case: Case, network: Autoencoder) -> dict[str, Any]:
    row = {"activation": network.mapping, "hidden": network.hidden, "dual": network.dual}
    name = f"{case}, {row}"
    timed = resumable(name, data.plan, lambda: timed_trial(*case.split(data, False), network))
    return {"images": type(case).__name__.lower(), **row, **timed}


def _network(plan: RunSize, case: Case) -> Autoencoder:
    return replace(_NETWORKS[type(case)], iterations=plan.iterations)


def _before_and_after(data: Simulated, mixed: Case, walls: list[str]) -> Any:
    """The first held-out image through each wall, corrected by the one model for all of them."""
    training = mixed.split(data, held_out=True)[0]
    network = _network(data.plan, mixed).fit(training.wall, training.clear)
    rows = []
    for wall in walls:
        test = mixed._replace(wall=wall).split(data, held_out=True)[1]
        images = test.clear[0], test.wall[0], network.predict(test.wall[:1])[0]
        rows.append([*zip(("free space", wall.replace("_", " "), "denoised"), images, strict=True)])
    return image_sheet(rows)
