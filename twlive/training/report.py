"""An evaluation as tables and as a sheet of pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from twlive.support.atomic import replacing
from twlive.support.kinds import Kind
from twlive.training.evaluation import Batch
from twlive.training.intervals import Estimate
from twlive.training.metrics import to_peak
from twlive.training.scoring import INPUT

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
    "unfamiliar": "Share of frames that were out of distribution, and passed through",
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
                + [_cell(case[measure].get(name), measure, name in uncertain) for name in names]
                for label, case in cases.items()
            ]
            parts += [title, markdown_table([["case", "takes", "frames", *names], *rows])]
    return "\n\n".join(parts)


def _cell(score: dict[str, float] | None, measure: str, with_interval: bool) -> str:
    if not score:
        return ""
    found = Estimate(score["mean"], score["spread"], score["interval"] if with_interval else None)
    return found.text(4 if measure in ("false_frames", "change", "erased") else 3)


def draw_sheet(batches: Sequence[Batch], title: str, path: Path) -> None:
    """Wall, clean and truth for each case's median frame, and for the one that was harmed most."""
    from matplotlib.figure import Figure

    pairs = {batch.case: batch.samples for batch in batches if batch.samples}
    figure = Figure(figsize=(11, 0.9 + 1.5 * len(pairs)), layout="constrained")
    figure.suptitle(f"{title}: NMSE before → after")
    halves = figure.subfigures(1, 2, squeeze=False)[0]
    kinds = zip(("Median frame", "Worst frame"), zip(*pairs.values(), strict=True), strict=True)
    for half, (heading, samples) in zip(halves, kinds, strict=True):
        half.suptitle(heading)
        grid = half.subplots(len(samples), 3, sharex=True, sharey=True, squeeze=False)
        for row, sample in zip(grid, samples, strict=True):
            row[0].set_ylabel(sample.title)
            for axes, image in zip(row, sample[1:], strict=True):
                axes.imshow(to_peak(image), "inferno", vmax=1, extent=(-92.5, 92.5, -91, 91))
                axes.set(xlim=(-70, 70), ylim=(-60, 60))
        for axes, name in zip(grid[0], ("wall", "clean", "truth"), strict=True):
            axes.set_title(name)
        grid[-1, 1].set_xlabel("azimuth, degrees (elevation is upward)")
    save_figure(figure, path)


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path, PLOT, mode=0o644) as file:
        figure.savefig(file, format="png", dpi=80)
