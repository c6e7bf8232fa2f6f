"""The options that `view`, `track` and `mqtt` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twlive.errors import UserError

if TYPE_CHECKING:
    from twlive.stream import ClientKeys

Endpoints = Annotated[
    list[str] | None,
    typer.Option(
        "--endpoint",
        metavar="E",
        help="Where a daemon publishes. Repeat for each sensor. [default: local, this machine's]",
    ),
]
Key = Annotated[
    Path | None, typer.Option(metavar="FILE", help="This subscriber's .key_secret file, for CURVE.")
]
ServerKey = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="The daemon's .key file: one, or one for each endpoint."),
]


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
