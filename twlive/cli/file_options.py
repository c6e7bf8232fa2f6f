"""The options that the commands which read a file share."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE",
        help="A recording, a capture file or a table such as a CSV. A take of several files is "
        "named by their folder, or by all of them.",
    ),
]
Background = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The empty scene, where FILE holds none: a file like it, or a folder of them. "
        "By default, a folder's own `background`.",
    ),
]
CalibrationFile = Annotated[
    Path | None,
    typer.Option(metavar="CAL", help="The array's correction. FILE keeps its own background."),
]
ModelName = Annotated[
    str | None, typer.Option(metavar="M", help="A model file, or `shipped` or `paper`.")
]
ReplayConfig = Annotated[
    Path | None,
    typer.Option(
        metavar="F",
        help="A TOML file for the name, endpoint, model, keys, mounting, imaging and room.",
    ),
]
