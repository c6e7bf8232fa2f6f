"""Who is in each zone, and an occupied state that does not flicker."""

import math
from dataclasses import dataclass

from twlive.result import Track, ZoneCount
from twlive.room.plan import Room, contains, outside_m


@dataclass(frozen=True)
class ZoneSettings:
    leave_m: float = 0.25
    """How far outside a zone someone must be to have left it: twice a track's usual error, so
    that someone who stands on its edge is not counted in and out."""


class Zones:
    def __init__(self, room: Room, settings: ZoneSettings | None = None) -> None:
        self._room, self._settings = room, settings or ZoneSettings()
        self.reset()

    def reset(self) -> None:
        self._inside: dict[int, tuple[str, ...]] = {}
        self._occupied_until_s = {zone.name: -math.inf for zone in self._room.zones}

    def process(
        self, tracks: tuple[Track, ...], mono_ns: int
    ) -> tuple[tuple[Track, ...], tuple[ZoneCount, ...]]:
        """The tracks with their zones, and each zone's count."""
        self._inside = {track.id: self._zones_of(track) for track in tracks}
        now_s, counts = mono_ns / 1e9, []
        for name in self._occupied_until_s:
            people = sum(name in names for names in self._inside.values())
            if people:
                self._occupied_until_s[name] = now_s + self._room.hold_s
            occupied = now_s <= self._occupied_until_s[name]
            counts.append(ZoneCount(name, people, occupied, "occupied" if occupied else "clear"))
        return tuple(each._replace(zones=self._inside[each.id]) for each in tracks), tuple(counts)

    def _zones_of(self, track: Track) -> tuple[str, ...]:
        if track.x_m is None or track.y_m is None or track.z_m is None:
            return ()
        place_m = self._room.sensor.to_plan(track.x_m, track.y_m, track.z_m)
        before = self._inside.get(track.id, ())
        return tuple(
            zone.name
            for zone in self._room.zones
            if (
                outside_m(zone.outline_m, place_m) <= self._settings.leave_m
                if zone.name in before
                else contains(zone.outline_m, place_m)
            )
        )
