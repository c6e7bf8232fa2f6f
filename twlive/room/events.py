"""What has just happened to the people of a room. Every sink takes its events from here."""

from collections.abc import Sequence

from twlive.result import Event, Track


class EventFinder:
    """Compares each frame's people with the last's."""

    def __init__(self) -> None:
        self._places: list[tuple[str | None, int]] = []
        """Each zone that someone is in, with their id. None stands for the room."""
        self._on_floor: set[int] = set()

    def process(self, tracks: Sequence[Track]) -> tuple[Event, ...]:
        places = [(zone, track.id) for track in tracks for zone in (None, *track.zones)]
        # A posture that is in doubt for a while does not make a second event.
        on_floor = {
            track.id
            for track in tracks
            if track.posture == "on_floor" or (not track.posture and track.id in self._on_floor)
        }
        if (places, on_floor) == (self._places, self._on_floor):
            return ()
        fallen = on_floor - self._on_floor
        events = (
            *(Event("exit", *place) for place in reversed(self._places) if place not in places),
            *(Event("arrival", *place) for place in places if place not in self._places),
            *(Event("on_floor", zone, id_) for zone, id_ in places if id_ in fallen),
        )
        self._places, self._on_floor = places, on_floor
        return events
