"""`twlive track`: the tracks of one daemon or many, as plain maps to print or to publish again."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from twlive.result import Event, Occupancy, Track, ZoneCount
from twlive.stream.messages import Origin, people
from twlive.stream.outages import Outages
from twlive.stream.reader import StatusMessage, TracksMessage
from twlive.stream.subscriber import Subscriber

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


class _Enclosure:
    """Leaves out whoever is beyond the walls. It makes no decision, but it may withdraw one: where
    the daemon's "occupied" rests on such people alone, the occupancy within the walls is unknown.
    """

    def __init__(self, walls: Walls) -> None:
        self._walls = walls
        self._inside: set[int] = set()
        self._rests_on_ghosts: dict[str | None, bool] = {}
        """By zone, and None for the room. It lasts through the daemon's hold."""

    def events(self, message: TracksMessage) -> list[Event]:
        """Of those who are within the walls, or were a frame ago."""
        before = self._inside
        self._inside = {track.id for track in message.tracks if self._walls.enclose(track)}
        return [event for event in message.events if event.id in before | self._inside]

    def zone(self, zone: ZoneCount, tracks: Sequence[Track]) -> ZoneCount:
        tracks = [track for track in tracks if zone.name in track.zones]
        ghosts = sum(not self._walls.enclose(track) for track in tracks)
        occupancy = self.occupancy(zone.occupancy, tracks, zone.name)
        occupied = zone.occupied and not self._rests_on_ghosts.get(zone.name)
        return ZoneCount(zone.name, max(zone.people - ghosts, 0), occupied, occupancy, zone.cause)

    def occupancy(
        self, decided: Occupancy, tracks: Sequence[Track], zone: str | None = None
    ) -> Occupancy:
        if tracks:
            self._rests_on_ghosts[zone] = not any(map(self._walls.enclose, tracks))
        return "unknown" if decided == "occupied" and self._rests_on_ghosts.get(zone) else decided


def relay(
    subscriber: Subscriber[TracksMessage], walls: Walls, stop: threading.Event
) -> Iterator[tuple[str, dict[str, object]]]:
    """Until `stop`, the topic and fields of each `tracks` or `status`, with its `endpoint`."""
    ids: defaultdict[str, _Ids] = defaultdict(_Ids)
    enclosures = {endpoint: _Enclosure(walls) for endpoint in subscriber.endpoints}
    for message in filter(None, Outages(subscriber).listen(stop)):
        enclosure = enclosures[message.endpoint]
        if isinstance(message, StatusMessage):
            occupancy = enclosure.occupancy(message.fields.get("occupancy", "unknown"), ())
            yield "status", {**message.fields, "endpoint": message.endpoint, "occupancy": occupancy}
            continue
        unique = partial(ids[message.endpoint].unique, stream=message.stream)
        tracks = [rounded(t)._replace(id=unique(t.id)) for t in message.tracks if walls.enclose(t)]
        events = [event._replace(id=unique(event.id)) for event in enclosure.events(message)]
        zones = [enclosure.zone(zone, message.tracks) for zone in message.zones]
        origin = Origin(message.sensor, message.source, message.stream)
        fields = {
            **origin.envelope(message.time_ns, message.mono_ns),
            "endpoint": message.endpoint,
            "seq": message.seq,
            "flags": message.flags,
            "model": message.model,
            **people(tracks, zones, enclosure.occupancy(message.occupancy, message.tracks), events),
        }
        yield "tracks", fields


def rounded(track: Track) -> Track:
    if plan_m := track.plan_m:
        track = track._replace(plan_m=(round(plan_m[0], _DECIMALS), round(plan_m[1], _DECIMALS)))
    return Track._make(round(v, _DECIMALS) if isinstance(v, float) else v for v in track)
