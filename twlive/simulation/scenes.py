"""Who is where, behind what."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from twlive.room.plan import SensorPose
from twlive.simulation.bodies import Body, Build, Person, Pose, Reflector
from twlive.simulation.motion import Breathing, Sit, Spot, Walk
from twlive.simulation.things import Fan
from twlive.simulation.wall_families import WOOD, log_uniform, rough_screen
from twlive.simulation.walls import Layer, Slab


@dataclass(frozen=True)
class Room:
    """What stands round the people of a scene.

    furniture: what is there when the background is taken too: reflectors, fans, doors and the like.
    side_walls_x_m: each mirrors the people, which gives ghosts.
    multipath_db: the level of the dense echoes just behind each body, against its own. Real rooms
        give -10 to -20.
    wall_vibration_m: the amplitude by which the wall shakes.
    wall_vibration_hz: a four-pole motor on 50 Hz mains, as in a pump or a fridge.
    multipath_db_per_m: how fast the dense echoes fall with range. Real rooms give 2 to 20.
    floor_reflection: the floor mirrors the people too. Expect about 0.3.
    shadow: the share of its echo's amplitude that something loses right behind a person.
    """

    furniture: tuple[Body, ...] = ()
    side_walls_x_m: tuple[float, ...] = ()
    side_reflection: float = 0.3
    multipath_db: float | None = None
    wall_vibration_m: float = 0.0
    wall_vibration_hz: float = 24.3
    multipath_db_per_m: float = 10.0
    floor_reflection: float = 0.0
    shadow: float = 0.0


@dataclass(frozen=True)
class Scene:
    """Who is where, behind what.

    bodies: whatever is not there when the background is taken.
    sensor: where the sensor is among them. The wall is always square to its beam.
    """

    bodies: tuple[Body, ...] = ()
    wall: Slab | None = None
    room: Room = field(default_factory=Room)
    sensor: SensorPose = field(default_factory=SensorPose)


REFLECTOR_POSE = Pose(arms_out_deg=(28.0, 28.0), arms_forward_deg=(45.0, 45.0), legs_out_deg=6.0)
"""The paper's subjects hold a reflector out in each hand."""


def _planks() -> Slab:
    screen = rough_screen(np.random.default_rng(3), rms_m=0.004, scale_m=0.05)
    return Slab(0.05, (Layer(0.03, WOOD),), screen)


_CUPBOARDS = (Reflector((-1.5, -0.6, 3.4), 0.8), Reflector((1.3, -0.3, 3.9), 0.6))


def demo_scene() -> Scene:
    """Behind uneven planks, someone walks in, sits beside a fan for 70 s, and goes back.

    They are in sight from the first frame, and it all repeats about every 85 s. The fan was
    brought in after the background was taken, so it is a target too, though never a person.
    """
    door_m = (-0.9, 2.9)
    coming = Walk((0.4, 2.4)), Walk((0.2, 1.6)), Walk((-0.4, 2.0))
    going = Walk((0.3, 2.2)), Walk(door_m)
    visitor = Person(
        (door_m,),
        heading_deg=-120.0,
        speed_m_s=0.6,
        breathing=Breathing(14.0, 0.006),
        plan=(*coming, Sit(70.0, heading_deg=10.0), *going),
        repeats=True,
    )
    return Scene((visitor, Fan((0.55, -0.1, 1.0), -40.0)), _planks(), Room(_CUPBOARDS))


def stroll_scene() -> Scene:
    """Behind the same planks, someone with the paper's hand reflectors strolls round a loop."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    route_m = tuple(zip(0.8 * np.sin(angles), 2.5 - 0.5 * np.cos(angles), strict=True))
    walker = Person(route_m, pose=REFLECTOR_POSE, speed_m_s=0.4, sidesteps=True, reflectors=True)
    return Scene((walker,), _planks(), Room(_CUPBOARDS))


def random_room(rng: Generator) -> Room:
    places_m = rng.uniform((-2.0, -1.0, 1.3), (2.0, 0.6, 6.0), (rng.integers(6), 3))
    furniture = tuple(Reflector((x, y, z), rng.uniform(0.2, 1.5)) for x, y, z in places_m)
    sides_m = tuple(side * rng.uniform(1.3, 3.0) for side in (-1, 1) if rng.random() < 0.25)
    return Room(furniture, sides_m, rng.uniform(0.1, 0.4))


def echoing(rng: Generator, room: Room) -> Room:
    """The room, with the dense multipath, the floor and the shadows of a home."""
    return replace(
        room,
        multipath_db=rng.uniform(-22, -10),
        multipath_db_per_m=log_uniform(rng, 3, 15),
        floor_reflection=rng.uniform(0.1, 0.35),
        shadow=rng.uniform(0.3, 0.8),
    )


def random_build(rng: Generator, held_out: bool = False) -> Build:
    """Heights come in 5 cm bands, and every third band is kept for testing."""
    band = rng.choice([band for band in range(12) if (band % 3 == 2) == held_out])
    height_m = 1.4 + 0.05 * (band + rng.random())
    girth, points, seed = rng.uniform(0.8, 1.35), int(rng.integers(1, 4)), int(rng.integers(2**31))
    return Build(height_m, girth, points, seed, contrast=rng.uniform(0.1, 0.7))


def random_pose(rng: Generator) -> Pose:
    def both(low: float, high: float) -> tuple[float, float]:
        first, second = rng.uniform(low, high, 2)
        return (first, first) if rng.random() < 0.4 else (first, second)

    active = rng.random() < 0.6
    return Pose(
        arms_out_deg=both(5, 120 if active else 25),
        arms_forward_deg=both(-10, 70 if active else 20),
        elbows_deg=both(0, 80 if active else 30),
        legs_out_deg=rng.uniform(0, 12),
        crouch=rng.random() if rng.random() < 0.1 else 0.0,
    )


def random_breathing(rng: Generator) -> Breathing:
    """From 6 to 40 a minute, mostly 10 to 22. Quick breaths are shallower."""
    per_minute = rng.uniform(10, 22) if rng.random() < 0.6 else rng.uniform(6.5, 38)
    depth_m = rng.uniform(0.003, 0.009) * np.sqrt(15 / per_minute)
    shape = rng.uniform(0.3, 0.5), rng.uniform(0, 0.25)
    return Breathing(per_minute, depth_m, *shape, variation=rng.uniform(0.01, 0.05))


def random_people(
    rng: Generator,
    count: int,
    scene: Scene,
    floor_y_m: float,
    held_out: bool = False,
    walking: bool = False,
    evenly: bool = False,
) -> tuple[Person, ...]:
    """People 1 to 4 m off, a metre apart, and clear of the scene's walls.

    They are within ±45° and mostly near the middle, or else spread `evenly` over ±50°.
    """
    nearest_z_m = scene.wall.standoff_m + scene.wall.thickness_m + 0.45 if scene.wall else 0.0

    def free_place(taken: list[Spot]) -> Spot:
        while True:
            range_m = rng.uniform(1.0, 4.0)
            azimuth = np.radians(rng.uniform(-50, 50) if evenly else rng.triangular(-45, 0, 45))
            x_m, z_m = range_m * np.sin(azimuth), range_m * np.cos(azimuth)
            is_inside = all(x_m / side < 1 - 0.6 / abs(side) for side in scene.room.side_walls_x_m)
            is_apart = all(np.hypot(x_m - x, z_m - z) > 1 for x, z in taken)
            if is_inside and is_apart and z_m > nearest_z_m:
                return x_m, z_m

    (life,) = rng.spawn(1)
    places: list[Spot] = []
    for _ in range(count):
        places.append(free_place(places))
    return tuple(
        Person(
            (place, free_place([place])) if walking else (place,),
            random_build(rng, held_out),
            Pose() if walking else random_pose(rng),
            heading_deg=rng.uniform(-45, 45) if rng.random() < 0.75 else rng.uniform(-180, 180),
            speed_m_s=rng.uniform(0.5, 1.2),
            floor_y_m=floor_y_m,
            reflectors=bool(rng.random() < 0.4),
            breathing=random_breathing(life),
            sway_m=life.uniform(0.001, 0.005),
        )
        for place in places
    )
