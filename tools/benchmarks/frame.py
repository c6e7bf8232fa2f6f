"""A frame from 40×8192 samples to packed messages, on one core, beside its baseline and rivals.

Run `make bench` on a quiet machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from tools.baseline import build as baseline
from tools.baseline.build import CHECKOUT, LAST_RELEASE, built, tree_of
from tools.benchmarks.numpy_rivals import BestNumpy, PlainRecipe
from tools.benchmarks.replay import end_to_end
from twlive.pipeline import Chain
from twlive.ranging.tones import ToneExtractor, to_signals
from twlive.sensor.frame import Frame
from twlive.simulation import Build, Person, Take, simulate
from twlive.simulation.scenes import demo_scene, stroll_scene
from twlive.stage import Record, Stage
from twlive.stages.compression import RangeCompressor
from twlive.stages.former import ImageFormer
from twlive.stream.messages import Origin, pack_result
from twlive.support.arrays import Reals
from twlive.training.report import markdown_table

TURN_FRAMES = 20
FIRST_FRAME = 'import twlive; next(twlive.process("sim"))'
ORIGIN = Origin("bench", "sim")


def takes(seconds: float) -> dict[str, Take]:
    """50 s is long enough for a breathing rate, so that every stage has its work."""
    stroll = stroll_scene()
    company = replace(stroll, bodies=(*stroll.bodies, Person(((-1.2, 3.8),), Build(seed=1))))
    scenes = {
        "a walker": stroll,
        "someone sits down beside a fan": demo_scene(),
        "a walker and someone still": company,
        "an empty room": replace(stroll, bodies=()),
    }
    return {name: simulate(scene, seconds) for name, scene in scenes.items()}


def against_the_release(named: dict[str, Take], rounds: int) -> str:
    """The two builds take short turns, so that a change in the machine's load falls on both."""
    rows = [["take", "read", "mean ms", "ratio", "99th percentile, ms", "ratio", "target"]]
    with built(LAST_RELEASE) as release, built(None) as current:
        for name, take in named.items():
            frames = list(take.frames())
            for only_tracks in (False, True) if take.scene.bodies else (False,):
                timed = [
                    _race((release, current), take, frames, only_tracks) for _ in range(rounds)
                ]
                times_ms, cells = np.median(timed, axis=0), []
                for before, now in (times_ms.mean(axis=1), np.percentile(times_ms, 99, axis=1)):
                    cells += [f"{now:.3f}", f"{now / before:.2f}"]
                read, target = ("tracks", "0.35") if only_tracks else ("every topic", "0.50")
                rows.append([name, read, *cells, target])
    return f"Each ratio is to {LAST_RELEASE}.\n\n{markdown_table(rows)}"


def _race(
    builds: Sequence[baseline.Build], take: Take, frames: list[Frame], only_tracks: bool
) -> Reals:
    """(builds, frames) in ms, without the first turn, in which kernels may be loaded."""
    for build in builds:
        build.load(frames, take.background)
    turns = [
        [build.times_ms(TURN_FRAMES, only_tracks) for build in builds]
        for _ in range(0, len(frames), TURN_FRAMES)
    ]
    return np.concatenate(turns[1:], axis=1)


def first_start() -> str:
    """From an empty cache of kernels to the first frame, beside the release."""
    rows = [["build", "first start, s", "processor time, s"]]
    for name, tree in ((LAST_RELEASE, tree_of(LAST_RELEASE)), ("this one", CHECKOUT)):
        with tempfile.TemporaryDirectory() as cache:
            settings = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(tree)}
            before = os.times()
            subprocess.run([sys.executable, "-P", "-c", FIRST_FRAME], env=settings, check=True)
            _, _, user_s, system_s, wall_s = np.subtract(os.times(), before)
        rows.append([name, f"{wall_s:.1f}", f"{user_s + system_s:.1f}"])
    return markdown_table(rows)


def by_stage(take: Take) -> str:
    """Timing each stage adds a microsecond or two to it."""
    spent_s: defaultdict[str, float] = defaultdict(float)

    def timed(name: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def timed_work(*arguments: Any) -> Any:
            started_s = time.thread_time()
            made = work(*arguments)
            spent_s[name] += time.thread_time() - started_s
            return made

        return timed_work

    chain = Chain(take.setup())
    for stage in chain.stages:
        vars(stage)["process"] = timed(type(stage).__name__, stage.process)
    extract, pack = timed("tones", ToneExtractor(take.hardware.sensor)), timed("pack", pack_result)
    for frame in take.frames():
        tones = extract(to_signals(take.hardware.sensor, frame.tones))
        pack(chain.process(replace(frame, tones=tones)), ORIGIN)
    rows = [[name, f"{1e3 * spent / len(take):.3f}"] for name, spent in spent_s.items()]
    return markdown_table([["stage", "mean ms"], *rows])


class _NoSlowTime(Stage):
    """The rival looks at each frame alone, so ours does too."""

    def process(self, record: Record) -> None:
        record.shown = record.integrated = record.profiles


def single_frame_imager(take: Take) -> Callable[[Reals], Reals]:
    """From samples to `raw`, with no frame before it."""
    stages = RangeCompressor, _NoSlowTime, ImageFormer
    extract, imager = ToneExtractor(take.hardware.sensor), Chain(take.setup(), stages=stages)

    def form(signals: Reals) -> Reals:
        imager.reset()
        return imager.run(Frame(0, 0, 0, extract(signals))).raw.image

    return form


def disagreement(take: Take, frames: Sequence[Reals]) -> float:
    """The mean NMSE between the NumPy rival's `raw` and ours."""
    ours, rival = single_frame_imager(take), BestNumpy(take.background)
    pairs = [(ours(signals), rival(signals)) for signals in frames]
    return float(np.mean([((a - b) ** 2).sum() / (a**2).sum() for a, b in pairs]))


def against_numpy(take: Take) -> str:
    frames = [to_signals(take.hardware.sensor, frame.tones) for frame in take.frames()]
    if (error := disagreement(take, frames)) > 1e-4:
        raise SystemExit(f"The rival does not give our images: its NMSE is {error:.1e}.")
    paths: dict[str, Callable[[Reals], object]] = {
        "ours": single_frame_imager(take),
        "the same steps in NumPy": BestNumpy(take.background),
        "the paper's recipe in NumPy, with its network": PlainRecipe(take.background),
        "reading the samples once": lambda signals: np.vdot(signals, signals),
    }
    median_ms = {name: _median_ms(work, frames) for name, work in paths.items()}
    rows = [[name, f"{ms:.3f}", f"{ms / median_ms['ours']:.1f}"] for name, ms in median_ms.items()]
    return markdown_table([["one frame, from samples to raw", "median ms", "against ours"], *rows])


def _median_ms(work: Callable[[Reals], object], frames: Sequence[Reals]) -> float:
    """Each frame is first copied into one buffer, untimed, as the sensor's worker leaves it."""
    buffer, spent_s = np.empty_like(frames[0]), []
    for frame in frames:
        buffer[:] = frame
        started_s = time.thread_time()
        work(buffer)
        spent_s.append(time.thread_time() - started_s)
    return 1e3 * float(np.median(spent_s))


def main(quick: bool = False) -> None:
    """`--quick` only shows that it all runs."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    named = takes(seconds=3 if quick else 50)
    stroll = simulate(stroll_scene(), seconds=2 if quick else 20, rate_hz=5)
    with threadpool_limits(1):
        print(against_the_release(named, rounds=1 if quick else 3), end="\n\n", flush=True)
        print(by_stage(named["a walker and someone still"]), end="\n\n", flush=True)
        print(against_numpy(stroll), end="\n\n", flush=True)
    os.sched_setaffinity(0, cores)
    short = simulate(stroll_scene(), seconds=2)
    if not quick:
        tones = np.array([frame.tones for frame in short.frames()])
        end_to_end(short.hardware.sensor, tones, short.background)
        print("\n" + first_start())


if __name__ == "__main__":
    typer.run(main)
