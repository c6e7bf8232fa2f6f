"""What reviewing a long take costs, beside a short one: `python -m tools.benchmarks.viewer`.

It writes a simulated take of an hour, 3 GB, to a temporary folder, and opens it in Chromium.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import typer
from playwright.sync_api import Page, expect, sync_playwright

from twlive.calibration.state import Calibration
from twlive.files.recording.writer import write_recording
from twlive.pipeline import Chain, Setup
from twlive.sensor.frame import Frame
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.viewer.review.spool import spool_folder

TWLIVE = Path(sys.executable).with_name("twlive")
RATE_HZ = 20
SCENE_S = 60
"""Of the demo, which is then repeated."""
SEEKS = (0.9, 0.55, 0.8, 0.6, 0.95)
"""As shares of the timeline."""
PATIENCE_MS = 3_600_000


def review(page: Page, take: Path) -> str:
    started_s = time.perf_counter()
    command = [str(TWLIVE), "view", str(take), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            assert viewer.stdout
            page.goto(viewer.stdout.readline().strip())
            expect(page.locator("#level")).to_have_text("Paused")
            first = spent(started_s, viewer.pid)
            expect(page.locator("#progress")).to_be_hidden()
            whole = spent(started_s, viewer.pid)
            seek_ms = 1e3 * statistics.median(seek_s(page, share) for share in SEEKS)
            return (
                f"first frame after {first}, all after {whole}, "
                f"a seek in {seek_ms:.0f} ms, peak memory {peak_mb(viewer.pid):.0f} MB, "
                f"spool {spool_mb(viewer.pid):.0f} MB"
            )
        finally:
            viewer.terminate()


def spent(started_s: float, pid: int) -> str:
    """The processor time too, because on a busy machine the clock says little."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    processor_s = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return f"{time.perf_counter() - started_s:.1f} s ({processor_s:.1f} s of processor time)"


def seek_s(page: Page, share: float) -> float:
    track, shown = page.locator("#track").bounding_box(), page.text_content("#frame-number")
    assert track
    started_s = time.perf_counter()
    page.mouse.click(track["x"] + share * track["width"], track["y"] + track["height"] / 2)
    page.wait_for_function(
        "shown => document.getElementById('frame-number').textContent !== shown", arg=shown
    )
    return time.perf_counter() - started_s


def peak_mb(pid: int) -> float:
    (peak_kib,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak_kib) * 1024 / 1e6


def spool_mb(pid: int) -> float:
    size = 0
    for file in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            name = str(file.readlink())
            if name.startswith(spool_folder()) and name.endswith("(deleted)"):
                size += file.stat().st_size
    return size / 1e6


def main(minutes: int = 60) -> None:
    radar = Radar(demo_scene())
    setup = Setup(radar.sensor, Calibration(radar.background()))
    tones = [radar.tones(seq / RATE_HZ) for seq in range(SCENE_S * RATE_HZ)]
    Chain(setup)  # so that the viewer finds its kernels compiled

    def events(frames: int) -> Iterator[Setup | Frame]:
        yield setup
        for seq in range(frames):
            mono_ns = seq * 10**9 // RATE_HZ
            yield Frame(seq, mono_ns, mono_ns, tones[seq % len(tones)])

    expect.set_options(timeout=PATIENCE_MS)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for length in (1, minutes):
            take = Path(folder, f"{length}.mcap")
            write_recording(take, events(length * 60 * RATE_HZ), "benchmark")
            with browser.new_page() as page:
                print(f"{length:3} min: {review(page, take)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
