"""The one decision that every sink shows: who is in the room and its zones, and if it is clear."""

import math
from collections.abc import Mapping, Sequence

from twlive.result import Occupancy, Track, ZoneCount
from twlive.room.plan import Point, Room, contains, outside_m

LOOK_S = 20.0
"""A room is clear only after this much watching: long enough to have seen a sleeper breathe."""
FORGIVEN_S = 5.0
"""Time that was not watched is taken off again, but a gap this short leaves a room clear."""
SLOWEST_S = 0.8
"""Frames further apart than this miss breaths, and do not count as watching."""
EDGE_M = 0.25
"""How far outside an outline someone must be to have left it: twice a track's usual error, so
that someone who stands on its edge is not counted in and out."""
SETTLED_S, DOUBTED_S = 15.0, 300.0
"""People leave by moving. If the track of someone who had kept still for the first of these times
ends, they may just be too faint. Their place is unknown for the second, or until someone moves."""


class Attendance:
    def __init__(self, room: Room) -> None:
        self.room = room
        self.blind: Mapping[str | None, str] = {}
        """Why a zone, or under None the room, is beyond the sensor's reach."""
        self._zones_of: dict[int, tuple[str, ...]] = {}
        """For each person who is in the room."""
        self._attended_s: dict[str | None, float] = {}
        """When someone was last seen in each zone, and under None in the room."""
        self._suspected: set[str | None] = set()
        self._settled: set[int] = set()
        self._faded_s: dict[str | None, float] = {}
        """When the track of someone settled ended, in each zone and under None in the room."""
        self._watched_s, self._last_s, self._gap_s = 0.0, -math.inf, -math.inf

    def suspect(self, places_m: Sequence[Point]) -> None:
        """Someone may be at each of these points of the plan, so nothing round them is clear."""
        walls_m = self.room.walls_m
        inside_m = [place_m for place_m in places_m if not walls_m or contains(walls_m, place_m)]
        zones = (
            z.name for z in self.room.zones for at_m in inside_m if contains(z.outline_m, at_m)
        )
        self._suspected = {None, *zones} if inside_m else set()

    def process(
        self, tracks: Sequence[Track], now_s: float, is_working: bool, has_directions: bool = True
    ) -> tuple[tuple[Track, ...], tuple[ZoneCount, ...], Occupancy]:
        """The people who are within the walls, with their zones; each zone's count; the room."""
        step_s, self._last_s = now_s - self._last_s, now_s
        self._watched_s += step_s if is_working and step_s <= SLOWEST_S else -step_s
        self._watched_s = min(max(self._watched_s, 0), LOOK_S + FORGIVEN_S)

        self._gap_s = now_s if step_s > FORGIVEN_S else self._gap_s
        if (inside := [*filter(self._is_inside, tracks)]) or self._zones_of:
            self._note_fading(inside, now_s)
            self._zones_of = {track.id: self._zones(track) for track in inside}
        counts = []
        for zone in self.room.zones if has_directions else ():
            people = [track for track in inside if zone.name in self._zones_of[track.id]]
            state = self._decide(zone.name, people, zone.hold_s, now_s)
            cause = self.blind.get(zone.name) if state == "unknown" else None
            counts.append(ZoneCount(zone.name, len(people), state == "occupied", state, cause))
        people_inside = tuple(track._replace(zones=self._zones_of[track.id]) for track in inside)
        return people_inside, tuple(counts), self._decide(None, inside, None, now_s)

    def _decide(
        self, name: str | None, people: Sequence[Track], hold_s: float | None, now_s: float
    ) -> Occupancy:
        if people:
            self._attended_s[name] = now_s - min(person.unseen_s for person in people)
        held_s = self.room.hold_s if hold_s is None else hold_s
        if people or now_s - self._attended_s.get(name, -math.inf) <= held_s:
            return "occupied"
        has_faded = now_s - self._faded_s.get(name, -math.inf) < DOUBTED_S
        is_doubted = has_faded or name in self.blind or name in self._suspected
        return "clear" if self._watched_s >= LOOK_S and not is_doubted else "unknown"

    def _note_fading(self, inside: Sequence[Track], now_s: float) -> None:
        """Rest before a gap in the frames does not count, since they may have left in it."""
        for id_ in self._settled.difference(track.id for track in inside):
            self._faded_s |= dict.fromkeys((None, *self._zones_of[id_]), now_s)
        if self._faded_s and any(track.activity == "moving" for track in inside):
            self._faded_s.clear()
        watched_s = now_s - self._gap_s
        self._settled = {
            track.id
            for track in inside
            if min(track.still_s, watched_s) - track.unseen_s >= SETTLED_S
        }

    def _is_inside(self, track: Track) -> bool:
        if not (self.room.walls_m and track.plan_m):
            return True
        return outside_m(self.room.walls_m, track.plan_m) <= EDGE_M * (track.id in self._zones_of)

    def _zones(self, track: Track) -> tuple[str, ...]:
        """Always the zones of one point, so never two that do not overlap. While someone lingers
        just outside a zone, that point is the last at which they were in it."""
        if not (self.room.zones and (place_m := track.plan_m)):
            return ()
        is_down, before = track.posture == "on_floor", self._zones_of.get(track.id, ())
        zones = [zone for zone in self.room.zones if not (zone.above_floor and is_down)]
        beyond_m = [outside_m(zone.outline_m, place_m) for zone in zones if zone.name in before]
        if 0 < max(beyond_m, default=0) <= EDGE_M and len(beyond_m) == len(before):
            return before
        return tuple(zone.name for zone in zones if contains(zone.outline_m, place_m))
