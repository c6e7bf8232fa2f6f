"""What an owner feels of a tracker, counted from its answers beside the truth."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tools.score.figures import FOUND_M
from twlive.ranging.profiles import Profiles
from twlive.result import Result, Track
from twlive.simulation import Take, Truth
from twlive.support.arrays import Complexes, Reals
from twlive.support.assignment import associate

ARRIVAL_S, EXIT_S = 2.0, 15.0
"""The time allowed for an arrival and for an exit to show."""
SETTLED_S, RATE_WINDOW_S = 45, 30
"""A rate is expected after so long at rest, and is the mean over so long, as a chest belt's is."""
RESTING_S = 3
"""A posture is expected after so long at rest."""


class Found(NamedTuple):
    id: int
    x_m: float | None
    z_m: float | None
    range_m: float
    breaths_per_minute: float | None
    posture: str | None = None
    covariance: Sequence[float] | None = None

    @classmethod
    def of(cls, track: Track) -> "Found":
        """Its x and z are on the plan, as the truth's are."""
        x_m, z_m = track.plan_m or (None, None)
        rest = track.range_m, track.breaths_per_minute, track.posture, track.covariance
        return cls(track.id, x_m, z_m, *rest)


class Answer(NamedTuple):
    occupancy: str
    people: Sequence[Found]
    reports_floor: bool = False

    @classmethod
    def of(cls, result: Result) -> "Answer":
        reports_floor = any(event.kind == "on_floor" for event in result.events)
        return cls(result.occupancy, [Found.of(track) for track in result.tracks], reports_floor)


class EnergyDetector:
    """The simplest rival: someone is there for 30 s after any range bin changes over a second."""

    def __init__(self) -> None:
        self._second: list[Complexes] = []
        self._last: Complexes | None = None
        self._began_s = self._fired_s = -math.inf
        self._range_m = 0.0

    def process(self, profiles: Profiles) -> Answer:
        now_s, searched = profiles.mono_ns / 1e9, (profiles.range_m > 0.3) & (profiles.range_m < 8)
        if now_s >= self._began_s + 1:
            mean = np.mean(self._second, axis=0) if self._second else None
            if mean is not None and self._last is not None:
                change, elements = (np.abs(mean - self._last) ** 2).mean(axis=1), mean.shape[1]
                if change.max() > (1.5 + 6 / elements**0.5 + 20 / elements) * np.median(change):
                    self._fired_s, self._range_m = (
                        now_s,
                        profiles.range_m[searched][change.argmax()],
                    )
            self._second, self._last, self._began_s = [], mean, now_s
        self._second.append((profiles.echoes + profiles.clutter)[searched])
        if now_s > self._fired_s + 30:
            return Answer("clear", [])
        return Answer("occupied", [Found(1, None, None, self._range_m, None)])


class Tally:
    """Lists of outcomes by name, over any number of takes."""

    def __init__(self) -> None:
        self.outcomes: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, take: Take, answers: Sequence[Answer]) -> None:
        """One answer for each frame. Each whole second that has a frame counts once."""
        self._add_delays(take, answers)
        seconds = np.unique(take.times_s.astype(int), return_index=True)[1]
        moments = [(take.times_s[i], take.people[i], answers[i]) for i in seconds]
        self._add_counts(moments)
        self._add_people(moments)
        self.add_falls(take, answers)

    def add_falls(self, take: Take, answers: Sequence[Answer]) -> None:
        """A report is false unless someone is on the floor. A take has at most one fall."""
        is_down = np.array([any(t.posture == "on_floor" for t in each) for each in take.people])
        reports = np.array([answer.reports_floor for answer in answers])
        hours = float(np.ptp(take.times_s)) / 3600
        self.outcomes["false falls an hour"].append(float((reports & ~is_down).sum()) / hours)
        if is_down.any():
            delays_s = take.times_s[reports & is_down] - take.times_s[is_down][0]
            self.outcomes["fall reported"].append(bool((delays_s <= 30).any()))
            self.outcomes["fall's delay"] += delays_s[:1].tolist()

    def add_labelled(
        self, times_s: Reals, label: dict[str, Any], answers: Sequence[Answer]
    ) -> None:
        """A real take, whose label has spans of `present_s` and `empty_s`, and `range_s_m`."""
        for time_s, (occupancy, people, _) in zip(times_s, answers, strict=True):
            is_present, is_empty = (
                time_s >= 3 and any(first <= time_s <= last for first, last in label[spans])
                for spans in ("present_s", "empty_s")
            )
            if is_present:
                range_m = np.interp(time_s, *np.transpose(label["range_s_m"]))
                is_right = len(people) == 1 and abs(people[0].range_m - range_m) <= FOUND_M
                self.outcomes["occupied, with someone there"].append(occupancy == "occupied")
                self.outcomes["exactly one person, within 0.5 m"].append(is_right)
                self.outcomes["clear, with someone there"].append(occupancy == "clear")
            if is_empty:
                self.outcomes["occupied, with nobody there"].append(occupancy == "occupied")
                self.outcomes["a track, with nobody there"].append(bool(people))

    def mean(self, name: str) -> float:
        return float(np.mean(self.outcomes[name] or [math.nan]))

    def _add_counts(self, moments: list[tuple[float, tuple[Truth, ...], Answer]]) -> None:
        crowd = "one" if max(len(people) for _, people, _ in moments) <= 1 else "three"
        recent: deque[tuple[float, int]] = deque([(0.0, 0)], maxlen=int(EXIT_S))
        was_clear = False
        for time_s, people, answer in moments:
            recent.append((time_s, len(people)))
            least = min(count for at_s, count in recent if at_s > time_s - ARRIVAL_S - 0.5)
            most = max(count for _, count in recent)
            is_occupied, is_clear = answer.occupancy == "occupied", answer.occupancy == "clear"
            for name, outcome in {
                "occupied": is_occupied,
                "unknown": answer.occupancy == "unknown",
                "occupancy": (least > 0) <= is_occupied <= (most > 0),
                "occupancy at once": is_occupied == bool(people),
                "false clear": is_clear and least > 0 and not was_clear,
                f"count of {crowd}": least <= len(answer.people) <= most,
                "too many": len(answer.people) > most,
            }.items():
                self.outcomes[name].append(outcome)
            was_clear = is_clear and least > 0

    def _add_delays(self, take: Take, answers: Sequence[Answer]) -> None:
        """A change that never shows counts with the time until the next."""
        is_in = np.array([bool(people) for people in take.people])
        changes = (np.flatnonzero(np.diff(is_in)) + 1).tolist()
        for first, end in zip(changes, [*changes[1:], len(is_in)], strict=False):
            shown = (
                i for i in range(first, end) if (answers[i].occupancy == "occupied") == is_in[first]
            )
            index = next(shown, end - 1)
            if index < end - 1 or take.times_s[index] - take.times_s[first] > EXIT_S:
                delay_s = take.times_s[index] - take.times_s[first]
                self.outcomes["arrival" if is_in[first] else "exit"].append(delay_s)

    def _add_people(self, moments: list[tuple[float, tuple[Truth, ...], Answer]]) -> None:
        """Each is given the nearest track within a metre. An id counts after three seconds."""
        ids: defaultdict[int, Counter[int]] = defaultdict(Counter)
        rates: defaultdict[int, list[float]] = defaultdict(list)
        for _, people, answer in [*moments, (0, (), Answer("clear", []))]:
            apart_m = [[_apart_m(truth, found) for found in answer.people] for truth in people]
            pairs = associate(apart_m)
            for row, truth in enumerate(people):
                found = answer.people[pairs[row]] if row in pairs else None
                ids[truth.person].update([found.id] if found else [])
                rates[truth.person].append(truth.breaths_per_minute)
                if truth.moving:
                    rates[truth.person].clear()
                    errors_m = [apart_m[row][pairs[row]]] if found else []
                    self.outcomes["walker found"].append(min(errors_m, default=1) <= FOUND_M)
                    self.outcomes["walker's error"] += errors_m
                    if found and found.covariance:
                        self.outcomes["inside the ellipse"].append(_is_inside(truth, found))
                elif len(rates[truth.person]) > RESTING_S:
                    posture = found and found.posture
                    self.outcomes["posture given"].append(bool(posture))
                    self.outcomes["posture right"] += [posture == truth.posture] if posture else []
                if len(rates[truth.person]) > SETTLED_S:
                    rate = found and found.breaths_per_minute
                    self.outcomes["rate given"].append(bool(rate))
                    true_rate = float(np.mean(rates[truth.person][-RATE_WINDOW_S:]))
                    is_right = [abs(rate - true_rate) <= 1] if rate else []
                    self.outcomes["rate right"] += is_right
                    if len(people) > 1:
                        self.outcomes["rate right in company"] += is_right
            for gone in ids.keys() - {truth.person for truth in people}:
                rates.pop(gone)
                self.outcomes["one id"].append(sum(n >= 3 for n in ids.pop(gone).values()) == 1)


def _is_inside(truth: Truth, found: Found) -> bool:
    """Of the ellipse that the covariance says holds them 95 times in 100."""
    miss_m = np.array([found.x_m, found.z_m], float) - (truth.x_m, truth.z_m)
    covariance = np.array(found.covariance).reshape(4, 4)[:2, :2]
    return bool(miss_m @ np.linalg.solve(covariance, miss_m) <= -2 * math.log(0.05))


def _apart_m(truth: Truth, found: Found) -> float:
    """In plan, or in range where there is no direction."""
    if found.x_m is None or found.z_m is None:
        return abs(found.range_m - truth.range_m)
    return math.hypot(found.x_m - truth.x_m, found.z_m - truth.z_m)
