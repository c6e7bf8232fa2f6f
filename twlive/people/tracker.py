"""One tracker, on the room's plan: associate, update, delete, initiate (docs/method.md).

The detector remembers who came and who stayed. So the tracker only gives each person a filter, an
id, and the log-odds that they exist, which add up the detector's belief in them. The numbers
here and in `kalman.py` were chosen on simulated evenings of other seeds than those that are scored.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from twlive.people.kalman import AT_REST, Error, Filter
from twlive.result import Posture
from twlive.room.plan import Place, Point, Room, contains
from twlive.support.assignment import associate

RANGE_ERROR_M, BEARING_ERROR_RAD = 0.1, 0.06
"""The deviations of an echo's place from its owner's chest."""
BODY_M = 0.25
"""A body's radius. It is also a detection's further deviation, in any direction."""
GATE = 12.0
"""The squared distance, in deviations, beyond which a measurement is not a track's."""
FOUND, KEPT = 0.6, 0.5
"""The probabilities above which a detection speaks for a track, and under which against it: for
someone who has never moved, and for someone who has. From the second, a posture is given too."""
STRONG = 0.8
"""One thing's scans are much alike, so weak ones do not add up: a person needs one over this."""
CERTAIN = 7.0
"""The most log-odds that a track can have. It is a person from half of that, and ends at 0."""
MEMORY_S = 30.0
"""A move counts for this long, and so does a person who has been lost."""

NEVER = -math.inf
POSTURES: tuple[Posture, ...] = get_args(Posture)


class Detection(NamedTuple):
    place: Place
    person: float
    """The probability of a person there; then that they move; then that of each `Posture`."""
    moving: float = 0.0
    postures: Sequence[float] = (0.0,) * len(POSTURES)
    snr_db: float = 0.0


@dataclass(eq=False)
class TrackState:
    """What the tracker believes of one person. It is tentative until it has an id."""

    filter: Filter
    last: Detection
    """The latest that was theirs, at `seen_s`."""
    seen_s: float
    born_s: float
    moved_s: float = NEVER
    postures: Sequence[float] = (0.0,) * len(POSTURES)
    log_odds: float = 0.0
    was_strong: bool = False
    id: int = 0
    is_missed: bool = False
    """By the last scan."""
    posture: Posture | None = None
    covariance: tuple[float, ...] = ()
    """Row by row, as it is published."""

    @property
    def place(self) -> Place:
        return Place(self.filter.state[0], self.last.place.up_m, self.filter.state[1])

    @property
    def confidence(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))

    @property
    def is_moving(self) -> bool:
        return self.last.moving > 1 / 2


class Tracker:
    def __init__(self, room: Room, ids: Iterator[int]) -> None:
        self.room, self._ids = room, ids
        self.tracks: list[TrackState] = []
        self.lost: list[TrackState] = []

    @property
    def people(self) -> list[TrackState]:
        return [track for track in self.tracks if track.id]

    @property
    def suspects(self) -> list[Point]:
        """The places of likely people who have never moved, and so are slow to be confirmed."""
        slow = (track for track in self.tracks if not track.id and track.moved_s == NEVER)
        return [track.place.plan_m for track in slow if track.confidence > FOUND]

    def use_room(self, room: Room) -> None:
        """Everyone stays where the sensor sees them, wherever that now is on the plan."""
        old, new, self.room = self.room.sensor, room.sensor, room
        for track in self.tracks + self.lost:
            place = new.place_of(*old.seen(track.place))
            track.filter.state[:2], track.last = place.plan_m, track.last._replace(place=place)

    def error_m2(self, place: Place, spread_m: float = 0.0) -> Error:
        """The covariance, on the plan, of an echo at this place."""
        x_m, z_m = place.x_m - self.room.sensor.place_m[0], place.z_m - self.room.sensor.place_m[1]
        range_m2 = x_m**2 + place.up_m**2 + z_m**2 + 1e-9
        across_m2 = BEARING_ERROR_RAD**2 * range_m2 + RANGE_ERROR_M**2
        # It is a disc across the line of sight, less the bearing's part along that line.
        whole, less = across_m2 + spread_m**2, BEARING_ERROR_RAD**2
        return whole - less * x_m**2, -less * x_m * z_m, whole - less * z_m**2

    def follow(self, echoes: Sequence[Place], now_s: float) -> None:
        """A frame's echoes place those who move. Those who are still keep theirs from them."""
        for track in (movers := [track for track in self.tracks if track.is_moving]):
            track.filter.predict(now_s, track.last.moving)
        pairs = self._associate(echoes, [0.0] * len(echoes))
        for track in movers:
            self._place(track, echoes[pairs[track]] if track in pairs else None)

    def scan(self, detections: Sequence[Detection], now_s: float) -> None:
        found = [each for each in detections if each.person > KEPT / 2]
        spreads_m = [BODY_M * (1 + each.moving) for each in found]
        pairs = self._associate([each.place for each in found], spreads_m)
        for track in self.tracks:
            self._update(track, found[pairs[track]] if track in pairs else None, now_s)

        self.lost += [person for person in self.people if person.log_odds <= 0]
        self.lost = [person for person in self.lost if now_s - person.seen_s < MEMORY_S]
        self.tracks = [track for track in self.tracks if track.log_odds > 0]

        for index, seen in enumerate(found):
            if index not in pairs.values() and seen.person > FOUND and not self._excludes(seen):
                self._initiate(seen, now_s)
        for track in [each for each in self.tracks if not each.id]:
            track.was_strong |= track.last.person > STRONG
            if track.was_strong and track.log_odds > CERTAIN / 2:
                self._confirm(track, now_s)

    def _associate(self, places: Sequence[Place], spreads_m: list[float]) -> dict[TrackState, int]:
        """A doubtful track pays for its doubt, so that a sure one chooses first."""
        errors_m2 = list(map(self.error_m2, places, spreads_m))
        costs = [
            [
                1 - track.confidence * (1 - track.filter.distance(place.plan_m, error_m2) / GATE)
                for place, error_m2 in zip(places, errors_m2, strict=True)
            ]
            for track in self.tracks
        ]
        return {self.tracks[row]: column for row, column in associate(costs).items()}

    def _place(self, track: TrackState, seen: Place | None, spread_m: float = 0.0) -> None:
        if seen:
            track.filter.correct(seen.plan_m, self.error_m2(seen, spread_m))
        # The wall bends all of someone's echoes alike, so an echo's error does not average out.
        (x, z, vx, vz), (xx, xz, zz) = track.filter.covariance, self.error_m2(track.place)
        track.covariance = x[0] + xx, x[1] + xz, *x[2:], z[0] + xz, z[1] + zz, *z[2:], *vx, *vz

    def _update(self, track: TrackState, seen: Detection | None, now_s: float) -> None:
        track.filter.predict(now_s, max(track.last.moving, seen.moving if seen else 0))
        track.is_missed = not seen
        self._place(track, seen and seen.place, BODY_M)
        if seen:
            track.last, track.seen_s = seen, now_s
            track.moved_s = now_s if track.is_moving else track.moved_s
            both = zip(track.postures, seen.postures, strict=True)
            track.postures = [old + AT_REST * (new - old) for old, new in both]
            chance, posture = max(zip(track.postures, POSTURES, strict=True))
            track.posture = posture if chance > KEPT else None
        # People come and go by moving, so what is known of someone at rest changes slowly.
        weight = (2 * AT_REST) ** min((now_s - track.moved_s) / MEMORY_S, 1)
        bar = FOUND if track.moved_s == NEVER else KEPT
        evidence = _evidence(seen.person if seen else 0, bar)
        if seen and self._excludes(seen):  # It may be the fan, so there is just time to cross.
            evidence, weight = _evidence(0, bar), 2 * AT_REST
        # Doubt ends a tentative track at once, and a sighting restores a person at once.
        is_quick = (evidence > 0) == bool(track.id)  # equation 9
        track.log_odds = min(track.log_odds + evidence * (1 if is_quick else weight), CERTAIN)

    def _initiate(self, seen: Detection, now_s: float) -> None:
        if all(track.place.apart_m(seen.place) > 2 * BODY_M for track in self.tracks):
            start = Filter(seen.place.plan_m, self.error_m2(seen.place, BODY_M), now_s)
            track = TrackState(start, seen, now_s, now_s, log_odds=_evidence(seen.person, FOUND))
            track.moved_s = now_s if track.is_moving else NEVER
            self.tracks.append(track)

    def _confirm(self, track: TrackState, now_s: float) -> None:
        """People do not come from nowhere. If someone known has gone missing, this is they."""
        missing = self.lost + [p for p in self.people if p.is_missed or p.last.person < KEPT]
        if known := min(missing, key=lambda each: track.place.apart_m(each.place), default=None):
            (self.tracks if known in self.tracks else self.lost).remove(known)
            track.id, track.born_s = known.id, known.born_s
        track.id = track.id or next(self._ids)

    def _excludes(self, seen: Detection) -> bool:
        return any(contains(area.outline_m, seen.place.plan_m) for area in self.room.exclude)


def _evidence(probability: float, bar: float) -> float:
    """Its log-odds less the bar's. No one scan says more than half of what is certain."""
    odds = (probability + 1e-9) / (1 - probability + 1e-9) * (1 - bar) / bar
    return min(max(math.log(odds), -CERTAIN / 2), CERTAIN / 2)
