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
_packer = partial(msgpack.Packer, default=np.generic.item, autoreset=False)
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


def pack(topic: str, fields: Mapping[str, object], packer: msgpack.Packer | None = None) -> bytes:
    packer = packer or _packer()
    packer.reset()
    packer.pack(fields)
    return b"".join((tag(topic), packer.getbuffer()))


def pack_result(
    result: Result,
    origin: Origin,
    topics: Sequence[str] = RESULT_TOPICS,
    stages: Mapping[str, object] | None = None,
) -> list[bytes]:
    """One frame's message for each of `topics`. Without users' `stages`, that topic has none."""
    head = origin.envelope(result.time_ns, result.mono_ns)
    head.update(seq=result.seq, flags=result.flags, model=result.model)
    bodies: dict[str, dict[str, object]] = {"stages": {"stages": stages}} if stages else {}
    if "tracks" in topics:
        bodies["tracks"] = people(result.tracks, result.zones, result.occupancy, result.events)
    if "profile" in topics:
        bins = len(axis_m := result.range_m)
        first_m, last_m = (axis_m.item(0), axis_m.item(-1)) if bins else (0.0, 0.0)
        step_m = (last_m - first_m) / max(bins - 1, 1)
        bodies["profile"] = _array(result.profile) | {"first_m": first_m, "step_m": step_m}
    if not IMAGE_TOPICS.isdisjoint(topics):
        raw, clean = _array(result.raw), _array(result.clean)
        targets: dict[str, object] = {"targets": [target._asdict() for target in result.targets]}
        frame = {"shape": IMAGE_SHAPE, "dtype": DTYPE, "raw": raw["data"], "clean": clean["data"]}
        bodies.update(raw=raw, clean=clean, targets=targets, frame=frame | targets)
        bodies["points"] = _array(result.points)
    return [pack(topic, head | bodies[topic], origin.packer) for topic in topics if topic in bodies]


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
    """msgpack copies the data straight from the array."""
    data = np.ascontiguousarray(values, _FLOAT32).data
    return {"shape": values.shape, "dtype": DTYPE, "data": data}
