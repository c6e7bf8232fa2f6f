"""Track-to-track fusion: group the sensors' tracks, drop the outdated, and keep each group's id.

All times are on this machine's clock. No sensor's clock is read.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from statistics import fmean
from typing import TypeAlias

import numpy as np

from twlive.result import Track
from twlive.room.plan import Point, SensorPose
from twlive.support.arrays import Reals
from twlive.support.assignment import associate

ERROR_M, BEARING_ERROR_RAD = 0.2, 0.08
"""A track's deviation in any direction, a measured pose's included; and more across the beam."""
GATE = 3.0
"""Two tracks of one person are within this many deviations."""
MEMORY_S, FAR = 1.5, 2.0
"""The distance between two tracks, in gates and up to FAR, is averaged over this long. So people
who pass each other stay two, and one bad fix does not split a person."""
ANYONE = 0.9
"""The distance to a track that has no place: it is someone else only if no one is left."""
WALK_M_S, LATE_S = 1.0, 1.0
"""How fast someone leaves their last known place, and how old a sighting is before that shows."""
PARTING_S = 3.0
"""One person's tracks must stay apart this long to be two people. After an exit they drift apart
for a moment, until each sensor has found that nobody is there."""
RETURN_S, RETURN_M, BLIND_M = 30.0, 1.0, 3.0
"""An id waits so long for its person to show so near, or up to BLIND_M farther if they walked."""

TrackKey: TypeAlias = tuple[str, str, int]
"""A track's endpoint, stream and id."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """One sensor's track. Its `unseen_s` includes the age of its message."""

    key: TrackKey
    track: Track
    pose: SensorPose | None

    @cached_property
    def covariance(self) -> Reals:
        """(2, 2) of its place on the plan, in m². A radar knows a range better than a bearing."""
        track, across_m = self.track, np.zeros(2)
        if self.pose and track.plan_m:
            x_m, z_m = np.subtract(track.plan_m, self.pose.place_m)
            across_m = BEARING_ERROR_RAD * np.array([z_m, -x_m])
        walked_m = WALK_M_S * min(track.unseen_s, LATE_S) * (track.activity == "moving")
        return (ERROR_M**2 + walked_m**2) * np.eye(2) + np.outer(across_m, across_m)

    def gates_from(self, other: "Sighting") -> float:
        """The Mahalanobis distance from a track that is on the plan if this one is, over GATE."""
        here_m, there_m = self.track.plan_m, other.track.plan_m
        if here_m and there_m:
            x, z = here_m[0] - there_m[0], here_m[1] - there_m[1]
            (xx, xz), (_, zz) = (self.covariance + other.covariance).tolist()
            return math.sqrt((zz * x * x - 2 * xz * x * z + xx * z * z) / (xx * zz - xz**2)) / GATE
        if there_m and self.pose:
            miss_m = math.hypot(*self.pose.to_sensor(there_m)) - self.track.range_m
            return abs(miss_m) / (GATE * math.hypot(ERROR_M, ERROR_M))
        return ANYONE


Group: TypeAlias = list[Sighting]
"""One person's, at most one from each sensor."""


@dataclass(eq=False)
class MergedPerson:
    id: int
    born_s: float
    due_s: float = -math.inf
    """From when they count."""
    group: Group = field(default_factory=list)
    joined_s: dict[TrackKey, float] = field(default_factory=dict)
    """Since when each of the group's tracks has been theirs."""
    present_s: float = -math.inf
    plan_m: Point | None = None

    def track(self) -> Track:
        """As a sensor at the plan's origin would give it. The range is from the nearest one."""
        group = [each for each in self.group if bool(each.track.plan_m) == bool(self.plan_m)]
        best = max(group, key=lambda each: (each.track.unseen_s <= LATE_S, each.track.snr_db))
        breathing = next((each for each in group if each.track.breaths_per_minute), best).track
        postures = (each.track.posture for each in (best, *self.group))
        x_m, z_m = self.plan_m or (None, None)
        return best.track._replace(
            id=self.id, x_m=x_m, z_m=z_m, plan_m=self.plan_m, vx_m_s=None, vz_m_s=None,
            age_s=self.present_s - self.born_s,
            unseen_s=best.track.unseen_s * (best.track.unseen_s > LATE_S),
            range_m=min(each.track.range_m for each in group),
            breaths_per_minute=breathing.breaths_per_minute, chest_mm=breathing.chest_mm,
            confidence=max(each.track.confidence for each in group),
            posture=next(filter(None, postures), None), covariance=None,
            still_s=min(each.track.still_s for each in self.group),
        )  # fmt: skip


class Fusion:
    def __init__(self) -> None:
        self.parting: list[MergedPerson] = []
        """Those who do not count yet."""
        self._ids = count(1)
        self._people: list[MergedPerson] = []
        self._gates: dict[tuple[TrackKey, TrackKey], float] = {}
        self._outdated: set[TrackKey] = set()
        self._last_s = -math.inf

    def process(self, views: Sequence[Sequence[Sighting]], now_s: float) -> list[MergedPerson]:
        """Who is there, given each working sensor's tracks."""
        self._outdate([each for view in views for each in view])
        views = [[each for each in view if each.key not in self._outdated] for view in views]
        self._identify(self._group(views, now_s), now_s)
        self._last_s = now_s
        present = [person for person in self._people if person.present_s == now_s]
        spare = len(present) - max(map(len, views), default=0)  # beyond any one sensor's count
        self.parting = [person for person in present if person.due_s > now_s][:spare]
        return [person for person in present if person not in self.parting]

    def _outdate(self, sightings: Sequence[Sighting]) -> None:
        """A sensor keeps a faint person for minutes. Once another has seen them move, that track
        tells only where they were, until it is seen again."""
        for person in self._people:
            placed = [each for each in person.group if each.pose or each.track.plan_m]
            if person.present_s == self._last_s and any(map(_is_seen_moving, placed)):
                self._outdated |= {each.key for each in placed}
        self._outdated &= {each.key for each in sightings if each.track.unseen_s > LATE_S}

    def _group(self, views: Sequence[Sequence[Sighting]], now_s: float) -> list[Group]:
        before, self._gates = self._gates, {}
        kept = math.exp((self._last_s - now_s) / MEMORY_S)

        def gates(one: Sighting, other: Sighting) -> float:
            pair, now = (one.key, other.key), min(one.gates_from(other), FAR)
            self._gates[pair] = now + kept * (before.get(pair, now) - now)
            return self._gates[pair]

        groups: list[Group] = []
        for view in sorted(views, key=lambda view: not all(each.track.plan_m for each in view)):
            costs = [[fmean([gates(one, other) for other in g]) for g in groups] for one in view]
            pairs = associate(costs)
            for row, sighting in enumerate(view):
                if row in pairs:
                    groups[pairs[row]].append(sighting)
                else:
                    groups.append([sighting])
        return groups

    def _identify(self, groups: Sequence[Group], now_s: float) -> None:
        self._people = [each for each in self._people if now_s - each.present_s <= RETURN_S]
        places_m = [_place_m(group) for group in groups]
        costs = [
            [self._cost(person, group, place_m, now_s) for person in self._people]
            for group, place_m in zip(groups, places_m, strict=True)
        ]
        pairs = associate(costs)
        known = {key for each in self._people for key in each.joined_s}
        for row, group in enumerate(groups):
            if row not in pairs:
                age_s = max(each.track.age_s for each in group)
                due_s = now_s + PARTING_S * all(each.key in known for each in group)
                self._people.append(MergedPerson(next(self._ids), now_s - age_s, due_s))
            person = self._people[pairs.get(row, -1)]
            person.group, person.plan_m, person.present_s = group, places_m[row], now_s
            person.joined_s = {each.key: person.joined_s.get(each.key, now_s) for each in group}

    def _cost(
        self, person: MergedPerson, group: Group, place_m: Point | None, now_s: float
    ) -> float:
        """An id goes with the track that has had it longest, and failing any, to whoever is near.
        Someone who is present chooses before someone who is awaited."""
        if joined := [person.joined_s[each.key] for each in group if each.key in person.joined_s]:
            return 0.25 / (1 + now_s - min(joined)) if person.present_s == self._last_s else 0.25
        if not (place_m and person.plan_m):
            return ANYONE
        walked_m = min(WALK_M_S * (now_s - person.present_s + LATE_S), BLIND_M)
        was_moving = any(each.track.activity == "moving" for each in person.group)
        return 0.5 + 0.5 * math.dist(place_m, person.plan_m) / (RETURN_M + walked_m * was_moving)


def _is_seen_moving(sighting: Sighting) -> bool:
    return sighting.track.activity == "moving" and sighting.track.unseen_s <= LATE_S


def _place_m(group: Group) -> Point | None:
    """The mean of the places, each weighted by the inverse of its covariance."""
    if not (placed := [each for each in group if each.track.plan_m]):
        return None
    weights = np.linalg.inv([each.covariance for each in placed])
    weighted = np.einsum("nij,nj->i", weights, np.array([each.track.plan_m for each in placed]))
    x_m, z_m = np.linalg.solve(weights.sum(axis=0), weighted).tolist()
    return x_m, z_m
