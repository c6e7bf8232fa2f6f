"""Simulated sites, as varied as we can make them, and examples of whoever is put there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from twlive.calibration.state import Calibration
from twlive.denoise.model import Model
from twlive.imaging.cube import Cube
from twlive.pipeline import IMAGING, Chain, Setup
from twlive.room.plan import SensorPose
from twlive.sensor.antennas import PRO_PAIRS
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import FLOOR_Y_M, LYING, SITTING, Body, Person, Reflector, Scatterers
from twlive.simulation.fdtd.walabot import full_wave_wall
from twlive.simulation.flaws import Flaws
from twlive.simulation.hardware import SWEEP_S, Hardware, random_hardware
from twlive.simulation.motion import Times
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene, echoing, random_people, random_room
from twlive.simulation.things import Chair, Fan, Pet
from twlive.simulation.wall_families import ALL_WALLS, log_uniform
from twlive.simulation.walls import Slab
from twlive.support.arrays import Complexes, Reals
from twlive.training.examples import FramePair, Observation

Split: TypeAlias = Literal["training", "validation", "test"]
"""Models are fitted to the first, designs are chosen on the second, and the third is reported.
Each has walls and rooms of its own, and the last two have body heights that training lacks."""
SPLITS: tuple[Split, ...] = ("training", "validation", "test")

FULL_WAVE = "full-wave"
FAMILIES = (*ALL_WALLS, FULL_WAVE)
MILD = ("none", "glass", "wood", "plasterboard")
LOSSY = ("brick", "concrete")
"""Even walls that absorb much, so that a faint echo is not always a distorted one."""
UNEVEN = ("rough", "smooth", "studs", "rebar", "hollow-block", FULL_WAVE)
UNSEEN = ("stone", "logs")
"""Uneven walls that no model is trained on."""

_FULL_WAVE_SEEDS = {"training": range(1000, 1040), "validation": range(100, 106), "test": range(12)}
"""Each wall takes seconds to make, so they are few."""
_full_wave_wall = lru_cache(maxsize=64)(full_wave_wall)

_SEATED, _LYING = 0.2, 0.05
"""The shares of still people."""
_BARE_ROOMS = 0.25


@dataclass(frozen=True)
class MirrorImage:
    """A ghost by two bounces alone, as when the paths with one bounce miss a mirror's edge."""

    person: Person
    wall_x_m: float
    amplitude: float

    def scatterers(self, time_s: Times) -> Scatterers:
        points_m, reflectivity = self.person.scatterers(time_s)
        mirrored_m = points_m * (-1, 1, 1) + (2 * self.wall_x_m, 0, 0)
        return Scatterers(mirrored_m, self.amplitude * reflectivity)


class SimulatedSite:
    """One board and room, with a wall and without it. Only behind the wall has it a sweep."""

    def __init__(self, rng: Generator, family: str, split: Split, quieter_db: float = 0.0) -> None:
        """The wall's radar has `quieter_db` less noise than the clear one."""
        self._rng, self._split = rng, split
        wall: Slab | None
        if family == FULL_WAVE:
            wall = _full_wave_wall(int(rng.choice(_FULL_WAVE_SEEDS[split])))
        else:
            wall = ALL_WALLS[family](rng)
        hardware, board = _hardware(rng, split), int(rng.integers(2**31))
        room = random_room(rng)
        if rng.random() >= _BARE_ROOMS:
            room = echoing(rng, room)
        height_m = rng.uniform(0.7, 1.5)
        scene = Scene((), wall, room, SensorPose(height_m=height_m))
        self.lift_m = -FLOOR_Y_M - height_m
        """What turns the scene's y into the sensor's."""
        self.walled = Radar(
            scene, board, replace(hardware, noise_db=hardware.noise_db - quieter_db)
        )
        self.clear = Radar(replace(scene, wall=None), board, replace(hardware, sweep_s=0.0), take=1)
        self._behind, self._open = (
            Chain(
                Setup(radar.sensor, Calibration(radar.background())), Model(radar.sensor), IMAGING
            )
            for radar in (self.walled, self.clear)
        )

    def people(self, count: int, walking: bool = False) -> tuple[Person, ...]:
        """New people in new places. They breathe and sway, and some of the still sit or lie."""
        held_out, scene = self._split != "training", self.walled.scene
        # A network that had mostly seen people in the middle would pull every target toward it.
        people = random_people(self._rng, count, scene, FLOOR_Y_M, held_out, walking, not held_out)
        return people if walking else tuple(map(self._settle, people))

    def cast(self, people: int, things: int = 0, walking: bool = False) -> tuple[Body, ...]:
        """People, and things that were brought in after the background was taken."""
        drawn = self.people(people + things, walking)
        return (*drawn[:people], *(self._thing(*each.route_m[0]) for each in drawn[people:]))

    def examples(
        self,
        bodies: tuple[Body, ...],
        times_s: Reals,
        scored: Sequence[int],
        take: int,
        late: int = 0,
    ) -> Iterator[FramePair]:
        """One continuous take, with an example for each of its `scored` frames.

        The first body is missing from the first `late` frames.
        """
        times_s = times_s + self._rng.uniform(0, 3600)
        sweeps = [*self.walled.sweeps(times_s[late:], bodies)]
        if late:
            sweeps = [*self.walled.sweeps(times_s[:late], bodies[1:]), *sweeps]
        self._behind.reset()
        seen = [
            Observation.of(self._behind.run(Frame(0, 0, round(time_s * 1e9), tones)))
            for time_s, tones in zip(times_s, sweeps, strict=True)
        ]
        captures = 1 if self._split == "training" else 2
        truths = [self.clear.sweeps(times_s[list(scored)], bodies) for _ in range(captures)]
        real = [body for body in bodies if not isinstance(body, MirrorImage)]
        for start, end, *tones in zip((-1, *scored), scored, *truths, strict=False):
            clear, *again = map(self._alone, tones)
            places_m = np.array([place_m(body, times_s[end]) for body in real]).reshape(-1, 2)
            own = tuple(seen[start + 1 : end + 1])
            yield FramePair(own, clear, take, again[0] if again else None, places_m)

    def singles(
        self, count: int, take: int, people: int = 1, things: int = 0
    ) -> Iterator[FramePair]:
        """Lone frames, each of a new cast."""
        for _ in range(count):
            yield from self.examples(self.cast(people, things), np.zeros(1), [0], take)

    def _alone(self, tones: Complexes) -> Cube:
        self._open.reset()
        return self._open.run(Frame(0, 0, 0, tones)).raw.cube

    def _settle(self, person: Person) -> Person:
        draw = self._rng.random()
        # Someone lying is long enough to reach through the wall, so they lie along it.
        if draw < _LYING and not self.walled.scene.room.side_walls_x_m:
            return replace(person, pose=LYING, heading_deg=self._rng.choice([-90.0, 90.0]))
        seated = _LYING <= draw < _LYING + _SEATED
        return replace(person, pose=SITTING) if seated else person

    def _thing(self, x_m: float, z_m: float) -> Body:
        rng, seed = self._rng, int(self._rng.integers(2**31))
        place_m = x_m, FLOOR_Y_M + rng.uniform(0.4, 1.6), z_m
        reflector = Reflector(place_m, log_uniform(rng, 0.2, 2.0))
        fan = Fan(place_m, rng.uniform(-180, 180), seed=seed)
        pet = Pet(((x_m, z_m),), rng.uniform(0.25, 0.6), seed=seed)
        things: tuple[Body, ...] = reflector, reflector, fan, pet, Chair((x_m, z_m), seed=seed)
        return things[rng.integers(len(things))]


def place_m(body: Body, time_s: float) -> Reals:
    """(x, z)."""
    if isinstance(body, Person):
        return body.place_m(time_s)
    return np.asarray(body.scatterers(np.array([time_s])).points_m[0].mean(axis=0)[::2])


def _hardware(rng: Generator, split: Split) -> Hardware:
    """Training spans far more than the measured noise and the likely sweep. Scoring does not."""
    order = tuple(rng.permutation([1, 4, 17, 18]).tolist())
    hardware = replace(random_hardware(rng), schedule=order)
    if split != "training":
        return replace(hardware, noise_db=rng.uniform(-49, -43), sweep_s=SWEEP_S)
    uneven = rng.uniform(0, 0.12) * (rng.random() < 0.3)
    dead = rng.permutation(len(PRO_PAIRS))[: rng.choice(3, p=[0.92, 0.05, 0.03])]
    return replace(
        hardware,
        flaws=Flaws(dead_pairs=tuple(PRO_PAIRS[i] for i in dead)),
        noise_db=rng.triangular(-68, -46, -40),
        pair_phase_rad=uneven,
        pair_gain=uneven,
        sweep_s=rng.uniform(0, 2 * SWEEP_S) * (rng.random() < 0.85),
        schedule="tones" if rng.random() < 0.1 else order,
    )
