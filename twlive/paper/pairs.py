"""The paper's two data sets, simulated: images through a wall, and the same scenes with none."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from twlive.calibration.state import Calibration
from twlive.paper.doppler import StrideEchoes, frontal_images
from twlive.paper.plan import HEADLINE_FRAMES, RunSize
from twlive.paper.published import ASPECTS
from twlive.paper.walker import random_stride
from twlive.pipeline import Chain, Setup
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import Build, Person
from twlive.simulation.fdtd.room import WALLS, Domain
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import REFLECTOR_POSE, Scene
from twlive.simulation.wall_families import GLASS, WOOD
from twlive.simulation.walls import Layer, Slab
from twlive.support.arrays import Bools, Complexes, Ints, Reals

log = logging.getLogger(__name__)

PANELS = {"glass": Slab(0.3, (Layer(0.02, GLASS),)), "wood": Slab(0.3, (Layer(0.03, WOOD),))}
_TAKES_APART_NS = 10**10
"""Far enough for the pipeline to treat each take as a scene of its own."""
_SUBJECTS = (
    Build(1.58, 0.9, seed=1),
    Build(1.68, 1.2, seed=2),
    Build(1.86, 1.0, seed=3),
    Build(1.76, 1.1, seed=4),
)


class Pairs(NamedTuple):
    wall: Reals
    """(n, rows, columns)"""
    clear: Reals
    again: Reals
    """A second clear capture, whose difference from the first is the floor."""
    person: Ints
    """(n,)"""
    take: Ints
    """(n,): counted for each person. Takes are alike in distribution, so their order is random."""
    frame: Ints
    """(n,): within the take."""

    def where(self, chosen: Bools) -> "Pairs":
        return Pairs._make(column[chosen] for column in self)

    def split(self, percent: int, held_out: bool) -> tuple["Pairs", "Pairs"]:
        """Training and test pairs. A take's frames, through any wall, stay on one side.

        The paper trains on `percent` of everyone's takes and tests on the rest. With people
        `held_out`, the last fifth of them (at least one) are the test, and never trained on.
        """
        training = self.take < round((self.take.max() + 1) * percent / 100)
        if not held_out:
            return self.where(training), self.where(~training)
        people = self.person.max() + 1
        unseen = self.person >= people - max(1, people // 5)
        return self.where(training & ~unseen), self.where(unseen)


def joined(parts: Iterable[Pairs]) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


class Walking(NamedTuple):
    """Section III: the first `frames` Doppler-enhanced images of each stride.

    A wall or an aspect of "mixed" is all of them.
    """

    wall: str = "mixed"
    aspect: str = "0"
    frames: int = HEADLINE_FRAMES

    def split(self, plan: RunSize, held_out: bool) -> tuple[Pairs, Pairs]:
        sets = [
            _strides(plan, wall, int(aspect))
            for wall in (WALLS if self.wall == "mixed" else [self.wall])
            for aspect in (ASPECTS[:-1] if self.aspect == "mixed" else [self.aspect])
        ]
        return joined(pairs.where(pairs.frame < self.frames) for pairs in sets).split(80, held_out)

    def __str__(self) -> str:
        return f"walking, {self.wall} wall, aspect {self.aspect}, {self.frames} frames"


class Standing(NamedTuple):
    """Section IV: the live pipeline's raw images of four people at 2 m, holding reflectors."""

    wall: str = "mixed"
    training_percent: int = 80

    def split(self, plan: RunSize, held_out: bool) -> tuple[Pairs, Pairs]:
        clear, again = _takes(plan.takes, "clear"), _takes(plan.takes, "again")
        person, take = np.indices((len(_SUBJECTS), plan.takes)).reshape(2, -1)
        return joined(
            Pairs(_takes(plan.takes, panel), clear, again, person, take, np.zeros_like(take))
            for panel in (PANELS if self.wall == "mixed" else [self.wall])
        ).split(self.training_percent, held_out)

    def __str__(self) -> str:
        return f"standing, {self.wall} wall, {self.training_percent} % training"


Experiment = Walking | Standing


@cache
def fields(domain: Domain, wall: str | None) -> Complexes:
    log.info("  FDTD: %s", wall or "free space")
    return domain.fields(None if wall is None else WALLS[wall])


@cache
def _strides(plan: RunSize, wall: str, aspect_deg: int) -> Pairs:
    ratio = fields(plan.domain, wall) / fields(plan.domain, None)
    strides, frames = [], max(plan.frame_counts)
    for person in range(plan.walkers):
        echoes = StrideEchoes(random_stride(person, aspect_deg))
        clear = frontal_images(echoes.in_free_space(), frames)
        rng = np.random.default_rng([person, aspect_deg, list(WALLS).index(wall)])
        samples = echoes.through(ratio, plan.domain.kept, rng)
        for take in range(plan.wall_samples):
            labels = np.full(frames, person), np.full(frames, take), np.arange(frames)
            strides.append(Pairs(frontal_images(next(samples), frames), clear, clear, *labels))
    pairs = joined(strides)
    return pairs._replace(again=pairs.clear)


@cache
def _takes(count: int, capture: str) -> Reals:
    """The same takes through a panel or, under any other name, with no wall and new noise."""
    radar = Radar(Scene(wall=PANELS.get(capture)), seed=["clear", "again", *PANELS].index(capture))
    chain = Chain(Setup(radar.sensor, Calibration(radar.background())))
    images: list[Reals] = []
    for person, build in enumerate(_SUBJECTS):
        rng = np.random.default_rng(person)
        for take in range(count):
            tones = radar.tones(10.0 * take, (_stand(build, rng),))
            stamp_ns = len(images) * _TAKES_APART_NS
            images.append(chain.process(Frame(len(images), stamp_ns, stamp_ns, tones)).raw)
    return np.array(images)


def _stand(build: Build, rng: np.random.Generator) -> Person:
    """Within a few centimetres of the mark, turned by up to 45°, with the arms roughly as told."""
    x_m, z_m = rng.normal((0.0, 2.0), 0.03)
    out_deg = rng.normal(REFLECTOR_POSE.arms_out_deg, 5)
    forward_deg = rng.normal(REFLECTOR_POSE.arms_forward_deg, 5)
    pose = replace(REFLECTOR_POSE, arms_out_deg=tuple(out_deg), arms_forward_deg=tuple(forward_deg))
    return Person(((x_m, z_m),), build, pose, heading_deg=rng.uniform(-45, 45), reflectors=True)
