"""What reading, replaying and exporting cost: `python -m tools.benchmarks.files`.

It writes about 2 GB of simulated takes to a temporary folder, and reads them from the page cache.
"""

import logging
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from twlive.calibration.state import Calibration
from twlive.files.importers.capture import write_capture
from twlive.files.recording.writer import write_recording
from twlive.files.take import open_take
from twlive.pipeline import Chain, Setup
from twlive.ranging.tones import to_signals
from twlive.sensor.frame import Frame
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.sources.file import FileSource
from twlive.support.arrays import Complexes

RATE_HZ = 20
DISTINCT_FRAMES = 40

# The peak that wait4 reports would include this large process, from before the child's exec.
_REPLAY_WITH_PEAK = """
import atexit, pathlib, re
from twlive.cli.replay import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", status.read_text())[1]))
main()
"""


def best_s(work: Callable[[], object], repeats: int = 3) -> float:
    times_s = []
    for _ in range(repeats):
        started_s = time.process_time()
        work()
        times_s.append(time.process_time() - started_s)
    return min(times_s)


def events(setup: Setup, tones: Complexes, frames: int) -> Iterator[Setup | Frame]:
    yield setup
    for seq in range(frames):
        mono_ns = seq * 10**9 // RATE_HZ
        yield Frame(seq, mono_ns, mono_ns, tones[seq % len(tones)])


def export_memory(folder: Path, setup: Setup, tones: Complexes) -> None:
    print("Export to .npz by twlive-replay")
    for minutes in (1, 10):
        path = folder / f"{minutes}.mcap"
        write_recording(path, events(setup, tones, minutes * 60 * RATE_HZ), "benchmark")
        command = [sys.executable, "-c", _REPLAY_WITH_PEAK, str(path), "--export", f"{path}.npz"]
        started_s = time.perf_counter()
        peak_kib = int(subprocess.run(command, capture_output=True, check=True).stdout)
        print(
            f"  {minutes:2} min, {path.stat().st_size / 1e6:3.0f} MB: peak memory "
            f"{peak_kib * 1024 / 1e6:.1f} MB, in {time.perf_counter() - started_s:.1f} s"
        )


def reading(folder: Path, setup: Setup, tones: Complexes) -> None:
    sensor, background = setup.sensor, setup.calibration.background
    write_capture(folder / "short.npz", sensor, tones, background=background)
    write_capture(folder / "long.npz", sensor, np.tile(tones, (10, 1, 1)), background=background)
    signals = to_signals(sensor, tones)
    np.savez(folder / "double.npz", signals=signals, pairs=sensor.pairs, time_s=sensor.time_s)
    header = ",".join(["time", *(f"tx={tx} rx={rx}" for tx, rx in sensor.pairs)])
    (folder / "csv").mkdir()
    for index, frame in enumerate(signals[:8]):
        table = np.column_stack([sensor.time_s, frame.T])
        np.savetxt(folder / "csv" / f"{index}.csv", table, "%.17g", ",", header=header, comments="")

    def read_all(path: Path) -> None:
        deque(open_take(path).events(), maxlen=0)

    print("Reading alone: opening to the first frame, and the whole file by the frame")
    for label, name in {
        "recording, 1 min": "1.mcap",
        "recording, 10 min": "10.mcap",
        "capture file, float32, 40 frames": "short.npz",
        "capture file, float32, 400 frames": "long.npz",
        "capture file, float64, 40 frames": "double.npz",
        "wide CSVs, 8 frames": "csv",
    }.items():
        path = folder / name
        first_ms = 1e3 * best_s(partial(FileSource, path))
        frame_ms = 1e3 * best_s(partial(read_all, path)) / open_take(path).frames
        print(f"  {label:34}{first_ms:7.1f} ms {frame_ms:8.3f} ms")
    index_s = best_s(lambda: open_take(folder / "10.mcap").timeline)
    print(f"Indexing the 10 min recording, for `info` or --start: {1e3 * index_s:.0f} ms")


def looping(path: Path, setup: Setup) -> None:
    source, pipeline = FileSource(path, speed=None, loop=True), Chain(setup)
    frames = [event for event in islice(source.events, 1001) if isinstance(event, Frame)]
    read_s = best_s(lambda: [source.read(0) for _ in frames])
    process_s = best_s(lambda: deque(map(pipeline.process, frames), maxlen=0))
    print("Each further frame of a looped 40-frame capture file")
    print(f"  reading {1e3 * read_s:.1f} µs, beside the pipeline's {1e3 * process_s:.0f} µs")


def main() -> None:
    logging.disable()  # the files without times would each say so
    radar = Radar(demo_scene(), seed=1)
    setup = Setup(radar.sensor, Calibration(radar.background()))
    tones = np.array([radar.tones(index / RATE_HZ) for index in range(DISTINCT_FRAMES)])
    Chain(setup)  # fills numba's cache, so that the first export does not compile
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export_memory(folder, setup, tones)
        reading(folder, setup, tones)
        looping(folder / "short.npz", setup)


if __name__ == "__main__":
    main()
