"""What the daemon adds to the pipeline, and how soon it starts, answers and stops.

Run `python -m tools.benchmarks.service` on a quiet machine, once the kernels are cached.
"""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from twlive.config.settings import Config
from twlive.pipeline import Chain, Setup
from twlive.sensor.frame import Frame
from twlive.service.loop import Loop
from twlive.service.processor import Processor
from twlive.sources.protocol import End, Event, SourceKind
from twlive.sources.sim import SimSource
from twlive.sources.site import Site
from twlive.stream import Subscriber
from twlive.stream.publisher import Publisher

TWLIVE = Path(sys.executable).with_name("twlive")
RUNS = 5
FRAMES = 6000
PERIOD_NS = 50_000_000

# Any program that loads a cached kernel pays for this much of numba.
_NUMBA_ALONE = """
import os
from numba.core.registry import cpu_target
cpu_target.target_context.refresh()
os._exit(0)
"""


class Canned:
    """Ready-made frames, and the processor time that the loop took over them."""

    kind: SourceKind = "sim"

    def __init__(self, setup: Setup, frames: list[Frame]) -> None:
        self.spent_s = 0.0
        self._events = self._timed(setup, frames)

    def _timed(self, setup: Setup, frames: list[Frame]) -> Iterator[Event]:
        yield setup
        started_s = time.thread_time()
        yield from frames
        self.spent_s = time.thread_time() - started_s
        yield End()

    def read(self, timeout_s: float) -> Event:
        return next(self._events)

    def status(self) -> dict[str, float]:
        return {}

    def close(self) -> None:
        pass


def frame_costs_s(endpoint: str) -> tuple[float, float]:
    """A frame's processor time in a bare `for` loop, and in the daemon's. Best of RUNS."""
    source = SimSource(rate_hz=1e6)
    setup, *events = (source.read(1) for _ in range(101))
    assert isinstance(setup, Setup)
    distinct = [event for event in events if isinstance(event, Frame)]
    frames = [
        replace(distinct[seq % len(distinct)], seq=seq, mono_ns=seq * PERIOD_NS)
        for seq in range(FRAMES)
    ]
    bare_s, looped_s = [], []
    with Publisher(endpoint, sensor="bench", source="sim") as publisher, threadpool_limits(1):
        for _ in range(RUNS):
            pipeline, started_s = Chain(setup), time.thread_time()
            for frame in frames:
                publisher.publish(pipeline.process(frame))
            bare_s.append(time.thread_time() - started_s)
            canned, processor = Canned(setup, frames), Processor(site=Site(Config(source="sim")))
            Loop(canned, publisher, processor, threading.Event()).run()
            looped_s.append(canned.spent_s)
    return min(bare_s) / FRAMES, min(looped_s) / FRAMES


def life_cycle_s(folder: str) -> dict[str, float]:
    endpoint, control = f"ipc://{folder}/pub", ("--control", f"ipc://{folder}/control")
    command = [str(TWLIVE), "run", "--source", "sim", "--endpoint", endpoint, *control]
    with Subscriber(endpoint, timeout_s=120) as subscriber:
        started_s = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
            try:
                next(iter(subscriber))
                first_frame_s = time.perf_counter() - started_s
                status_s = _command_s(str(TWLIVE), "status", *control)
            finally:
                started_s = time.perf_counter()
                daemon.terminate()
        stop_s = time.perf_counter() - started_s
    return {
        "start to first frame at a subscriber": first_frame_s,
        "  Python and numba alone": _command_s(sys.executable, "-c", _NUMBA_ALONE),
        "twlive status": status_s,
        "SIGTERM to exit": stop_s,
    }


def _command_s(*command: str) -> float:
    started_s = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started_s


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        bare_s, looped_s = frame_costs_s(f"ipc://{folder}/pub")
        runs = [life_cycle_s(folder) for _ in range(RUNS)]
    print(
        f"a frame in a bare loop: {1e6 * bare_s:.0f} µs; in the daemon's: {1e6 * looped_s:.0f} µs"
    )
    for name in runs[0]:
        print(f"{name}: {statistics.median(run[name] for run in runs):.2f} s")


if __name__ == "__main__":
    main()
