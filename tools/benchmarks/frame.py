"""A frame from 40×8192 samples to packed messages, on one core, beside its rivals and its floor.

Run `python -m tools.benchmarks.frame` on a quiet machine.
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from tools.benchmarks.numpy_rivals import BestNumpy, PlainRecipe
from tools.benchmarks.replay import end_to_end
from twlive.arrays import Reals
from twlive.calibration.state import Calibration
from twlive.denoise.inference import denoise
from twlive.denoise.model import Model
from twlive.denoise.network import Network, activate
from twlive.denoise.store import load_model
from twlive.imaging.picture import form_picture
from twlive.pipeline import Pipeline, Setup
from twlive.ranging.tones import ToneExtractor, to_signals
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene, random_people
from twlive.stream.messages import Origin, pack_result
from twlive.training.report import markdown_table

FRAMES = 200
ROUNDS = 5
ORIGIN = Origin("bench", "sim")
STAGES = ("tones", "background and range", "scatterers, targets, image", "denoiser", "packing")

PI_BOARDS = {"Pi 3B+": (1.1, 1.4, 1.0), "Pi 4": (2.5, 1.5, 2.0), "Pi 5": (5.5, 2.4, 4.0)}
"""Memory copy in GB/s, clock in GHz, and the operations per cycle that we assume such code gets."""


class DenseNetwork(Network):
    """W1 and W2 multiplied out, as the paper has them."""

    def __call__(self, inputs: Reals) -> Reals:
        return activate(self.activation, inputs @ self.w1 + self.b1) @ self.w2 + self.b2


def dense(model: Model) -> Model:
    thin = model.plain
    assert thin
    w1, w2 = thin.in_basis @ thin.w1, thin.w2 @ thin.out_basis
    return replace(model, plain=replace(DenseNetwork(**vars(thin)), w1=w1, w2=w2))


def times_ms(work: Callable[[Reals], object], frames: Sequence[Reals], rounds: int) -> Reals:
    """Each frame is first copied into one buffer, untimed, as the sensor's worker leaves it."""
    buffer, spent = np.empty_like(frames[0]), []
    for frame in [*frames[:5], *(list(frames) * rounds)]:
        buffer[:] = frame
        started = time.perf_counter()
        work(buffer)
        spent.append(time.perf_counter() - started)
    return np.asarray(1e3 * np.array(spent[5:]))


def ours(setup: Setup, model: Model) -> Callable[[Reals], Result]:
    extract, pipeline = ToneExtractor(setup.sensor), Pipeline(setup, model)

    def work(signals: Reals) -> Result:
        result = pipeline.process(Frame(0, 0, 0, extract(signals)))
        pack_result(result, ORIGIN)
        return result

    return work


def rival(form: Callable[[Reals], tuple[Reals, Reals]]) -> Callable[[Reals], object]:
    return lambda signals: pack_result(Result(0, 0, 0, *form(signals), (), (), ""), ORIGIN)


def stage_times_ms(setup: Setup, model: Model, frames: Sequence[Reals]) -> Reals:
    extract, imager, clock = ToneExtractor(setup.sensor), setup.imager(), time.perf_counter
    spent = []

    def work(signals: Reals) -> None:
        t0, tones = clock(), extract(signals)
        t1, cube = clock(), imager(Frame(0, 0, 0, tones))[0]
        t2, raw = clock(), form_picture(cube, setup.imaging)
        t3, clean = clock(), denoise(model, raw)
        t4, _ = clock(), pack_result(Result(0, 0, 0, raw.image, clean.image, (), (), ""), ORIGIN)
        spent.append([b - a for a, b in pairwise((t0, t1, t2, t3, t4, clock()))])

    times_ms(work, frames, ROUNDS)
    return np.asarray(1e3 * np.transpose(spent[5:]))


def check_agreement(
    work: Callable[[Reals], Result], best: BestNumpy, frames: Sequence[Reals]
) -> None:
    errors = []
    for signals in frames:
        result, (raw, clean) = work(signals), best(signals)
        pairs = (result.raw, raw), (result.clean, clean)
        errors.append([((a - b) ** 2).sum() / max((a**2).sum(), 1) for a, b in pairs])
    worst = np.max(errors, axis=0)
    print(f"The best NumPy's worst NMSE against ours: raw {worst[0]:.1e}, clean {worst[1]:.1e}\n")
    if worst.max() > 1e-3:
        raise SystemExit("The rival does not give our images.")


def pi_estimate(setup: Setup, weights: Sequence[Reals], frames: Sequence[Reals]) -> str:
    """Memory time plus arithmetic time, with no overlap and nothing left in cache."""
    extract, imager = ToneExtractor(setup.sensor), setup.imager()
    pictures = [form_picture(imager(Frame(0, 0, 0, extract(f)))[0], setup.imaging) for f in frames]
    gates, peaks, groups = np.mean(
        [[len(p.cube.gates), len(p.scatterers), len(p.groups)] for p in pictures], 0
    )
    size = sum(weight.size for weight in weights)
    moved = frames[0].nbytes + 4 * size * groups + 0.5e6
    transforms = 40 * 5 * (256 * 8 + 128 * 7) + 40 * 137 * 60
    search = gates * 8 * 32 * 5 * (8 + 16) + (gates + peaks) * 512 * 8 + peaks * 3000
    operations = frames[0].size + transforms + search + 2 * size * groups
    rows = [["board", "estimated ms", "of a core at 20 frames/s"]]
    for board, (copy_gb_s, clock_ghz, per_cycle) in PI_BOARDS.items():
        # About 0.3 million instructions of Python hold the kernels together.
        total_ms = (
            moved / copy_gb_s + (operations / per_cycle + 0.6e6 / per_cycle) / clock_ghz
        ) / 1e6
        rows.append([board, f"{total_ms:.1f}", f"{total_ms / 50:.0%}"])
    heading = f"Estimate from {moved / 1e6:.1f} MB moved and {operations / 1e6:.1f} M operations"
    return f"{heading}\n\n{markdown_table(rows)}"


def main() -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    radar, rng = Radar(demo_scene()), np.random.default_rng(0)
    casts = [random_people(rng, 1 + i % 5 // 4, radar.scene, -1.1) for i in range(FRAMES)]
    tones = np.array([radar.tones(i, cast) for i, cast in enumerate(casts)])
    frames = [to_signals(radar.sensor, frame) for frame in tones]
    background, model = radar.background(), load_model("shipped")
    setup, best = Setup(radar.sensor, Calibration(background)), BestNumpy(background, model)
    networks = [vars(network).values() for network in (model.gate, model.general)]
    weights = [value for values in networks for value in values if isinstance(value, np.ndarray)]
    work = ours(setup, model)
    with threadpool_limits(1):
        check_agreement(work, best, frames)
        timed = {"ours, shipped model": times_ms(work, frames, ROUNDS)}
        stages = zip(STAGES, stage_times_ms(setup, model, frames), strict=True)
        timed |= {f"– {name}": spent for name, spent in stages}
        timed |= {
            "ours, dense 1500 nodes": times_ms(ours(setup, dense(load_model("paper"))), frames, 1),
            "plain NumPy": times_ms(rival(PlainRecipe(background)), frames, 1),
            "best NumPy": times_ms(rival(best), frames, ROUNDS),
            "floor": times_ms(lambda s: [np.vdot(a, a) for a in (s, *weights)], frames, ROUNDS),
        }
    own_ms = np.median(timed["ours, shipped model"])
    rows = [["path", "median ms", "99th percentile", "against ours"]]
    for name, spent in timed.items():
        median, tail = np.percentile(spent, (50, 99))
        rows.append([name, f"{median:.3f}", f"{tail:.3f}", f"{median / own_ms:.2f}"])
    print(markdown_table(rows), pi_estimate(setup, weights, frames), sep="\n\n", end="\n\n")
    os.sched_setaffinity(0, cores)
    end_to_end(radar.sensor, tones[:40], background, float(np.median(timed["plain NumPy"])))


if __name__ == "__main__":
    main()
