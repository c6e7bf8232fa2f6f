"""What the commands that read a file share: its arguments."""

import signal
from pathlib import Path
from typing import Annotated

import typer

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="A recording, a capture file, a wide CSV or a folder of wide CSVs."
    ),
]
Background = Annotated[
    Path | None,
    typer.Option(
        help="For CSVs: a wide CSV of the empty scene, or a folder of them. "
        "By default, the folder's own `background` folder."
    ),
]


def unwind_on_sigterm() -> None:
    """Treat SIGTERM as Ctrl-C, so that a half-written output is removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
