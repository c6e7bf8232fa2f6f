"""Minutes joined into spans of occupancy, postures, events, breathing and places, in Unix time."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from twlive.result import EventKind, Occupancy, Posture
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
    began_ns: int | None = None
    ended_ns: int | None = None
    """Its ends before they were cut to the summary's. None if the minutes do not reach one."""


@dataclass
class PostureSpan:
    """A time for which one person kept one posture, in the same zones."""

    posture: Posture
    zones: list[str]
    start_ns: int
    end_ns: int
    person: int


class Happening(NamedTuple):
    """An event, and the clip that holds it if there still is one."""

    time_ns: int
    kind: EventKind
    zone: str | None
    id: int
    clip: str | None


class Rate(NamedTuple):
    """One person's breathing, as the median over up to a minute from `time_ns`."""

    time_ns: int
    id: int
    zones: list[str]
    breaths_per_minute: float
    person: int


class Summary:
    """The spans of the room, and of each zone, cover the whole time with no gap and no overlap.

    `minutes` are in time order, and may reach beyond that time. Tracks' ids begin again with each
    run, so each `person` is numbered afresh.
    """

    def __init__(self, minutes: Iterable[Minute], since_ns: int, until_ns: int) -> None:
        self.since_ns, self.until_ns = since_ns, until_ns
        self.breathing: list[Rate] = []
        self.events: list[Happening] = []
        self.postures: list[PostureSpan] = []
        self._latest: dict[int, PostureSpan] = {}
        self._people: dict[tuple[int, int], int] = {}
        self._places: list[str] = []
        self._claims: dict[str | None, dict[int, list[Span]]] = defaultdict(dict)
        """What each watch says of each zone. After a wrong clock, two can claim the same time."""
        zones: dict[str | None, None] = {None: None}
        for minute in minutes:
            start_ns, end_ns = minute.clock_ns + minute.start_ns, minute.clock_ns + minute.end_ns
            named = self._add_changes(minute, start_ns, end_ns)
            if start_ns < until_ns and end_ns >= since_ns:
                zones |= dict.fromkeys(named)
                self._add_people(minute, start_ns, end_ns)
        self.spans = {zone: self._cut(self._overlay(zone)) for zone in zones}
        self.breathing.sort()
        self.events.sort(key=lambda event: event.time_ns)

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
            "postures": [vars(stance) for stance in self.postures],
            "events": [event._asdict() for event in self.events],
            "breathing": [rate._asdict() for rate in self.breathing],
            "places": [
                {"x_m": x_m, "y_m": y_m, "z_m": z_m, "seconds": spent_s}
                for (x_m, y_m, z_m), spent_s in seconds.items()
            ],
        }

    def _add_changes(self, minute: Minute, start_ns: int, end_ns: int) -> Iterable[str | None]:
        """Returns the minute's zones."""
        by_zone = dict(json.loads(minute.changes))
        for zone, changes in by_zone.items():
            spans = self._claims[zone].setdefault(minute.watch, [])
            times_ns = [start_ns + at_ms * MILLISECOND_NS for at_ms, *_ in changes] + [end_ns]
            for (_, occupancy, people), ends_ns in zip(changes, pairwise(times_ns), strict=True):
                _append(spans, Span(zone, occupancy, *ends_ns, people))
        return by_zone

    def _add_people(self, minute: Minute, start_ns: int, end_ns: int) -> None:
        def person(id_: int) -> int:
            return self._people.setdefault((minute.watch, id_), len(self._people) + 1)

        for at_ms, id_, zones, rate in json.loads(minute.breathing):
            if self.since_ns <= (at_ns := start_ns + at_ms * MILLISECOND_NS) < self.until_ns:
                self.breathing.append(Rate(at_ns, id_, zones, rate, person(id_)))
        for at_ms, kind, zone, id_, clip in json.loads(minute.events):
            if self.since_ns <= (at_ns := start_ns + at_ms * MILLISECOND_NS) <= self.until_ns:
                clip = clip if clip and os.access(clip, os.F_OK) else None
                self.events.append(Happening(at_ns, kind, zone, id_, clip))
        for id_, changes in json.loads(minute.postures):
            times_ns = [start_ns + at_ms * MILLISECOND_NS for at_ms, *_ in changes] + [end_ns]
            for (_, posture, zones), ends_ns in zip(changes, pairwise(times_ns), strict=True):
                from_ns, to_ns = max(ends_ns[0], self.since_ns), min(ends_ns[1], self.until_ns)
                if posture and from_ns < to_ns:
                    self._add_stance(PostureSpan(posture, zones, from_ns, to_ns, person(id_)))
        self._places.append(minute.places)

    def _add_stance(self, new: PostureSpan) -> None:
        old = self._latest.get(new.person)
        if old and (old.posture, old.zones, old.end_ns) == (new.posture, new.zones, new.start_ns):
            old.end_ns = new.end_ns
        else:
            self._latest[new.person] = new
            self.postures.append(new)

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

    def _cut(self, spans: list[Span]) -> list[Span]:
        for earlier, later in pairwise(spans):
            earlier.ended_ns = later.began_ns = later.start_ns
        for span in spans:
            span.start_ns = max(span.start_ns, self.since_ns)
            span.end_ns = min(span.end_ns, self.until_ns)
        return [span for span in spans if span.start_ns < span.end_ns]


def _append(spans: list[Span], span: Span) -> None:
    """Or lengthen the last one, if `span` continues it."""
    if spans and (spans[-1].occupancy, spans[-1].end_ns) == (span.occupancy, span.start_ns):
        spans[-1].end_ns, spans[-1].people = span.end_ns, max(spans[-1].people, span.people)
    elif span.end_ns > span.start_ns:
        spans.append(span)
