"""Minutes joined into spans of occupancy, breathing rates and places, in Unix time."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from twlive.result import Occupancy
from twlive.room.history.minutes import CELL_M, MILLISECOND_NS, SAMPLE_S, Minute

_RANKS: tuple[Occupancy, ...] = ("occupied", "unknown", "clear")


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
        self.breathing: list[Rate] = []
        self._places: list[str] = []
        self._claims: dict[str | None, dict[int, list[Span]]] = {None: {}}
        """What each watch says of each zone. After a wrong clock, two can claim the same time."""
        for minute in minutes:
            self._add(minute)
        self.spans = {zone: self._overlay(zone) for zone in self._claims}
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

    def _add(self, minute: Minute) -> None:
        start_ns, end_ns = minute.clock_ns + minute.start_ns, minute.clock_ns + minute.end_ns
        for zone, changes in json.loads(minute.changes):
            spans = self._claims.setdefault(zone, {}).setdefault(minute.watch, [])
            times_ns = [start_ns + at_ms * MILLISECOND_NS for at_ms, *_ in changes] + [end_ns]
            for (_, occupancy, people), ends_ns in zip(changes, pairwise(times_ns), strict=True):
                from_ns, to_ns = max(ends_ns[0], self.since_ns), min(ends_ns[1], self.until_ns)
                _append(spans, Span(zone, occupancy, from_ns, to_ns, people))
        for at_ms, *rate in json.loads(minute.breathing):
            if self.since_ns <= (at_ns := start_ns + at_ms * MILLISECOND_NS) < self.until_ns:
                self.breathing.append(Rate(at_ns, *rate))
        if start_ns < self.until_ns and end_ns > self.since_ns:
            self._places.append(minute.places)

    def _overlay(self, zone: str | None) -> list[Span]:
        """A time is occupied if any watch says so, and clear only if all that claim it agree."""
        beginning: dict[int, list[Span]] = defaultdict(list)
        edges_ns = {self.since_ns, self.until_ns}
        for span in (span for spans in self._claims[zone].values() for span in spans):
            beginning[span.start_ns].append(span)
            edges_ns |= {span.start_ns, span.end_ns}
        claims: list[Span] = []
        spans: list[Span] = []
        for start_ns, end_ns in pairwise(sorted(edges_ns)):
            claims = [claim for claim in claims + beginning[start_ns] if claim.end_ns > start_ns]
            occupancy = min((c.occupancy for c in claims), key=_RANKS.index, default=_RANKS[1])
            people = max((claim.people for claim in claims), default=0)
            _append(spans, Span(zone, occupancy, start_ns, end_ns, people))
        return spans


def _append(spans: list[Span], span: Span) -> None:
    """Or lengthen the last one, if `span` continues it."""
    if spans and (spans[-1].occupancy, spans[-1].end_ns) == (span.occupancy, span.start_ns):
        spans[-1].end_ns, spans[-1].people = span.end_ns, max(spans[-1].people, span.people)
    elif span.end_ns > span.start_ns:
        spans.append(span)
