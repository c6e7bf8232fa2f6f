"""The benchmark's second half: real processes, with this one as the subscriber."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from twlive.calibration.state import Calibration
from twlive.files.importers.capture import write_capture
from twlive.pipeline import Chain, Setup
from twlive.ranging.tones import ToneExtractor, to_signals
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame
from twlive.stream import Subscriber
from twlive.stream.publisher import Publisher
from twlive.support.arrays import Complexes

_RECEIVED = 4000


def end_to_end(sensor: SensorDescription, tones: Complexes, room: Complexes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture, endpoint = Path(folder, "short.npz"), f"ipc://{folder}/frames"
        write_capture(capture, sensor, tones, np.arange(len(tones)) / 20, room)
        starts_s = []
        for _ in range(5):
            with _replaying(capture, endpoint) as (subscriber, _, started_s):
                next(iter(subscriber))
                starts_s.append(time.perf_counter() - started_s)
        with _replaying(capture, endpoint) as (subscriber, pid, _):
            stamps_s = [
                time.perf_counter() for _ in zip(range(_RECEIVED), subscriber, strict=False)
            ]
            peak_kb = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        each_ms = 1e3 * (stamps_s[-1] - stamps_s[100]) / (_RECEIVED - 101)
        delays_ms = _delays_ms(Setup(sensor, Calibration(room)), tones, endpoint)
    print(
        f"twlive-replay --speed max --loop, on one core: {1e3 / each_ms:.0f} frames/s received\n"
        f"start to first frame: {np.median(starts_s):.2f} s\n"
        f"peak resident memory: {peak_kb / 1024:.0f} MB\n"
        f"samples in hand to subscriber, at 50 frames/s: median {np.median(delays_ms):.2f} ms, "
        f"99th percentile {np.percentile(delays_ms, 99):.2f} ms"
    )


@contextmanager
def _replaying(capture: Path, endpoint: str) -> Iterator[tuple[Subscriber, int, float]]:
    replay = Path(sys.executable).with_name("twlive-replay")
    command = [str(replay), str(capture), "--speed", "max", "--loop", "--endpoint", endpoint]
    with Subscriber(endpoint, timeout_s=120) as subscriber:
        started_s = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
            try:
                yield subscriber, process.pid, started_s
            finally:
                process.terminate()


def _delays_ms(setup: Setup, tones: Complexes, endpoint: str) -> list[float]:
    sender = get_context("spawn").Process(target=_send, args=(setup, tones, endpoint))
    with Subscriber(endpoint, timeout_s=120) as subscriber:
        sender.start()
        frames = zip(range(520), subscriber, strict=False)
        delays_ms = [(time.monotonic_ns() - frame.mono_ns) / 1e6 for _, frame in frames]
    sender.terminate()
    return delays_ms[20:]


def _send(setup: Setup, tones: Complexes, endpoint: str) -> None:
    extract, pipeline = ToneExtractor(setup.sensor), Chain(setup)
    with Publisher(endpoint, sensor="bench", source="sim") as publisher:
        for seq in range(3000):
            time.sleep(0.02)
            signals = to_signals(setup.sensor, tones[seq % len(tones)])
            in_hand_ns = time.monotonic_ns()
            publisher.publish(pipeline.process(Frame(seq, 0, in_hand_ns, extract(signals))))
