"""One tracker, on the room's plan: associate, update, delete, initiate (docs/method.md).

Each track has the log-odds that its person exists. A scan that finds them raises it, and one that
does not lowers it. People come and go by moving. So a miss counts in full for someone who was last
seen on the move, and hardly at all once they have been seen at rest: a sleeper may be too faint to
see. Likewise, something that appears without moving must be seen for much longer, unless it is so
faint that its walk would have been under the noise.

The constants were chosen on simulated evenings of other seeds than those that are scored.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from twlive.people.kalman import Filter
from twlive.room.plan import Place, Room, contains

KEPT_AT, FOUND_AT, UNANNOUNCED_AT = 0.2, 0.65, 0.85
"""The probabilities above which a detection speaks for a track, and under which against it: for a
known person, for someone new, and for someone new who does not move in a room that was watched."""
UNANNOUNCED = 0.05
"""The weight of a sighting of that last kind."""
FAINT_DB, PLAIN_DB = 8.0, 18.0
"""For someone still, the echo up to which their walk is never seen, and from which it always is."""
WATCHED_S = 20.0
"""Anyone may be there at a start, and may have come or gone in a gap this long."""
EVIDENCE_PER_S = 2.0
"""How many independent scans a second is worth."""
LONGEST_STEP_S = 2.0
"""No scan stands for more time than this."""
CONFIRMED, CERTAIN = 2.0, 8.0
"""Log-odds: a track is a person from the first, and never rises above the second. It ends at 0."""
SETTLING_S = 2.5
"""The weight of a miss falls by 1/e for each such time that someone is surely seen at rest,"""
AT_REST = 0.004
"""down to this, at which someone who is never seen again fades in about five minutes."""
SETTLED = 0.1
"""Under this weight, someone has settled, and so has a room since its last gap."""
MOVING_AT = 0.3
"""From this probability someone is moving. It is better to expect a walk than to be left behind."""
BODY_M = 0.6
"""Two chests are seldom nearer than this, and a person's target seldom farther from theirs."""
REACH_M = 1.0
"""From a track to a detection of the same person, before speed and doubt are added."""
TARGET_ERROR_M, DETECTION_ERROR_M = 0.1, 0.3
LOST_S, LOST_M = 30.0, 3.0
"""Someone new may be a person who was lost on the move up to so long ago, and so far away."""
COAST_S = 1.0
"""A walker who is missed is predicted for this long."""
SEEN_LATELY_S = 1.5
"""This forgives one scan."""
_SUREST = 0.995
"""No single scan is believed beyond this, either way."""


class Detection(NamedTuple):
    place: Place
    person: float
    """The probability of a person there; then that they move; then that of a thing or a ghost."""
    moving: float = 0.0
    thing: float = 0.0
    snr_db: float = 0.0


@dataclass(eq=False)
class TrackState:
    """What the tracker believes of one person. It is tentative until it has an id."""

    filter: Filter
    up_m: float
    last: Detection
    """The latest that spoke for them, at `seen_s`."""
    seen_s: float
    born_s: float
    id: int = 0
    log_odds: float = 0.0
    restless: float = 1.0
    """From 0 to 1: how freely they might have left."""
    is_moving: bool = False
    moved_s: float = -math.inf

    @property
    def place(self) -> Place:
        return Place(self.filter.x_m, self.up_m, self.filter.z_m)

    @property
    def confidence(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))

    def correct(self, place: Place, error_m: float) -> None:
        self.up_m += (place.up_m - self.up_m) * self.filter.correct(*place.plan_m, error_m**2)


def associate(costs: Sequence[Sequence[float]]) -> dict[int, int]:
    """Which column each row takes, cheapest first. A cost of 1 or more is out of the question."""
    pairs: dict[int, int] = {}
    options = [(cost, i, j) for i, row in enumerate(costs) for j, cost in enumerate(row)]
    for cost, row, column in sorted(options):
        if cost < 1 and row not in pairs and column not in pairs.values():
            pairs[row] = column
    return pairs


class Tracker:
    def __init__(self, room: Room) -> None:
        self.room = room
        self._ids = count(1)
        self.reset()

    def reset(self) -> None:
        """Ids are not used again."""
        self.tracks: list[TrackState] = []
        self._lost: list[TrackState] = []
        self._now_s = self._scanned_s = -math.inf
        self._unwatched = 1.0

    @property
    def people(self) -> list[TrackState]:
        return [track for track in self.tracks if track.id]

    @property
    def is_in_doubt(self) -> bool:
        """Whether a track is tentative, or is a walker's whom no target has placed of late."""
        return any(
            not track.id or (track.is_moving and track.filter.place_m2 > 2 * TARGET_ERROR_M**2)
            for track in self.tracks
        )

    @property
    def is_calm(self) -> bool:
        """Whether the room has been watched for long, and everyone in it has settled."""
        return max([self._unwatched, *(track.restless for track in self.tracks)]) < SETTLED

    def unseen_s(self, track: TrackState) -> float:
        """0, unless a scan has missed them and they have not been seen lately."""
        since_s = self._now_s - track.seen_s
        return since_s if track.seen_s < self._scanned_s and since_s > SEEN_LATELY_S else 0.0

    def use_room(self, room: Room) -> None:
        """Everyone stays where the sensor sees them, wherever that now is on the plan."""
        old, new, self.room = self.room.sensor, room.sensor, room
        for track in self.tracks + self._lost:
            place = new.place_of(*old.seen(track.place))
            track.filter.x_m, track.up_m, track.filter.z_m = place
            track.last = track.last._replace(place=place)

    def predict(self, now_s: float) -> None:
        """Once for each frame, before the rest."""
        step_s, self._now_s = now_s - self._now_s, now_s
        gap = min(max(step_s - COAST_S, 0) / WATCHED_S, 1)
        self._unwatched = max(self._unwatched * math.exp(-step_s / WATCHED_S), gap)
        for track in self.tracks:
            if track.seen_s > self._scanned_s - COAST_S:  # Whoever was plain to see must be again.
                track.restless = max(track.restless, gap * track.last.person)
            if track.is_moving:
                track.filter.walk(min(step_s, COAST_S))
            else:
                track.filter.rest(step_s)

    def follow(self, targets: Sequence[Place]) -> None:
        """A frame's targets place those who move. Those who are still keep theirs from them.

        A frame's only target is hardly another's, so it may be farther off, as after a sharp turn.
        """
        reach_m = BODY_M * (2 if len(targets) == 1 else 1)
        costs = [[track.place.apart_m(each) / reach_m for each in targets] for track in self.tracks]
        for row, column in associate(costs).items():
            if self.tracks[row].is_moving:
                self.tracks[row].correct(targets[column], TARGET_ERROR_M)

    def scan(self, detections: Sequence[Detection], look: Callable[[Place], Detection]) -> None:
        """`look` says what the detector makes of a place at which it has no peak."""
        step_s, self._scanned_s = min(self._now_s - self._scanned_s, LONGEST_STEP_S), self._now_s
        detections = [each for each in detections if each.person > KEPT_AT]

        pairs = self._associate(detections)
        for track, detection in pairs.items():
            if not track.is_moving:  # They may have set off since the last scan.
                track.filter.place_m2 += (BODY_M * detection.moving) ** 2
            track.correct(detection.place, DETECTION_ERROR_M / detection.person)
        for track in self.tracks:
            self._update(track, pairs.get(track) or _unless_taken(look(track.place), pairs), step_s)
        self._delete()
        self._initiate([each for each in detections if each not in pairs.values()])

    def _associate(self, detections: Sequence[Detection]) -> dict[TrackState, Detection]:
        costs = [[self._cost(track, each) for each in detections] for track in self.tracks]
        return {self.tracks[row]: detections[column] for row, column in associate(costs).items()}

    def _cost(self, track: TrackState, seen: Detection) -> float:
        """Walkers choose what moves before sitters do, and sure tracks before doubtful ones."""
        stride_m = math.hypot(track.filter.vx_m_s, track.filter.vz_m_s) / EVIDENCE_PER_S
        far = self._apart_m(track, seen) / (REACH_M + stride_m + 2 * track.filter.place_m2**0.5)
        unlike, doubt = 1 - seen.moving * track.is_moving, 1 - track.log_odds / CERTAIN
        return (far + (unlike + doubt) / 2) / 2 if far < 1 else 1.0

    def _apart_m(self, track: TrackState, seen: Detection) -> float:
        """A detection's elevation is its coarsest part, and counts half. It is part of the plan
        only for a sensor that is tilted, as on a ceiling."""
        up_x, _, up_z = self.room.sensor.rotation[:, 1].tolist()
        x_m, z_m = seen.place.x_m - track.filter.x_m, seen.place.z_m - track.filter.z_m
        half_m = (x_m * up_x + z_m * up_z) / 2
        return math.hypot(x_m - half_m * up_x, z_m - half_m * up_z)

    def _update(self, track: TrackState, seen: Detection, step_s: float) -> None:
        if is_seen := seen.person > KEPT_AT:
            track.last, track.seen_s = seen, self._now_s
            settled = math.exp(-step_s * seen.person**4 / SETTLING_S)
            track.restless = max(track.restless * settled, seen.moving * seen.person)
        if track.last.moving > MOVING_AT:
            track.moved_s = track.seen_s
        track.is_moving = track.last.moving > MOVING_AT and self._now_s - track.seen_s < COAST_S

        announced = min(seen.moving + self._unwatched + self._too_faint(seen), 1)
        bar = KEPT_AT if track.id else UNANNOUNCED_AT + (FOUND_AT - UNANNOUNCED_AT) * announced
        evidence = _log_odds(seen.person) - _log_odds(max(bar, seen.thing))  # equation 8
        if is_seen and self._is_excluded(track.place):  # What is seen there may be the fan.
            evidence, weight = _log_odds(1 - _SUREST), AT_REST if track.id else 1.0
        elif track.id:
            weight = 1.0 if evidence > 0 else AT_REST + track.restless + seen.thing**2
        else:
            weight = 1.0 if evidence < 0 else UNANNOUNCED + announced
        track.log_odds += EVIDENCE_PER_S * step_s * min(weight, 1) * evidence
        track.log_odds = min(track.log_odds, CERTAIN)

    def _too_faint(self, seen: Detection) -> float:
        """From 0 to 1: how well the noise explains an arrival that nobody saw. A ghost of someone
        known explains it better, as does a thing."""
        faint = min(max((PLAIN_DB - seen.snr_db) / (PLAIN_DB - FAINT_DB), 0), 1)
        return 0.0 if self.people else faint * max(1 - seen.thing / KEPT_AT, 0)

    def _delete(self) -> None:
        self._lost += [person for person in self.people if person.log_odds <= 0]
        self._lost = [person for person in self._lost if self._now_s - person.seen_s < LOST_S]
        self.tracks = [track for track in self.tracks if track.log_odds > 0]

    def _initiate(self, unclaimed: Sequence[Detection]) -> None:
        for seen in unclaimed:
            is_apart = all(self._apart_m(track, seen) > BODY_M for track in self.tracks)
            if is_apart and seen.person > FOUND_AT and not self._is_excluded(seen.place):
                start = Filter(*seen.place.plan_m, DETECTION_ERROR_M**2)
                track = TrackState(start, seen.place.up_m, seen, self._now_s, self._now_s)
                self._update(track, seen, 1 / EVIDENCE_PER_S)
                self.tracks.append(track)
        for track in [each for each in self.tracks if not each.id and each.log_odds > CONFIRMED]:
            self._confirm(track)

    def _confirm(self, track: TrackState) -> None:
        """People do not come from nowhere. If someone known has gone missing, this may be they."""
        since_s = min(track.born_s + COAST_S, self._now_s)
        missing = [known for known in self.people + self._lost if known.seen_s < since_s]
        costs = [
            track.place.apart_m(known.last.place) / (REACH_M + BODY_M + known.restless * LOST_M)
            for known in missing
        ]
        for column in associate([costs]).values():
            known = missing[column]
            (self.tracks if known in self.tracks else self._lost).remove(known)
            track.id, track.born_s = known.id, known.born_s
            track.log_odds = max(known.log_odds, track.log_odds)
        track.id = track.id or next(self._ids)

    def _is_excluded(self, place: Place) -> bool:
        return any(contains(area.outline_m, place.plan_m) for area in self.room.exclude)


def _unless_taken(seen: Detection, pairs: dict[TrackState, Detection]) -> Detection:
    """What is seen at another's place is theirs. If they stay there, this may be their double.

    Nobody is taken to move without a peak of their own to follow.
    """
    for other in pairs:
        if (overlap := 1 - other.place.apart_m(seen.place) / BODY_M) > 0:
            return Detection(seen.place, KEPT_AT / 2, thing=overlap * (not other.is_moving))
    return seen._replace(moving=0.0)


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(probability / (1 - probability))
