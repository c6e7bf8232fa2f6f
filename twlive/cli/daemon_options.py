"""How the commands that talk to a running daemon are told which one."""

import os
from pathlib import Path
from typing import Annotated

import typer

from twlive.service.control import address

Control = Annotated[
    str | None,
    typer.Option(
        metavar="ipc://PATH",
        help="The daemon's control socket. By default, that of the one daemon that is running.",
    ),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(metavar="F", help="The daemon's config file, if it names the control socket."),
]


def control_socket(control: str | None, config: Path | None) -> Path:
    if control is not None:
        return address.parse(control)
    if config is None and (running := address.running_socket()):
        return running
    # Only now, because pydantic takes longer to import than all the rest of `twlive status`.
    from twlive.config.file import DEFAULT_FILE, load_config

    named = load_config(config).control if config or os.access(DEFAULT_FILE, os.R_OK) else None
    return address.parse(named) if named else address.running_socket() or address.service_socket()
