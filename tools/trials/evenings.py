"""The takes on which `tools.trials.people` scores the tracks. Each is fixed by its seed.

They come from the full simulator, with a 40 ms sweep, flutter, and uneven frame times.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from twlive.sensor.mounting import Mounting
from twlive.simulation import (
    Away,
    Fall,
    Flaws,
    Hardware,
    Lie,
    Person,
    Scene,
    SensorPose,
    Sit,
    Stand,
    Take,
    Walk,
    simulate,
)
from twlive.simulation.hardware import SWEEP_S
from twlive.simulation.homes import Habits, Home
from twlive.simulation.motion import Step
from twlive.simulation.wall_families import WALL_FAMILIES

EVENING_S = 600
BOARD = Hardware(sweep_s=SWEEP_S, flaws=Flaws(flutter_db=-40))
WALLS = tuple(name for name in WALL_FAMILIES if name != "concrete")
_THINGS = {"fan": 0.15, "turning fan": 0.2, "curtain": 0.25, "door": 0.2, "chair": 0.3}
_THINGS |= {"robot": 0.12, "walking pet": 0.12, "sleeping pet": 0.06}
"""The chance of each in an evening."""
_GAPS = 1.5
"""In an evening, on average. Each lasts 1 to 25 s."""


class Case(NamedTuple):
    """The walls take turns. One case in four is at 20 frames a second, and one in three has no
    background."""

    seed: int
    is_concrete: bool = False

    @property
    def rate_hz(self) -> int:
        return 20 if self.seed % 4 == 3 else 5

    @property
    def has_background(self) -> bool:
        return self.seed // 2 % 3 > 0

    def home(self, rng: Generator, seconds: float) -> Home:
        wall = "concrete" if self.is_concrete else WALLS[self.seed % len(WALLS)]
        return Home(rng, seconds, WALL_FAMILIES[wall](rng), Habits())

    def take(self, scene: Scene, seconds: float) -> Take:
        return simulate(scene, seconds, self.rate_hz, BOARD, self.seed, uneven=0.05)


def evening(case: Case) -> Take:
    """Half of the evenings are one person's, and the rest are those of two or three."""
    rng = np.random.default_rng([case.seed, 1])
    things = [name for name, chance in _THINGS.items() if rng.random() < chance]
    people = (1, 2, 1, 3)[case.seed // 4 % 4]
    take = case.take(case.home(rng, EVENING_S).scene(people, things), EVENING_S)
    times_s = take.times_s
    for start_s in rng.uniform(30, EVENING_S, rng.poisson(_GAPS)):
        times_s = times_s[(times_s < start_s) | (times_s > start_s + 25 ** rng.random())]
    return replace(take, times_s=times_s)


def overhead(case: Case, seconds: float = 240) -> Take:
    """One or two people, under a sensor on the ceiling."""
    rng = np.random.default_rng([case.seed, 6])
    scene = Home(rng, seconds, None, Habits(widest_deg=40)).scene(1 + case.seed % 2, ["chair"])
    return case.take(replace(scene, sensor=SensorPose((0.0, 2.3), 2.6, 0.0, -90.0)), seconds)


def sideways(case: Case, seconds: float = 240) -> Take:
    scene = case.home(np.random.default_rng([case.seed, 7]), seconds).scene(1 + case.seed % 2, [])
    board = replace(BOARD, mounting=Mounting("left"))
    return replace(case.take(scene, seconds), hardware=board)


def fall(case: Case) -> Take:
    """Someone comes in and stands, sits or goes to bed. A minute later they are on the floor. Half
    of the homes have a pet or a floor robot."""
    rng = np.random.default_rng([case.seed, 8])
    things = [("robot", "walking pet", "sleeping pet")[rng.integers(3)]] * (rng.random() < 0.5)
    scene = case.home(rng, 1).scene(1, things)
    person, *others = scene.bodies
    assert isinstance(person, Person)
    angle, range_m = rng.uniform(-0.6, 0.6), rng.uniform(1.9, 3.3)
    walk, way = Walk((range_m * np.sin(angle), range_m * np.cos(angle))), rng.uniform(0, 2 * np.pi)
    stay = (Stand, Sit, Lie)[case.seed % 3](rng.uniform(30, 60), rng.uniform(-180, 180))
    down = Fall(999, (0.6 * np.sin(way), 0.6 * np.cos(way)), roll_deg=rng.choice([0, 90, 180]))
    person = replace(person, speed_m_s=0.8, plan=(walk, stay, down))
    return case.take(replace(scene, bodies=(person, *others)), stay.seconds + 50)


def night(case: Case, seconds: float) -> Take:
    """Someone goes to bed, turns over now and then, leaves the room once, and gets up. It has two
    frames a second."""
    rng = np.random.default_rng([case.seed, 9])
    door_m, bed_m, away_s, turns = (-1.4, 1.7), (0.3, 2.4), 90, 6
    home, lying_s = case.home(rng, seconds), (seconds / 2 - 2 * away_s) / turns
    sleep = [Lie(lying_s, 90.0, roll_deg=rng.choice([0, 90, -90, 180])) for _ in range(turns)]
    stay: list[Step] = [Away(away_s), Walk(bed_m), *sleep, Walk(door_m)]
    sleeper = replace(home.person(), route_m=(door_m,), plan=(*stay, *stay, Away(seconds)))
    scene = home.scene(0, ["curtain"])
    scene = replace(scene, bodies=(sleeper, *scene.bodies))
    return simulate(scene, seconds, 2, BOARD, case.seed, uneven=0.05)


def lifeless(case: Case, thing: str, seconds: float = 150) -> Take:
    home = case.home(np.random.default_rng([case.seed, 2]), seconds)
    return case.take(home.scene(0, [thing]), seconds)


def walker(case: Case, speed_m_s: float) -> Take:
    """Round a quadrilateral 1.4 to 3.8 m ahead, with abrupt corners."""
    rng = np.random.default_rng([case.seed, 3])
    corners_m = np.array([(-0.7, 1.7), (0.7, 1.7), (1.0, 3.5), (-1.0, 3.5)])
    corners_m = np.roll(corners_m + rng.uniform(-0.3, 0.3, (4, 2)), rng.integers(4), axis=0)
    home = case.home(rng, 0)
    route_m = tuple(map(tuple, corners_m[:: rng.choice([-1, 1])].tolist()))
    person = Person(route_m, home.person().build, speed_m_s=speed_m_s)
    return case.take(replace(home.scene(0, []), bodies=(person,)), 15)


def resting(case: Case, seconds: float = 90) -> Take:
    """Someone stands, sits or lies, and is not busy."""
    rng = np.random.default_rng([case.seed, 5])
    home = case.home(rng, 0)
    stay = (Stand, Sit, Lie)[case.seed // 2 % 3](seconds, rng.uniform(-60, 60))
    person = replace(home.person(), plan=(stay,))
    return case.take(replace(home.scene(0, []), bodies=(person,)), seconds)


def swaying(case: Case, seconds: float = 90) -> Take:
    """Someone stands, and their sway, as an RMS, is as large as the whole depth of their breath."""
    rng = np.random.default_rng([case.seed, 4])
    home = case.home(rng, 0)
    person = home.person()
    stay = Stand(seconds, rng.uniform(-45, 45))
    person = replace(person, plan=(stay,), sway_m=person.breathing.depth_m)
    return case.take(replace(home.scene(0, []), bodies=(person,)), seconds)
