"""Soak the real daemon over the stand-in SDK, with faults and subscribers that come and go.

    python -m tools.checks.soak [--frames 200000] [--generation 1.0]

The scene is a chest that breathes, in a room with a zone, so that every stage is at work.
The first two fifths of the frames are free of faults, so that one worker lives long enough to
show a leak. It reports memory and descriptors early and late, and the recovery from each fault.
"""

import argparse
import itertools
import math
import sys
import tempfile
import time
from collections import defaultdict, deque
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zmq

from tests.hardware.daemon import Daemon, Fields
from tests.hardware.standin.sdk import (
    FAULTS,
    GENERATIONS,
    TARGET_M,
    StandIn,
    build_library,
    simulate_loop,
    write_signals,
)
from twlive.service.control import address, client

MAX_MB, MAX_GROWTH_MB, MAX_RECOVERY_S = 300, 5, 5
BREATH_S = 4.0
FINDING_S = 30
"""Someone still must be tracked from this long after the start, or after a gap that ends tracks."""
MAX_GAP_S = 30
"""People must outlast a shorter one, and so every fault here."""
ROOM = """
[room]
walls_m = [[-3, 0], [3, 5]]
zones = { sofa = [[-1, 1], [2, 3]] }
"""
STEPS = 100
"""The run is measured at the end of each of this many equal steps."""
FIRST_FAULTY_STEP = 40
WINDOWS = {"early": slice(10, 20), "before faults": slice(30, 40), "late": slice(90, 100)}


class Usage(NamedTuple):
    """Resident memory counts shared pages in both processes."""

    daemon_mb: float
    worker_mb: float
    daemon_descriptors: float
    worker_descriptors: float


def memory_mb(pid: int, key: str = "VmRSS") -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{key}:")[1].split()[0]) * 1024 / 1e6


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


class Audit:
    """Judges every frame on the wire by the scene that the stand-in serves."""

    def __init__(self) -> None:
        self.frames = self.bad = self.tracked = self.right_rates = self.wrong_rates = 0
        self.missed = self.false_tracks = 0
        self.last: Fields = {"seq": -1, "raw": b""}
        self._scene_began_s = self._tracks_came_s = -math.inf

    def __call__(self, frame: Fields) -> None:
        places_m = [[t[axis] for axis in ("x_m", "y_m", "z_m")] for t in frame["targets"][:1]]
        repeated = frame["seq"] == self.last["seq"] + 1 and frame["raw"] == self.last["raw"]
        good = (
            frame["seq"] > self.last["seq"]
            and not repeated
            and np.isfinite(np.frombuffer(frame["raw"] + frame["clean"], "<f4")).all()
            and any(math.dist(place_m, TARGET_M) < 0.15 for place_m in places_m)
        )
        self.frames, self.bad, self.last = self.frames + 1, self.bad + (not good), frame

    def people(self, message: Fields) -> None:
        now_s, zones = message["mono_ns"] / 1e9, [track["zones"] for track in message["tracks"]]
        if now_s - self._tracks_came_s > MAX_GAP_S:
            self._scene_began_s = now_s
        self._tracks_came_s = now_s
        self.tracked += zones == [["sofa"]]
        self.missed += not zones and now_s - self._scene_began_s > FINDING_S
        self.false_tracks += zones not in ([], [["sofa"]])
        for rate in filter(None, (track["breaths_per_minute"] for track in message["tracks"])):
            is_right = abs(rate - 60 / BREATH_S) <= 1
            self.right_rates += is_right
            self.wrong_rates += not is_right


class Soak:
    def __init__(self, daemon: Daemon, audit: Audit) -> None:
        self.daemon, self.audit = daemon, audit
        self.usage: list[Usage] = []
        self.peak_mb = 0.0
        self.recovery_s: dict[str, list[float]] = defaultdict(list)
        self.hidden_gaps = 0

    def run(self, frames: int) -> None:
        faults, rng = itertools.cycle(FAULTS), np.random.default_rng(0)
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        visitors: deque[zmq.Socket[bytes]] = deque()
        for step in range(STEPS):
            if step >= FIRST_FAULTY_STEP:
                self._fault(next(faults), linger_s=rng.random())
            # Three at a time, none of which ever reads.
            visitors.append(visitor := context.socket(zmq.SUB))
            visitor.rcvhwm = 10
            visitor.subscribe((b"", b"raw ", b"frame ")[step % 3])
            visitor.connect(self.daemon.endpoint)
            if len(visitors) > 3:
                visitors.popleft().close(linger=0)
            client.ask(address.parse(self.daemon.control), {"command": "status"})
            self.daemon.fresh_frame()
            while self.audit.frames < frames * (step + 1) // STEPS:
                self.daemon.until("frame")
            self._measure()
            print(f"\r{self.audit.frames} frames", end="", file=sys.stderr)
        print(file=sys.stderr)
        context.destroy(linger=0)

    def _fault(self, name: str, linger_s: float) -> None:
        """It ends at a random point of the retry cycle."""
        with self.daemon.sdk.fault(name):
            self.daemon.outage(FAULTS[name])
            time.sleep(linger_s)
        ended_s, last_seq = time.monotonic(), self.audit.last["seq"]
        self.hidden_gaps += self.daemon.fresh_frame()["seq"] <= last_seq + 1
        self.recovery_s[name].append(time.monotonic() - ended_s)

    def _measure(self) -> None:
        pids = self.daemon.process.pid, [*self.daemon.sdk.calls()][-1]
        self.usage.append(Usage(*map(memory_mb, pids), *map(descriptors, pids)))
        self.peak_mb = max(self.peak_mb, sum(memory_mb(pid, "VmHWM") for pid in pids))

    def report(self) -> list[str]:
        """Prints the figures, and returns the targets that they miss."""
        medians = {name: Usage(*np.median(self.usage[at], axis=0)) for name, at in WINDOWS.items()}
        print(f"{'':20}" + "".join(f"{name:>15}" for name in medians))
        for field, values in zip(Usage._fields, zip(*medians.values(), strict=True), strict=True):
            print(f"{field:20}" + "".join(f"{value:15.1f}" for value in values))
        print(f"peak of both: {self.peak_mb:.0f} MB")
        print(f"frames: {self.audit.frames}, of which bad: {self.audit.bad}")
        print(f"frames with the one person in their zone: {self.audit.tracked}")
        print(f"with no one, {FINDING_S} s or more into a scene: {self.audit.missed}")
        print(f"with a false track: {self.audit.false_tracks}")
        print(f"breathing rates: {self.audit.right_rates} right, {self.audit.wrong_rates} wrong")
        for name, times_s in self.recovery_s.items():
            print(f"{name:12} {len(times_s)} times, frames back within {max(times_s):.2f} s")
        growth = Usage(*(np.max([*medians.values()], axis=0) - medians["early"]))
        held = {
            f"under {MAX_MB} MB": self.peak_mb < MAX_MB,
            "flat memory": growth.daemon_mb + growth.worker_mb < MAX_GROWTH_MB,
            "flat descriptors": growth.daemon_descriptors + growth.worker_descriptors < 1,
            "no bad frame": not self.audit.bad,
            "the person tracked": self.audit.tracked and not self.audit.missed,
            "no false track": not self.audit.false_tracks,
            "their breathing rate": self.audit.right_rates > 20 * self.audit.wrong_rates,
            "a gap for each fault": not self.hidden_gaps,
            f"back in {MAX_RECOVERY_S} s": max(map(max, self.recovery_s.values())) < MAX_RECOVERY_S,
        }
        return [target for target, met in held.items() if not met]


def main() -> None:
    parser = argparse.ArgumentParser(description="Soak the daemon over the stand-in SDK.")
    parser.add_argument("--frames", type=int, default=200_000)
    parser.add_argument("--generation", choices=GENERATIONS, default="1.0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        library = build_library(Path(name, "standin.so"), options.generation)
        sdk = StandIn(Path(name), options.generation, library)
        write_signals(sdk.signals, simulate_loop(32), sweep_s=0.001, loop_s=BREATH_S)
        # Compiling leaves memory behind that no later start has, so one daemon does just that.
        with closing(Daemon(sdk, "--frames", "30")) as daemon:
            daemon.process.wait()
        with closing(Daemon(sdk, settings=ROOM)) as daemon:
            daemon.calibrate()
            daemon.on_frame = audit = Audit()
            daemon.on_tracks = audit.people
            soak = Soak(daemon, audit)
            soak.run(options.frames)
        print(f"log: {len(daemon.log.read_text().splitlines())} lines")
    if missed := soak.report():
        sys.exit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
