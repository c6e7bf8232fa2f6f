"""Two sensors in one room, merged and alone.

Each sensor's frames go through the whole chain with default settings, and with its pose alone for
a config.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import twlive
from tools.score.figures import Better, Cells, Run, figure
from twlive.merge.room import MergedRoom
from twlive.result import Occupancy, Track
from twlive.room.plan import Room, SensorPose
from twlive.simulation import Flaws, Hardware, Take, simulate
from twlive.simulation.hardware import SWEEP_S
from twlive.simulation.homes import Habits, Home
from twlive.simulation.wall_families import WALL_FAMILIES
from twlive.stream import TracksMessage
from twlive.support.arrays import Bools

SECONDS, RATE_HZ = 240, 5
ROOMS = {"4 m room": 4.0, "6.5 m room": 6.5}
"""How far people go from the first sensor, in metres. It covers the small room alone."""
BOARD = Hardware(sweep_s=SWEEP_S, flaws=Flaws(flutter_db=-40))
WALLS = "none", "glass", "wood", "plasterboard", "brick", "rough", "studs", "rebar", "hollow-block"
THINGS = "fan", "turning fan", "curtain", "door", "chair", "robot", "walking pet"
THING_CHANCE = 0.2
ARRIVAL_S, EXIT_S = 2, 15
"""The time that a count is allowed to follow an arrival, and an exit."""
FIRST_SEED = 50_000
"""Those under 2000 were used for tuning."""
Said = tuple[int, Sequence[Track], Occupancy]
"""A frame's `mono_ns`, and what the sensor made of it."""


def views(seed: int, deepest_m: float) -> list[Take]:
    """One evening of one to three people. The second sensor is across the room or at its side."""
    rng = np.random.default_rng([seed, 6])
    things = [name for name in THINGS if rng.random() < THING_CHANCE]
    wall = WALL_FAMILIES[WALLS[seed % len(WALLS)]](rng)
    scene = Home(rng, SECONDS, wall, Habits(range_m=(1.0, deepest_m))).scene(1 + seed % 3, things)
    side, along_m, turn_deg = rng.choice([-1, 1]).item(), rng.uniform(-1, 1), rng.uniform(-10, 10)
    pose, room = SensorPose((along_m, deepest_m + 0.9), heading_deg=180 + turn_deg), scene.room
    if seed // 3 % 2:
        pose = SensorPose(
            (3.3 * side, deepest_m - 1.5 + along_m / 2), heading_deg=turn_deg - 90 * side
        )
        room = replace(room, side_walls_x_m=tuple(x for x in room.side_walls_x_m if x * side < 0))
    wall = WALL_FAMILIES[rng.choice(WALLS)](rng)
    scenes = scene, replace(scene, sensor=pose, room=room, wall=wall)
    return [
        simulate(each, SECONDS, RATE_HZ, BOARD, 2 * seed + index, uneven=0.05)
        for index, each in enumerate(scenes)
    ]


def counts(takes: Sequence[Take]) -> list[list[int]]:
    """The merged room's and then each sensor's, at each of the first sensor's frames."""
    names = [str(index) for index in range(len(takes))]
    room, latest, rows = MergedRoom(names), dict.fromkeys(names, 0), []
    frames: list[tuple[Said, str]] = []
    for name, take in zip(names, takes, strict=True):
        room.views[name].plan = Room(take.scene.sensor)
        frames += [((r.mono_ns, r.tracks, r.occupancy), name) for r in twlive.process(take)]
    for (mono_ns, tracks, state), name in sorted(frames, key=lambda frame: frame[0][0]):
        message = TracksMessage(name, name, "sim", "", 0, 0, 0, (), "", tuple(tracks), (), state)
        room.views[name].note(message, mono_ns / 1e9)
        latest[name] = len(tracks)
        if name == names[0]:
            rows.append([len(room.process((), mono_ns / 1e9)[0]), *latest.values()])
    return [list(column) for column in zip(*rows, strict=True)]


def outcomes(take: Take, counted: Sequence[int]) -> dict[str, Bools]:
    """Of each frame."""
    true = np.array([0] * EXIT_S * RATE_HZ + [len(people) for people in take.people])
    recent = np.lib.stride_tricks.sliding_window_view(true, EXIT_S * RATE_HZ + 1)
    least, most = recent[:, -ARRIVAL_S * RATE_HZ - 1 :].min(axis=1), recent.max(axis=1)
    return {"right": (least <= counted) & (counted <= most), "too high": most < counted}


def evening(seed: int, deepest_m: float) -> dict[str, dict[str, Bools]]:
    """The better sensor is chosen afresh for each evening, by the truth."""
    takes = views(seed, deepest_m)
    merged, first, second = (outcomes(takes[0], each) for each in counts(takes))
    better = max(first, second, key=lambda own: float(np.mean(own["right"])))
    return {"merged": merged, "first": first, "second": second, "better": better}


def rooms(run: Run) -> Cells:
    measures: dict[str, Better] = {"right": "higher", "too high": "lower"}
    for index, (room, deepest_m) in enumerate(ROOMS.items()):
        evenings = [evening(seed, deepest_m) for seed in run.seeds(9, FIRST_SEED + 100 * index)]
        for measure, better in measures.items():
            for who in evenings[0]:
                takes = [each[who][measure] for each in evenings]
                judged = better if who == "merged" else ""
                yield f"{room}: count {measure}", who, figure(takes, "%", judged)


TRIALS = (rooms,)
