"""Who is who: one id for each person, whether they walk or keep still."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from twlive.scene.bodies import Body, Place
from twlive.scene.breathing import Arc, BreathingSettings, Rate
from twlive.scene.walkers import Echo


@dataclass(frozen=True)
class TrackerSettings:
    same_m: float = 0.85
    """A body found this near a person is that person."""
    handover_m: float = 1.0
    pace_m_s: float = 1.0
    """A walk that begins this near a person who is not walking is theirs. For someone just lost,
    the distance grows at this pace."""
    rising_m: float = 0.6
    """Someone at rest has got up when their walk is this long. Less may be an arm."""
    far_m: float = 0.8
    """Whoever has walked this far is no fan, however much they then fidget."""
    unproved_s: float = 23.0
    """How long someone may go without a walk or a sign of life. It covers the time that life takes
    to show in a newcomer, and is the longest that a chair can keep a walker's id."""
    missed_s: float = 7.5
    """How long a still person outlasts scans that do not find them."""
    quiet_s: float = 4.0
    """How long they outlast utter stillness in their place. No pause between breaths is longer."""
    afterglow_s: float = 1.7
    """For this long after a walk, the stir in its gates is the walk's own."""
    listen_s: float = 0.5
    """How often someone who has stopped is checked for stirring, until a scan finds them."""
    vanished_s: float = 2.3
    """How long someone lasts who was lost in mid stride, unless their place then stirs."""
    striding_m_s: float = 0.45
    """Someone last seen at over this speed was lost in mid stride."""
    faint_db: float = 22.0
    """A walker weaker than this may stop and breathe with no stir that shows at once."""
    fresh_s: float = 3.5
    """A still person counts as seen for this long after a sign of life: until the next scan."""
    rested_s: float = 15.0
    """No rate is given this soon after a walk, since it would be that of an earlier rest."""
    smoothing: float = 0.5
    """How far a still person's place moves toward each scan's."""
    breathing: BreathingSettings = field(default_factory=BreathingSettings)


@dataclass(eq=False, slots=True)
class Person:
    """With no direction, x and y are zero and z is the range."""

    id: int
    x_m: float
    y_m: float
    z_m: float
    snr_db: float
    born_s: float
    seen_s: float
    """Until when they count as seen."""
    proved_s: float
    """When they last walked or showed life."""
    expires_s: float
    walk: Echo | None = None
    arc: Arc | None = None
    """None until a scan has found them, after each walk."""
    rate: Rate | None = None
    walked_s: float = -math.inf
    came_far: bool = False
    listen_s: float = 0.0
    """When next to ask whether they stir, while they wait for a scan to find them."""

    @property
    def range_m(self) -> float:
        return math.hypot(self.x_m, self.y_m, self.z_m)

    def apart_m(self, x_m: float, z_m: float) -> float:
        return math.hypot(x_m - self.x_m, z_m - self.z_m)


class Senses(NamedTuple):
    """What the tracker may ask about a range, between scans."""

    moves: Callable[[float], bool]
    """Whether something moves there in this frame, which would hide breathing."""
    stirs: Callable[[float], bool]
    """Whether anything has moved there lately, however little."""


class Tracker:
    """An id is never used twice, even after `reset`."""

    def __init__(self, senses: Senses, settings: TrackerSettings | None = None) -> None:
        self._senses, self._settings = senses, settings or TrackerSettings()
        self._ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        self._people: list[Person] = []
        self._strangers: list[Body] = []
        self._barred: list[tuple[float, Place]] = []
        """When and where a machine was found, or someone walked off and left their breathing in
        the history. For a while, no one new is believed to be there."""
        self._walked_s = -math.inf

    def process(
        self, walks: Sequence[Echo], bodies: Sequence[Body] | None, now_s: float
    ) -> list[Person]:
        """Everyone, oldest first. `bodies` is None between scans."""
        for person in self._people:
            if person.walk and not person.walk.walks:
                self._stop(person, person.walk)
        for walk in walks:
            if walk.walks:  # An earlier one may have taken its place.
                self._follow(walk, now_s)
        if bodies is not None:
            self._recognise(bodies, now_s)
        self._people = [person for person in self._people if self._remains(person, now_s)]
        return self._people

    def forget_directions(self) -> None:
        for person in self._people:
            person.x_m, person.y_m, person.z_m = 0.0, 0.0, person.range_m
            if person.walk:
                person.walk, person.expires_s = None, person.seen_s + self._settings.vanished_s
        self._strangers = []

    def _follow(self, walk: Echo, now_s: float) -> None:
        self._walked_s = now_s
        person = next((each for each in self._people if each.walk is walk), None)
        if person is None:
            person = self._owner(walk) or self._newcomer(walk.trail[0][0])
            if person.arc and walk.apart_m(*walk.origin_m) < self._settings.rising_m:
                return
            if person.arc:
                self._barred.append((now_s, (person.x_m, person.y_m, person.z_m)))
            if person.walk:
                person.walk.walks = False
            person.walk, person.arc, person.rate = walk, None, None
        person.x_m, person.y_m, person.z_m = walk.filter.x_m, walk.y_m, walk.filter.z_m
        person.came_far |= walk.apart_m(*walk.origin_m) > self._settings.far_m
        person.snr_db, person.seen_s, person.proved_s = walk.snr_db, walk.seen_s, now_s

    def _owner(self, walk: Echo) -> Person | None:
        """Of those near where a walk began, whoever was last walking, or else the nearest."""
        settings, options = self._settings, []
        for person in self._people:
            if person.walk and person.walk.seen_s == walk.seen_s:
                continue
            place_m = person.walk.seen_m if person.walk else (person.x_m, person.z_m)
            apart_m, reach_m = math.dist(place_m, walk.origin_m), settings.handover_m
            # A walker who was lost a moment ago has gone on since.
            lost_s = walk.trail[0][0] - (person.walk.seen_s if person.walk else person.walked_s)
            if 0 < lost_s < settings.vanished_s:
                reach_m += settings.pace_m_s * lost_s
            if apart_m < reach_m:
                options.append((person.arc is not None, apart_m, person.id, person))
        return min(options)[-1] if options else None

    def _newcomer(self, born_s: float) -> Person:
        self._people.append(Person(next(self._ids), 0, 0, 0, 0, born_s, born_s, born_s, born_s))
        return self._people[-1]

    def _stop(self, person: Person, walk: Echo) -> None:
        settings = self._settings
        person.walk = None
        person.proved_s = person.walked_s = walk.strode_s
        person.x_m, person.z_m = walk.seen_m
        ended_s = max(walk.moved_s, walk.strode_s)
        person.snr_db, person.listen_s = walk.stride_db, ended_s + settings.afterglow_s
        if walk.speed_m_s > settings.striding_m_s:
            person.expires_s = ended_s + settings.vanished_s
        elif walk.stride_db < settings.faint_db:
            person.expires_s = math.inf
        else:
            person.expires_s = person.listen_s + settings.quiet_s / 2

    def _recognise(self, bodies: Sequence[Body], now_s: float) -> None:
        settings = self._settings
        options = sorted(
            (apart_m, i, j)
            for i, person in enumerate(self._people)
            for j, body in enumerate(bodies)
            if (apart_m := body.apart_m((person.x_m, person.y_m, person.z_m))) < settings.same_m
        )
        found, taken = set(), set()
        for _, i, j in options:
            if i not in found and j not in taken and not self._people[i].walk:
                found.add(i)
                taken.add(j)
                self._confirm(self._people[i], bodies[j], now_s)
        for i, person in enumerate(self._people):
            if person.rate and i not in found:
                person.rate.process(None, now_s)
        for apart_m, i, _ in options:
            person = self._people[i]
            is_settled = not person.walk and now_s - person.walked_s > settings.quiet_s
            if i not in found and is_settled and apart_m < settings.same_m / 2:
                person.proved_s = -math.inf  # Their place is someone else's.

        known = {j for _, _, j in options}
        self._meet([body for j, body in enumerate(bodies) if j not in known], now_s)

    def _meet(self, unknown: Sequence[Body], now_s: float) -> None:
        """Make new people of the bodies that are near no one, once they can be believed."""
        settings = self._settings
        self._barred = [
            (at_s, at_m) for at_s, at_m in self._barred if now_s - at_s < settings.missed_s
        ]
        self._barred += [(now_s, body.place_m) for body in unknown if body.is_machine]
        strangers = [
            body
            for body in unknown
            if body.is_clear
            and not body.may_be_a_ghost
            and not any(body.apart_m(place_m) < settings.same_m for _, place_m in self._barred)
        ]
        for body in strangers:
            # One scan may catch noise, or the last of someone who has just walked off.
            is_old = any(body.apart_m(old.place_m) < settings.same_m for old in self._strangers)
            if is_old or not (body.is_faint or now_s - self._walked_s < settings.missed_s):
                self._confirm(self._newcomer(now_s), body, now_s)
        self._strangers = strangers

    def _confirm(self, person: Person, body: Body, now_s: float) -> None:
        settings = self._settings
        if not person.arc and (body.quiet_s or body.hidden_s):
            return  # It may be no more than the end of their walk.
        if not (person.arc or body.is_slow or person.came_far):
            return  # A fan's echo may seem to take a step, but cannot cross the room.
        if not person.came_far and body.is_machine:
            return
        if body.quiet_s > settings.quiet_s:
            person.expires_s = now_s
            return
        share = settings.smoothing if person.z_m else 1.0
        x_m, y_m, z_m = body.place_m
        person.x_m += share * (x_m - person.x_m)
        person.y_m += share * (y_m - person.y_m)
        person.z_m += share * (z_m - person.z_m)
        person.snr_db, person.arc = body.snr_db, body.arc
        if now_s - person.walked_s > settings.rested_s:
            person.rate = person.rate or Rate(settings.breathing)
            person.rate.process(body.rhythm, now_s)
        person.seen_s = now_s - body.quiet_s if body.quiet_s else now_s + settings.fresh_s
        person.proved_s = max(person.proved_s, now_s - max(body.quiet_s, body.hidden_s))
        person.expires_s = now_s + settings.missed_s

    def _remains(self, person: Person, now_s: float) -> bool:
        settings = self._settings
        if person.walk:
            return True
        if now_s - person.proved_s > settings.unproved_s:
            return False
        if person.arc:
            is_due = now_s < person.expires_s < now_s + settings.quiet_s
            if is_due and self._senses.moves(person.range_m):
                person.expires_s = now_s + settings.missed_s
        elif now_s >= person.listen_s:
            person.listen_s = now_s + settings.listen_s
            if self._senses.stirs(person.range_m):
                person.seen_s = now_s + settings.fresh_s
                person.expires_s = max(person.expires_s, now_s + settings.quiet_s)
        return now_s < person.expires_s
