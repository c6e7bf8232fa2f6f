"""`twlive-train build`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from twlive.support.atomic import check_output
from twlive.support.kinds import MODEL


def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    plain: Annotated[bool, typer.Option("--plain", help="The paper's autoencoder.")] = False,
    scenes: Annotated[
        int | None, typer.Option(min=1000, max=500_000, help="185,600, or 24,000 with --plain.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Rebuild a built-in model from simulated scenes."""
    from twlive.denoise.store import save_model
    from twlive.training.general import Curriculum, fit_general, fit_plain

    check_output(output, MODEL)
    curriculum = Curriculum(scenes or (24_000 if plain else 185_600), seed)
    model = fit_plain(curriculum) if plain else fit_general(curriculum)
    options = f"{'--plain ' * plain}--scenes {curriculum.scenes} --seed {seed}"
    recipe = {"command": f"twlive-train build {options}", **model.recipe}
    save_model(replace(model, recipe=recipe), output)
    print(f"Wrote {output}. Score it with `twlive-train evaluate --model {output}`.")
