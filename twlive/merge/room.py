"""The room that several sensors share: its people, its zones, and whether it is clear."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import ConfigDict, TypeAdapter, ValidationError

from twlive.merge.fusion import Fusion, Sighting
from twlive.result import Occupancy, Track, ZoneCount
from twlive.room.occupancy import Attendance
from twlive.room.plan import Room
from twlive.stream import StatusMessage, TracksMessage
from twlive.stream.outages import IDLE_STATES

_PLAN = TypeAdapter[Room | None](Room | None, config=ConfigDict(allow_inf_nan=False))


@dataclass
class View:
    """The latest from one sensor. Its plan outlasts an outage."""

    message: TracksMessage | None = None
    heard_s: float = 0.0
    plan: Room | None = None
    has_no_pose: bool = False

    def note(self, message: TracksMessage | StatusMessage, now_s: float) -> None:
        if isinstance(message, TracksMessage):
            self.message, self.heard_s = message, now_s
        elif message.state not in IDLE_STATES:
            self.has_no_pose = message.fields.get("pose", "unsaid") is None
            with suppress(ValidationError):
                self.plan = _PLAN.validate_python(message.fields.get("plan"))

    def sightings(self, now_s: float) -> Iterable[Sighting]:
        if message := self.message:
            for track in message.tracks:
                plan_m = None if self.has_no_pose else track.plan_m
                aged = track._replace(plan_m=plan_m, unseen_s=track.unseen_s + now_s - self.heard_s)
                key = message.endpoint, message.stream, track.id
                yield Sighting(key, aged, self.plan.sensor if self.plan else None)


class MergedRoom:
    def __init__(self, endpoints: Iterable[str]) -> None:
        self.views = {endpoint: View() for endpoint in endpoints}
        self.seen_by: dict[int, list[str]] = {}
        """For each person's id, the endpoints that have a track of them."""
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
        vacant, zones = self._vacancy(lost), []
        for name in dict.fromkeys(count.name for count in counts):
            state = "occupied" if name in held else vacant.get(name, "unknown")
            zones.append(ZoneCount(name, sum(name in t.zones for t in tracks), name in held, state))
        people = [track._replace(zones=tuple(dict.fromkeys(track.zones))) for track in tracks]
        return people, zones, room if room == "occupied" else vacant[None]

    def _vacancy(self, lost: Collection[str]) -> dict[str | None, Occupancy]:
        """What each zone is with no one in it, and under None the room: clear only if every sensor
        that has it has watched for long enough, since the others may not see that part."""
        vacant: dict[str | None, Occupancy] = {}
        for endpoint, view in self.views.items():
            said: dict[str | None, Occupancy] = {None: "unknown"}
            if message := view.message:
                said = {None: message.occupancy} | {z.name: z.occupancy for z in message.zones}
            for name, state in said.items():
                if state == "occupied" and name not in self._attended:
                    state = "unknown"  # Its hold began before we did.
                is_watched = endpoint not in lost and "unknown" not in (state, vacant.get(name))
                vacant[name] = "clear" if is_watched else "unknown"
        return vacant
