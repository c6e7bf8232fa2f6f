"""`twlive-train reproduce`"""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from twlive.support.atomic import make_folder
from twlive.support.extras import require


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the tables and pictures.")
    ] = Path("twlive-paper"),
    quick: Annotated[
        bool, typer.Option("--quick", help="A reduced version of every table, in a few minutes.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not Markdown.")] = False,
) -> None:
    """Redo the paper's tables II, III, IV and VI on simulated data, beside controls.

    It also draws the field maps, images before and after denoising, and sweeps of the network's
    size. An interrupted run resumes when the same command is given again.
    """
    require("train", "Reproducing the paper")
    make_folder(output, "Name another with -o.")
    from twlive.paper.experiments import reproduce
    from twlive.paper.plan import FULL, QUICK
    from twlive.paper.report import markdown

    results = reproduce(output, QUICK if quick else FULL)
    print(json.dumps(results) if as_json else markdown(results))
    logging.getLogger(__name__).info("the tables and pictures are in %s", output)
