"""Rooms that are lived in, drawn at random: people come, stay and go, among things that move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from twlive.simulation.bodies import FLOOR_Y_M, Body, Person, Reflector
from twlive.simulation.motion import (
    EATING,
    FIDGETING,
    RESTING,
    TYPING,
    Away,
    Breathing,
    Lie,
    Sit,
    Spot,
    Stand,
    Step,
    Walk,
)
from twlive.simulation.scenes import Room, Scene, echoing, random_breathing, random_build
from twlive.simulation.things import Chair, Curtain, Door, Fan, Pet, Robot
from twlive.simulation.wall_families import log_uniform
from twlive.simulation.walls import Slab

_APART_M = 0.7
"""The least between two seats: side by side on a sofa."""
_PLACING_TRIES = 50


@dataclass(frozen=True)
class Habits:
    """The spans from which a home's life is drawn. The defaults are an evening's."""

    stay_s: tuple[float, float] = (15.0, 300.0)
    away_s: tuple[float, float] = (30.0, 300.0)
    speed_m_s: tuple[float, float] = (0.3, 1.3)
    range_m: tuple[float, float] = (1.0, 4.0)
    widest_deg: float = 45.0
    leaves: float = 0.3
    """The chance that a stay is a visit's last."""
    door_beyond_m: float = 0.0
    """How much deeper in the room the door is than the other places."""


class Home:
    """Hands out places that are apart, and draws the people and things that use them."""

    def __init__(self, rng: Generator, seconds: float, wall: Slab | None, habits: Habits) -> None:
        self._rng, self._seconds, self._wall, self._habits = rng, seconds, wall, habits
        self._nearest_z_m = wall.standoff_m + wall.thickness_m + 0.45 if wall else 0.45
        self._sides_m = rng.uniform(1.5, 3.2, 2) * (-1, 1)
        self._taken: list[Spot] = []
        x_m, z_m = self._own_spot()
        self._door_m = x_m, z_m + habits.door_beyond_m

    def scene(self, people: int, things: Sequence[str]) -> Scene:
        """`things` are named as the methods that draw them, as in "fan" or "sleeping pet"."""
        rng = self._rng
        bodies: list[Body] = [getattr(self, name.replace(" ", "_"))() for name in things]
        places_m = rng.uniform((-2.0, -1.0, 1.3), (2.0, 0.6, 6.0), (rng.integers(2, 8), 3))
        cupboards = [Reflector((x, y, z), rng.uniform(0.2, 1.5)) for x, y, z in places_m]
        furniture = *cupboards, *(body for body in bodies if not isinstance(body, Pet | Robot))
        sides_m = tuple(x_m for x_m in self._sides_m if rng.random() < 0.4)
        room = echoing(rng, Room(furniture, sides_m, side_reflection=rng.uniform(0.1, 0.4)))
        roaming = (body for body in bodies if isinstance(body, Pet | Robot))
        return Scene((*(self.person() for _ in range(people)), *roaming), self._wall, room)

    def person(self) -> Person:
        """Someone who visits again and again, and has two seats of their own."""
        rng, habits = self._rng, self._habits
        seats_m = self._own_spot(), self._own_spot()
        speed_m_s = log_uniform(rng, *habits.speed_m_s)
        is_in, seat = rng.random() < 0.4, 0
        plan: list[Step] = self._stay() if is_in else [Away(rng.uniform(0, habits.away_s[1]))]
        while sum(step.seconds for step in plan if not isinstance(step, Walk)) < self._seconds:
            if is_in and rng.random() < habits.leaves:
                plan += Walk(self._door_m), Away(log_uniform(rng, *habits.away_s))
                is_in = False
                continue
            for _ in range(rng.choice([0, 0, 1, 4])):
                plan += Walk(self._spot()), Stand(rng.exponential(1.0))
            is_in, seat = True, 1 - seat
            plan += Walk(seats_m[seat]), *self._stay()
        return Person(
            (self._door_m if isinstance(plan[0], Away) else seats_m[0],),
            random_build(rng),
            speed_m_s=speed_m_s,
            breathing=random_breathing(rng),
            sway_m=rng.uniform(0.001, 0.005),
            plan=tuple(plan),
        )

    def fan(self) -> Fan:
        rng, (x_m, z_m) = self._rng, self._own_spot()
        position_m = x_m, FLOOR_Y_M + rng.uniform(0.4, 1.4), z_m
        turns_per_s, radius_m = rng.uniform(3, 25), rng.uniform(0.12, 0.25)
        fan = Fan(position_m, rng.uniform(-180, 180), turns_per_s, radius_m=radius_m)
        return replace(fan, seed=self._seed())

    def turning_fan(self) -> Fan:
        turn_deg, cycle_s = self._rng.uniform((25, 7), (50, 22))
        return replace(self.fan(), oscillation_deg=turn_deg, oscillation_s=cycle_s)

    def curtain(self) -> Curtain:
        return Curtain(self._own_spot(), log_uniform(self._rng, 0.004, 0.05), seed=self._seed())

    def door(self) -> Door:
        rng, hinge_m = self._rng, self._own_spot()
        door = Door(hinge_m, rng.uniform(-180, 180), log_uniform(rng, 3, 40), rng.uniform(3, 12))
        if rng.random() < 0.3:
            door = replace(door, open_deg=80.0, opens_at_s=rng.uniform(0, self._seconds))
        return replace(door, seed=self._seed())

    def chair(self) -> Chair:
        """It is moved once, perhaps before the take but after the background."""
        (x_m, z_m), at_s = self._spot(), self._rng.uniform(-self._seconds, self._seconds)
        across_m, ahead_m = self._rng.uniform(-0.4, 0.4, 2)
        return Chair((x_m, z_m), (x_m + across_m, z_m + ahead_m), at_s, 1.0, seed=self._seed())

    def robot(self) -> Robot:
        route_m = tuple(self._spot() for _ in range(12))
        return Robot(route_m, self._rng.uniform(0.15, 0.4), seed=self._seed())

    def sleeping_pet(self) -> Pet:
        rng = self._rng
        breathing = Breathing(rng.uniform(16, 38), rng.uniform(0.0015, 0.004))
        height_m, speed_m_s = rng.uniform((0.22, 0.3), (0.55, 1.0))
        return Pet((self._own_spot(),), height_m, speed_m_s, breathing, seed=self._seed())

    def walking_pet(self) -> Pet:
        pet = self.sleeping_pet()
        plan: list[Step] = []
        for _ in range(8):
            plan += [Walk(self._spot()), Stand(self._rng.exponential(4.0))]
        return replace(pet, plan=(*plan, Walk(pet.route_m[0])), repeats=True)

    def _stay(self) -> list[Step]:
        """Standing, sitting or lying. A sleeper turns a little now and then."""
        rng, seconds = self._rng, log_uniform(self._rng, *self._habits.stay_s)
        heading_deg = rng.normal(0, 35) if rng.random() < 0.6 else rng.uniform(-180, 180)
        if rng.random() < 0.2:
            turns_deg = heading_deg + rng.uniform(-8, 8, 1 + rng.poisson(seconds / 120))
            return [Lie(seconds / len(turns_deg), turn_deg) for turn_deg in turns_deg]
        busy = (RESTING, RESTING, TYPING, EATING, FIDGETING)[rng.integers(5)]
        return [(Sit if rng.random() < 0.7 else Stand)(seconds, heading_deg, busy)]

    def _spot(self) -> Spot:
        """In sight, and clear of the walls."""
        while True:
            range_m = self._rng.uniform(*self._habits.range_m)
            azimuth = np.radians(self._habits.widest_deg) * self._rng.uniform(-1, 1)
            x_m, z_m = range_m * np.sin(azimuth), range_m * np.cos(azimuth)
            if self._sides_m[0] + 0.4 < x_m < self._sides_m[1] - 0.4 and z_m > self._nearest_z_m:
                return float(x_m), float(z_m)

    def _own_spot(self) -> Spot:
        """One that nobody else has, unless the room is full."""
        for _ in range(_PLACING_TRIES):
            x_m, z_m = self._spot()
            if all(np.hypot(x_m - x, z_m - z) > _APART_M for x, z in self._taken):
                break
        self._taken.append((x_m, z_m))
        return x_m, z_m

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))
