"""`twlive-train detector`."""

from pathlib import Path
from typing import Annotated

import typer

from twlive.support.atomic import check_output
from twlive.support.extras import require


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file of weights to write.")],
    scale: Annotated[float, typer.Option(min=0, max=10, help="The share of the rounds.")] = 1.0,
    start: Annotated[Path | None, typer.Option(help="Weights to train on from.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="It fixes the takes that are drawn.")] = 0,
) -> None:
    """Rebuild the networks that find people and their breathing rates."""
    require("detector", "Training the detector")
    from twlive.training.people.build import RECIPE, WEIGHTS, build

    check_output(output, WEIGHTS)
    build(output, RECIPE._replace(rounds=max(round(RECIPE.rounds * scale), 1), seed=seed), start)
    print(f"Wrote {output}. twlive uses it once it replaces models/people.safetensors.")
