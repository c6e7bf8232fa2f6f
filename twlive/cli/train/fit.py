"""`twlive-train fit`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from twlive.cli.train_options import Pairs, Poses
from twlive.errors import UserError
from twlive.support.atomic import check_output
from twlive.support.kinds import MODEL

log = logging.getLogger(__name__)


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    pair: Pairs = None,
    pose: Poses = None,
    start: Annotated[
        str, typer.Option(help="Whose correction to build on: shipped, none or a file.")
    ] = "shipped",
) -> None:
    """Fit a model to your own wall, from files recorded with and without it."""
    from twlive.denoise.chips import ChipCorrection
    from twlive.denoise.store import load_model, save_model
    from twlive.training.recorded import read_examples
    from twlive.training.site import fit_site
    from twlive.training.verdict import Verdict

    pairs, poses = pair or [], pose or []
    check_output(output, MODEL)
    shipped, base = load_model("shipped"), None if start == "none" else load_model(start)
    blank, examples = read_examples(pairs, poses)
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
