"""Writing messages. Each is one part: the topic, a space, then a msgpack map."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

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


@dataclass(frozen=True)
class Origin:
    """Who is speaking."""

    sensor: str
    source: str
    stream: str = field(default_factory=lambda: secrets.token_hex(8))

    def envelope(self, time_ns: int, mono_ns: int) -> dict[str, object]:
        """The fields that every message has."""
        return {"v": VERSION, **vars(self), "time_ns": time_ns, "mono_ns": mono_ns}


def tag(topic: str) -> bytes:
    """What a topic's messages start with, and so what a subscriber asks for."""
    return f"{topic} ".encode()


def pack(topic: str, fields: Mapping[str, object]) -> bytes:
    body: bytes = _packer().pack(fields)
    return tag(topic) + body


def pack_result(
    result: Result,
    origin: Origin,
    topics: Iterable[str] = RESULT_TOPICS,
    stages: Mapping[str, object] | None = None,
) -> list[bytes]:
    """One frame's message for each of `topics`. Without users' `stages`, that topic has none."""
    head = origin.envelope(result.time_ns, result.mono_ns)
    head.update(seq=result.seq, flags=result.flags, model=result.model)
    bodies = _BODIES | {"stages": lambda _: {"stages": stages}} if stages else _BODIES
    packer = _packer()
    return [tag(t) + packer.pack(head | bodies[t](result)) for t in topics if t in bodies]


def _packer() -> msgpack.Packer:
    return msgpack.Packer(default=np.generic.item)  # NumPy's scalars, as Python's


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
    return {"shape": values.shape, "dtype": DTYPE, "data": _bytes(values)}


def _targets(result: Result) -> dict[str, object]:
    return {"targets": [target._asdict() for target in result.targets]}


def _frame(result: Result) -> dict[str, object]:
    images = {"raw": _bytes(result.raw), "clean": _bytes(result.clean)}
    return {"shape": IMAGE_SHAPE, "dtype": DTYPE, **images, **_targets(result)}


def _profile(result: Result) -> dict[str, object]:
    bins = len(result.range_m)
    first_m, last_m = (result.range_m.item(0), result.range_m.item(-1)) if bins else (0.0, 0.0)
    step_m = (last_m - first_m) / max(bins - 1, 1)
    return _array(result.profile) | {"first_m": first_m, "step_m": step_m}


def _bytes(values: Reals) -> memoryview:
    """A view, so that the packer makes the first copy."""
    return np.ascontiguousarray(values, _FLOAT32).data


_BODIES: dict[str, Callable[[Result], dict[str, object]]] = {
    "raw": lambda result: _array(result.raw),
    "clean": lambda result: _array(result.clean),
    "targets": _targets,
    "frame": _frame,
    "profile": _profile,
    "points": lambda result: _array(result.points),
    "tracks": lambda result: people(result.tracks, result.zones, result.occupancy, result.events),
}
