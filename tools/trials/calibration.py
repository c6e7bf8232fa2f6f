"""The figures of docs/calibration.md, all simulated: python -m tools.trials.calibration"""

from collections import Counter
from dataclasses import replace

import numpy as np

from twlive.arrays import Bools, Complexes, Reals
from twlive.calibration.reflector import fit_array
from twlive.calibration.state import Calibration
from twlive.calibration.stillness import still_mean
from twlive.calibration.watch import LOOKS, RoomWatch
from twlive.errors import UserError
from twlive.pipeline import Pipeline, Setup
from twlive.ranging.background import BackgroundRemover
from twlive.result import AZIMUTH_DEG, ELEVATION_DEG
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting
from twlive.simulation.bodies import Body, Person, Reflector
from twlive.simulation.radar import Hardware, Radar, random_hardware
from twlive.simulation.scenes import Scene, demo_scene, random_people, random_room
from twlive.simulation.walls import Slab

ROOMS = 100
BOARDS = 20
CHAIR = (Reflector((0.5, -0.3, 2.2), 0.7),)
PLACES_M = np.array([(-0.6, 0.1, 1.5), (0.5, 0.4, 1.6), (0.1, -0.5, 1.4)])
TAPE_ERROR_M = 0.01

Bodies = tuple[Body, ...]


def random_site(seed: int) -> tuple[Radar, Bodies]:
    """A random board and room behind the demo's wall, and someone standing still at 1 to 4 m."""
    rng = np.random.default_rng(seed)
    scene = Scene((), demo_scene().wall, random_room(rng))
    return Radar(scene, seed, random_hardware(rng)), random_people(rng, 1, scene, floor_y_m=-1.1)


def moved(radar: Radar, seed: int) -> Radar:
    """The board of that seed, pulled back by 1 cm."""
    wall, room = radar.scene.wall, radar.scene.room
    furniture = tuple(
        replace(piece, position_m=(*piece.position_m[:2], piece.position_m[2] + 0.01))
        for piece in room.furniture
    )
    assert isinstance(wall, Slab)
    wall = replace(wall, standoff_m=wall.standoff_m + 0.01)
    return Radar(Scene((), wall, replace(room, furniture=furniture)), seed, radar.hardware)


def frame_at(radar: Radar, bodies: Bodies, time_s: float) -> Frame:
    return Frame(0, 0, round(1e9 * time_s), radar.tones(time_s, bodies))


def room_mean(radar: Radar, bodies: Bodies) -> Complexes:
    """Five seconds at five frames a second, the slowest rate that users report."""
    return still_mean(radar.sensor, np.array([radar.tones(0.2 * i, bodies) for i in range(25)]))


def is_refused(radar: Radar, bodies: Bodies) -> bool:
    try:
        room_mean(radar, bodies)
    except UserError:
        return True
    return False


def watched(watch: RoomWatch, radar: Radar, bodies: Bodies, start_s: float) -> tuple[str, ...]:
    """The flags after one verdict's worth of looks."""
    for look in range(LOOKS):
        watch.observe(frame_at(radar, bodies, start_s + 0.93 * look))
    return watch.flags


def vigil(hours: float, frames: int) -> tuple[Bools, Reals, Bools]:
    """For each frame of someone still: found within 30 cm, the image's peak, the room flagged."""
    radar = Radar(replace(demo_scene(), bodies=()))
    background = room_mean(radar, ())
    pipeline = Pipeline(Setup(radar.sensor, Calibration(background)))
    watch, person = RoomWatch(radar.sensor, background), (Person(((0.3, 2.5),)),)
    rows = []
    for time_s in np.linspace(0, 3600 * hours, frames):
        watch.observe(frame := frame_at(radar, person, time_s))
        result = pipeline.process(frame)
        found = any(np.hypot(t.x_m - 0.3, t.z_m - 2.5) < 0.3 for t in result.targets[:1])
        rows.append((found, result.raw.max(), bool(watch.flags)))
    seen, peaks, flagged = np.array(rows).T
    return seen > 0, peaks, flagged > 0


def reflector_errors(seed: int, targets: int) -> Reals:
    """(3, targets, 2) in pixels and metres: uneven pairs, the same calibrated, and even pairs."""
    rng = np.random.default_rng(seed)
    board = Hardware(pair_delay_s=0.3e-9, pair_phase_rad=np.pi, pair_gain=0.25)
    radar = Radar(Scene(), seed, board)
    background = room_mean(radar, ())
    true_m = PLACES_M + rng.normal(0, TAPE_ERROR_M, PLACES_M.shape)
    remove = BackgroundRemover(background)
    echoes = np.array([remove(room_mean(radar, (Reflector(tuple(at)),)))[0] for at in true_m])
    correction = fit_array(radar.sensor, PLACES_M, echoes, Mounting())[0].correction

    spots = rng.uniform((0.7, -50, -40), (4, 50, 40), (targets, 3))
    even = Radar(Scene(), seed)
    errors = []
    for each, calibration in (
        (radar, Calibration(background)),
        (radar, Calibration(background, correction)),
        (even, Calibration(room_mean(even, ()))),
    ):
        pipeline = Pipeline(Setup(each.sensor, calibration))
        errors.append([_point_error(each, pipeline, *spot) for spot in spots])
    return np.array(errors)


def _point_error(
    radar: Radar, pipeline: Pipeline, range_m: float, azimuth_deg: float, elevation_deg: float
) -> tuple[float, float]:
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    level_m = range_m * np.cos(elevation)
    place_m = (level_m * np.sin(azimuth), range_m * np.sin(elevation), level_m * np.cos(azimuth))
    result = pipeline.process(frame_at(radar, (Reflector(place_m),), 60))
    row, column = np.unravel_index(result.raw.argmax(), result.raw.shape)
    pixels = max(
        abs(row - np.abs(ELEVATION_DEG - elevation_deg).argmin()),
        abs(column - np.abs(AZIMUTH_DEG - azimuth_deg).argmin()),
    )
    found_m = result.targets[0][:3] if result.targets else (np.inf,) * 3
    return float(pixels), float(np.linalg.norm(np.subtract(found_m, place_m)))


def main() -> None:
    found, peaks, flagged = vigil(hours=8, frames=2880)
    print(f"still for 8 h: found in {found.sum()} of {len(found)} frames, {flagged.sum()} flagged")
    first, *_, last = np.median(peaks.reshape(8, -1), axis=1)
    print(f"  median peak: {first:.1f} in the first hour, {last:.1f} in the last")

    counts: Counter[str] = Counter()
    for seed in range(ROOMS):
        radar, person = random_site(seed)
        cases = {"empty": (radar, ()), "person": (radar, person), "chair": (radar, CHAIR)}
        for name, (board, bodies) in {**cases, "moved": (moved(radar, seed), ())}.items():
            flags = watched(RoomWatch(radar.sensor, radar.background()), board, bodies, 3600)
            counts[f"watch, {name}: {flags[-1] if flags else 'no flag'}"] += 1
        for name in ("empty", "person"):
            counts[f"calibrate, {name}: {'refused' if is_refused(*cases[name]) else 'taken'}"] += 1
    for outcome, count in sorted(counts.items()):
        print(f"{outcome}: {count} of {ROOMS} rooms")

    errors = np.concatenate([reflector_errors(seed, 25) for seed in range(BOARDS)], axis=1)
    names = ("uneven pairs", "calibrated", "even pairs")
    for name, (pixels, metres) in zip(names, errors.swapaxes(1, 2), strict=True):
        good = ((pixels <= 1) & (metres <= 0.1)).sum()
        print(
            f"reflector, {name}: {good} of {len(pixels)} targets within a pixel and 10 cm, "
            f"median {100 * np.median(metres):.1f} cm, worst {100 * metres.max():.1f} cm"
        )


if __name__ == "__main__":
    main()
