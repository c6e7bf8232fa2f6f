"""Two sensors in one room, merged and alone: `python -m tools.trials.merge`.

Each sensor's frames go through the whole chain with default settings, and with its pose alone for
a config. The count is scored as in `tools.trials.people`.
"""

import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryFile
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

import twlive
from tools.trials.evenings import _THINGS, BOARD, WALLS
from tools.trials.people import Measure, counted, header, row, share, spread
from tools.trials.people_scores import Answer, Found, Tally
from twlive.merge.room import MergedRoom
from twlive.result import IMAGE_SHAPE, Occupancy, Result, Track
from twlive.room.plan import Room, SensorPose
from twlive.simulation import Take, simulate
from twlive.simulation.homes import Habits, Home
from twlive.simulation.wall_families import WALL_FAMILIES
from twlive.stream import TracksMessage
from twlive.stream.publisher import Publisher

SECONDS, RATE_HZ = 240, 5
ROOMS = {"small": 4.0, "long": 6.5}
"""How far people go from the first sensor, in metres. It covers the small room alone."""
Said = tuple[int, Sequence[Track], Occupancy]
"""A frame's `mono_ns`, and what the sensor made of it."""


def right_count(tally: Tally) -> float:
    return float(np.mean(tally.outcomes["count of one"] + tally.outcomes["count of three"]))


MEASURES: dict[str, Measure] = {
    "count is right": lambda tally: f"{100 * right_count(tally):.1f} %",
    "count is too high": share("too many"),
    "occupancy is right": share("occupancy"),
    "visits with one id": counted("one id"),
    "a walker's error": spread("walker's error", " cm", 100),
}


def views(seed: int, deepest_m: float) -> list[Take]:
    """One evening of one to three people. The second sensor is across the room or at its side."""
    rng = np.random.default_rng([seed, 6])
    things = [name for name, chance in _THINGS.items() if rng.random() < chance]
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


def answer(tracks: Sequence[Track], occupancy: Occupancy) -> Answer:
    """On the plan, as the truth is."""
    found = [Found(t.id, t.plan_m[0], t.plan_m[1], t.range_m, None) for t in tracks if t.plan_m]
    return Answer(occupancy, found)


def answers(takes: Sequence[Take], said: Sequence[Sequence[Said]]) -> list[list[Answer]]:
    """The merged room's and then each sensor's, at each of the first sensor's frames."""
    names = [str(index) for index in range(len(takes))]
    room, rows = MergedRoom(names), []
    for name, take in zip(names, takes, strict=True):
        room.views[name].plan = Room(take.scene.sensor)
    latest = dict.fromkeys(names, Answer("unknown", []))
    frames = [(each, name) for name, own in zip(names, said, strict=True) for each in own]
    for (mono_ns, tracks, state), name in sorted(frames, key=lambda frame: frame[0][0]):
        message = TracksMessage(name, name, "sim", "", 0, 0, 0, (), "", tuple(tracks), (), state)
        room.views[name].note(message, mono_ns / 1e9)
        latest[name] = answer(tracks, state)
        if name == names[0]:
            people, _, occupancy = room.process((), mono_ns / 1e9)
            rows.append([answer(people, occupancy), *latest.values()])
    return [list(column) for column in zip(*rows, strict=True)]


def sense(takes: Sequence[Take]) -> list[list[Said]]:
    return [[(r.mono_ns, r.tracks, r.occupancy) for r in twlive.process(t)] for t in takes]


def score(room: str, seeds: Sequence[int]) -> None:
    """The better sensor is chosen afresh for each evening, by the truth."""
    tallies = [Tally() for _ in range(4)]
    for seed in seeds:
        takes = views(seed, ROOMS[room])
        merged, *alone = answers(takes, sense(takes))
        own = [Tally() for _ in alone]
        for tally, each in zip(own, alone, strict=True):
            tally.add(takes[0], each)
        better = alone[np.argmax([right_count(tally) for tally in own])]
        for tally, each in zip(tallies, (merged, *alone, better), strict=True):
            tally.add(takes[0], each)
    header(f"{room} room", "merged", "first alone", "second alone", "each one's better")
    for name, measure in MEASURES.items():
        row(name, *map(measure, tallies))


def cost(sensors: int = 20, rate_hz: int = 20, seconds: int = 10) -> None:
    """The real command's share of a core, when every sensor has the same three people."""
    places_m, plan = [(-1.0, 2.0), (0.0, 3.0), (1.0, 2.0)], asdict(Room())
    tracks = tuple(
        Track(id_, x_m, 0.0, z_m, 0.0, 0.0, 20.0, 1.0, 0.0, 2.0, "still", plan_m=(x_m, z_m))
        for id_, (x_m, z_m) in enumerate(places_m, 1)
    )
    dark = np.zeros(IMAGE_SHAPE, np.float32)
    with ExitStack() as stack:
        publishers = [
            stack.enter_context(Publisher("tcp://127.0.0.1:*", sensor=f"pi{index}", source="sim"))
            for index in range(sensors)
        ]
        command = [str(Path(sys.executable).with_name("twlive")), "track", "--merge"]
        command += [f"--endpoint={each.endpoint}" for each in publishers]
        lines = stack.enter_context(TemporaryFile("w+"))
        process = stack.enter_context(Popen(command, stdout=lines, stderr=DEVNULL))
        stack.callback(process.terminate)
        start_s, used_s = time.monotonic(), []
        for seq in range(2 * seconds * rate_hz + 1):  # The first half is for it to start.
            if seq % (seconds * rate_hz) == 0:
                ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
                used_s.append(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))
            for index, publisher in enumerate(publishers):
                time.sleep(max(start_s + (seq + index / sensors) / rate_hz - time.monotonic(), 0))
                publisher.publish(Result(seq, 0, 0, dark, dark, (), (), "none", tracks=tracks))
                if seq % rate_hz == 0:
                    publisher.publish_status({"state": "running", "plan": plan})
        lines.seek(0)
        found = [len(track["sensors"]) for track in json.loads(lines.readlines()[-2])["tracks"]]
    share_of_core = (used_s[2] - used_s[1]) / seconds
    print(f"\n{sensors} sensors: {share_of_core:.0%} of a core. Each person is seen by {found}.")


def main(
    seed: Annotated[int, typer.Option(help="Those under 2000 were used for tuning.")] = 50_000,
    evenings: Annotated[int, typer.Option(help="In each room.")] = 9,
) -> None:
    cost()
    with threadpool_limits(1):
        for index, room in enumerate(ROOMS if evenings else ()):
            score(room, range(seed + 100 * index, seed + 100 * index + evenings))


if __name__ == "__main__":
    typer.run(main)
