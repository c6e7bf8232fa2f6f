"""The scenes on which `tools.trials.people` scores the tracks. Each is fixed by its seed.

Every room has furniture whose echoes flutter by -40 dB and a tail of multipath behind whatever
moves. Every board has a 40 ms sweep.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from twlive.simulation import (
    LYING,
    SITTING,
    Away,
    Chair,
    Curtain,
    Door,
    Fan,
    Flaws,
    Hardware,
    Person,
    Pet,
    Pose,
    Scene,
    Sit,
    Stand,
    Walk,
)
from twlive.simulation.bodies import Body
from twlive.simulation.hardware import SWEEP_S
from twlive.simulation.motion import Spot
from twlive.simulation.scenes import random_breathing, random_build, random_people, random_room
from twlive.simulation.wall_families import WALL_FAMILIES

BOARD = Hardware(sweep_s=SWEEP_S, flaws=Flaws(flutter_db=-40))
WALLS = tuple(WALL_FAMILIES)
FLOOR_Y_M = -1.1


def people_of(scene: Scene) -> list[Person]:
    return [body for body in scene.bodies if isinstance(body, Person)]


def empty(rng: Generator, wall: str) -> Scene:
    room = replace(random_room(rng), side_walls_x_m=(), multipath_db=rng.uniform(-20, -10))
    return Scene((), WALL_FAMILIES[wall](rng), room)


def still(rng: Generator, wall: str, count: int = 1, side_wall: bool = False) -> Scene:
    """People who stand, sit or lie 1 to 4 m off, with their chests a metre or more apart."""
    scene = empty(rng, wall)
    if side_wall:
        side_m = rng.choice([-1, 1]) * rng.uniform(1.5, 2.5)
        room = replace(scene.room, side_walls_x_m=(side_m,), side_reflection=rng.uniform(0.2, 0.5))
        scene = replace(scene, room=room)
    while True:
        people = tuple(
            replace(person, pose=(Pose(), SITTING, LYING)[rng.integers(3)], reflectors=False)
            for person in random_people(rng, count, scene, FLOOR_Y_M)
        )
        chests = [truth for person in people for truth in person.truths(np.zeros(1)) if truth]
        if all(
            np.hypot(a.x_m - b.x_m, a.z_m - b.z_m) >= 1
            for i, a in enumerate(chests)
            for b in chests[:i]
        ):
            return replace(scene, bodies=people)


def _spot(rng: Generator) -> Spot:
    z_m = rng.uniform(1.6, 3.6)
    return z_m * rng.uniform(-0.5, 0.5), z_m


def _far_from(rng: Generator, spot_m: Spot, least_m: float = 1.5) -> Spot:
    other_m = _spot(rng)
    while np.hypot(*np.subtract(other_m, spot_m)) < least_m:
        other_m = _spot(rng)
    return other_m


def _someone(rng: Generator, *route_m: Spot) -> Person:
    breathing, sway_m = random_breathing(rng), rng.uniform(0.001, 0.005)
    speed_m_s = rng.uniform(0.6, 1.2)
    return Person(
        route_m, random_build(rng), speed_m_s=speed_m_s, breathing=breathing, sway_m=sway_m
    )


def walker(rng: Generator, wall: str) -> Scene:
    """1 m/s round a quadrilateral 1.3 to 3.8 m ahead, with abrupt corners."""
    corners_m = np.array([(-0.7, 1.7), (0.7, 1.7), (1.1, 3.5), (-1.1, 3.5)])
    corners_m = np.roll(corners_m + rng.uniform(-0.3, 0.3, (4, 2)), rng.integers(4), axis=0)
    route_m = map(tuple, corners_m[:: rng.choice([-1, 1])].tolist())
    return replace(empty(rng, wall), bodies=(replace(_someone(rng, *route_m), speed_m_s=1.0),))


def crossing(rng: Generator, wall: str) -> Scene:
    """Two straight walks, 60° to 180° apart, that pass within 0.3 to 0.6 m after 2.5 s."""
    headings = rng.uniform(0, 2 * np.pi) + np.array([0, rng.uniform(np.pi / 3, 5 * np.pi / 3)])
    velocities_m_s = rng.uniform(0.6, 0.75, (2, 1)) * np.c_[np.sin(headings), np.cos(headings)]
    closing = velocities_m_s[0] - velocities_m_s[1]
    aside = np.array([closing[1], -closing[0]]) / np.hypot(*closing)
    meeting_m = rng.uniform((-0.3, 3.0), (0.3, 3.2))
    meeting_m = meeting_m + np.outer((-0.5, 0.5), aside) * rng.uniform(0.3, 0.6)
    people = []
    for middle_m, velocity in zip(meeting_m, velocities_m_s, strict=True):
        route_m = [tuple((middle_m + time_s * velocity).tolist()) for time_s in (-2.5, 2.1)]
        people.append(replace(_someone(rng, *route_m), speed_m_s=float(np.hypot(*velocity))))
    return replace(empty(rng, wall), bodies=tuple(people))


def visit(rng: Generator, wall: str) -> Scene:
    """Someone comes in after 2 s, stands or sits for 40 s, walks back and is gone."""
    door_m = _spot(rng)
    stay = (Stand, Sit)[rng.integers(2)](40.0, rng.uniform(-45, 45))
    plan = Away(2.0), Walk(_far_from(rng, door_m)), stay, Walk(door_m), Away(1.0)
    return replace(empty(rng, wall), bodies=(replace(_someone(rng, door_m), plan=plan),))


def chair_carried(rng: Generator, wall: str) -> Scene:
    """Someone pushes a chair across the room and is gone at once, so that only it is left."""
    start_m = _spot(rng)
    end_m, person = _far_from(rng, start_m), _someone(rng, start_m)
    seconds = np.hypot(*np.subtract(end_m, start_m)) / person.speed_m_s + 0.5
    scene = empty(rng, wall)
    person = replace(person, plan=(Away(2.0), Walk(end_m), Away(1.0)))
    return replace(_furnished(scene, Chair(start_m, end_m, 2.0, seconds)), bodies=(person,))


def passer_by(rng: Generator, wall: str) -> Scene:
    """One person keeps still while another comes after 30 s and walks up and down."""
    scene = still(rng, wall)
    (sitter,) = people_of(scene)
    x_m = sitter.route_m[0][0] - 1.4 * np.sign(sitter.route_m[0][0])
    plan = Away(30.0), *(Walk((x_m, 3.8)), Walk((x_m, 1.6))) * 8
    return replace(scene, bodies=(sitter, replace(_someone(rng, (x_m, 1.6)), plan=plan)))


def beside_a_fan(rng: Generator, wall: str) -> Scene:
    scene = still(rng, wall)
    (sitter,) = people_of(scene)
    x_m, z_m = _far_from(rng, sitter.route_m[0], 1.0)
    return _furnished(scene, replace(_fan(rng), position_m=(x_m, -0.1, z_m)))


def _furnished(scene: Scene, thing: Body) -> Scene:
    return replace(scene, room=replace(scene.room, furniture=(*scene.room.furniture, thing)))


def _fan(rng: Generator, oscillation_deg: float = 0.0) -> Fan:
    (x_m, z_m), heading_deg = _spot(rng), rng.uniform(-180, 180)
    position_m = x_m, rng.uniform(-0.6, 0.4), z_m
    fan = Fan(position_m, heading_deg, rng.uniform(3, 25), oscillation_deg, seed=_seed(rng))
    return replace(fan, oscillation_s=rng.uniform(9, 20))


def _fan_in_step(rng: Generator) -> Fan:
    """Its blades pass 20 times a second plus a breath's rate, so they seem to turn slowly."""
    return replace(_fan(rng), turns_per_s=(20 * rng.integers(1, 4) + rng.uniform(0.15, 0.5)) / 3)


def _seed(rng: Generator) -> int:
    return int(rng.integers(1000))


def _with(make: Callable[[Generator], Body]) -> Callable[[Generator, str], Scene]:
    return lambda rng, wall: _furnished(empty(rng, wall), make(rng))


def _shaking_wall(rng: Generator, wall: str) -> Scene:
    """By 0.1 mm, at a rate that the frames see as a breath's."""
    scene, rate_hz = empty(rng, wall), 20 + rng.uniform(0.15, 0.5)
    return replace(
        scene, room=replace(scene.room, wall_vibration_m=1e-4, wall_vibration_hz=rate_hz)
    )


def _moved_chair(rng: Generator) -> Chair:
    """It slides half a metre with no one near, which is harder than any real chair."""
    x_m, z_m = _spot(rng)
    return Chair((x_m, z_m), (x_m + 0.4, z_m + 0.3), rng.uniform(5, 30), 0.01, seed=_seed(rng))


LIFELESS: dict[str, Callable[[Generator, str], Scene]] = {
    "empty room": empty,
    "fan": _with(_fan),
    "oscillating fan": _with(lambda rng: _fan(rng, 40.0)),
    "fan in step with the frames": _with(_fan_in_step),
    "shaking wall": _shaking_wall,
    "moved chair": _with(_moved_chair),
    "door, opened once": _with(lambda rng: Door(_spot(rng), 0, 80, opens_at_s=20, seed=_seed(rng))),
    "door, swinging": _with(lambda rng: Door(_spot(rng), period_s=rng.uniform(4, 10))),
    "curtain": _with(lambda rng: Curtain(_spot(rng), seed=_seed(rng))),
    "pet, asleep": _with(lambda rng: Pet((_spot(rng),), rng.uniform(0.25, 0.6))),
    "pet, walking": _with(lambda rng: Pet((a := _spot(rng), _far_from(rng, a)), 0.3)),
}
