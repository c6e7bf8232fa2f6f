"""`twlive-train build`."""

from pathlib import Path
from typing import Annotated

import typer

from twlive.support.atomic import check_output
from twlive.support.kinds import MODEL


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    plain: Annotated[bool, typer.Option("--plain", help="The paper's autoencoder.")] = False,
    scenes: Annotated[
        int | None, typer.Option(min=1000, max=500_000, help="136,000, or 24,000 with --plain.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Rebuild a built-in model from simulated scenes."""
    from twlive.denoise.store import save_model
    from twlive.training.general import Recipe, fit_general, fit_plain

    check_output(output, MODEL)
    recipe = Recipe(scenes or (24_000 if plain else Recipe.scenes), seed)
    model = fit_plain(recipe) if plain else fit_general(recipe)
    save_model(model, output)
    print(f"Wrote {output}. Score it with `twlive-train evaluate --model {output}`.")
