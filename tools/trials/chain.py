"""Walkers, faint people, empty rooms and flawed sensors, beside the single-frame release.

Run `python -m tools.trials.chain [walkers] [faint] [empty] [flaws]`. All of it is simulated. The
settings were chosen on seeds from 1000, which `--seed 1000` repeats.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tools.baseline.build import SINGLE_FRAME_RELEASE, Build, built
from twlive.imaging.scatterers import AMPLITUDE
from twlive.pipeline import IMAGING, Chain
from twlive.ranging import faults
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.simulation import Flaws, Hardware, Person, Scene, Take, random_wall, simulate
from twlive.simulation.hardware import SWEEP_S, random_hardware
from twlive.simulation.scenes import random_build, random_people, random_room
from twlive.support.arrays import Reals
from twlive.training.report import markdown_table

FOUND_M = 0.6
FAINT_FLOORS = 2.6
"""6 dB under the 5.2 noise floors that the single-frame release needs."""
WALLS = ("wood", "brick", "concrete")
SWEEPS: dict[str, tuple[float, Any, float]] = {
    "none": (0.0, "transmitters", 20),
    "10 ms": (0.01, "transmitters", 20),
    "40 ms": (0.04, "transmitters", 20),
    "40 ms, order 17, 1, 18, 4": (0.04, (17, 1, 18, 4), 20),
    "40 ms, 5 frames a second": (0.04, "transmitters", 5),
    "100 ms": (0.1, "transmitters", 10),
    "40 ms, tone by tone": (0.04, "tones", 20),
    "100 ms, tone by tone": (0.1, "tones", 10),
    "40 ms, pair by pair": (0.04, "pairs", 20),
}
FLAWS = {
    "none": Flaws(),
    "bursts on 3 tones": Flaws(burst_tones=(60, 61, 62)),
    "one pair 30 dB noisier": Flaws(noisy_pairs=((1, 7),)),
    "one pair dead": Flaws(dead_pairs=((4, 10),)),
    "noise 10 dB higher at short range": Flaws(near_noise_db=10),
    "a ripple of -30 dB, 5 ns late": Flaws(ripple_db=-30),
    "5 ps of jitter": Flaws(jitter_s=5e-12),
    "flutter of -40 dB": Flaws(flutter_db=-40),
}

Targets = Sequence[Sequence[Sequence[float]]]
Rows = Iterator[list[str]]


class Both(NamedTuple):
    results: list[Result]
    before: Targets

    @property
    def targets(self) -> tuple[Targets, Targets]:
        return self.before, [result.targets for result in self.results]


def run(release: Build, take: Take, frames: Sequence[Frame] | None = None) -> Both:
    frames, pipeline = frames or list(take.frames()), Chain(take.setup())
    release.load(frames, take.background)
    return Both([pipeline.process(frame) for frame in frames], release.targets())


def walk(seed: int, hardware: Hardware, rate_hz: float, seconds: float = 15) -> Take:
    """At 1 m/s between five random corners, 1.2 to 3.8 m behind wood."""
    rng = np.random.default_rng(seed)
    route_m = tuple(zip(rng.uniform(-1.3, 1.3, 5), rng.uniform(1.2, 3.8, 5), strict=True))
    scene = Scene((Person(route_m, random_build(rng)),), random_wall("wood", seed))
    return simulate(scene, seconds, rate_hz, hardware, seed)


def errors_m(take: Take, targets: Targets) -> Reals:
    """In plan, of each frame's strongest target. A frame with none counts as infinitely wrong."""
    return np.array(
        [
            np.hypot(found[0][0] - truth.x_m, found[0][2] - truth.z_m) if found else np.inf
            for found, (truth,) in zip(targets, take.people, strict=False)
        ]
    )


def walkers(release: Build, seed: int) -> Rows:
    yield ["sweep", "median, cm", "95 %, cm", "frames with an extra target", "walks with one id"]
    for name, (sweep_s, schedule, rate_hz) in SWEEPS.items():
        hardware = Hardware(sweep_s=sweep_s, schedule=schedule)
        takes = [walk(seed + i, hardware, rate_hz) for i in range(10)]
        runs = [run(release, take) for take in takes]
        errors = [[errors_m(t, own) for own in r.targets] for t, r in zip(takes, runs, strict=True)]
        median, tail = 100 * np.percentile(errors, (50, 95), axis=(0, 2), method="nearest")
        extra = np.mean([[[len(f) > 1 for f in own] for own in r.targets] for r in runs], (0, 2))
        ids = [{track.id for result in r.results for track in result.tracks} for r in runs]
        one_id = f"{sum(len(own) == 1 for own in ids)} of {len(ids)}"
        yield [name, _pair(median, ".0f"), _pair(tail, ".0f"), _pair(extra, ".1%"), one_id]


def faint_take(seed: int, rate_hz: float) -> Take:
    """Someone still, with the noise raised until their strongest scatterer is `FAINT_FLOORS`."""
    rng = np.random.default_rng(seed)
    room = replace(random_room(rng), side_walls_x_m=())
    scene = Scene((), random_wall(WALLS[seed % len(WALLS)], seed), room)
    scene = replace(scene, bodies=random_people(rng, 1, scene, floor_y_m=-1.1))
    quiet = simulate(scene, 6, 2, Hardware(noise_db=-80), seed)
    pictures = [Chain(quiet.setup(), stages=IMAGING).run(frame).raw for frame in quiet.frames()]
    floors = np.median([picture.scatterers[:, AMPLITUDE].max() for picture in pictures])
    noise_db = quiet.hardware.noise_db + 20 * np.log10(floors / FAINT_FLOORS)
    return simulate(scene, 6, rate_hz, Hardware(noise_db=noise_db, sweep_s=SWEEP_S), seed)


def faint(release: Build, seed: int) -> Rows:
    yield ["frames a second", "found, from 3 to 6 s", "longest stay after leaving, s"]
    for rate_hz in (2, 5, 20, 50):
        shares, stays_s = [], []
        for own_seed in range(seed, seed + 30):
            take = faint_take(own_seed, rate_hz)
            left = simulate(replace(take.scene, bodies=()), 10, rate_hz, take.hardware, own_seed)
            both = run(release, take, [*take.frames(), *list(left.frames())[len(take) :]])
            shares.append([errors_m(take, own)[3 * rate_hz :] < FOUND_M for own in both.targets])
            after = enumerate(both.results[len(take) :], 1)
            stays_s += [frames / rate_hz for frames, result in after if result.targets]
        found = _pair(np.mean(shares, (0, 2)), ".0%")
        yield [str(rate_hz), found, f"{max(stays_s, default=0):.1f}"]


def empty_take(seed: int, flaws: Flaws, seconds: float) -> Take:
    rng = np.random.default_rng(seed)
    scene = Scene((), random_wall(WALLS[seed % len(WALLS)], seed), random_room(rng))
    return simulate(scene, seconds, 20, replace(random_hardware(rng), flaws=flaws), seed, 0.3)


def false_frames(release: Build, takes: Sequence[Take]) -> tuple[Reals, Counter[str]]:
    """How many frames have a target, before and now, and how many carry each flag now."""
    counts, flags = np.zeros(2), Counter[str]()
    for take in takes:
        both = run(release, take)
        counts += [sum(map(bool, own)) for own in both.targets]
        flags.update(flag for result in both.results for flag in result.flags)
    return counts, flags


def empty(release: Build, seed: int) -> Rows:
    takes = [empty_take(seed + i, Flaws(), 30) for i in range(100)]
    counts, flags = false_frames(release, takes)
    yield ["rooms", "frames", "with a target", "with a flag"]
    yield [str(len(takes)), str(sum(map(len, takes))), _pair(counts, ".0f"), str(flags.total())]


def flaws(release: Build, seed: int) -> Rows:
    yield ["flaw", "empty frames with a target", "walker found", "flags, in empty frames"]
    for name, own in FLAWS.items():
        takes = [empty_take(seed + i, own, 10) for i in range(12)]
        counts, flags = false_frames(release, takes)
        frames = sum(map(len, takes))
        walks = [walk(seed + i, Hardware(sweep_s=SWEEP_S, flaws=own), 20, 8) for i in range(6)]
        found = [[errors_m(t, x) < FOUND_M for x in run(release, t).targets] for t in walks]
        named = [f"`{flag}` {flags[flag] / frames:.0%}" for flag in faults.FLAWS if flags[flag]]
        shares = _pair(counts / frames, ".1%"), _pair(np.mean(found, (0, 2)), ".0%")
        yield [name, *shares, ", ".join(named)]


def _pair(before_and_now: Reals, form: str) -> str:
    before, now = before_and_now
    return f"{now:{form}} ({before:{form}})".replace("%", " %")


def main() -> None:
    tables: dict[str, Callable[[Build, int], Rows]]
    tables = {table.__name__: table for table in (walkers, faint, empty, flaws)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"The figures in brackets are those of {SINGLE_FRAME_RELEASE}.")
    with built(SINGLE_FRAME_RELEASE) as release:
        for name in arguments.tables:
            print("", markdown_table(list(tables[name](release, arguments.seed))), sep="\n")


if __name__ == "__main__":
    main()
