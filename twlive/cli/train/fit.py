"""`twlive-train fit`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from twlive.cli.train import PairOption, PoseOption
from twlive.errors import UserError
from twlive.support.atomic import check_output
from twlive.support.extras import require
from twlive.support.kinds import MODEL

log = logging.getLogger(__name__)


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    pair: PairOption = None,
    pose: PoseOption = None,
    start: Annotated[
        str, typer.Option(help="Whose correction to build on: shipped, none or a file.")
    ] = "shipped",
    images: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="WALL CLEAR", help="Fit the paper's network to two arrays of images."),
    ] = None,
    hidden: Annotated[int | None, typer.Option(help="Its hidden nodes. [default: 500]")] = None,
    mapping: Annotated[
        str | None, typer.Option(metavar="linear|tanh|sigmoid", help="Its φ. [default: tanh]")
    ] = None,
    coupling: Annotated[
        float | None, typer.Option("--lambda", help="The paper's λ. [default: 0.03]")
    ] = None,
) -> None:
    """Fit a model to your own wall, from files recorded with and without it, or from images."""
    options = {"hidden": hidden, "mapping": mapping, "coupling": coupling}
    options = {name: value for name, value in options.items() if value is not None}
    if (images and (pair or pose or start != "shipped")) or (options and not images):
        raise UserError(
            "--hidden, --mapping and --lambda go with --images, and --pair, --pose and --start "
            "do not. Leave out one kind."
        )
    check_output(output, MODEL)
    if images:
        require("train", "Scoring a model")
        from twlive.training.own_images import run_experiment

        print(run_experiment(*images, options, output))
        return
    from twlive.denoise.chips import ChipCorrection
    from twlive.denoise.store import load_model, save_model
    from twlive.training.recorded import read_examples
    from twlive.training.site import fit_site
    from twlive.training.verdict import Verdict

    shipped, base = load_model("shipped"), None if start == "none" else load_model(start)
    blank, examples = read_examples(pair or [], pose or [])
    if base and start != "shipped" and (misfit := base.misfit(blank.sensor, blank.imaging)):
        raise UserError(f"the model {start} does not fit these files: {misfit}. Leave --start out.")
    if base and not isinstance(base.correction, ChipCorrection):
        log.warning("%s has no correction of today's kind, so the shipped one is used.", start)
        base = shipped
    fit = fit_site(blank.with_correction_of(base) if base else blank, examples)
    verdict = Verdict(fit, blank.with_correction_of(shipped))
    print(verdict.table())
    if objection := verdict.objection():
        raise UserError(objection)
    scores = {"nmse": {name: error.mean for name, error in verdict.errors.items()}}
    save_model(replace(fit.model, scores=scores), output)
    print(f"\nWrote {output}, with {' and '.join(fit.model.recipe['kept'])}: {verdict.gain()}.")
