"""`twlive-train export`."""

from pathlib import Path
from typing import Annotated

import typer

from twlive.errors import UserError


def command(
    model: Annotated[str, typer.Argument(help="A file from `fit --images`, or `paper`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="An .npz or .mat file.")],
) -> None:
    """Write a plain model's W1, b1, W2, b2 and mapping, for NumPy or MATLAB."""
    from twlive.denoise.correction import PlainCorrection
    from twlive.denoise.store import load_model
    from twlive.files.named_arrays import write_arrays
    from twlive.training.autoencoder import full_weights

    plain = load_model(model, of_any_shape=True).correction
    if not isinstance(plain, PlainCorrection):
        raise UserError(
            f"{model} is several networks, and no plain one. Name `paper`, or a model from "
            "`twlive-train fit --images`."
        )
    write_arrays(output, {**full_weights(plain.network), "mapping": plain.network.activation})
    print(output)
