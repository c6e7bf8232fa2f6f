"""Simulated examples, as varied as we can make them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from twlive.calibration.state import Calibration
from twlive.imaging.cube import Cube
from twlive.pipeline import Imager, Setup
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import Person
from twlive.simulation.fdtd.walabot import full_wave_wall
from twlive.simulation.radar import Radar, random_hardware
from twlive.simulation.scenes import Scene, random_people, random_room
from twlive.simulation.wall_families import WALL_FAMILIES
from twlive.simulation.walls import Wall
from twlive.training.examples import Example

FULL_WAVE = "full-wave"
FAMILIES = (*WALL_FAMILIES, FULL_WAVE)
MILD = ("none", "glass", "wood")
UNEVEN = ("rough", "studs", "rebar", "hollow-block", FULL_WAVE)
TRAINING_MIX = (*MILD, "plasterboard", "brick", *["rough"] * 7, "studs", "studs", FULL_WAVE)
"""Rebar, hollow block and concrete are never trained on."""
SCENES_PER_SITE = 8

_FULL_WAVE_SEEDS = {False: range(1000, 1032), True: range(12)}
"""For training and for testing. Each wall takes seconds to make, so they are few."""
_full_wave_wall = lru_cache(maxsize=64)(full_wave_wall)


@dataclass(frozen=True)
class Site:
    """One board, room and wall; the same without the wall; and that again with other noise."""

    radars: tuple[Radar, Radar, Radar]
    floor_y_m: float
    held_out: bool

    def people(self, rng: Generator, count: int, walking: bool = False) -> tuple[Person, ...]:
        scene = self.radars[0].scene
        return random_people(rng, count, scene, self.floor_y_m, self.held_out, walking)


def random_site(rng: Generator, family: str, held_out: bool) -> Site:
    """Training spans far more noise levels than the measured one, which testing keeps close to."""
    wall: Wall | None
    if family == FULL_WAVE:
        wall = _full_wave_wall(int(rng.choice(_FULL_WAVE_SEEDS[held_out])))
    else:
        wall = WALL_FAMILIES[family](rng)
    hardware = replace(random_hardware(rng), noise_db=rng.uniform(-49, -43))
    if not held_out:
        uneven = rng.uniform(0, 0.12) * (rng.random() < 0.3)
        noise_db = rng.triangular(-72, -48, -40)
        hardware = replace(hardware, noise_db=noise_db, pair_phase_rad=uneven, pair_gain=uneven)
    room, board = random_room(rng), int(rng.integers(2**31))
    behind, clear, again = (
        Radar(Scene((), seen, room), board, hardware, take)
        for take, seen in enumerate((wall, None, None))
    )
    return Site((behind, clear, again), -rng.uniform(0.7, 1.5), held_out)


def site_examples(
    site: Site, rng: Generator, counts: list[int], take: int = 0
) -> Iterator[Example]:
    """One example for each of `counts`, with that many new people in new places."""
    radars = site.radars if site.held_out else site.radars[:2]
    imagers = [Imager(Setup(radar.sensor, Calibration(radar.background()))) for radar in radars]
    for count in counts:
        people, time_s = site.people(rng, count), rng.uniform(0, 3600)
        cubes: list[Cube] = [
            imager.process(Frame(0, 0, 0, radar.tones(time_s, people))).raw.cube
            for radar, imager in zip(radars, imagers, strict=True)
        ]
        places_m = np.array([person.route_m[0] for person in people]).reshape(-1, 2)
        yield Example(cubes[0], cubes[1], take, cubes[2] if site.held_out else None, places_m)


def training_examples(
    sites: range, seed: int = 0, mix: tuple[str, ...] = TRAINING_MIX
) -> list[Example]:
    """Eight scenes at each site, one in five with two people."""
    examples: list[Example] = []
    for index in sites:
        rng = np.random.default_rng([0, seed, index])
        site = random_site(rng, mix[index % len(mix)], held_out=False)
        examples += site_examples(site, rng, list(1 + (rng.random(SCENES_PER_SITE) < 0.2)), index)
    return examples
