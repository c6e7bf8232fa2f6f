"""The homes and the radars that the networks learn from, drawn far more widely than real ones."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from twlive.people.beams import BIN_M
from twlive.room.plan import SensorPose
from twlive.sensor.antennas import PRO_PAIRS, lattice_order, pair_positions_m
from twlive.sensor.mounting import USB_SIDES, Mounting
from twlive.simulation.bodies import LYING, Build, Person, Scatterers
from twlive.simulation.homes import Habits, Home
from twlive.simulation.motion import (
    FIDGETING,
    FLOOR_M,
    RESTING,
    Away,
    Breathing,
    Busy,
    Fall,
    Lie,
    Spot,
    Stand,
    Step,
    Times,
    Walk,
)
from twlive.simulation.scenes import Room, Scene
from twlive.simulation.sketch import Instrument
from twlive.simulation.things import Fan
from twlive.simulation.wall_families import log_uniform
from twlive.simulation.walls import Slab
from twlive.support.arrays import Reals

FARTHEST_M = 7.85
_THINGS = {"chair": 0.35}
_ARRAYS_THINGS = {"fan": 0.3, "turning fan": 0.4, "door": 0.9, "robot": 0.15}
_ARRAYS_THINGS |= {"curtain": 0.35, "walking pet": 0.2, "sleeping pet": 0.3}
"""The mean number of each in a take. By range alone, the second lot cannot be told from someone who
exercises or crawls, and it is safer to count them."""
_WITHOUT_HEIGHTS = 0.06
"""The share of arrays that show no heights. Without them, a well-trained network misses real people
in the takes of such radars."""
_EXERCISING = Busy(0.06, 0.15, 0.04)


@dataclass(frozen=True, eq=False)
class _PutDown:
    """A box or a bag, which was not there when the background was taken."""

    place_m: Reals
    reflectivity: float
    at_s: float

    def scatterers(self, time_s: Times) -> Scatterers:
        is_there = np.asarray(time_s)[..., None] > self.at_s
        points_m = np.broadcast_to(self.place_m, (*is_there.shape, 3))
        return Scatterers(points_m, is_there * complex(self.reflectivity))


def frame_times_s(rng: Generator, seconds: float, has_array: bool) -> Reals:
    """Mostly slow rates, which cost least."""
    rates_hz = (0.8, 1.8), (1.9, 2.1), (2.1, 4.0), (4.0, 5.5), (5.5, 22.0)
    chances = (0.04, 0.07, 0.08, 0.55, 0.26) if has_array else (0.02, 0.25, 0.08, 0.35, 0.3)
    rate_hz = log_uniform(rng, *rates_hz[rng.choice(len(chances), p=chances)])
    rate_hz = 20.0 if rate_hz > 10 else rate_hz  # Its even steps can alias a fan to a breath.
    uneven = rng.choice([0, 0.05, 0.3])
    times_s = np.cumsum(rng.uniform(1 - uneven, 1 + uneven, round(seconds * rate_hz))) / rate_hz
    for _ in range(rng.poisson(seconds / 300)):
        times_s[rng.integers(1, len(times_s)) :] += log_uniform(rng, 1, 30)
    return np.asarray(times_s + rng.uniform(0, 15))


def instrument(rng: Generator, has_array: bool) -> Instrument:
    if has_array:
        pairs = [PRO_PAIRS[i] for i in lattice_order(PRO_PAIRS)]
        mounting = Mounting(USB_SIDES[rng.choice(4, p=(0.76, 0.08, 0.08, 0.08))])
        turn = rng.permutation(4)[np.unique([tx for tx, _ in pairs], return_inverse=True)[1]]
        sweep_s = rng.choice([0.0, 0.04, rng.uniform(0, 0.1)], p=(0.15, 0.5, 0.35))
        bin_m = BIN_M if rng.random() < 0.82 else rng.uniform(0.07, 0.2)
        radar = Instrument(
            pair_positions_m(pairs) @ mounting.board_to_room.T,
            sweep_s * (turn - 1.5) / 4,
            0.042 if rng.random() < 0.9 else rng.uniform(0.036, 0.06),
            np.arange(4 * BIN_M, FARTHEST_M if rng.random() < 0.85 else rng.uniform(2.5, 6), bin_m),
            rng.triangular(-18, -6, 10) if rng.random() < 0.85 else rng.uniform(10, 28),
            rng.uniform(0, 0.3) if rng.random() < 0.55 else rng.uniform(0.3, 1.2),
            rng.uniform(0.3, 1.3) * (rng.random() < 0.4),
        )
        if rng.random() >= _WITHOUT_HEIGHTS:
            return radar
        gain_db, blur_rad = rng.uniform(-5, 28), radar.blur_rad / 4
        return replace(radar, gain_db=gain_db, blur_rad=blur_rad, shows_heights=False)
    count = rng.choice([1, 2, 4, 12, 40], p=(0.82, 0.05, 0.05, 0.04, 0.04))
    pairs = [PRO_PAIRS[i] for i in rng.permutation(len(PRO_PAIRS))[:count]]
    farthest_m = FARTHEST_M if rng.random() < 0.6 else rng.uniform(1.5, FARTHEST_M)
    bin_m = rng.uniform(0.06, 0.17) if rng.random() < 0.8 else rng.uniform(0.17, 0.3)
    return Instrument(
        pair_positions_m(pairs),
        np.zeros(count),
        rng.uniform(0.032, 0.08),
        np.arange(rng.uniform(0.3, 0.4), farthest_m, bin_m),
        rng.triangular(-6, 17, 36) - 5 * np.log10(count),
        np.pi,
    )


def home(rng: Generator, seconds: float, has_array: bool, wall: Slab | None = None) -> Scene:
    is_overhead = has_array and rng.random() < 0.1
    habits = Habits(
        stay_s=((1.0, 15.0), (8.0, 150.0), (15.0, 400.0))[rng.choice(3, p=(0.12, 0.48, 0.4))],
        away_s=(8.0, 60.0 if rng.random() < 0.6 else 200.0),
        speed_m_s=(0.07, 0.4) if rng.random() < 0.15 else (0.3, 1.9),
        range_m=(rng.uniform(0.45, 1.3), rng.uniform(3.0, 4.6) if rng.random() < 0.87 else 7.2),
        widest_deg=rng.uniform(35, 68),
        leaves=0.35 if has_array else 0.5,
        door_beyond_m=rng.choice([0.0, rng.uniform(0, 2)]),
    )
    if is_overhead:
        habits = replace(habits, range_m=(0.6, 4.0), widest_deg=40.0)
    elif rng.random() < 0.07 and not wall:  # a desk or a small room, which a wall could fill
        habits = replace(habits, range_m=(0.45, rng.uniform(1.0, 2.0)))
    means = _THINGS | _ARRAYS_THINGS if has_array else _THINGS
    things = [name for name, mean in means.items() for _ in range(rng.poisson(mean))]
    crowds = (0.27, 0.32, 0.2, 0.18, 0.03) if has_array else (0.12, 0.75, 0.11, 0.02)
    scene = Home(rng, seconds, wall, habits).scene(rng.choice(len(crowds), p=crowds), things)
    people = [_varied(rng, body) for body in scene.bodies if isinstance(body, Person)]
    if rng.random() < 0.2:  # They were at rest before the sensor started, and stay so.
        people = [_at_rest(person) for person in people]
    elif people and rng.random() < 0.1:
        people[0] = _pacing(rng, people[0])
    if len(people) > 1 and people[0].plan and rng.random() < 0.2:
        people[1] = _companion(rng, people[1], people[0])
    if people and has_array and rng.random() < 0.13:
        people.append(_infant(rng, people[0]))
    others = [body for body in scene.bodies if not isinstance(body, Person)]
    # Some fans were brought in after the background was taken.
    new = [thing for thing in scene.room.furniture if isinstance(thing, Fan) and rng.random() < 0.4]
    room = replace(scene.room, furniture=tuple(t for t in scene.room.furniture if t not in new))
    others += new
    for _ in range(rng.poisson(0.45)):
        place_m = rng.uniform((-1.5, -0.9, 1.0), (1.5, 0.3, 4.0))
        others.append(
            _PutDown(place_m, log_uniform(rng, 0.2, 1.5), rng.uniform(-20, 0.5 * seconds))
        )

    height_m = rng.uniform(0.9, 1.3) if rng.random() < 0.8 else rng.uniform(0.5, 2.2)
    tilt_deg = rng.normal(0, 2) - (rng.uniform(0, 40) if height_m > 1.7 else 0)
    pose = SensorPose((0.0, 0.0), height_m, 0.0, tilt_deg)
    if is_overhead:
        pose = SensorPose((0.0, 2.2), rng.uniform(2.3, 3.2), rng.uniform(0, 360), -90.0)
    return Scene(
        (*people, *others),
        None if is_overhead else wall,
        _echoing(rng, room, people, has_array),
        pose,
    )


def _echoing(rng: Generator, room: Room, people: list[Person], has_array: bool) -> Room:
    """Real takes have multipath up to the strength of the person's own echo."""
    is_mild = has_array and rng.random() < 0.62
    strongest_db = -2 if has_array else 2
    room = replace(
        room,
        side_reflection=rng.uniform(0.05, 0.55),
        multipath_db=rng.uniform(-28, -7) if is_mild else rng.uniform(-20, strongest_db),
        multipath_db_per_m=log_uniform(rng, 2, 25) if is_mild else log_uniform(rng, 0.5, 15),
        floor_reflection=rng.uniform(0, 0.5) * (rng.random() < 0.75),
        shadow=rng.uniform(0, 0.95) * (rng.random() < 0.9),
    )
    if people and rng.random() < 0.12:  # a mirror or a metal cupboard, near them
        side = rng.choice([-1, 1])
        widest_m = max(0.3, *(side * x_m for person in people for x_m, _ in _spots(person)))
        mirror_m = side * (widest_m + rng.uniform(0.4, 1.0))
        room = replace(room, side_walls_x_m=(mirror_m,), side_reflection=rng.uniform(0.55, 0.95))
    return room


def _varied(rng: Generator, person: Person) -> Person:
    """Some are children, some pant, and some hold corner reflectors."""
    build, breathing = person.build, person.breathing
    per_minute = breathing.per_minute * rng.uniform(0.8, 1.1)
    if rng.random() < 0.06:
        build = replace(build, height_m=rng.uniform(0.9, 1.4), girth=rng.uniform(0.55, 0.8))
    if rng.random() < 0.2:
        per_minute = log_uniform(rng, 4.8, 61)
    if rng.random() < 0.4:  # a few glints
        build = replace(build, points_per_limb=1, contrast=rng.uniform(0.2, 0.8))
    depth_m = breathing.depth_m * (breathing.per_minute / per_minute) ** 0.5
    depth_m *= log_uniform(rng, 0.5, 1.6)
    inhale = rng.uniform(0.2, 0.55)
    shape = inhale, rng.uniform(0, 0.78 - inhale), rng.uniform(0.005, 0.07)
    beds = rng.uniform(0.45, 0.8), (0.0, 0.1, 0.3, 0.6)[rng.integers(4)]
    return replace(
        person,
        build=build,
        breathing=Breathing(per_minute, depth_m, *shape),
        sway_m=log_uniform(rng, 0.0007, 0.012),
        reflectors=rng.random() < 0.06,
        plan=tuple(each for step in person.plan for each in _varied_step(rng, step, *beds)),
    )


def _varied_step(rng: Generator, step: Step, bed_m: float, falls: float) -> list[Step]:
    """`falls` is the chance that a stay ends on the floor."""
    if not isinstance(step, Stand | Lie):
        return [step]
    roll_deg = rng.choice([0.0, 0.0, 0.0, -90.0, 90.0, 180.0]) + rng.normal(0, 10)
    if isinstance(step, Lie) or rng.random() < 0.15 * (step.seconds > 20):
        step = Lie(step.seconds, step.heading_deg, RESTING, bed_m, roll_deg)
    else:
        busy = _EXERCISING if rng.random() < 0.15 else step.busy
        step = step._replace(busy=Busy(*(v * log_uniform(rng, 0.5, 2.5) for v in busy)))
    if step.seconds < 6 or rng.random() >= falls:
        return [step]
    before_s = step.seconds * rng.uniform(0, 0.4)
    after_s, busy = step.seconds - before_s, FIDGETING if rng.random() < 0.25 else RESTING
    if rng.random() < 0.3:  # They lie down there at their ease.
        return [Lie(step.seconds, step.heading_deg, busy, FLOOR_M, roll_deg)]
    by_m = rng.uniform(-0.7, 0.7), rng.uniform(-0.3, 0.6)
    return [step._replace(seconds=before_s), Fall(after_s, by_m, busy, roll_deg)]


def _companion(rng: Generator, person: Person, other: Person) -> Person:
    """They do all that the other does, beside them."""
    angle = rng.normal(0, 0.6) + np.pi * rng.integers(2)
    by_m = rng.uniform(0.65, 1.2) * np.array([np.cos(angle), np.sin(angle)])

    def beside(spot_m: Spot) -> Spot:
        return spot_m[0] + by_m[0], max(spot_m[1] + by_m[1], 0.5)

    plan = (Walk(beside(step.to_m)) if isinstance(step, Walk) else step for step in other.plan)
    speed_m_s = other.speed_m_s * rng.uniform(0.95, 1.05)
    return replace(person, route_m=(beside(other.route_m[0]),), plan=(*plan,), speed_m_s=speed_m_s)


def _infant(rng: Generator, parent: Person) -> Person:
    """In a cot near the sensor. They are there from the start, or are laid in it later."""
    size, range_m, angle = rng.uniform(0.28, 0.45), rng.uniform(0.7, 2.2), rng.uniform(-0.6, 0.6)
    lie = Lie(1e4, None, RESTING, rng.uniform(0.5, 0.9), rng.choice([0.0, 90.0]))
    return Person(
        ((range_m * np.sin(angle), range_m * np.cos(angle)),),
        Build(1.75 * size, size, seed=parent.build.seed + 1),
        LYING,
        heading_deg=rng.uniform(-180, 180),
        breathing=Breathing(rng.uniform(28, 60), rng.uniform(0.0012, 0.003)),
        plan=(Away(rng.uniform(0, 40)), lie) if rng.random() < 0.5 else (lie,),
    )


def _at_rest(person: Person) -> Person:
    """They keep to their first stay, in one of their places."""
    stays = (step for step in person.plan if isinstance(step, Stand | Lie) and step.seconds > 5)
    stay = next(stays, Stand(0))._replace(seconds=1e3)
    return replace(person, route_m=(_spots(person)[-1],), plan=(stay,))


def _pacing(rng: Generator, person: Person) -> Person:
    """They never stop, as a robot or a fan does not: they go round a few nearby places."""
    steps_m = rng.normal(0, rng.uniform(0.2, 1.0, 2), (rng.integers(2, 6), 2))
    route_m = np.maximum(_spots(person)[-1] + steps_m, (-np.inf, 0.6))
    return replace(person, route_m=tuple(map(tuple, route_m.tolist())), plan=())


def _spots(person: Person) -> list[Spot]:
    return [*person.route_m, *(step.to_m for step in person.plan if isinstance(step, Walk))]
