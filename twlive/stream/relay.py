"""`twlive track`: the tracks of one daemon or many, as plain maps to print or to publish again."""

import math
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from twlive.result import Occupancy, Track, ZoneCount
from twlive.stream.messages import VERSION, people
from twlive.stream.outages import Outages
from twlive.stream.reader import TracksMessage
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


class _Relay:
    """One daemon's messages, without whoever is beyond the walls. Where the daemon's "occupied"
    rests on such ghosts alone, the occupancy within the walls is unknown.
    """

    def __init__(self, walls: Walls) -> None:
        self._walls, self._stream = walls, ""
        self._id_offset = self._highest_id = 0
        """A daemon that restarts counts from 1 again. Its ids then go on from the highest."""
        self._inside: set[int] = set()
        self._rests_on_ghosts: dict[str | None, bool] = {}
        """By zone, and None for the room. It lasts through the daemon's hold."""

    def tracks(self, message: TracksMessage) -> dict[str, object]:
        if message.stream != self._stream:
            self._stream, self._id_offset = message.stream, self._highest_id
        inside = [track for track in message.tracks if self._walls.enclose(track)]
        before, self._inside, offset = self._inside, {track.id for track in inside}, self._id_offset
        tracks = [rounded(track)._replace(id=track.id + offset) for track in inside]
        self._highest_id = max([self._highest_id, *(track.id for track in tracks)])
        own_events = (event for event in message.events if event.id in before | self._inside)
        events = [event._replace(id=event.id + offset) for event in own_events]
        zones = [self._zone(zone, message.tracks) for zone in message.zones]
        occupancy = self.occupancy(message.occupancy, message.tracks)
        return {"v": VERSION, **vars(message), **people(tracks, zones, occupancy, events)}

    def occupancy(
        self, decided: Occupancy, tracks: Sequence[Track] = (), zone: str | None = None
    ) -> Occupancy:
        if tracks:
            self._rests_on_ghosts[zone] = not any(map(self._walls.enclose, tracks))
        return "unknown" if decided == "occupied" and self._rests_on_ghosts.get(zone) else decided

    def _zone(self, zone: ZoneCount, tracks: Sequence[Track]) -> ZoneCount:
        tracks = [track for track in tracks if zone.name in track.zones]
        ghosts = sum(not self._walls.enclose(track) for track in tracks)
        occupancy = self.occupancy(zone.occupancy, tracks, zone.name)
        occupied = zone.occupied and not self._rests_on_ghosts.get(zone.name)
        return ZoneCount(zone.name, max(zone.people - ghosts, 0), occupied, occupancy, zone.cause)


def relay(
    subscriber: Subscriber[TracksMessage], walls: Walls, stop: threading.Event
) -> Iterator[tuple[str, dict[str, object]]]:
    """Until `stop`, the topic and fields of each `tracks` or `status`, with its `endpoint`."""
    relays = {endpoint: _Relay(walls) for endpoint in subscriber.endpoints}
    for message in Outages(subscriber).listen(stop):
        if isinstance(message, TracksMessage):
            yield "tracks", relays[message.endpoint].tracks(message)
        elif message:
            fields = {"occupancy": "unknown", **message.fields, "endpoint": message.endpoint}
            fields["occupancy"] = relays[message.endpoint].occupancy(fields["occupancy"])
            yield "status", fields


def rounded(track: Track) -> Track:
    if plan_m := track.plan_m:
        track = track._replace(plan_m=(round(plan_m[0], _DECIMALS), round(plan_m[1], _DECIMALS)))
    return Track._make(round(v, _DECIMALS) if isinstance(v, float) else v for v in track)
