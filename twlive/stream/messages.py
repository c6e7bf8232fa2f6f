"""Writing messages. Each is one part: the topic, a space, then a msgpack map."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import msgpack
import numpy as np

from twlive.result import IMAGE_SHAPE, Event, Occupancy, Result, Track, ZoneCount
from twlive.support.arrays import Reals

VERSION = 1
DTYPE = "<f4"
_FLOAT32 = np.dtype(DTYPE)
RESULT_TOPICS = ("raw", "clean", "targets", "frame", "profile", "points", "tracks", "stages")
IMAGE_TOPICS = {"raw", "clean", "targets", "frame", "points"}
"""Those for which images must be formed."""
MERGED, SENSOR_LOST = "merged", "sensor_lost"
"""The flags of a room that several sensors see, and of one that lacks one of them."""
ROOM_UNREADABLE = "room_unreadable"
"""The flag of results that lack their zones, because the drawn room's file has a mistake."""
_ZONE_KEYS = "name", "count", "occupied", "occupancy", "cause"
_packer = partial(msgpack.Packer, default=np.generic.item)
"""It packs NumPy's scalars as Python's."""


@dataclass(frozen=True)
class Origin:
    """Who is speaking."""

    sensor: str
    source: str
    stream: str = field(default_factory=lambda: secrets.token_hex(8))
    packer: msgpack.Packer = field(default_factory=_packer, compare=False, repr=False)
    """For the one thread that packs this stream's results."""

    def names(self) -> dict[str, str]:
        return {"sensor": self.sensor, "source": self.source, "stream": self.stream}

    def envelope(self, time_ns: int, mono_ns: int) -> dict[str, object]:
        """The fields that every message has."""
        return {"v": VERSION, **self.names(), "time_ns": time_ns, "mono_ns": mono_ns}


@cache
def tag(topic: str) -> bytes:
    """What a topic's messages start with, and so what a subscriber asks for."""
    return f"{topic} ".encode()


def pack(topic: str, fields: Mapping[str, object]) -> bytes:
    return tag(topic) + bytes(_packer().pack(fields))


def pack_result(
    result: Result,
    origin: Origin,
    topics: Sequence[str] = RESULT_TOPICS,
    stages: Mapping[str, object] | None = None,
) -> list[bytes]:
    """One frame's message for each of `topics`. Without users' `stages`, that topic has none."""
    head = origin.envelope(result.time_ns, result.mono_ns)
    head.update(seq=result.seq, flags=result.flags, model=result.model)
    has_targets = "targets" in topics or "frame" in topics
    targets = [target._asdict() for target in result.targets] if has_targets else []
    bodies = [(topic, _body(topic, result, targets, stages)) for topic in topics]
    return [tag(topic) + origin.packer.pack(head | body) for topic, body in bodies if body]


def _body(topic: str, result: Result, targets: object, stages: object) -> dict[str, object]:
    match topic:
        case "tracks":
            return people(result.tracks, result.zones, result.occupancy, result.events)
        case "raw" | "clean" | "points":
            return _array(getattr(result, topic))
        case "targets":
            return {"targets": targets}
        case "frame":
            images = {"raw": _data(result.raw), "clean": _data(result.clean)}
            return {"shape": IMAGE_SHAPE, "dtype": DTYPE, **images, "targets": targets}
        case "profile":
            bins = len(axis_m := result.range_m)
            first_m, last_m = (axis_m.item(0), axis_m.item(-1)) if bins else (0.0, 0.0)
            step_m = (last_m - first_m) / max(bins - 1, 1)
            return _array(result.profile) | {"first_m": first_m, "step_m": step_m}
    return {"stages": stages} if stages else {}


def people(
    tracks: Iterable[Track],
    zones: Iterable[ZoneCount],
    occupancy: Occupancy,
    events: Iterable[Event] = (),
) -> dict[str, object]:
    """The body of a `tracks` message."""
    return {
        "occupancy": occupancy,
        "tracks": [track._asdict() for track in tracks],
        "zones": [dict(zip(_ZONE_KEYS, zone, strict=True)) for zone in zones],
        "events": [event._asdict() for event in events],
    }


def _array(values: Reals) -> dict[str, object]:
    return {"shape": values.shape, "dtype": DTYPE, "data": _data(values)}


def _data(values: Reals) -> memoryview:
    """msgpack copies it straight from the array."""
    return np.ascontiguousarray(values, _FLOAT32).data
