"""How well the tracks find people: `python -m tools.trials.people [TRIAL]...`.

Continuous simulated takes go through the whole pipeline with default settings, a 40 ms sweep and
no background, at 5 and at 20 frames a second. The rival of the tracks is to call every target a
person. The rival of the breathing rate is the plain peak of the spectrum at the true range.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
import typer
from numpy.random import Generator

import twlive
from tools.trials import people_scenes as scenes
from twlive.pipeline import IMAGING, Chain, Pipeline
from twlive.result import Target, Track
from twlive.scene.geometry import Geometry
from twlive.scene.people import People
from twlive.simulation import Hardware, Scene, Truth, simulate
from twlive.support.arrays import Complexes

Maker: TypeAlias = Callable[[Generator, str], Scene]

RATES_HZ = (5, 20)
NEAR_M = 0.5
RATE_WINDOW_S = 30
"""The true rate is the mean over this long, as a chest belt's count is."""
MEASURED = Path(__file__).parents[3] / "shared" / "measured"
BELT = {60: 14.8, 90: 14.5, 120: 16.5}
ONE_PAIR = scenes.BOARD.with_pairs([(1, 2)])
LIGHT_WALLS = ("none", "glass", "wood", "plasterboard", "studs")


class Step(NamedTuple):
    time_s: float
    people: tuple[Truth, ...]
    targets: tuple[Target, ...]
    tracks: tuple[Track, ...]
    echoes: Complexes
    """(people, elements): the gate at each person's true range."""


class Run(NamedTuple):
    scene: Scene
    wall: str
    steps: list[Step]

    def after(self, time_s: float, until_s: float = math.inf) -> list[Step]:
        return [step for step in self.steps if time_s <= step.time_s < until_s]


@dataclass(frozen=True)
class Trials:
    seed: int
    scale: float

    def runs(
        self,
        make: Maker,
        count: int,
        seconds: float,
        rate_hz: int,
        walls: Sequence[str] = scenes.WALLS,
        hardware: Hardware = scenes.BOARD,
        background: bool = False,
    ) -> Iterator[Run]:
        """The walls take turns."""
        for i in range(max(round(count * self.scale), 1)):
            seed, wall = self.seed + 1000 * rate_hz + i, walls[i % len(walls)]
            scene = make(np.random.default_rng(seed), wall)
            take = simulate(scene, seconds, rate_hz, hardware, seed)
            pipeline, steps = Pipeline(take.setup(background)), []
            for frame, people in take:
                result = pipeline.process(frame)
                assert pipeline.outputs
                profiles = pipeline.outputs.profiles
                gates = [round(person.range_m / profiles.range_m[1]) for person in people]
                found = result.targets, result.tracks, profiles.echoes[gates]
                steps.append(Step(frame.mono_ns / 1e9, people, *found))
            yield Run(scene, wall, steps)


def apart_m(truth: Truth, found: Track | Target) -> float:
    """In plan, or in range where there is no direction."""
    if found.x_m is None or found.z_m is None:
        assert isinstance(found, Track)
        return abs(found.range_m - truth.range_m)
    return math.hypot(found.x_m - truth.x_m, found.z_m - truth.z_m)


def track_of(step: Step, person: int = 0, within_m: float = NEAR_M) -> Track | None:
    near = [
        (apart_m(truth, track), track.id, track)
        for truth in step.people
        for track in step.tracks
        if truth.person == person and apart_m(truth, track) < within_m
    ]
    return min(near)[2] if near else None


def ids_of(steps: Iterable[Step], person: int = 0) -> set[int]:
    return {track.id for step in steps if (track := track_of(step, person, 1.0))}


def share(outcomes: Iterable[object]) -> str:
    listed = [bool(outcome) for outcome in outcomes]
    return f"{100 * np.mean(listed):.1f} %" if listed else "none"


def tally(outcomes: Iterable[object]) -> str:
    listed = [bool(outcome) for outcome in outcomes]
    return f"{sum(listed)} of {len(listed)}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def is_lying(run: Run) -> bool:
    return any(person.pose.recline for person in scenes.people_of(run.scene))


def plain_peak(run: Run, until_s: float, person: int) -> float:
    steps = run.after(until_s - RATE_WINDOW_S, until_s)
    echoes = np.array([step.echoes[person] for step in steps])
    echoes = (echoes - echoes.mean(axis=0)) * np.hanning(len(steps))[:, None]
    power = (np.abs(np.fft.fft(echoes, 4 * len(steps), axis=0)) ** 2).sum(axis=1)
    rates = 60 * np.abs(np.fft.fftfreq(len(power), steps[1].time_s - steps[0].time_s))
    return float(rates[(power * ((rates >= 6) & (rates <= 40))).argmax()])


def rate_cells(runs: Sequence[Run]) -> list[str]:
    """Sampled each second from 45 s on: given, right of those given, and the rival's right."""
    errors, rival_errors = [], []
    for run in runs:
        for person in range(len(run.steps[0].people)):
            for until_s in range(46, round(run.steps[-1].time_s) + 1):
                steps = run.after(until_s - RATE_WINDOW_S, until_s)
                truth = np.mean([step.people[person].breaths_per_minute for step in steps])
                rate = (track := track_of(steps[-1], person, 0.75)) and track.breaths_per_minute
                errors.append(abs(rate - truth) if rate else None)
                if until_s % 5 == 0:
                    rival_errors.append(abs(plain_peak(run, until_s, person) - truth))
    given = [error for error in errors if error is not None]
    return [
        share(error is not None for error in errors),
        share(error <= 1 for error in given),
        share(error <= 1 for error in rival_errors),
    ]


def still(trials: Trials) -> None:
    """One person who stands, sits or lies: is there a track at 30 s, and what is its rate?"""
    runs = {hz: list(trials.runs(scenes.still, 100 if hz == 5 else 30, 55, hz)) for hz in RATES_HZ}
    both = [run for own in runs.values() for run in own]
    groups = {f"{hz} frames/s": own for hz, own in runs.items()}
    groups |= {wall: [run for run in both if run.wall == wall] for wall in scenes.WALLS}
    header("Takes", "Upright, tracked", "Lying, tracked", "Either, a target")
    for name, own in groups.items():
        last = [(run.after(29, 30)[-1], is_lying(run)) for run in own]
        row(
            name,
            tally(track_of(step) for step, lying in last if not lying),
            tally(track_of(step) for step, lying in last if lying),
            tally(any(apart_m(s.people[0], t) < NEAR_M for t in s.targets) for s, _ in last),
        )
    header("Takes", "Rate given", "Of those, within 1", "Plain peak within 1")
    for hz, own in runs.items():
        row(f"one person, {hz} frames/s", *rate_cells(own))
    row("of those, upright", *rate_cells([run for run in both if not is_lying(run)]))
    row("of those, lying", *rate_cells([run for run in both if is_lying(run)]))


def count(trials: Trials) -> None:
    """Zero to three people beside a side wall that the pipeline is not told of, from 30 s on."""
    header("People", "Frames/s", "Count right", "Too many", "With no one lying", "Targets right")
    pairs = []
    for hz in RATES_HZ:
        for people in range(4):
            make = partial(scenes.still, count=people, side_wall=True)
            own = replace(trials, seed=trials.seed + 100 * people)
            takes = (30 if hz == 5 else 10) if people else (10 if hz == 5 else 3)
            runs = list(own.runs(make, takes, 50, hz))
            steps = [step for run in runs for step in run.after(30)]
            upright = [step for run in runs if not is_lying(run) for step in run.after(30)]
            row(
                people,
                hz,
                share(len(step.tracks) == people for step in steps),
                share(len(step.tracks) > people for step in steps),
                share(len(step.tracks) == people for step in upright),
                share(len(step.targets) == people for step in steps),
            )
            pairs += runs if people == 2 else []
    header("Takes", "Rate given", "Of those, within 1", "Plain peak within 1")
    row("two people", *rate_cells(pairs))


def lifeless(trials: Trials) -> None:
    header("In the room", "A track, 5 frames/s", "A track, 20 frames/s", "A target")
    for name, make in scenes.LIFELESS.items():
        steps = {
            hz: [s for run in trials.runs(make, 10 if hz == 5 else 3, 50, hz) for s in run.steps]
            for hz in RATES_HZ
        }
        tracked = [share(step.tracks for step in own) for own in steps.values()]
        row(name, *tracked, share(step.targets for own in steps.values() for step in own))


def fans(trials: Trials) -> None:
    """More fans, since the few that fool the tracks do so for long."""
    header("In the room", "Frames/s", "Takes with a track", "Frames with a track")
    for name, hz in product(("fan", "oscillating fan"), RATES_HZ):
        runs = list(trials.runs(scenes.LIFELESS[name], 60 if hz == 5 else 30, 50, hz))
        fooled = tally(any(step.tracks for step in run.steps) for run in runs)
        row(name, hz, fooled, share(step.tracks for run in runs for step in run.steps))


def walks(trials: Trials) -> None:
    """A walker at 1 m/s behind wood, for 8 s."""
    header("Sweep", "Frames/s", "Background", "Tracked in 1 s", "One id", "Median", "95 %")
    cases = [(40, hz, background) for hz in RATES_HZ for background in (False, True)]
    for sweep_ms, hz, background in [*cases, (0, 20, True), (100, 5, True), (100, 10, True)]:
        board = replace(scenes.BOARD, sweep_s=sweep_ms / 1000)
        runs = list(trials.runs(scenes.walker, 20, 8, hz, ["wood"], board, background))
        errors_cm = [
            100 * min((apart_m(step.people[0], track) for track in step.tracks), default=10)
            for run in runs
            for step in run.after(1)
        ]
        row(
            f"{sweep_ms} ms",
            hz,
            "yes" if background else "no",
            tally(ids_of(run.after(0, 1.001)) for run in runs),
            tally(len({t.id for step in run.steps for t in step.tracks}) == 1 for run in runs),
            *(f"{error_cm:.0f} cm" for error_cm in np.percentile(errors_cm, [50, 95])),
        )


def identity(trials: Trials) -> None:
    """Behind light walls, with a background and without."""

    def stays(run: Run) -> bool:
        there = [step for step in run.after(4) if step.people]
        return len(ids_of(there)) == 1 and all(step.tracks for step in there)

    def lingers_s(run: Run) -> float:
        left_s = max(step.time_s for step in run.steps if step.people)
        return max((s.time_s - left_s for s in run.after(left_s) if s.tracks), default=0.0)

    def lingering(runs: Sequence[Run]) -> str:
        return "{:.1f} s, {:.1f} s".format(*np.percentile(list(map(lingers_s, runs)), [50, 100]))

    def ids_kept(runs: Sequence[Run]) -> str:
        """Of the crossings in which both had an id beforehand."""
        ids = [
            [[ids_of(run.after(t, t + 0.2), p) for p in (0, 1)] for t in (1.4, 4.2)] for run in runs
        ]
        return tally(early == late for early, late in ids if all(early) and early[0] != early[1])

    header("Case", *(f"{hz} frames/s" for hz in RATES_HZ))

    def both(make: Maker, takes: int, seconds: float) -> list[list[Run]]:
        return [
            [
                run
                for background in (False, True)
                for run in replace(trials, seed=trials.seed + 100 * background).runs(
                    make,
                    takes * (2 if hz == 5 else 1),
                    seconds,
                    hz,
                    LIGHT_WALLS,
                    background=background,
                )
            ]
            for hz in RATES_HZ
        ]

    visits = both(scenes.visit, 5, 62)
    row("walks in, stays 40 s, walks off: one id", *(tally(map(stays, own)) for own in visits))
    row("then lingers: median, longest", *map(lingering, visits))
    row(
        "a chair keeps their id: median, longest",
        *map(lingering, both(scenes.chair_carried, 4, 36)),
    )
    crossings = both(scenes.crossing, 10, 4.5)
    row("two cross: both keep their ids", *map(ids_kept, crossings))
    for name, make in (("a walker", scenes.passer_by), ("a fan", scenes.beside_a_fan)):
        tracked = [[s for run in own for s in run.after(30)] for own in both(make, 3, 55)]
        row(f"still, beside {name}: tracked", *(share(map(track_of, own)) for own in tracked))
        extra = (share(len(s.tracks) > len(s.people) for s in own) for own in tracked)
        row(f"still, beside {name}: a track too many", *extra)


def one_pair(trials: Trials) -> None:
    """Behind light walls, at 20 frames a second."""
    runs = partial(trials.runs, rate_hz=20, walls=LIGHT_WALLS, hardware=ONE_PAIR)
    sitters, walkers = list(runs(scenes.still, 30, 55)), list(runs(scenes.walker, 20, 8))
    header("One pair", "")
    row("still person tracked at 30 s", tally(track_of(run.after(29, 30)[-1]) for run in sitters))
    row("counted as more than one", share(len(s.tracks) > 1 for r in sitters for s in r.after(30)))
    row("rate given, within 1, plain peak within 1", ", ".join(rate_cells(sitters)))
    row("walker tracked, from 2 s on", share(track_of(s) for r in walkers for s in r.after(2)))
    for name in ("empty room", "fan"):
        rooms = runs(scenes.LIFELESS[name], 10, 50)
        row(f"a track: {name}", share(step.tracks for run in rooms for step in run.steps))


def real(trials: Trials) -> None:
    """Two takes of one pair from another radar, where they lie beside the project."""
    if not MEASURED.exists():
        print(f"\nThe real takes are not distributed, and are not in {MEASURED}.")
        return
    results = list(twlive.process(MEASURED / "breathing.npz"))
    header("Time", "Ids", "Range", "Rate", "The belt's over the 30 s before")
    for until_s, belt in BELT.items():
        tracks = [r for r in results if r.mono_ns - results[0].mono_ns <= until_s * 1e9][-1].tracks
        ranges = (f"{track.range_m:.2f} m" for track in tracks)
        rates = (f"{track.breaths_per_minute or math.nan:.1f}" for track in tracks)
        row(f"{until_s} s", [track.id for track in tracks], *ranges, *rates, belt)
    empty = twlive.process(MEASURED / "nobody.npz")
    print(f"\nFrames of the empty room with a track: {tally(result.tracks for result in empty)}")


def cost(trials: Trials) -> None:
    """Processor time at 20 frames a second, of a second `People` stage beside the pipeline."""
    header("Scene", "People, mean", "People, slowest frame", "Whole frame, mean")
    for make in (scenes.empty, scenes.still, scenes.walker):
        take = simulate(make(np.random.default_rng(trials.seed), "wood"), 40, 20, scenes.BOARD)
        setup, times_ms = take.setup(), []
        pipeline = Pipeline(setup)
        transform, wavelength_m = Chain(setup, stages=IMAGING).transform, setup.sensor.wavelength_m
        people = People(Geometry.of(transform, wavelength_m, setup.mounting, setup.imaging))
        for frame in list(take.frames()):
            before_s = time.thread_time()
            result = pipeline.process(frame)
            assert pipeline.outputs
            between_s = time.thread_time()
            people.process(pipeline.outputs.profiles, result.targets)
            times_ms.append((1e3 * (time.thread_time() - between_s), 1e3 * (between_s - before_s)))
        own_ms, whole_ms = np.array(times_ms[len(times_ms) // 3 :]).T
        row(
            make.__name__,
            *(f"{ms:.2f} ms" for ms in (own_ms.mean(), own_ms.max(), whole_ms.mean())),
        )


TRIALS = {
    trial.__name__: trial
    for trial in (still, count, lifeless, fans, walks, identity, one_pair, real, cost)
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(TRIALS))] = None,
    seed: Annotated[int, typer.Option(help="The settings were chosen on lower ones.")] = 500_000,
    scale: Annotated[float, typer.Option(help="Multiplies the number of takes.")] = 1.0,
) -> None:
    for name in names or TRIALS:
        TRIALS[name](Trials(seed, scale))


if __name__ == "__main__":
    typer.run(main)
