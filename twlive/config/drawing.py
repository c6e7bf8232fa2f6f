"""A room that is drawn on the page. It is checked and kept as a `[room]` table like any other."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from twlive.config.file import explain, read_toml
from twlive.config.room import RoomConfig
from twlive.config.sensor import FARTHEST_M
from twlive.errors import UserError
from twlive.room.plan import Room, Zone


def checked(plan: object, range_m: float = FARTHEST_M) -> Room:
    """The room of a `plan` as the status gives it, if a config could hold it."""
    try:
        room = TypeAdapter(Room).validate_python(plan)
    except ValidationError as error:
        raise UserError("this is not a room's plan. Load the page again.") from error
    for areas in (room.zones, room.exclude):
        if len({area.name for area in areas}) < len(areas):
            raise UserError("two areas have the same name. Give one another.")
    return _room_of(_table(room), range_m)


def read_drawing(path: Path) -> Room:
    return _room_of(read_toml(path).get("room"), FARTHEST_M, origin=f"{path}: ")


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
    return {
        area.name: area.outline_m
        if area.hold_s is None
        else {"outline_m": area.outline_m, "hold_s": area.hold_s}
        for area in areas
    }


def _room_of(table: object, range_m: float, origin: str = "") -> Room:
    try:
        config = RoomConfig.model_validate(table)
        config.check_within(range_m, "Move it nearer")
    except ValidationError as error:
        first = error.errors()[0]
        first["loc"] = "room", *first["loc"]
        raise UserError(origin + explain(first)) from error
    except ValueError as error:
        raise UserError(f"{origin}{error}.") from error
    return config.room()


def _toml(value: object) -> str:
    """JSON's numbers, lists and strings are TOML too, once DEL is escaped."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
