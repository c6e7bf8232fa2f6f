"""An evaluation as tables and as a sheet of pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from twlive.atomic import replacing
from twlive.kinds import Kind
from twlive.training.evaluation import Evaluation
from twlive.training.metrics import to_peak

PLOT = Kind.starting("a plot", rb"\x89PNG.*Matplotlib")
SCORES = Kind.starting("a table of scores", rb'\{\s*"model":.*"cases":')

_TITLES = {
    "nmse": "NMSE against the clear image, each scaled to peak 1",
    "nmse_where_seen": "The same, in frames where the wall lets a target through",
    "best_scale_nmse": "NMSE at each answer's best scale",
    "ssim": "SSIM",
    "bearing_deg": "Error of the image's centroid, in degrees",
    "erased": "Share of frames in which a person was erased",
    "false_frames": "Share of frames that show someone who is not there",
}
_TARGETS = {
    "found": "found",
    "position_m": "median error, m",
    "extra": "frames with extras",
    "unfamiliar": "passed through",
}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Columns line up, so that it reads in a terminal too."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [" | ".join(map(str.ljust, row, widths)) for row in rows]
    lines.insert(1, " | ".join("-" * width for width in widths))
    return "\n".join(f"| {line} |" for line in lines)


def tables(summary: dict[str, Any]) -> str:
    parts = [f"Model {summary['model']} on the {summary['source']}. ± is the deviation of runs."]
    for measure, title in _TITLES.items():
        if cases := {name: case for name, case in summary["cases"].items() if measure in case}:
            names = list(dict.fromkeys(name for case in cases.values() for name in case[measure]))
            rows = [
                [label, str(case["frames"]), *(_cell(case[measure], n, measure) for n in names)]
                for label, case in cases.items()
            ]
            parts += [title, markdown_table([["case", "frames", *names], *rows])]
    rows = [
        [label, *(" → ".join(f"{v['mean']:.3f}" for v in case[key].values()) for key in _TARGETS)]
        for label, case in summary["cases"].items()
        if "found" in case
    ]
    parts += [
        "Targets, from raw → as published",
        markdown_table([["case", *_TARGETS.values()], *rows]),
    ]
    return "\n\n".join(parts)


def _cell(scores: dict[str, dict[str, float]], name: str, measure: str) -> str:
    if name not in scores:
        return ""
    spreads = name in ("input", "model") and scores[name]["spread"] > 0
    digits = {"false_frames": 4, "bearing_deg": 1}.get(measure, 3)
    spread = f" ±{scores[name]['spread']:.{digits}f}" if spreads else ""
    return f"{scores[name]['mean']:.{digits}f}{spread}"


def draw_sheet(evaluation: Evaluation, path: Path) -> None:
    """Wall, clean and truth for each case's median frame, and for the one that was harmed most."""
    from matplotlib.figure import Figure

    cases = list(evaluation.typical)
    figure = Figure(figsize=(11, 0.9 + 1.5 * len(cases)), layout="constrained")
    figure.suptitle(f"{evaluation.model} on the {evaluation.source}: NMSE before → after")
    halves = figure.subfigures(1, 2, squeeze=False)[0]
    kinds = ("Median frame", evaluation.typical), ("Worst frame", evaluation.worst)
    for half, (heading, samples) in zip(halves, kinds, strict=True):
        half.suptitle(heading)
        grid = half.subplots(len(cases), 3, sharex=True, sharey=True, squeeze=False)
        for row, case in zip(grid, cases, strict=True):
            row[0].set_ylabel(samples[case].title)
            for axes, image in zip(row, samples[case][1:], strict=True):
                axes.imshow(to_peak(image), "inferno", vmax=1, extent=(-92.5, 92.5, -91, 91))
                axes.set(xlim=(-70, 70), ylim=(-60, 60))
        for axes, name in zip(grid[0], ("wall", "clean", "truth"), strict=True):
            axes.set_title(name)
        grid[-1, 1].set_xlabel("azimuth, degrees (elevation is upward)")
    with replacing(path, PLOT) as file:
        figure.savefig(file, format="png", dpi=80)
