"""`twlive-train fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from twlive.atomic import check_output
from twlive.cli.train_options import Pairs, Poses
from twlive.errors import UserError
from twlive.kinds import MODEL


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    pair: Pairs = None,
    pose: Poses = None,
    start: Annotated[
        str, typer.Option(help="Whose general correction to build on: shipped, none or a file.")
    ] = "shipped",
) -> None:
    """Fit a model to your own wall, from files recorded with and without it."""
    from twlive.denoise.store import load_model, save_model
    from twlive.training.recorded import read_examples
    from twlive.training.report import markdown_table
    from twlive.training.scoring import Rivals, Trial
    from twlive.training.site import WORTHWHILE, fit_site

    pairs, poses = pair or [], pose or []
    check_output(output, MODEL)
    base = None if start == "none" else load_model(start)
    blank, examples = read_examples(pairs, poses)
    if base and start != "shipped" and (misfit := base.misfit(blank.sensor, blank.imaging)):
        raise UserError(f"the model {start} does not fit these files: {misfit}. Leave --start out.")
    model, training, test = fit_site(blank, examples, base)

    test = test[:: -(-len(test) // 2000)]
    errors = Trial(model, Rivals.fitted_to(training, model, None), test).errors()
    names = {"input": "before", "model": "after"}
    rows = [[names.get(name, name), f"{error:.4f}"] for name, error in errors.items()]
    print(markdown_table([["answer", f"NMSE on {len(test)} held-out frames"], *rows]))
    before, after = errors["input"], errors["model"]
    if not after < WORTHWHILE * before:
        raise UserError(
            f"the model does not beat doing nothing (NMSE {before:.4f} before, {after:.4f} after), "
            f"so {output} was not written. The wall may be too mild to mend; if it is not, record "
            "more poses and repeat each more closely."
        )
    save_model(replace(model, scores={"nmse": errors}), output)
    kept = "; ".join(model.recipe["kept"])
    print(f"\nWrote {output}: NMSE {1 - after / before:.0%} lower, by {kept}.")
