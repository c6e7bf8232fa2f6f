"""Tracking error against the sensor's sweep time: `python -m tools.trials.tracking`.

Simulated people walk behind 3 cm of wood, through the real pipeline and tracker. The truth is the
point under each walker's pelvis.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import typer
from numpy.random import Generator

from twlive.arrays import Reals
from twlive.calibration.state import Calibration
from twlive.pipeline import Pipeline, Setup
from twlive.result import Target
from twlive.sensor.frame import Frame
from twlive.simulation.bodies import Person
from twlive.simulation.radar import Hardware, Radar
from twlive.simulation.scenes import Room, Scene, random_build
from twlive.simulation.wall_families import WOOD
from twlive.simulation.walls import Layer, Slab
from twlive.tracking.tracker import Track, Tracker

Found: TypeAlias = Sequence[Track | Target]

WALL = Slab(0.05, (Layer(0.03, WOOD),))
SIDE_WALL_X_M = 2.0
SETTLE_S = 0.5
"""Left out of the scores: the time that a track takes to be born."""
FAR_M = 1.0
"""A track this far from everybody is false."""


@dataclass(frozen=True)
class Walk:
    people: tuple[Person, ...]
    duration_s: float
    room: Room = field(default_factory=Room)


@dataclass(frozen=True)
class Step:
    truth_m: Reals
    """(people, 2)"""
    targets: tuple[Target, ...]
    tracks: list[Track]


def lone_walker(rng: Generator) -> Walk:
    """1 m/s round a random quadrilateral 1.2 to 3.8 m ahead, with abrupt corners."""
    corners_m = np.array([(-0.7, 1.5), (0.7, 1.5), (1.1, 3.5), (-1.1, 3.5)])
    corners_m = np.roll(corners_m + rng.uniform(-0.3, 0.3, (4, 2)), rng.integers(4), axis=0)
    route_m = tuple(map(tuple, corners_m[:: rng.choice([-1, 1])].tolist()))
    return Walk((Person(route_m, random_build(rng)),), 8.0)


def crossing(rng: Generator) -> Walk:
    """Two straight walks at 0.7 to 1.1 m/s, 60° to 180° apart, that pass within 0.3 to 0.6 m."""
    first = rng.uniform(0, 2 * np.pi)
    headings = np.array([first, first + rng.uniform(np.pi / 3, 5 * np.pi / 3)])
    velocities_m_s = rng.uniform(0.7, 1.1, (2, 1)) * np.c_[np.sin(headings), np.cos(headings)]
    closing = velocities_m_s[0] - velocities_m_s[1]
    aside = np.array([closing[1], -closing[0]]) / np.hypot(*closing)
    meeting_m = rng.uniform((-0.3, 2.6), (0.3, 3.0))
    meeting_m = meeting_m + np.outer((-0.5, 0.5), aside) * rng.uniform(0.3, 0.6)
    people = []
    for middle_m, velocity in zip(meeting_m, velocities_m_s, strict=True):
        route_m = tuple(tuple((middle_m + time_s * velocity).tolist()) for time_s in (-1.7, 1.8))
        people.append(Person(route_m, random_build(rng), speed_m_s=float(np.hypot(*velocity))))
    return Walk(tuple(people), 3.4)


def beside_a_wall(rng: Generator) -> Walk:
    return replace(lone_walker(rng), room=Room((), (SIDE_WALL_X_M,), side_reflection=0.6))


def follow(walk: Walk, sweep_s: float, seed: int, rate_hz: float = 20.0) -> Iterator[Step]:
    radar = Radar(Scene(walk.people, WALL, walk.room), seed, Hardware(sweep_s=sweep_s))
    pipeline = Pipeline(Setup(radar.sensor, Calibration(radar.background())))
    tracker = Tracker()
    for seq, time_s in enumerate(np.arange(0, walk.duration_s, 1 / rate_hz).tolist()):
        result = pipeline.process(Frame(seq, 0, round(time_s * 1e9), radar.tones(time_s)))
        tracks = tracker.update(result.targets, result.mono_ns)
        if time_s >= SETTLE_S:
            truth_m = np.array([person.place(time_s)[0] for person in walk.people])
            yield Step(truth_m, result.targets, tracks)


def distances_m(step: Step, found: Found) -> Reals:
    """(people, found), in plan."""
    places_m = np.array([(each.x_m, each.z_m) for each in found]).reshape(-1, 2)
    return np.asarray(np.linalg.norm(step.truth_m[:, None] - places_m, axis=-1))


def error_m(step: Step, found: Found) -> float:
    """From the first person to the nearest of `found`. Finding nothing counts as 10 m."""
    return float(distances_m(step, found)[0].min(initial=10.0))


def nearest_ids(step: Step) -> list[int | None]:
    return [
        step.tracks[row.argmin()].id if row.min(initial=FAR_M) < FAR_M else None
        for row in distances_m(step, step.tracks)
    ]


def kept_ids(steps: list[Step]) -> bool:
    """Whether each person ends with the id that they first had, and no two share one."""
    ids = [nearest_ids(step) for step in steps]
    first = next((each for each in ids if None not in each and len(set(each)) == len(each)), None)
    early = first is not None and ids.index(first) < len(ids) // 4
    return early and ids[-1] == first


def has_false(step: Step, found: Found) -> bool:
    return bool((distances_m(step, found).min(axis=0) > FAR_M).any())


def main(walks: int = 10, crossings: int = 50, seed: int = 1000) -> None:
    def runs(
        make: Callable[[Generator], Walk], count: int, sweep_ms: float, rate_hz: float = 20.0
    ) -> list[list[Step]]:
        return [
            list(follow(make(np.random.default_rng(i)), sweep_ms / 1000, i, rate_hz))
            for i in range(seed, seed + count)
        ]

    print("| Sweep | Frames/s | Targets, median | Tracks, median | Tracks, 95 % | One id |")
    print("|---|---|---|---|---|---|")
    for sweep_ms, rate_hz in [*((ms, 20) for ms in (0, 2, 5, 10, 20, 40)), (5, 10), (5, 5)]:
        lone = runs(lone_walker, walks, sweep_ms, rate_hz=rate_hz)
        steps = [step for run in lone for step in run]
        raw_cm = 100 * np.median([error_m(step, step.targets) for step in steps])
        median_cm, tail_cm = 100 * np.percentile([error_m(s, s.tracks) for s in steps], [50, 95])
        whole = sum(len({track.id for s in run for track in s.tracks}) == 1 for run in lone)
        print(
            f"| {sweep_ms} ms | {rate_hz} | {raw_cm:.0f} cm | {median_cm:.0f} cm | "
            f"{tail_cm:.0f} cm | {whole} of {walks} |",
            flush=True,
        )
    kept = sum(map(kept_ids, runs(crossing, crossings, 5)))
    print(f"\nAt 5 ms, both keep their ids in {kept} of {crossings} crossings.")
    steps = [step for run in runs(beside_a_wall, walks, 5) for step in run]
    false_targets = np.mean([has_false(step, step.targets) for step in steps])
    false_tracks = np.mean([has_false(step, step.tracks) for step in steps])
    print(
        f"Beside an unknown side wall, {false_targets:.1%} of frames have a false target and "
        f"{false_tracks:.1%} a false track."
    )


if __name__ == "__main__":
    typer.run(main)
