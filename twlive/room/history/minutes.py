"""What is kept of the results: who was where, what they did, how they breathed. Never an image.

A *watch* is a run of frames with no break in it, and all time outside one is unknown. Within a
watch, time is `mono_ns`. One offset gives its Unix time, so when the clock is set, as on a Pi that
has just found the network, the whole watch moves to where it belongs.
"""

import json
import secrets
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeAlias

from twlive.result import Result
from twlive.sensor.frame import MAX_GAP_S, NO_TIME

DAY_NS, MINUTE_NS, MILLISECOND_NS = 86_400 * 10**9, 60 * 10**9, 10**6
SAMPLE_S = 5
"""How often places and breathing rates are noted."""
CELL_M = 0.2
"""Places are counted in cubes of this side, which is about a track's error."""
_CLOCK_SET_NS = 10**9
"""The two clocks are slewed together, so they part by this much only when one is set."""


class Minute(NamedTuple):
    """Up to a minute of a watch. It needs no other to be read, so old ones can simply go."""

    watch: int
    clock_ns: int
    """Added to the watch's times, it gives Unix time."""
    start_ns: int
    end_ns: int
    changes: str
    """JSON: [[zone, [[milliseconds in, occupancy, people], ...]], ...]. The room's zone is null."""
    breathing: str
    """JSON: [[milliseconds in, track id, zones, breaths a minute], ...]."""
    places: str
    """JSON: [[x, y, z, samples], ...], in cells along the sensor's axes."""
    gap_ns: int = 0
    """For how long the daemon had been running with no frames before it."""
    postures: str = "[]"
    """JSON: [[track id, [[milliseconds in, posture, zones], ...]], ...]."""
    events: str = "[]"
    """JSON: [[milliseconds in, kind, zone, track id, clip], ...]."""


Changes: TypeAlias = dict[Any, list[tuple[Any, ...]]]
"""For each zone or person, the milliseconds in at which they changed, each with the new state."""


class Diary:
    """Turns results into minutes. It does no I/O."""

    def __init__(self) -> None:
        self._finished: list[Minute] = []
        self._watch: int | None = None
        self._clock_ns = 0
        self._end_ns: int | None = None
        self._has_news = self.has_changed = False
        """Whether the news has more than time that has passed."""

    def add(self, result: Result, clip: Path | None = None) -> None:
        """`clip` is the recording that holds this result's events."""
        now_ns, clock_ns = result.mono_ns, result.time_ns - result.mono_ns
        if NO_TIME in result.flags:
            self.interrupt()
            return
        step_ns = 0 if self._end_ns is None else now_ns - self._end_ns
        if not 0 <= step_ns <= MAX_GAP_S * 1e9:
            self.interrupt()
        if self._watch is None:
            self._watch, self._clock_ns = secrets.randbits(47), clock_ns
            self._sample_due_ns = now_ns
            self._begin_minute(now_ns, gap_ns=max(step_ns, 0))
        elif abs(clock_ns - self._clock_ns) > _CLOCK_SET_NS:
            self._clock_ns = clock_ns
        self._end_ns, self._has_news = now_ns, True
        if now_ns - self._start_ns >= MINUTE_NS:
            self._finished.append(self._minute(self._watch))
            self._begin_minute(now_ns)
        at_ms = (now_ns - self._start_ns) // MILLISECOND_NS
        self._note_changes(result, at_ms)
        for event in result.events:
            self._events.append((at_ms, *event, clip and str(clip)))
            self.has_changed = True
        if now_ns >= self._sample_due_ns:
            self._sample_due_ns += SAMPLE_S * 10**9
            self._note_people(result, at_ms)

    def interrupt(self) -> None:
        """End the watch at its last frame."""
        self._finished, self._watch = self.news(), None

    def news(self) -> list[Minute]:
        """The minutes that have changed since the last call. The last may come again, longer."""
        minutes, self._finished = self._finished, []
        if self._watch is not None and self._has_news:
            minutes.append(self._minute(self._watch))
        self._has_news = self.has_changed = False
        return minutes

    def _begin_minute(self, now_ns: int, gap_ns: int = 0) -> None:
        self._start_ns, self._gap_ns = now_ns, gap_ns
        self._changes: Changes = {}
        self._postures: Changes = {}
        self._events: list[tuple[object, ...]] = []
        self._rates: dict[tuple[int, tuple[str, ...]], dict[int, float]] = defaultdict(dict)
        self._places: Counter[tuple[int, ...]] = Counter()

    def _note_changes(self, result: Result, at_ms: int) -> None:
        states = {zone.name: (zone.occupancy, zone.people) for zone in result.zones}
        room = {None: (result.occupancy, len(result.tracks))}
        self.has_changed |= _note(self._changes, at_ms, room | states, gone=("unknown", 0))
        postures = {each.id: (each.posture, each.zones) for each in result.tracks if each.posture}
        _note(self._postures, at_ms, postures, gone=(None, ()))

    def _note_people(self, result: Result, at_ms: int) -> None:
        for track in result.tracks:
            if track.breaths_per_minute is not None:
                self._rates[track.id, track.zones][at_ms] = float(track.breaths_per_minute)
            place_m = [axis for axis in (track.x_m, track.y_m, track.z_m) if axis is not None]
            if len(place_m) == 3:
                self._places[tuple(round(axis / CELL_M) for axis in place_m)] += 1

    def _minute(self, watch: int) -> Minute:
        breathing = [
            (min(rates), *who, round(median(rates.values()), 1))
            for who, rates in self._rates.items()
        ]
        places = [(*cell, samples) for cell, samples in self._places.items()]
        return Minute(
            watch,
            self._clock_ns,
            self._start_ns,
            self._end_ns or 0,
            _compact(list(self._changes.items())),
            _compact(breathing),
            _compact(places),
            self._gap_ns,
            _compact(list(self._postures.items())),
            _compact(self._events),
        )


def _note(changes: Changes, at_ms: int, states: dict[Any, Any], gone: tuple[Any, ...]) -> bool:
    """Add the states that are new, and say if any replaced another. What has none is `gone`."""
    has_changed = False
    for key, state in (dict.fromkeys(changes, gone) | states).items():
        own = changes.setdefault(key, [])
        if not own or own[-1][1:] != state:
            has_changed |= bool(own)
            own.append((at_ms, *state))
    return has_changed


def _compact(rows: object) -> str:
    return json.dumps(rows, separators=(",", ":"))
