"""A room that is drawn on the page. It is checked and kept as a `[room]` table like any other."""

import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from twlive.config.file import read_toml, validated
from twlive.config.room import RoomConfig
from twlive.config.sensor import FARTHEST_M
from twlive.config.state import store
from twlive.config.table import Table
from twlive.errors import UserError
from twlive.room.plan import Room, Zone

log = logging.getLogger(__name__)


def checked(plan: object, range_m: float = FARTHEST_M) -> Room:
    """The room of a `plan` as the status gives it, if a config could hold it."""
    try:
        room = TypeAdapter(Room).validate_python(plan)
    except ValidationError as error:
        raise UserError("this is not a room's plan. Load the page again.") from error
    for areas in (room.zones, room.exclude):
        if len({area.name for area in areas}) < len(areas):
            raise UserError("two areas have the same name. Give one another.")
    try:
        config = RoomConfig.model_validate(_table(room))
        config.check_within(range_m, "Move it nearer")
    except ValidationError as error:
        raise UserError(_in_the_pages_words(error.errors()[0])) from error
    except ValueError as error:
        raise UserError(f"{error}.") from error
    return config.room()


def _in_the_pages_words(error: ErrorDetails) -> str:
    """The cause, without the config's keys and without its advice on how to type a room."""
    cause = error["msg"].removeprefix("Value error, ").rsplit(". ", 1)[0]
    match error["loc"]:
        case ("zones" | "exclude", name, *_):
            cause = f"{name!r} cannot be used: {cause}"
        case ("walls_m", *_):
            cause = f"the walls cannot be used: {cause}"
    return f"{cause}. Change it, or press Undo."


def revision(room: Room | None) -> str:
    """It depends on the room alone, so it still holds after a restart."""
    return hashlib.sha256(as_toml(room or Room()).encode()).hexdigest()[:12]


class _Drawing(Table):
    room: RoomConfig


def read_drawing(path: Path) -> Room:
    return validated(_Drawing, read_toml(path), path).room.room()


class RoomFile:
    """The file that holds a drawn room. Its owner may also edit it by hand, at any time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None
        """Why it cannot be read."""
        self._known: tuple[int, ...] | None = None

    def read_if_changed(self) -> Room | None:
        if (version := self._version()) == self._known:
            return None
        self._known, self.fault = version, None
        try:
            return None if version is None else read_drawing(self.path)
        except UserError as error:
            self.fault = f"The drawn room cannot be read: {error}"
            log.warning("%s", self.fault)
            return None

    def write(self, room: Room) -> None:
        """A file that has not been read is someone's work, so it is kept under another name."""
        is_unread = (version := self._version()) != self._known
        aside = self.path.with_suffix(f".{version[0]}.toml") if version and is_unread else None
        store(self.path, as_toml(room).encode(), aside)
        self._known = self._version()

    def _version(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:  # reading it gives the cause
            return ()
        return found.st_ctime_ns, found.st_size, found.st_ino


def as_toml(room: Room) -> str:
    table = _table(room)
    sections = {"room.zones": table.pop("zones"), "room.exclude": table.pop("exclude")}
    lines = ["[room]", *(f"{key} = {_toml(value)}" for key, value in table.items())]
    for section, areas in sections.items():
        if isinstance(areas, dict) and areas:
            lines += ["", f"[{section}]", *(f"{_toml(k)} = {_toml(v)}" for k, v in areas.items())]
    return "\n".join(lines) + "\n"


def _table(room: Room) -> dict[str, object]:
    pose = room.sensor
    table = {
        "sensor_m": pose.place_m,
        "height_m": pose.height_m,
        "heading_deg": pose.heading_deg,
        "tilt_deg": pose.tilt_deg,
        "walls_m": room.walls_m or None,
        "hold_s": room.hold_s,
        "zones": _areas(room.zones),
        "exclude": _areas(room.exclude),
    }
    return {key: value for key, value in table.items() if value is not None}


def _areas(areas: Sequence[Zone]) -> dict[str, object]:
    """One that has nothing but its outline is written as that alone."""
    tables: dict[str, object] = {}
    for area in areas:
        options = {"hold_s": area.hold_s, "above_floor": area.above_floor or None}
        given = {key: value for key, value in options.items() if value is not None}
        tables[area.name] = {"outline_m": area.outline_m, **given} if given else area.outline_m
    return tables


def _toml(value: object) -> str:
    """JSON's numbers, lists and strings are TOML too, once DEL is escaped."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
