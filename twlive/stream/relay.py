"""`twlive track`: the tracks of one daemon or many, as plain maps to print or to publish again."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from threading import Event
from typing import NamedTuple

from twlive.result import Track, ZoneCount
from twlive.stream.messages import Origin, people
from twlive.stream.outages import Outages
from twlive.stream.reader import TracksMessage
from twlive.stream.subscriber import Subscriber

TOPIC = "tracks"
_DECIMALS = 3


class Walls(NamedTuple):
    """The room in plan, in the sensor's axes. What appears beyond a wall is a reflection in it."""

    left_x_m: float = -math.inf
    right_x_m: float = math.inf
    back_z_m: float = math.inf

    def enclose(self, track: Track) -> bool:
        if track.x_m is None or track.z_m is None:
            farthest_x_m = max(abs(self.left_x_m), abs(self.right_x_m))
            return track.range_m <= math.hypot(farthest_x_m, self.back_z_m)
        return self.left_x_m <= track.x_m <= self.right_x_m and track.z_m <= self.back_z_m


class _Ids:
    """A daemon that restarts counts from 1 again. Its ids then go on from the last one given."""

    def __init__(self) -> None:
        self._stream = ""
        self._offset = self._highest = 0

    def unique(self, track_id: int, stream: str) -> int:
        if stream != self._stream:
            self._stream, self._offset = stream, self._highest
        self._highest = max(self._highest, track_id + self._offset)
        return track_id + self._offset


def relay(
    subscriber: Subscriber[TracksMessage], walls: Walls, stop: Event
) -> Iterator[dict[str, object]]:
    """For each frame until `stop`, the fields of its `tracks` message and its `endpoint`."""
    ids: defaultdict[str, _Ids] = defaultdict(_Ids)
    for message in Outages(subscriber).listen(stop):
        if not isinstance(message, TracksMessage):
            continue
        tracks = [
            _rounded(track)._replace(id=ids[message.endpoint].unique(track.id, message.stream))
            for track in message.tracks
            if walls.enclose(track)
        ]
        origin = Origin(message.sensor, message.source, message.stream)
        yield {
            **origin.envelope(message.time_ns, message.mono_ns),
            "endpoint": message.endpoint,
            "seq": message.seq,
            "flags": message.flags,
            "model": message.model,
            **people(tracks, _zones_without_ghosts(message, walls)),
        }


def _rounded(track: Track) -> Track:
    return Track._make(round(v, _DECIMALS) if isinstance(v, float) else v for v in track)


def _zones_without_ghosts(message: TracksMessage, walls: Walls) -> Iterator[ZoneCount]:
    ghosts = Counter(name for t in message.tracks if not walls.enclose(t) for name in t.zones)
    for zone in message.zones:
        left = max(zone.people - ghosts[zone.name], 0)
        yield ZoneCount(zone.name, left, left > 0) if ghosts[zone.name] else zone
