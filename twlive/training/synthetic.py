"""Simulated examples, as varied as we can make them: single frames, still people and walkers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from twlive.calibration.state import Calibration
from twlive.pipeline import IMAGING, Chain, Setup
from twlive.sensor.antennas import PRO_PAIRS
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import LYING, SITTING, Person
from twlive.simulation.fdtd.walabot import full_wave_wall
from twlive.simulation.flaws import Flaws
from twlive.simulation.hardware import SWEEP_S, Hardware, random_hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene, random_people, random_room
from twlive.simulation.wall_families import WALL_FAMILIES
from twlive.simulation.walls import Wall
from twlive.support.arrays import Complexes, Reals
from twlive.training.examples import Example, Look

Split: TypeAlias = Literal["training", "validation", "test"]
"""Models are fitted to the first, designs are chosen on the second, and the third is reported.
Each has walls and rooms of its own, and the last two have body heights that training lacks."""
SPLITS: tuple[Split, ...] = ("training", "validation", "test")

FULL_WAVE = "full-wave"
FAMILIES = (*WALL_FAMILIES, FULL_WAVE)
MILD = ("none", "glass", "wood", "plasterboard")
UNEVEN = ("rough", "studs", "rebar", "hollow-block", FULL_WAVE)
TRAINING_MIX = (*MILD, "brick", "brick", *["rough"] * 7, "studs", "studs", FULL_WAVE)
"""Rebar, hollow block and concrete are never trained on."""

SCENES_PER_SITE = 16
"""The examples that `training_examples` gives: six single frames, three still and seven walking."""

_FULL_WAVE_SEEDS = {"training": range(1000, 1020), "validation": range(100, 106), "test": range(12)}
"""Each wall takes seconds to make, so they are few."""
_full_wave_wall = lru_cache(maxsize=64)(full_wave_wall)

_SEATED, _LYING = 0.2, 0.05
"""The shares of still people."""
_ECHOING_ROOMS = 0.25


class Site:
    """One board and room, with a wall and without it. Only behind the wall has it a sweep."""

    def __init__(self, rng: Generator, family: str, split: Split) -> None:
        self._rng, self._split = rng, split
        wall: Wall | None
        if family == FULL_WAVE:
            wall = _full_wave_wall(int(rng.choice(_FULL_WAVE_SEEDS[split])))
        else:
            wall = WALL_FAMILIES[family](rng)
        hardware, room, board = _hardware(rng, split), random_room(rng), int(rng.integers(2**31))
        if rng.random() < _ECHOING_ROOMS:
            room = replace(room, multipath_db=rng.uniform(-20, -10))
        self._floor_y_m = -rng.uniform(0.7, 1.5)
        self.walled = Radar(Scene((), wall, room), board, hardware)
        self.clear = Radar(Scene((), None, room), board, replace(hardware, sweep_s=0.0), take=1)
        self._behind, self._open = (
            Chain(Setup(radar.sensor, Calibration(radar.background())), stages=IMAGING)
            for radar in (self.walled, self.clear)
        )

    def people(self, count: int, walking: bool = False) -> tuple[Person, ...]:
        """New people in new places. They breathe and sway, and some of the still sit or lie."""
        held_out = self._split != "training"
        scene = self.walled.scene
        people = random_people(self._rng, count, scene, self._floor_y_m, held_out, walking)
        return people if walking else tuple(map(self._settle, people))

    def examples(
        self, people: tuple[Person, ...], times_s: Reals, scored: Sequence[int], take: int
    ) -> Iterator[Example]:
        """One continuous take, with an example for each of its `scored` frames."""
        times_s = times_s + self._rng.uniform(0, 3600)
        self._behind.reset()
        looks = [
            Look.of(self._behind.run(Frame(0, 0, round(time_s * 1e9), tones)))
            for time_s, tones in zip(times_s, self.walled.sweeps(times_s, people), strict=True)
        ]
        captures = 1 if self._split == "training" else 2
        truths = [self.clear.sweeps(times_s[list(scored)], people) for _ in range(captures)]
        for start, end, *tones in zip((-1, *scored), scored, *truths, strict=False):
            clear, *again = map(self._alone, tones)
            places_m = np.array([person.place(times_s[end])[0] for person in people]).reshape(-1, 2)
            own = tuple(looks[start + 1 : end + 1])
            yield Example(
                own, clear.raw, clear.near, take, again[0].raw if again else None, places_m
            )

    def singles(self, counts: Sequence[int], take: int) -> Iterator[Example]:
        """A lone frame for each of `counts`, with that many new people."""
        for count in counts:
            yield from self.examples(self.people(count), np.zeros(1), [0], take)

    def _alone(self, tones: Complexes) -> Look:
        self._open.reset()
        return Look.of(self._open.run(Frame(0, 0, 0, tones)))

    def _settle(self, person: Person) -> Person:
        draw = self._rng.random()
        # Someone lying is long enough to reach through the wall, so they lie along it.
        if draw < _LYING and not self.walled.scene.room.side_walls_x_m:
            return replace(person, pose=LYING, heading_deg=self._rng.choice([-90.0, 90.0]))
        seated = _LYING <= draw < _LYING + _SEATED
        return replace(person, pose=SITTING) if seated else person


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


def training_examples(index: int, family: str, seed: int = 0) -> list[Example]:
    """At one site: some single frames, someone still and a walker. One in five has company."""
    rng = np.random.default_rng([SPLITS.index("training"), seed, index])
    site = Site(rng, family, "training")
    counts = (1 + (rng.random(8) < 0.2)).tolist()
    examples = list(site.singles(counts[2:], index))
    for count, walking in zip(counts, (False, True), strict=False):
        # Low rates give the most variety for each frame simulated.
        rate_hz = rng.choice([2.0, 5.0, 10.0, 20.0], p=[0.1, 0.3, 0.35, 0.25])
        frames = int(np.clip(rate_hz * rng.uniform(1.2, 2.6), 8, 40))
        scored = sorted(rng.choice(np.arange(1, frames), 7 if walking else 3, replace=False))
        times_s = np.arange(scored[-1] + 1) / rate_hz
        examples += site.examples(site.people(count, walking), times_s, scored, index)
    return examples
