"""Reading the config file, and saying what is wrong with it."""

import difflib
import os
import re
import tomllib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from twlive.config.settings import KEYS, MODELS, SOURCES, TABLES, Config
from twlive.config.table import Table, expanded
from twlive.errors import UserError, trying_to
from twlive.support.sockets import SERVICE_CONFIG

T = TypeVar("T", bound=Table)
DEFAULT_FILE = SERVICE_CONFIG
MAX_FILE_BYTES = 65_536
_POINTS = ("room.sensor_m", "room.walls_m", "room.zones.", "room.exclude.")


def load_config(path: Path | None, **flags: object) -> Config:
    """The file's settings, or the default file's where it exists. A flag of None was not given."""
    if path is None and os.access(DEFAULT_FILE, os.F_OK):
        path = DEFAULT_FILE
    settings = read_toml(path) if path else {}
    given = {key: value for key, value in flags.items() if value is not None}
    given = {k: v.absolute() if isinstance(v, Path) else v for k, v in given.items()}
    is_default = path and path.resolve() == DEFAULT_FILE.resolve()
    is_sensors = is_default and settings.get("source", "walabot") == "walabot"
    if is_sensors and given.get("source", "walabot") != "walabot":
        # A simulation or a replay borrows the sensor's settings, but not its sockets or its files.
        kept_back = {"endpoint", "control", "record", "history"}
        kept_back |= set() if "endpoint" in given else {"curve"}
        settings = {key: value for key, value in settings.items() if key not in kept_back}
    config = validated(Config, settings | given, path, flags=given)
    return config.read_from(path)


def validated(
    table: type[T], values: Mapping[str, object], path: Path | None, flags: Container[object] = ()
) -> T:
    """A mistake is blamed on the file at `path`, unless its key is among the command's `flags`."""
    try:
        return table.model_validate(values, context=path and path.parent)
    except ValidationError as error:
        # A mistyped key often explains the other complaints, such as a missing one.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        origin = path if path and first["loc"][0] not in flags else "the command line"
        raise UserError(f"{origin}: {_explain(first)}") from error


def read_toml(path: Path) -> dict[str, Any]:
    with trying_to(f"read {path}", "Check its name, and who may read it."), path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES} bytes. Name a TOML config file.")
    try:
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}. Fix it there.") from error
    for key, names in (("source", SOURCES), ("model", MODELS)):
        if isinstance(value := settings.get(key), str) and value:
            is_name = value.lower() in names
            settings[key] = (
                value.lower() if is_name else str(path.parent.absolute() / expanded(value))
            )
    return settings


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown key {key!r}. The nearest is {_nearest(key)!r}."
    if error["type"] in ("missing", "too_long", "tuple_type") and key.startswith(_POINTS):
        return f"{key} is not as it should be: a point is [x, z], and an outline a list of points."
    if key == "stages":
        return "each of the stages needs a [[stages]] of its own, in double brackets."
    if error["type"] == "missing":
        return f"{key} is missing. Add it."
    if error["type"] == "model_type":
        return f"{key} is a table. Write [{key}], with its keys on the lines below."
    demand = error["msg"].removeprefix("Value error, ")
    demand = re.sub(r"^[A-Z]\w+ should", "it should", demand)
    if error["type"] == "float_type" and isinstance(error["input"], str):
        demand += ", without quotes"
    if key in TABLES:
        return f"in [{key}], {demand}."
    return f"{key} is {error['input']!r:.80}, but {demand}."


def _nearest(wrong: str) -> str:
    """The known key most like `wrong`, which may also stand in the wrong table."""

    def likeness(key: str) -> float:
        whole = difflib.SequenceMatcher(None, wrong.lower(), key).ratio()
        last = difflib.SequenceMatcher(None, wrong.lower().split(".")[-1], key.split(".")[-1])
        return whole + 2 * last.ratio()

    return max((*KEYS, *TABLES), key=likeness)
