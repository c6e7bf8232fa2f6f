"""The room that several sensors share: its people, its zones, and whether it is clear."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from twlive.merge.fusion import Fusion, Sighting
from twlive.result import Event, Occupancy, Track, ZoneCount
from twlive.room.events import EventFinder
from twlive.room.occupancy import Attendance
from twlive.room.plan import Point, Room, contains
from twlive.service.status import Status
from twlive.stream import StatusMessage, TracksMessage
from twlive.stream.outages import IDLE_STATES

FARTHEST_M = 100.0
"""No radar sees this far, so a track that is farther from its sensor counts as having no place."""
Vote: TypeAlias = tuple[Occupancy, str | None]
"""What a sensor says of a place, with the cause if that is beyond its reach."""
_CLEAR: Vote = "clear", None
_DOUBT: Vote = "unknown", None


@dataclass
class SensorView:
    """The latest from one sensor. Its plan outlasts an outage."""

    message: TracksMessage | None = None
    heard_s: float = 0.0
    plan: Room | None = None
    has_no_pose: bool = False
    people: Sequence[Track] = ()
    """As it last knew them. They outlast an outage, and the time that it then needs to look."""

    def note(self, message: TracksMessage | StatusMessage, now_s: float) -> None:
        if isinstance(message, TracksMessage):
            self.message, self.heard_s = message, now_s
            if message.tracks or message.occupancy != "unknown":
                self.people = message.tracks
        elif message.state not in IDLE_STATES:
            self.has_no_pose = message.fields.get("pose", "unsaid") is None
            plan = Status.model_validate(message.fields).plan or self.plan
            self.plan = None if self.has_no_pose else plan

    def place_m(self, track: Track) -> Point | None:
        sensor_m = self.plan.sensor.place_m if self.plan else (0, 0)
        if self.has_no_pose or not track.plan_m or math.dist(track.plan_m, sensor_m) > FARTHEST_M:
            return None
        return track.plan_m

    def sightings(self, now_s: float) -> Iterable[Sighting]:
        if message := self.message:
            for track in message.tracks:
                unseen_s = track.unseen_s + now_s - self.heard_s
                aged = track._replace(plan_m=self.place_m(track), unseen_s=unseen_s)
                key = message.endpoint, message.stream, track.id
                yield Sighting(key, aged, self.plan.sensor if self.plan else None)


class MergedRoom:
    def __init__(self, endpoints: Iterable[str]) -> None:
        self.views = {endpoint: SensorView() for endpoint in endpoints}
        self.seen_by: dict[int, list[str]] = {}
        """For each person's id, the endpoints that have a track of them."""
        self.events: tuple[Event, ...] = ()
        """Those of the last `process`."""
        self._known: list[tuple[Track, list[str]]] = []
        """Whoever has arrived and not left, with the endpoints that had them last."""
        self._finder = EventFinder()
        self._attended: set[str | None] = set()
        self._fusion, self._attendance = Fusion(), Attendance(Room())

    def plan(self) -> Room:
        """Every sensor's zones. One name may have several outlines, and is then all of them."""
        plans = [view.plan for view in self.views.values() if view.plan]
        zones = dict.fromkeys(zone for plan in plans for zone in plan.zones if zone.outline_m)
        walls_m = next((plan.walls_m for plan in plans if plan.walls_m), ())
        hold_s = max((plan.hold_s for plan in plans), default=Room.hold_s)
        return Room(walls_m=walls_m, zones=tuple(zones), hold_s=hold_s)

    def process(
        self, lost: Collection[str], now_s: float
    ) -> tuple[list[Track], list[ZoneCount], Occupancy]:
        working = [view for endpoint, view in self.views.items() if endpoint not in lost]
        found = self._fusion.process([[*view.sightings(now_s)] for view in working], now_s)
        self.seen_by = {person.id: [key[0] for key in person.joined_s] for person in found}
        self._attendance.room = replace(self.plan(), walls_m=())  # Each daemon applies its own.
        tracks, counts, room = self._attendance.process([p.track() for p in found], now_s, True)

        held = {count.name for count in counts if count.occupied}
        self._attended |= held | ({None} if tracks else set())
        # These sensors do not know what has become of their people.
        unsure = {
            endpoint
            for endpoint, view in self.views.items()
            if view.people and (endpoint in lost or not (view.message and view.message.tracks))
        }
        votes, zones = self._votes(lost, unsure, tracks), []
        for name in dict.fromkeys(count.name for count in counts):
            state, cause = ("occupied", None) if name in held else _verdict(votes[name])
            people = sum(name in track.zones for track in tracks)
            zones.append(ZoneCount(name, people, name in held, state, cause))
        present = [track._replace(zones=tuple(dict.fromkeys(track.zones))) for track in tracks]
        missing = [(t, by) for t, by in self._known if t.id not in self.seen_by and unsure & {*by}]
        self._known = [(track, self.seen_by[track.id]) for track in present] + missing
        self.events = self._finder.process([track for track, _ in self._known])
        return present, zones, room if room == "occupied" else _verdict(votes[None])[0]

    def _votes(
        self, lost: Collection[str], unsure: Collection[str], tracks: Sequence[Track]
    ) -> defaultdict[str | None, list[Vote]]:
        """On whether each zone, and under None the room, is clear when nobody is placed in it."""
        votes: defaultdict[str | None, list[Vote]] = defaultdict(list)
        # Someone with no place may be in any zone, and a lost sensor's people may have stayed put.
        doubts_m: list[Point | None] = [None for track in tracks if not track.plan_m]
        doubts_m += [person.plan_m for person in self._fusion.parting]
        for endpoint, view in self.views.items():
            message = None if endpoint in lost else view.message
            own = [zone.name for zone in view.plan.zones] if view.plan else []
            said: dict[str | None, Vote] = {None: (message.occupancy, None) if message else _DOUBT}
            if said[None] == _DOUBT:
                said |= dict.fromkeys(own, _DOUBT)
            if endpoint in unsure:
                doubts_m += map(view.place_m, view.people)
            said |= {z.name: (z.occupancy, z.cause) for z in message.zones} if message else {}
            for name, vote in said.items():
                if vote[0] == "occupied":  # Our own hold applies, once we have seen someone there.
                    vote = _CLEAR if name in self._attended else _DOUBT
                votes[name].append(vote)
        for zone in self._attendance.room.zones:
            if any(not place_m or contains(zone.outline_m, place_m) for place_m in doubts_m):
                votes[zone.name].append(_DOUBT)
        return votes


def _verdict(votes: Sequence[Vote]) -> Vote:
    """Clear only if a sensor says so and none doubts it. One that cannot reach it is ignored."""
    if _DOUBT in votes or not votes:
        return _DOUBT
    return _CLEAR if _CLEAR in votes else votes[0]
