"""The `twlive-train` command, whose subcommands are this package's modules, and their options."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from twlive.cli.app import launch_group


class _Files(NamedTuple):
    wall: Path
    clear: Path


def _option(summary: str) -> Any:
    return typer.Option(
        help=f"{summary} Repeatable.",
        metavar="WALL CLEAR",
        parser=lambda names: _Files(*map(Path, names)),
    )


PairOption = Annotated[list[_Files] | None, _option("Two files whose frames match one to one.")]
PoseOption = Annotated[
    list[_Files] | None, _option("One still pose, recorded twice at any lengths.")
]


def main() -> None:
    launch_group(__name__, "Simulate signals, fit denoisers and score them.")
