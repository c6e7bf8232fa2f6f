"""Each way in, on a small take and on one a hundred times longer, beside the chain's own cost."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

from twlive.files.importers.capture import write_capture
from twlive.files.recording.writer import write_recording
from twlive.pipeline import Chain, Setup
from twlive.sensor.frame import Frame
from twlive.simulation import Take
from twlive.training.report import markdown_table

BIN = Path(sys.executable).parent
_PERIOD_NS = 50_000_000
_PROCESS = "import sys, twlive\nfor _ in twlive.process(sys.argv[1]): pass"


def _commands(folder: Path, frames: int) -> dict[str, list[object]]:
    take, stream = folder / "take.mcap", ("--endpoint", f"ipc://{folder}/frames")
    daemon = "run", "--source", "sim", "--rate", 1e6, "--control", f"ipc://{folder}/control"
    replay = BIN / "twlive-replay", take
    exports = ("npz", "csv", "mcap", "gif", "png")
    return {
        "`twlive --help`": [BIN / "twlive", "--help"],
        "`twlive info`": [BIN / "twlive", "info", take],
        "`twlive import`": [
            BIN / "twlive",
            "import",
            folder / "take.npz",
            "-o",
            folder / "in.mcap",
        ],
        "`twlive.process`": [sys.executable, "-c", _PROCESS, take],
        "the daemon, simulating": [BIN / "twlive", *daemon, *stream, "--frames", frames],
        "replay": [*replay, "--speed", "max", *stream],
        **{f"export to .{end}": [*replay, "--export", folder / f"out.{end}"] for end in exports},
    }


def _run_s(command: list[object]) -> float:
    started_s = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed: {done.stderr}")
    return time.perf_counter() - started_s


def _review_s(take: Path) -> float:
    """Until the page shows the first frame."""
    command = [BIN / "twlive", "view", take, "--port", "0"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started_s = time.perf_counter()
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as viewer:
            try:
                assert viewer.stdout
                page.goto(viewer.stdout.readline().strip())
                expect(page.locator("#level")).to_have_text("Paused", timeout=120_000)
                return time.perf_counter() - started_s
            finally:
                viewer.terminate()


def _chain_s(events: Iterator[Setup | Frame]) -> float:
    setup, *frames = events
    assert isinstance(setup, Setup)
    chain, started_s = Chain(setup), time.perf_counter()
    for frame in frames:
        assert isinstance(frame, Frame)
        chain.process(frame)
    return time.perf_counter() - started_s


def _times_s(take: Take, frames: int) -> dict[str, float]:
    """The take goes to and fro, so that it can be of any length and nobody jumps."""
    tones = [frame.tones for frame in take.frames()]
    tones += tones[::-1]

    def events() -> Iterator[Setup | Frame]:
        yield take.setup()
        for seq in range(frames):
            yield Frame(seq, seq * _PERIOD_NS, seq * _PERIOD_NS, tones[seq % len(tones)])

    with tempfile.TemporaryDirectory() as name:
        folder, stamps_s = Path(name), np.arange(frames) * _PERIOD_NS / 1e9
        write_recording(folder / "take.mcap", events(), "benchmark")
        looped = np.array(tones)[np.arange(frames) % len(tones)]
        write_capture(folder / "take.npz", take.hardware.sensor, looped, stamps_s, take.background)
        times_s = {"the chain alone": _chain_s(events())}
        times_s |= {way: _run_s(command) for way, command in _commands(folder, frames).items()}
        return times_s | {"opening a review": _review_s(folder / "take.mcap")}


def ways_in(take: Take, small: int, factor: int) -> str:
    few, many = _times_s(take, small), _times_s(take, small * factor)
    each_ms = {way: 1e3 * (many[way] - few[way]) / (small * (factor - 1)) for way in few}
    rows = [["way in", f"{small} frames, s", f"{small * factor} frames, s", "ms a frame"]]
    rows += [[way, f"{few[way]:.2f}", f"{many[way]:.2f}", f"{each_ms[way]:.2f}"] for way in few]
    return markdown_table(rows)
