"""`twlive-train evaluate`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from twlive.cli.train_options import Pairs, Poses
from twlive.errors import UserError
from twlive.extras import require

log = logging.getLogger(__name__)


def command(
    model: Annotated[str, typer.Option(help="A model file, or shipped or paper.")] = "shipped",
    pair: Pairs = None,
    pose: Poses = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for scores.json and sheet.png.")
    ] = Path("evaluation"),
    scenes: Annotated[int, typer.Option(min=4, max=5000, help="Per case and seed.")] = 200,
    seeds: Annotated[int, typer.Option(min=1, max=20, help="How many runs of the suite.")] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Score a model beside its controls, on your files or else on the simulated suite."""
    require("train", "Scoring a model")
    from twlive.atomic import replacing
    from twlive.denoise.store import load_model
    from twlive.training.evaluation import evaluate_files, evaluate_suite
    from twlive.training.recorded import read_examples
    from twlive.training.report import SCORES, draw_sheet, tables

    chosen, paper = load_model(model), load_model("paper")
    if pair or pose:
        blank, examples = read_examples(pair or [], pose or [])
        if misfit := chosen.misfit(blank.sensor, blank.imaging):
            raise UserError(f"the model does not fit these files: {misfit}. Name another.")
    output.mkdir(parents=True, exist_ok=True)
    if pair or pose:
        evaluation = evaluate_files(chosen, paper, examples)
    else:
        evaluation = evaluate_suite(chosen, paper, scenes, seeds)
    summary = evaluation.summary()
    text = json.dumps(summary, indent=1)
    with replacing(output / "scores.json", SCORES) as file:
        file.write(text.encode())
    draw_sheet(evaluation, output / "sheet.png")
    print(text if as_json else tables(summary))
    log.info("Wrote scores.json and sheet.png in %s", output)
