"""Scores as tables, and images as a sheet."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from twlive.support.arrays import Reals
from twlive.support.atomic import replacing
from twlive.support.kinds import Kind
from twlive.training.metrics import Estimate, to_peak
from twlive.training.scoring import INPUT

Titled: TypeAlias = tuple[str, Reals]
"""An image with its title."""

PLOT = Kind.starting("a plot", rb"\x89PNG.*Matplotlib")
SCORES = Kind.starting("a table of scores", rb'\{\s*"model":.*"source":')

_TITLES = {
    "nmse": "NMSE against the clear image, each scaled to peak 1",
    "change": "NMSE less the input's, so that above 0 is harm",
    "best_scale_nmse": "NMSE at each answer's best scale",
    "ssim": "SSIM",
    "erased": "Share of people erased",
    "false_frames": "Share of frames that show someone who is not there",
    "found": "Share of people and things with a target within 0.5 m",
    "position_m": "Those targets' error, in metres",
    "extra": "Share of frames with a target too many",
}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Columns line up, so that it reads in a terminal too."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)) for row in rows]
    lines.insert(1, " | ".join("-" * width for width in widths))
    return "\n".join(f"| {line} |" for line in lines)


def tables(summary: dict[str, Any]) -> str:
    """A model that is listed under several names has one column, under the first."""
    first_names: dict[str, str] = {}
    repeats = {n for n, id_ in summary["models"].items() if first_names.setdefault(id_, n) != n}
    ids = ", ".join(f"{name} is {id_}" for id_, name in first_names.items())
    parts = [f"Scores on the {summary['source']}, where {ids}. ± is a 95 % interval over takes."]
    for measure, title in _TITLES.items():
        if cases := {name: case for name, case in summary["cases"].items() if measure in case}:
            answers = dict.fromkeys(name for case in cases.values() for name in case[measure])
            names = [name for name in answers if name not in repeats]
            uncertain = {INPUT, *summary["models"]}
            rows = [
                [label, str(case["takes"]), str(case["frames"])]
                + [_cell(case[measure].get(name), name in uncertain) for name in names]
                for label, case in cases.items()
            ]
            parts += [title, markdown_table([["case", "takes", "frames", *names], *rows])]
    return "\n\n".join(parts)


def _cell(score: dict[str, float] | None, with_interval: bool) -> str:
    if not score:
        return ""
    return str(Estimate(score["mean"], score["interval"] if with_interval else None))


def image_sheet(rows: Sequence[Sequence[Titled]]) -> Any:
    """A matplotlib figure. Each image is scaled to its own peak, as it is when scored."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2 * len(rows[0]), 2.2 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for panel, (title, image) in zip(panels.flat, chain(*rows), strict=True):
        panel.imshow(to_peak(image), "inferno", vmin=0, vmax=1, extent=(-1, 1, -1, 1))
        panel.set(title=title, xticks=[], yticks=[])
    return figure


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path, PLOT, mode=0o644) as file:
        figure.savefig(file, format="png", dpi=80)
