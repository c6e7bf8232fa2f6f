"""Walkers, faint people, empty rooms and flawed sensors, beside the single-frame release.

All of it is simulated. The settings were chosen on seeds from 1000, which `--seed 1000` repeats.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tools.baseline.build import SINGLE_FRAME_RELEASE, built
from tools.score.figures import FOUND_M, Cells, Run, figure
from twlive.calibration.state import Calibration
from twlive.imaging.picture import form_picture
from twlive.imaging.scatterers import AMPLITUDE
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import IMAGING, Chain, Setup
from twlive.ranging import faults
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.simulation import Flaws, Hardware, Person, Reflector, Scene, Take, random_wall, simulate
from twlive.simulation.hardware import SWEEP_S, random_hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import random_build, random_people, random_room
from twlive.support.arrays import Reals
from twlive.training.metrics import nmse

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


class Outcome(NamedTuple):
    take: Take
    results: list[Result]
    rivals: Targets
    """Empty unless the run has rivals."""

    @property
    def ours(self) -> Targets:
        return [result.targets for result in self.results]


@contextmanager
def processor(run: Run) -> Iterator[Callable[..., Outcome]]:
    """It processes a take, and then any frames that follow it."""
    with built(SINGLE_FRAME_RELEASE) if run.has_rivals else nullcontext() as rival:

        def process(take: Take, later: Sequence[Frame] = ()) -> Outcome:
            frames, chain = [*take.frames(), *later], Chain(take.setup())
            if rival:
                rival.load(frames, take.background)
            return Outcome(take, [*map(chain.process, frames)], rival.targets() if rival else [])

        yield process


def walk(seed: int, hardware: Hardware, rate_hz: float, seconds: float = 10) -> Take:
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


def walkers(run: Run) -> Cells:
    tail = partial(np.percentile, q=95, method="nearest")
    with processor(run) as process:
        for name, (sweep_s, schedule, rate_hz) in SWEEPS.items():
            hardware = Hardware(sweep_s=sweep_s, schedule=schedule)
            walks = [process(walk(seed, hardware, rate_hz)) for seed in run.seeds(50)]
            errors = [errors_m(each.take, each.ours) for each in walks]
            extra = ([len(found) > 1 for found in each.ours] for each in walks)
            yield name, "median", figure(errors, "cm", "lower", np.median)
            yield name, "95th percentile", figure(errors, "cm", "lower", tail)
            yield name, "extra target", figure(extra, "%", "lower")
            if run.has_rivals:
                errors = [errors_m(each.take, each.rivals) for each in walks]
                yield name, "rival's median", figure(errors, "cm", "", np.median)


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


def faint(run: Run) -> Cells:
    with processor(run) as process:
        for rate_hz in (2, 5, 20, 50):
            ours, rivals, stays_s = [], [], []
            for seed in run.seeds(150):
                take = faint_take(seed, rate_hz)
                left = simulate(replace(take.scene, bodies=()), 9, rate_hz, take.hardware, seed)
                outcome = process(take, list(left.frames())[len(take) :])
                ours.append(errors_m(take, outcome.ours)[3 * rate_hz :] < FOUND_M)
                rivals.append(errors_m(take, outcome.rivals)[3 * rate_hz :] < FOUND_M)
                after = enumerate(outcome.ours[len(take) :], 1)
                stays_s.append(max((n / rate_hz for n, found in after if found), default=0))
            row = f"{rate_hz} frames a second"
            yield row, "found", figure(ours, "%", "higher")
            yield row, "stay after leaving", figure(stays_s, "s", "lower")
            if run.has_rivals:
                yield row, "rival found", figure(rivals, "%")


def empty_take(seed: int, flaws: Flaws, seconds: float) -> Take:
    rng = np.random.default_rng(seed)
    scene = Scene((), random_wall(WALLS[seed % len(WALLS)], seed), random_room(rng))
    return simulate(scene, seconds, 20, replace(random_hardware(rng), flaws=flaws), seed, 0.3)


def flaws(run: Run) -> Cells:
    with processor(run) as process:
        for name, own in FLAWS.items():
            seeds = run.seeds(500 if name == "none" else 60)
            rooms = [process(empty_take(seed, own, 10)) for seed in seeds]
            hardware = Hardware(sweep_s=SWEEP_S, flaws=own)
            walks = [process(walk(seed, hardware, 20, 6)) for seed in run.seeds(30)]
            false = ([*map(bool, room.ours)] for room in rooms)
            named = ([bool({*r.flags} & {*faults.FLAWS}) for r in room.results] for room in rooms)
            found = (errors_m(each.take, each.ours) < FOUND_M for each in walks)
            yield name, "false target", figure(false, "%", "lower")
            yield name, "flagged", figure(named, "%")
            yield name, "walker found", figure(found, "%", "higher")
            if run.has_rivals:
                false = ([*map(bool, room.rivals)] for room in rooms)
                yield name, "rival's false target", figure(false, "%")


def summation(run: Run) -> Cells:
    """How much two clear images differ after 2 mm of limb movement."""
    radar, poses = Radar(Scene()), []
    imager = Chain(Setup(radar.sensor, Calibration(radar.background())), stages=IMAGING)
    for rng in map(np.random.default_rng, run.seeds(500)):
        (person,) = random_people(rng, 1, radar.scene, floor_y_m=-1.1)
        points_m, strengths = replace(person, route_m=((0.0, 2.0),)).scatterers(0.0)
        both_m = points_m, points_m + rng.normal(0, 0.002, points_m.shape)
        parts = (tuple(map(Reflector, map(tuple, each_m), strengths)) for each_m in both_m)
        poses.append([imager.run(Frame(0, 0, 0, radar.tones(0.0, own))).raw.cube for own in parts])
    for settings in (ImagingSettings("magnitude"), ImagingSettings("coherent")):
        images = np.array([[form_picture(cube, settings).image for cube in two] for two in poses])
        yield settings.summation, "NMSE", figure(nmse(images[:, 0], images[:, 1]), "", "lower")


TRIALS = walkers, faint, flaws, summation
