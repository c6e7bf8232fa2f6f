"""`twlive-train evaluate`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from twlive.cli.train import PairOption, PoseOption
from twlive.errors import UserError
from twlive.support.atomic import check_output, make_folder, replacing
from twlive.support.extras import require

log = logging.getLogger(__name__)


def command(
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model file, or shipped (the default) or paper. Repeat it to compare."),
    ] = None,
    pair: PairOption = None,
    pose: PoseOption = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for scores.json and sheet.png.")
    ] = Path("evaluation"),
    scenes: Annotated[int, typer.Option(min=4, max=5000, help="Per case and seed.")] = 200,
    seeds: Annotated[int, typer.Option(min=1, max=20, help="Multiplies the scenes.")] = 2,
    validation: Annotated[
        bool, typer.Option("--validation", help="Use the scenes that are for choosing designs.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Score a model beside its controls, on your files or else on the simulated suite."""
    require("train", "Scoring a model")
    from twlive.denoise.model import Model
    from twlive.denoise.store import BUILT_IN, load_model
    from twlive.sensor.description import WALABOT_PRO
    from twlive.training.evaluation import MODEL, SHIPPED, evaluate_files, evaluate_suite, summarise
    from twlive.training.recorded import read_examples
    from twlive.training.report import PLOT, SCORES, image_sheet, save_figure, tables
    from twlive.training.suite import SCENES_PER_SITE
    from twlive.training.synthetic import Split

    first, *others = map(load_model, dict.fromkeys(model or [SHIPPED]))
    models = {MODEL: first} | {f"{MODEL} {i}": other for i, other in enumerate(others, start=2)}
    stream, what, advice = Model(WALABOT_PRO, first.imaging), "the simulated suite", "Use --pair."
    if pair or pose:
        stream, examples = read_examples(pair or [], pose or [])
        what, advice = "these files", "Name another."
    for named in models.values():
        if misfit := named.misfit(stream.sensor, stream.imaging):
            raise UserError(f"{named.id} does not fit {what}: {misfit}. {advice}")
    for name in BUILT_IN:
        if not load_model(name).misfit(stream.sensor, stream.imaging):
            models[name] = load_model(name)
    make_folder(output, "Name another with -o.")
    check_output(output / "scores.json", SCORES)
    check_output(output / "sheet.png", PLOT)
    if pair or pose:
        source, batches = "files", evaluate_files(models, examples)
    else:
        split: Split = "validation" if validation else "test"
        sites = seeds * -(-scenes // SCENES_PER_SITE)
        source, batches = f"simulated {split} suite", evaluate_suite(models, sites, split)
    ids = {name: each.id for name, each in models.items()}
    summary = {"model": first.id, "models": ids, "source": source, "cases": summarise(batches)}
    text = json.dumps(summary, indent=1)
    with replacing(output / "scores.json", SCORES) as file:
        file.write(text.encode())
    rows = {batch.case: batch.images for batch in batches if batch.images}
    save_figure(image_sheet(list(rows.values())), output / "sheet.png")
    print(text if as_json else tables(summary))
    log.info("Wrote scores.json and sheet.png in %s", output)
