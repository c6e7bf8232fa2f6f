"""The figures of docs/evaluation/calibration.md, all simulated.

Settings were chosen on seeds below 1000.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from tools.score.figures import Cells, Run, figure
from twlive.calibration.reflector import fit_array
from twlive.calibration.state import Calibration
from twlive.calibration.stillness import Scan
from twlive.calibration.walk.spot import STAND_S
from twlive.errors import UserError
from twlive.pipeline import IMAGING, RANGING, Chain, Setup, follow
from twlive.ranging.background import fit_background
from twlive.ranging.faults import ROOM_CHANGED, SENSOR_MOVED, UNCALIBRATED
from twlive.ranging.transform import RangeTransform
from twlive.result import AZIMUTH_DEG, ELEVATION_DEG
from twlive.sensor.antennas import LATTICE_SHAPE, path_lengths_m
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting
from twlive.service.calibrating import learn_from_walk
from twlive.simulation import (
    Breathing,
    Chair,
    Fan,
    Flaws,
    Hardware,
    Lie,
    Person,
    Reflector,
    Scene,
    Slab,
    Stand,
    Take,
    Walk,
    random_wall,
    simulate,
)
from twlive.simulation.bodies import Body
from twlive.simulation.hardware import SWEEP_S, random_hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import random_build, random_people, random_room
from twlive.simulation.wall_families import WALL_FAMILIES
from twlive.stages.coherence import CoherenceWatch
from twlive.support.arrays import Complexes, PairsByTones, Reals

FIRST_SEED = 1000
RATE_HZ = 5
FLOOR_Y_M = -1.1
SEARCHED_M = (0.3, 8.0)
PLACES_M = np.array([(-0.6, 0.1, 1.5), (0.5, 0.4, 1.6), (0.1, -0.5, 1.4)])
TAPE_ERROR_M = 0.01
SPOT_ERROR_M = 0.03
CLOSE_M = 0.02
FLAWS = {
    "noise 3 dB higher at short range": Flaws(near_noise_db=3),
    "bursts": Flaws(burst_tones=(40, 41, 42)),
    "a noisy pair": Flaws(noisy_pairs=((1, 3),)),
    "flutter": Flaws(flutter_db=-40),
    "jitter": Flaws(jitter_s=5e-12),
}
ALL_FLAWS = Flaws(
    burst_tones=(40, 41, 42), noisy_pairs=((1, 3),), near_noise_db=3, flutter_db=-40, jitter_s=5e-12
)
WALKS = {
    "uneven board, light walls": (True, ("none", "wood", "plasterboard"), False),
    "uneven board, masonry": (True, ("brick", "concrete", "rebar"), False),
    "uneven board, hollow block": (True, ("hollow-block",), False),
    "even board": (False, ("wood", "hollow-block"), False),
    "even board, 2 cm from an uneven wall": (False, ("rough", "studs", "hollow-block"), True),
}
"""Whether the board is uneven, the walls, and whether the board is against them."""


class Site:
    """A random board, room and wall. The sweep takes 40 ms, in a random order of transmitters."""

    def __init__(self, seed: int, wall: str | None = None, close: bool = False) -> None:
        self.seed, self.rng = seed, np.random.default_rng([seed, 7])
        slab = random_wall(wall or list(WALL_FAMILIES)[seed % len(WALL_FAMILIES)], seed)
        if close and isinstance(slab, Slab):
            slab = replace(slab, standoff_m=CLOSE_M)
        self.scene = Scene((), slab, random_room(self.rng))
        order = tuple(self.rng.permutation([1, 4, 17, 18]).tolist())
        self.board = replace(random_hardware(self.rng), sweep_s=SWEEP_S, schedule=order)

    def uneven(self) -> "Site":
        self.board = replace(self.board, pair_delay_s=0.3e-9, pair_phase_rad=np.pi, pair_gain=0.25)
        return self

    def flawed(self, flaws: Flaws) -> "Site":
        self.board = replace(self.board, flaws=flaws)
        return self

    def furnished(self, *things: Body, wall_vibration_m: float = 0.0) -> "Site":
        room = self.scene.room
        room = replace(room, furniture=room.furniture + things, wall_vibration_m=wall_vibration_m)
        self.scene = replace(self.scene, room=room)
        return self

    def people(self, count: int = 1, walking: bool = False) -> tuple[Person, ...]:
        return random_people(self.rng, count, self.scene, FLOOR_Y_M, walking=walking)

    def take(self, bodies: tuple[Body, ...], seconds: float, rate_hz: float) -> Take:
        return simulate(replace(self.scene, bodies=bodies), seconds, rate_hz, self.board, self.seed)


def random_fan(rng: Generator, oscillation_deg: float = 0.0) -> Fan:
    x_m, y_m, z_m = rng.uniform((-1.5, -0.5, 1.2), (1.5, 0.5, 4.0))
    heading_deg, turns_per_s, seed = rng.uniform(-90, 90), rng.uniform(12, 24), rng.integers(999)
    return Fan((x_m, y_m, z_m), heading_deg, turns_per_s, oscillation_deg, seed=int(seed))


def tones_of(take: Take) -> Complexes:
    return np.stack([frame.tones for frame in take.frames()])


def scan_of(take: Take) -> Scan:
    return Scan(take.hardware.sensor, tones_of(take), take.times_s, SEARCHED_M)


def is_refused(take: Take) -> bool:
    """By `twlive calibrate` on a daemon that starts with the take, after a countdown of 10 s."""
    chain, frames = Chain(take.setup(background=False)), take.frames()
    chain.wants_images = False
    for start_s in range(0, 45, 5):
        times_s = take.times_s[(take.times_s >= start_s) & (take.times_s < start_s + 5)]
        records = [*map(chain.run, islice(frames, len(times_s)))]
        tones = np.stack([record.frame.tones for record in records])
        scan = Scan(take.hardware.sensor, tones, times_s, SEARCHED_M)
        before, after = records[0].occupancy, records[-1].occupancy
        if start_s >= 10 and after != "occupied" and not scan.person_m(before == after == "clear"):
            return False
    return True


def room(run: Run) -> Cells:
    refusals: defaultdict[str, list[bool]] = defaultdict(list)
    for seed in run.seeds(100, FIRST_SEED):
        site = Site(seed)
        fan = random_fan(site.rng, oscillation_deg=40 * (seed % 2))
        cases = {
            "empty, with every flaw": (Site(seed).flawed(ALL_FLAWS), ()),
            "a fan, fixed or turning": (Site(seed).furnished(fan), ()),
            "someone still": (site, site.people()),
        }
        for name, (at, bodies) in cases.items():
            refusals[name].append(is_refused(at.take(bodies, 45, RATE_HZ)))
    for name, own in refusals.items():
        yield name, "refused", figure(own, "%", "higher" if "someone" in name else "lower")


def background(run: Run) -> Cells:
    ours, plain = np.transpose([*map(background_errors_db, run.seeds(100, FIRST_SEED))])
    yield "ours", "error over one frame's noise", figure(ours, "dB", "lower")
    yield "a plain mean", "error over one frame's noise", figure(plain, "dB")


def background_errors_db(seed: int) -> tuple[float, float]:
    """What ours and the plain mean leave of a noiseless frame, over one frame's noise."""
    site = Site(seed).flawed(replace(ALL_FLAWS, noisy_pairs=(), burst_db=40, jitter_s=20e-12))
    scan = scan_of(site.take((), 5, 20))
    noisy = Radar(site.flawed(Flaws()).scene, seed, site.board).tones(2.5)
    truth = Radar(site.scene, seed, replace(site.board, noise_db=-200)).tones(2.5)
    ours, plain = (
        20
        * np.log10(np.linalg.norm(truth - mean * np.vdot(mean, truth) / abs(np.vdot(mean, truth))))
        - 20 * np.log10(np.linalg.norm(noisy - truth))
        for mean in (scan.mean(), scan.tones.mean(axis=0))
    )
    return ours, plain


def watched(take: Take, setup: Setup) -> set[str]:
    """Each of the room watch's flags that was raised."""
    chain = Chain(setup)
    chain.wants_images = False
    flags = {flag for frame in take.frames() for flag in chain.run(frame).flags}
    return flags & {ROOM_CHANGED, SENSOR_MOVED}


def pulled_back(site: Site, by_m: float = 0.01) -> Site:
    wall, room = site.scene.wall, site.scene.room
    furniture = tuple(
        replace(piece, position_m=(*piece.position_m[:2], piece.position_m[2] + by_m))
        for piece in room.furniture
        if isinstance(piece, Reflector)
    )
    assert isinstance(wall, Slab)
    wall = replace(wall, standoff_m=wall.standoff_m + by_m)
    site.scene = Scene((), wall, replace(room, furniture=furniture))
    return site


def echo_of(site: Site, snr_db: float) -> Reflector:
    """A new echo at 3.3 m, as strong as a target of that `snr_db`."""
    take = site.take((probe := Reflector((0.4, 0.0, 3.3), 30.0),), 0.05, 20)
    profiles = Chain(take.setup(), stages=RANGING).run(next(take.frames())).profiles
    seen = profiles.amplitude().max() * np.sqrt(len(profiles.live))
    return replace(probe, reflectivity=probe.reflectivity * 10 ** (snr_db / 20) / seen)


def watch(run: Run) -> Cells:
    flagged: defaultdict[str, list[bool]] = defaultdict(list)
    for seed in run.seeds(100, FIRST_SEED):
        site, fan = Site(seed), Site(seed).furnished(Fan((-0.8, 0.0, 1.5), seed=seed))
        plan, breathing = (Walk((0.4, 2.2)), Lie(900, 0)), Breathing(11, depth_m=0.004)
        sleeper = Person(((-1.0, 1.2),), random_build(site.rng), breathing=breathing, plan=plan)
        cases: dict[str, tuple[Site, tuple[Body, ...]]] = {
            "empty, with every flaw": (Site(seed).flawed(ALL_FLAWS), ()),
            "a fan": (fan, ()),
            "someone still": (site, site.people()),
            "a sleeper": (site, (sleeper,)),
            "a new chair at 2 m": (site, (Chair((0.5, 2.0), seed=seed),)),
            "a new echo of 17 dB behind a fan": (fan, (echo_of(site, 17),)),
            "a new place for the sensor, by 1 cm": (pulled_back(Site(seed, "wood")), ()),
        }
        for name, (at, bodies) in cases.items():
            before = (Site(seed, "wood") if "sensor" in name else at).take((), 1, 1).setup()
            raised = watched(at.take(bodies, 50, 4), before)
            flagged[name].append((SENSOR_MOVED if "sensor" in name else ROOM_CHANGED) in raised)
    for name, own in flagged.items():
        yield name, "flagged in 50 s", figure(own, "%", "higher" if "new" in name else "lower")


def flagged_at_s(take: Take, setup: Setup) -> tuple[float, float]:
    """When `uncalibrated` was first raised, and a rival's measure: the strongest bin's median
    share of energy in one plane wave."""
    chain, first_s, shares = Chain(setup, stages=(*RANGING, CoherenceWatch)), np.inf, []
    searched = chain.transform.between(*SEARCHED_M)
    for _, record in follow(take.frames(), Chain, chain):  # It drops a wild frame.
        profiles = record.profiles
        if UNCALIBRATED in record.flags:
            first_s = min(first_s, profiles.mono_ns / 1e9)
        gate = profiles.echoes[(profiles.amplitude() * searched).argmax()]
        beams = np.abs(np.fft.fft2(gate.reshape(LATTICE_SHAPE), (32, 16))) ** 2
        shares.append(beams.max() / (beams.mean() * len(gate) + 1e-30))
    return first_s, float(np.median(shares))


def coherence(run: Run) -> Cells:
    """Behind every wall. Half of the boards are against it, and half have no background."""
    limit = np.inf
    for name in ("even", "even, with every flaw and a fan", "uneven pairs", "uneven antennas"):
        rows, is_even = [], name.startswith("even")
        for seed in run.seeds(300, FIRST_SEED):
            close, has_background = np.random.default_rng(seed).random(2) < 0.5
            site = Site(seed, close=close)
            if "flaw" in name:
                site.flawed(replace(ALL_FLAWS, ripple_db=-30, ripple_from_s=5))
                site.furnished(random_fan(site.rng))
            if name == "uneven pairs":
                site.uneven()
            take = site.take(site.people(walking=True), 20 if is_even else 10, RATE_HZ)
            setup = take.setup(background=bool(has_background))
            if name == "uneven antennas":
                phases = site.rng.uniform(0, 2 * np.pi, 19)[np.array(setup.sensor.pairs)]
                spoilt = np.exp(1j * phases.sum(axis=1))[:, None] * np.ones(setup.sensor.tones)
                setup = replace(setup, calibration=replace(setup.calibration, correction=spoilt))
            rows.append(flagged_at_s(take, setup))
        times_s, shares = np.transpose(rows)
        limit = shares.min() if name == "even" else limit  # the highest that spares them all
        yield name, "flagged", figure(np.isfinite(times_s), "%", "lower" if is_even else "higher")
        yield name, "by the rival", figure(shares < limit, "%")


def walk_take(site: Site, rate_hz: float, seconds: float = 60) -> tuple[tuple[float, float], Take]:
    """The spot as it was taped, and someone who stands near it and then walks at random."""
    rng = site.rng
    x_m, z_m = rng.uniform((-0.6, 1.6), (0.6, 2.4))
    corners_m = rng.uniform((-0.7, 1.3), (0.7, 3.2), (round(seconds), 2))
    plan: tuple[Stand | Walk, ...]
    plan = Stand(STAND_S), *(Walk((x, z)) for x, z in corners_m * (1.4, 1))
    walker = Person(((x_m, z_m),), random_build(rng), speed_m_s=rng.uniform(0.6, 1.2), plan=plan)
    taped_m = x_m + rng.normal(0, SPOT_ERROR_M), z_m + rng.normal(0, SPOT_ERROR_M)
    return taped_m, site.take((walker,), STAND_S + seconds, rate_hz)


def stand_alone(spot_m: tuple[float, float], take: Take, tones: Complexes) -> PairsByTones:
    """The rival: take whoever stands on the spot for a reflector there."""
    sensor, room = take.hardware.sensor, take.background
    transform = RangeTransform(sensor, take.background)
    echoes = np.stack(
        [transform(fit_background(x, room).residual) for x in tones[take.times_s < STAND_S]]
    )
    near = np.abs(transform.range_m - np.hypot(*spot_m)) < 0.4
    gate = ((np.abs(echoes) ** 2).sum(axis=(0, 2)) * near).argmax()
    seen = np.linalg.svd(echoes[:, gate] / transform.focus[gate], full_matrices=False).Vh[0]
    path_m = path_lengths_m(transform.pairs, np.array([spot_m[0], 0, spot_m[1]]))
    correction = np.ones_like(take.background)
    phases = np.angle(seen) + 2 * np.pi * path_m / sensor.wavelength_m
    correction[transform.order] = np.exp(-1j * phases)[:, None]
    return correction


def placing_errors_m(site: Site, *corrections: PairsByTones | None, people: int = 10) -> Reals:
    """(corrections, frames): the strongest target's distance in plan from new people.

    Half of them stand and half walk. A frame with no target is NaN.
    """
    errors: list[list[float]] = [[] for _ in corrections]
    for number in range(people):
        take = site.take(site.people(walking=number % 2 == 1), 1.5, 20)
        frames = list(take)
        for row, correction in zip(errors, corrections, strict=True):
            imager = Chain(
                Setup(site.board.sensor, Calibration(take.background, correction)), stages=IMAGING
            )
            for frame, (truth,) in frames:
                groups = imager.run(frame).steady.groups
                if frame.seq >= 20:
                    x_m, _, z_m = groups[0, :3] if len(groups) else (np.nan,) * 3
                    row.append(np.hypot(x_m - truth.x_m, z_m - truth.z_m))
    return np.array(errors)


def walk(run: Run) -> Cells:
    """Each board's median error. One whose walk is refused keeps the error that it had, and one
    that sees nobody is left out."""
    for row, (name, (is_uneven, walls, close)) in enumerate(WALKS.items()):
        boards = []
        for seed in run.seeds(45, FIRST_SEED + 100 * row):
            site = Site(seed, walls[seed % len(walls)], close)
            spot_m, take = walk_take(
                site.uneven() if is_uneven else site, 20 if seed % 2 else RATE_HZ
            )
            tones, fitted = tones_of(take), None
            with suppress(UserError):
                fitted = learn_from_walk(spot_m, take.setup(), tones, take.times_s).correction
            errors_m = placing_errors_m(
                site, None, stand_alone(spot_m, take, tones), fitted, people=6
            )
            if np.isfinite(errors_m).any(axis=1).all():
                boards.append(np.nanmedian(errors_m, axis=1))
        before, rival, after = np.transpose(boards)
        yield name, "before", figure(before, "cm", "", np.median)
        yield name, "rival", figure(rival, "cm", "", np.median)
        yield name, "after the walk", figure(after, "cm", "lower", np.median)


def reflector_errors(seed: int, targets: int) -> Reals:
    """(3, targets, 2) in pixels and metres: uneven pairs, the same calibrated, and even pairs."""
    rng = np.random.default_rng(seed)
    board = Hardware(pair_delay_s=0.3e-9, pair_phase_rad=np.pi, pair_gain=0.25)

    def mean(*bodies: Body) -> PairsByTones:
        return scan_of(simulate(Scene(bodies), 5, 5, board, seed)).mean()

    uneven, even = Radar(Scene(), seed, board), Radar(Scene(), seed)
    true_m = PLACES_M + rng.normal(0, TAPE_ERROR_M, PLACES_M.shape)
    room = uneven.background()
    echoes = np.array([fit_background(mean(Reflector(tuple(at))), room).residual for at in true_m])
    correction = fit_array(board.sensor, PLACES_M, echoes, Mounting())[0].correction

    spots = rng.uniform((0.7, -50, -40), (4, 50, 40), (targets, 3))
    errors = []
    for radar, used in ((uneven, None), (uneven, correction), (even, None)):
        pipeline = Chain(Setup(radar.sensor, Calibration(radar.background(), used)))
        errors.append([_point_error(radar, pipeline, *spot) for spot in spots])
    return np.array(errors)


def _point_error(
    radar: Radar, pipeline: Chain, range_m: float, azimuth_deg: float, elevation_deg: float
) -> tuple[float, float]:
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    level_m = range_m * np.cos(elevation)
    place_m = (level_m * np.sin(azimuth), range_m * np.sin(elevation), level_m * np.cos(azimuth))
    pipeline.reset()
    result = pipeline.process(Frame(0, 0, 0, radar.tones(60, (Reflector(place_m),))))
    row, column = np.unravel_index(result.raw.argmax(), result.raw.shape)
    pixels = max(
        abs(row - np.abs(ELEVATION_DEG - elevation_deg).argmin()),
        abs(column - np.abs(AZIMUTH_DEG - azimuth_deg).argmin()),
    )
    found_m = result.targets[0][:3] if result.targets else (np.inf,) * 3
    return float(pixels), float(np.linalg.norm(np.subtract(found_m, place_m)))


def reflector(run: Run) -> Cells:
    boards = np.array([reflector_errors(seed, 25) for seed in run.seeds(50, FIRST_SEED)])
    names = "uneven", "uneven, calibrated", "even"
    for name, (pixels, metres) in zip(names, boards.transpose(1, 3, 0, 2), strict=True):
        is_good, is_ours = (pixels <= 1) & (metres <= 0.1), "calibrated" in name
        yield name, "within a pixel and 10 cm", figure(is_good, "%", "higher" if is_ours else "")
        yield name, "median error", figure(metres, "cm", "lower" if is_ours else "", np.median)


TRIALS = walk, coherence, room, background, watch, reflector
