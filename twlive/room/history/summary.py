"""Minutes joined into spans of occupancy, breathing rates and places, in Unix time."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from twlive.result import Occupancy
from twlive.room.history.minutes import CELL_M, MILLISECOND_NS, SAMPLE_S, Minute


@dataclass
class Span:
    zone: str | None
    """None for the room."""
    occupancy: Occupancy
    start_ns: int
    end_ns: int
    people: int = 0
    """The most at once."""


class Rate(NamedTuple):
    """One person's breathing, as the median over up to a minute from `time_ns`."""

    time_ns: int
    id: int
    zones: list[str]
    breaths_per_minute: float


class Summary:
    """The spans of the room, and of each zone, cover the whole time with no gap and no overlap."""

    def __init__(self, minutes: Iterable[Minute], since_ns: int, until_ns: int) -> None:
        self.since_ns, self.until_ns = since_ns, until_ns
        self.spans: dict[str | None, list[Span]] = {None: []}
        self.breathing: list[Rate] = []
        self._places: list[str] = []
        told_ns = since_ns  # a clock that was set back has two watches claim one time
        for minute in minutes:
            end_ns = min(minute.clock_ns + minute.end_ns, until_ns)
            if end_ns > told_ns:
                self._add(minute, told_ns, end_ns)
                told_ns = end_ns
        for zone in self.spans:
            self._extend(zone, "unknown", until_ns)
        self.breathing.sort()

    def describe(self) -> dict[str, object]:
        """As plain lists and maps. Places are in the sensor's axes, which no drawing changes."""
        seconds: Counter[tuple[float, ...]] = Counter()
        for places, minutes in Counter(self._places).items():
            for *cell, samples in json.loads(places):
                seconds[tuple(round(CELL_M * i, 2) for i in cell)] += minutes * samples * SAMPLE_S
        return {
            "since_ns": self.since_ns,
            "until_ns": self.until_ns,
            "spans": [vars(span) for spans in self.spans.values() for span in spans],
            "breathing": [rate._asdict() for rate in self.breathing],
            "places": [
                {"x_m": x_m, "y_m": y_m, "z_m": z_m, "seconds": spent_s}
                for (x_m, y_m, z_m), spent_s in seconds.items()
            ],
        }

    def _add(self, minute: Minute, from_ns: int, end_ns: int) -> None:
        start_ns = minute.clock_ns + minute.start_ns
        for zone, changes in json.loads(minute.changes):
            self._extend(zone, "unknown", from_ns)  # if it has only now been drawn
            state: tuple[Occupancy, int] = "unknown", 0
            for at_ms, occupancy, people in changes:
                if (at_ns := min(start_ns + at_ms * MILLISECOND_NS, end_ns)) > from_ns:
                    self._extend(zone, state[0], at_ns, state[1])
                state = occupancy, people
            self._extend(zone, state[0], end_ns, state[1])
        for at_ms, *rate in json.loads(minute.breathing):
            if from_ns <= (at_ns := start_ns + at_ms * MILLISECOND_NS) < end_ns:
                self.breathing.append(Rate(at_ns, *rate))
        self._places.append(minute.places)

    def _extend(self, zone: str | None, occupancy: Occupancy, end_ns: int, people: int = 0) -> None:
        """Carry a zone's spans on, from wherever they have got to."""
        spans = self.spans.setdefault(zone, [])
        start_ns = spans[-1].end_ns if spans else self.since_ns
        if end_ns <= start_ns:
            return
        if spans and spans[-1].occupancy == occupancy:
            spans[-1].end_ns, spans[-1].people = end_ns, max(spans[-1].people, people)
        else:
            spans.append(Span(zone, occupancy, start_ns, end_ns, people))
