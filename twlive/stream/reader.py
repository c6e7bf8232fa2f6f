"""Reading messages, whose sender may be anything."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

import msgpack
import numpy as np

from twlive.errors import UserError
from twlive.result import (
    IMAGE_SHAPE,
    Event,
    EventKind,
    Occupancy,
    Posture,
    Target,
    Track,
    ZoneCount,
)
from twlive.stream.messages import DTYPE, VERSION
from twlive.support.arrays import Reals

T = TypeVar("T")
Fields = dict[str, Any]
Body = tuple[object, ...]
"""The fields that a kind of message adds to `ResultMessage`, in their order."""

MAX_MESSAGE_BYTES = 262_144
"""About ten times a `frame` message."""
MAX_ITEMS = 256
"""In any one array or map."""
MAX_MEASURE = 1e9
"""Beyond any place, speed or level, and beyond a track's age in seconds for thirty years."""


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


def unpack(message: bytes, endpoint: str = "") -> ResultMessage | StatusMessage:
    """Read a message of any topic, or raise `MessageError`.

    Fields that it does not know are let through.
    """
    if len(message) > MAX_MESSAGE_BYTES:
        raise MessageError(f"a message has {len(message)} bytes, over {MAX_MESSAGE_BYTES}")
    topic, _, body = message.partition(b" ")
    if (name := topic.decode("latin-1")) not in TOPICS:
        raise MessageError(f"a message's topic is none of {', '.join(TOPICS)}")
    try:
        fields = msgpack.unpackb(body, max_array_len=MAX_ITEMS, max_map_len=MAX_ITEMS)
    except (ValueError, OverflowError) as error:
        raise MessageError("a message is not valid msgpack within the limits") from error
    if (version := _field(fields, "v", int)) != VERSION:
        raise MessageError(f"a message has version {version}, not {VERSION}. Upgrade twlive")
    envelope = _envelope(fields, endpoint)
    if name == "status":
        return StatusMessage(*envelope, _field(fields, "state", str), fields)
    kind, read_body = _BODIES[name]
    return kind(*envelope, *_trigger(fields), *read_body(fields))


def _frame(fields: Fields) -> Body:
    raw, clean = (_array(fields, name, IMAGE_SHAPE) for name in ("raw", "clean"))
    return raw, clean, *_targets(fields)


def _image(fields: Fields) -> Body:
    return (_array(fields, "data", IMAGE_SHAPE),)


def _targets(fields: Fields) -> Body:
    return (tuple(map(_target, _field(fields, "targets", list))),)


def _profile(fields: Fields) -> Body:
    profile = _rows(fields)
    first_m, step_m = _measure(fields, "first_m"), _measure(fields, "step_m")
    return profile, first_m + step_m * np.arange(len(profile))


def _tracks(fields: Fields) -> Body:
    tracks = tuple(map(_track, _field(fields, "tracks", list)))
    zones = tuple(map(_zone, _field(fields, "zones", list)))
    events = tuple(filter(None, map(_event, _field_or_nil(fields, "events", list) or ())))
    return tracks, zones, _occupancy(fields, has_someone=bool(tracks)), events


_BODIES: dict[str, tuple[Callable[..., ResultMessage], Callable[[Fields], Body]]] = {
    "frame": (FrameMessage, _frame),
    "raw": (RawMessage, _image),
    "clean": (CleanMessage, _image),
    "targets": (TargetsMessage, _targets),
    "profile": (ProfileMessage, _profile),
    "points": (PointsMessage, lambda fields: (_rows(fields, 4),)),
    "tracks": (TracksMessage, _tracks),
    "stages": (StagesMessage, lambda fields: (_field(fields, "stages", dict),)),
}
TOPICS = (*_BODIES, "status")


def _envelope(fields: Fields, endpoint: str) -> tuple[str, str, str, str, int, int]:
    return (
        endpoint,
        _field(fields, "sensor", str),
        _field(fields, "source", str),
        _field(fields, "stream", str),
        _field(fields, "time_ns", int),
        _field(fields, "mono_ns", int),
    )


def _trigger(fields: Fields) -> tuple[int, tuple[str, ...], str]:
    return _field(fields, "seq", int), _strings(fields, "flags"), _field(fields, "model", str)


def _target(fields: object) -> Target:
    return Target(*(_measure(fields, name) for name in Target._fields))


def _track(fields: object) -> Track:
    confidence = _measure_or_nil(fields, "confidence")
    return Track(
        id=_field(fields, "id", int),
        x_m=_measure_or_nil(fields, "x_m"),
        y_m=_measure_or_nil(fields, "y_m"),
        z_m=_measure_or_nil(fields, "z_m"),
        vx_m_s=_measure_or_nil(fields, "vx_m_s"),
        vz_m_s=_measure_or_nil(fields, "vz_m_s"),
        snr_db=_measure(fields, "snr_db"),
        age_s=_measure(fields, "age_s"),
        unseen_s=_measure(fields, "unseen_s"),
        range_m=_measure(fields, "range_m"),
        activity=_activity(fields),
        breaths_per_minute=_measure_or_nil(fields, "breaths_per_minute"),
        zones=_strings(fields, "zones"),
        chest_mm=_measure_or_nil(fields, "chest_mm"),
        plan_m=_point_or_nil(fields, "plan_m"),
        confidence=1.0 if confidence is None else confidence,
        posture=_one_of(fields, "posture", get_args(Posture)),
        still_s=_measure_or_nil(fields, "still_s") or 0.0,
        covariance=_numbers_or_nil(fields, "covariance", 16),
    )


def _event(fields: object) -> Event | None:
    """None for a kind that only a later version knows."""
    kind = _one_of(fields, "kind", get_args(EventKind))
    return kind and Event(kind, _field_or_nil(fields, "zone", str), _field(fields, "id", int))


def _one_of(fields: object, name: str, known: tuple[T, ...]) -> T | None:
    return next((each for each in known if each == _value(fields, name)), None)


def _activity(fields: object) -> Literal["moving", "still"]:
    match _field(fields, "activity", str):
        case "moving":
            return "moving"
        case "still":
            return "still"
    raise MessageError("a message's activity is neither moving nor still")


def _zone(fields: object) -> ZoneCount:
    name, occupied = _field(fields, "name", str), _field(fields, "occupied", bool)
    count, cause = _field(fields, "count", int), _field_or_nil(fields, "cause", str)
    return ZoneCount(name, count, occupied, _occupancy(fields, occupied), cause)


def _occupancy(fields: object, has_someone: bool) -> Occupancy:
    """The first release's daemons state none. Of theirs, "nobody" is not known to be clear."""
    stated = _value(fields, "occupancy")
    if stated == "clear":
        return "clear"
    return "occupied" if stated == "occupied" or (stated is None and has_someone) else "unknown"


def _value(fields: object, name: str) -> object:
    return fields.get(name) if isinstance(fields, dict) else None


def _field(fields: object, name: str, kind: type[T]) -> T:
    if type(value := _value(fields, name)) is not kind:
        raise MessageError(f"a message has no {name} of type {kind.__name__}")
    return value


def _field_or_nil(fields: object, name: str, kind: type[T]) -> T | None:
    return None if _value(fields, name) is None else _field(fields, name, kind)


def _measure(fields: object, name: str) -> float:
    value = _value(fields, name)
    if not isinstance(value, int | float) or not abs(value) < MAX_MEASURE:
        raise MessageError(f"a message has no {name} that is a possible number")
    return float(value)


def _measure_or_nil(fields: object, name: str) -> float | None:
    return None if _value(fields, name) is None else _measure(fields, name)


def _point_or_nil(fields: object, name: str) -> tuple[float, float] | None:
    numbers = _numbers_or_nil(fields, name, 2)
    return None if numbers is None else (numbers[0], numbers[1])


def _numbers_or_nil(fields: object, name: str, count: int) -> tuple[float, ...] | None:
    if (values := _field_or_nil(fields, name, list)) is None:
        return None
    if len(values) != count:
        raise MessageError(f"a message's {name} is not {count} numbers")
    return tuple(_measure({name: value}, name) for value in values)


def _strings(fields: object, name: str) -> tuple[str, ...]:
    strings = tuple(_field(fields, name, list))
    if not all(isinstance(string, str) for string in strings):
        raise MessageError(f"a message's {name} are not all strings")
    return strings


def _rows(fields: Fields, *row: int) -> Reals:
    """As many of this shape as `data` holds."""
    row_bytes = np.dtype(DTYPE).itemsize * math.prod(row)
    return _array(fields, "data", (len(_field(fields, "data", bytes)) // row_bytes, *row))


def _array(fields: Fields, name: str, shape: tuple[int, ...]) -> Reals:
    data = _field(fields, name, bytes)
    layout = fields.get("shape"), fields.get("dtype"), len(data)
    if layout != (list(shape), DTYPE, np.dtype(DTYPE).itemsize * math.prod(shape)):
        raise MessageError(f"a message's {name} is not a {shape} array of {DTYPE}")
    return np.frombuffer(data, DTYPE).reshape(shape)
