"""The page's errands to a daemon. They go by its control socket, with this user's rights."""

import json
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from twlive.config.drawing import as_toml, checked
from twlive.errors import UserError
from twlive.service.control import address
from twlive.service.control.client import ask, converse

_PATIENCE_S = 10.0


class Daemon(NamedTuple):
    """As a stream's status names it."""

    control: str
    stream: str


class _Change(BaseModel):
    plan: object
    revision: str | None = None
    """Of the room that was changed."""


class _Window(BaseModel):
    since_ms: int
    until_ms: int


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
    window = _Window.model_validate(wish)
    times = {"since_ns": window.since_ms * 10**6, "until_ns": window.until_ms * 10**6}
    request = {"command": "history", **times}
    with converse(_socket(daemon), request, timeout_s=_PATIENCE_S) as replies:
        return next(replies)[1].decode()


def _socket(daemon: Daemon | None) -> Path:
    """Through a tunnel, a status can name a socket at which this machine has another daemon."""
    if daemon:
        path = address.parse(daemon.control)
        if ask(path, {"command": "status"}, timeout_s=_PATIENCE_S).get("stream") == daemon.stream:
            return path
    raise UserError("only a viewer on the same machine as a sensor's daemon can reach it.")
