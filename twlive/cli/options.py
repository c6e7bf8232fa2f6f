"""The options that several commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from twlive.cli.moments import seconds
from twlive.errors import UserError
from twlive.service.control import address

if TYPE_CHECKING:
    from twlive.stream import ClientKeys

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Frames = Annotated[int | None, Option(metavar="N", min=1, help="Stop after this many frames.")]
Port = Annotated[
    int, Option(metavar="N", min=0, max=65535, help="The page's port on 127.0.0.1; 0 takes any.")
]
File = Annotated[
    list[Path],
    Argument(
        metavar="FILE",
        help="A recording, a capture file or a table such as a CSV. A take of several files is "
        "named by their folder, or by all of them.",
    ),
]
Background = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="The empty scene, where FILE holds none: a file like it, or a folder of them. "
        "By default, a folder's own `background`.",
    ),
]
CalibrationFile = Annotated[
    Path | None,
    Option(metavar="CAL", help="The array's correction. FILE keeps its own background."),
]
ModelName = Annotated[
    str | None, Option(metavar="M", help="A model file, or `shipped` or `paper`.")
]
ReplayConfig = Annotated[
    Path | None,
    Option(
        metavar="F",
        help="A TOML file for the name, endpoint, model, keys, mounting, imaging and room.",
    ),
]
DaemonConfig = Annotated[
    Path | None,
    Option(metavar="F", help="The daemon's TOML file. [default: /etc/twlive/config.toml, if any]"),
]
Publish = Annotated[
    str | None, Option(metavar="E", help="Where to publish, besides the private socket.")
]
Control = Annotated[
    str | None,
    Option(
        metavar="ipc://PATH",
        help="The daemon's control socket. By default, that of the one daemon that is running.",
    ),
]
Endpoints = Annotated[
    list[str] | None,
    Option(
        "--endpoint",
        metavar="E",
        help="Where a daemon publishes. Repeat for each sensor. [default: local, this machine's]",
    ),
]
Key = Annotated[
    Path | None, Option(metavar="FILE", help="This subscriber's .key_secret file, for CURVE.")
]
ServerKey = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="The daemon's .key file: one, or one for each endpoint."),
]


def in_seconds(summary: str) -> Any:
    """An option that takes 90, 5m or 1h30m."""
    return Option(metavar="S", parser=seconds, help=summary)


def connections(
    endpoints: list[str] | None, key: Path | None, server_keys: list[Path] | None
) -> tuple[list[str], dict[str, "ClientKeys"]]:
    """The endpoints, and the keys of each."""
    from twlive.stream import DEFAULT_ENDPOINT, load_client_keys

    endpoints = endpoints or [DEFAULT_ENDPOINT]
    if not key and not server_keys:
        return endpoints, {}
    if not key or not server_keys or len(server_keys) not in (1, len(endpoints)):
        raise UserError(
            "CURVE needs --key, and --server-key either once or once for each --endpoint."
        )
    servers = server_keys * (len(endpoints) // len(server_keys))
    return endpoints, {
        endpoint: load_client_keys(key, server)
        for endpoint, server in zip(endpoints, servers, strict=True)
    }


def control_socket(control: str | None, config: Path | None) -> Path:
    if control is not None:
        return address.parse(control)
    if config is None and (running := address.running_socket()):
        return running
    # Only now, because pydantic takes longer to import than all the rest of `twlive status`.
    from twlive.config.file import DEFAULT_FILE, load_config

    named = load_config(config).control if config or os.access(DEFAULT_FILE, os.R_OK) else None
    return address.parse(named) if named else address.running_socket() or address.service_socket()
