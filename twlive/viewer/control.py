"""The page's requests to a daemon. They go by its control socket, with this user's rights."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from twlive.config.drawing import as_toml, checked
from twlive.config.settings import HISTORY_FILES, Config
from twlive.config.state import owners
from twlive.errors import UserError
from twlive.room.history import report
from twlive.service.control import address
from twlive.service.control.client import NoDaemonError, ask, converse
from twlive.stream.endpoints import DEFAULT_ENDPOINT

_PATIENCE_S = 10.0
_Milliseconds = Annotated[int, Field(gt=-9 * 10**12, lt=9 * 10**12)]
"""As nanoseconds, they must fit in 64 bits."""


class Daemon(NamedTuple):
    """As a stream's status names it."""

    control: str | None
    stream: str | None
    """None while it is not running."""
    history: Path | None


class _Change(BaseModel):
    plan: object
    revision: str | None = None
    """Of the room that was changed."""


class _Period(BaseModel):
    since_ms: _Milliseconds
    until_ms: _Milliseconds
    time_zone: str | None = None


def save_room(daemon: Daemon | None, wish: object) -> str:
    """A room that cannot be saved still comes back as TOML. One that is not valid is refused."""
    change = _Change.model_validate(wish)
    answer: dict[str, object] = {"toml": as_toml(checked(change.plan))}
    try:
        answer |= ask(_socket(daemon), {"command": "room", **dict(change)}, timeout_s=_PATIENCE_S)
    except UserError as error:
        answer["refusal"] = str(error)
    return json.dumps(answer)


def look_back(daemon: Daemon | None, wish: object) -> str:
    """While the daemon is stopped its file is read, if this user may."""
    window = _Period.model_validate(wish)
    since_ns, until_ns = window.since_ms * 10**6, window.until_ms * 10**6
    if daemon and not daemon.stream and daemon.history:
        return json.dumps(report.look_back(daemon.history, since_ns, until_ns, window.time_zone))
    times = {"since_ns": since_ns, "until_ns": until_ns, "time_zone": window.time_zone}
    _, answer = next(converse(_socket(daemon), {"command": "history", **times}, b"", _PATIENCE_S))
    return answer.decode()


def stored_history(endpoint: str, named: str | None) -> Path | None:
    """The file that a status has `named`, or else that of the one daemon that published there.

    A port may be a tunnel's, so its status is believed only if the folder's owner has that port.
    """
    found = [
        folder / name
        for kind, name in HISTORY_FILES.items()
        for folder, owner in owners(
            Path(named).parent if named else Config().state_dir, kind
        ).items()
        if endpoint in (owner.endpoint, DEFAULT_ENDPOINT)
    ]
    paths = [Path(named)] if named and not endpoint.startswith("tcp:") else found
    readable = [path for path in paths if os.access(path, os.R_OK)]
    return readable[0] if len(readable) == 1 else None


def _socket(daemon: Daemon | None) -> Path:
    """Through a tunnel, a status can name a socket at which this machine has another daemon."""
    if daemon and not daemon.stream:
        raise UserError("the daemon is not running. This page will carry on once it is.")
    if daemon and daemon.control:
        path = address.parse(daemon.control)
        with suppress(NoDaemonError):
            status = ask(path, {"command": "status"}, timeout_s=_PATIENCE_S)
            if status.get("stream") == daemon.stream:
                return path
    raise UserError("only a viewer on the same machine as a running daemon can reach it.")
