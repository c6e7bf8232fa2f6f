"""Reading messages, whose sender may be anything. Each field is checked against its annotation."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from inspect import Parameter, signature
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import msgpack
import numpy as np

from twlive.errors import UserError
from twlive.result import IMAGE_SHAPE, Event, EventKind, Occupancy, Target, Track, ZoneCount
from twlive.stream.messages import DTYPE, VERSION
from twlive.support.arrays import Reals

Fields = dict[str, Any]
_Field = tuple[str, Callable[[Any], Any], Any]
"""Its key on the wire, the function that reads its value, and its default."""

MAX_MESSAGE_BYTES = 262_144
"""About ten times a `frame` message."""
MAX_ITEMS = 256
"""In any one array or map."""
MAX_MEASURE = 1e9
"""Beyond any place, speed or level, and beyond a track's age in seconds for thirty years."""
_LENGTHS = {"plan_m": 2, "covariance": 16}
_WIRE_KEYS = {"people": "count"}


class MessageError(UserError):
    """These bytes are not a message that this version can read."""


@dataclass(frozen=True, eq=False)
class Message:
    endpoint: str
    """Where it came from. This tells sensors apart, even two that share a name."""
    sensor: str
    source: str
    """"walabot", "sim" or "replay"."""
    stream: str
    """New at each start of the publisher."""
    time_ns: int
    """Unix time, which can jump."""
    mono_ns: int
    """Never goes back within a stream."""


@dataclass(frozen=True, eq=False)
class ResultMessage(Message):
    """Something that the pipeline made of one trigger."""

    seq: int
    flags: tuple[str, ...]
    model: str


@dataclass(frozen=True, eq=False)
class RawMessage(ResultMessage):
    raw: Reals
    """(91, 37) float32, read-only: amplitude in multiples of the noise floor."""


@dataclass(frozen=True, eq=False)
class CleanMessage(ResultMessage):
    clean: Reals


@dataclass(frozen=True, eq=False)
class TargetsMessage(ResultMessage):
    targets: tuple[Target, ...]
    """Strongest first."""


@dataclass(frozen=True, eq=False)
class FrameMessage(ResultMessage):
    """Those three together."""

    raw: Reals
    clean: Reals
    targets: tuple[Target, ...]


@dataclass(frozen=True, eq=False)
class PointsMessage(ResultMessage):
    points: Reals
    """(n, 4) float32, read-only: each scatterer's x, y and z, and its amplitude in noise floors."""


@dataclass(frozen=True, eq=False)
class StagesMessage(ResultMessage):
    stages: Mapping[str, Any]
    """The map that each of the user's stages publishes, by the stage's `class`."""


@dataclass(frozen=True, eq=False)
class ProfileMessage(ResultMessage):
    profile: Reals
    """(bins,) float32, read-only: each range bin's amplitude in multiples of the noise floor."""
    range_m: Reals
    """(bins,): the axis of `profile`."""


@dataclass(frozen=True, eq=False)
class TracksMessage(ResultMessage):
    tracks: tuple[Track, ...]
    zones: tuple[ZoneCount, ...]
    occupancy: Occupancy = "unknown"
    events: tuple[Event, ...] = ()


@dataclass(frozen=True, eq=False)
class StatusMessage(Message):
    state: str
    fields: Mapping[str, Any]
    """The whole map, as the protocol's page lists it."""


TOPICS: dict[str, type] = {
    "frame": FrameMessage,
    "raw": RawMessage,
    "clean": CleanMessage,
    "targets": TargetsMessage,
    "profile": ProfileMessage,
    "points": PointsMessage,
    "tracks": TracksMessage,
    "stages": StagesMessage,
    "status": StatusMessage,
}


def unpack(message: bytes, endpoint: str = "") -> ResultMessage | StatusMessage:
    """Read a message of any topic, or raise `MessageError`. Unknown fields are let through."""
    if len(message) > MAX_MESSAGE_BYTES:
        raise MessageError(f"a message has {len(message)} bytes, over {MAX_MESSAGE_BYTES}")
    topic, _, body = message.partition(b" ")
    if (name := topic.decode("latin-1")) not in TOPICS:
        raise MessageError(f"a message's topic is none of {', '.join(TOPICS)}")
    try:
        fields = msgpack.unpackb(body, max_array_len=MAX_ITEMS, max_map_len=MAX_ITEMS)
    except (ValueError, OverflowError) as error:
        raise MessageError("a message is not valid msgpack within the limits") from error
    fields = _exactly(dict, "body", fields)
    if (version := _exactly(int, "v", fields.get("v"))) != VERSION:
        raise MessageError(f"a message has version {version}, not {VERSION}. Upgrade twlive")
    attributes = fields | _attributes(name, fields) | {"endpoint": endpoint}
    read: ResultMessage | StatusMessage = _reader(TOPICS[name], "body")(attributes)
    return read


def _attributes(topic: str, fields: Fields) -> Fields:
    """Those that have another name or form on the wire."""
    match topic:
        case "frame":
            return {name: _array(fields, name, IMAGE_SHAPE) for name in ("raw", "clean")}
        case "raw" | "clean":
            return {topic: _array(fields, "data", IMAGE_SHAPE)}
        case "points":
            return {topic: _array(fields, "data", (-1, 4))}
        case "profile":
            profile = _array(fields, "data", (-1,))
            first_m, step_m = (_measure(name, fields.get(name)) for name in ("first_m", "step_m"))
            return {topic: profile, "range_m": first_m + step_m * np.arange(len(profile))}
        case "tracks":
            events = _exactly(list, "events", fields.get("events") or [])
            return {"events": [*filter(_is_known_event, events)]}
    return {"fields": fields}


def _is_known_event(event: object) -> bool:
    return _exactly(dict, "events", event).get("kind") in get_args(EventKind)


@cache
def _reader(hint: Any, name: str) -> Callable[[Any], Any]:
    """A function that turns the value of the field `name` into the type `hint`."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if NoneType in parts:
        return _reader(parts[0], name)
    if kind is float:
        return partial(_measure, name)
    if kind in (int, bool, str, Mapping):
        return partial(_exactly, dict if kind is Mapping else kind, name)
    if kind is Literal:  # A later version may have more words.
        return lambda word: word if word in parts else None
    if kind is tuple:
        return partial(_items, _reader(parts[0], name), name)
    if hasattr(kind, "__match_args__"):  # a message, a track and the like
        return partial(_record, kind, name, [*map(_field, signature(kind).parameters.values())])
    return lambda array: array


def _field(declared: Parameter) -> _Field:
    key, hint = _WIRE_KEYS.get(declared.name, declared.name), declared.annotation
    is_optional = declared.default is Parameter.empty and NoneType in get_args(hint)
    return key, _reader(hint, key), None if is_optional else declared.default


def _record(kind: type, name: str, declared: list[_Field], value: object) -> object:
    """A field that is absent, nil or an unknown word gets its default, if it has one."""
    fields, values = _exactly(dict, name, value), []
    for key, read, default in declared:
        found = None if fields.get(key) is None else read(fields[key])
        if found is None and default is Parameter.empty:
            raise MessageError(f"a message has no {key} that this version knows")
        values.append(default if found is None else found)
    return kind(*values)


def _items(read: Callable[[Any], Any], name: str, value: object) -> tuple[Any, ...]:
    items = tuple(map(read, _exactly(list, name, value)))
    if len(items) != _LENGTHS.get(name, len(items)):
        raise MessageError(f"a message's {name} is not {_LENGTHS[name]} numbers")
    return items


def _exactly(kind: type, name: str, value: object) -> Any:
    if type(value) is not kind:
        raise MessageError(f"a message has no {name} of type {kind.__name__}")
    return value


def _measure(name: str, value: object) -> float:
    if not isinstance(value, (float, int)) or not abs(value) < MAX_MEASURE:
        raise MessageError(f"a message has no {name} that is a possible number")
    return float(value)


def _array(fields: Fields, name: str, shape: tuple[int, ...]) -> Reals:
    """A length of -1 is as many as the bytes hold."""
    with suppress(ValueError):
        array = np.frombuffer(_exactly(bytes, name, fields.get(name)), DTYPE).reshape(shape)
        if (fields.get("shape"), fields.get("dtype")) == (list(array.shape), DTYPE):
            return array
    raise MessageError(f"a message's {name} is not an array of {DTYPE} in its topic's shape")
