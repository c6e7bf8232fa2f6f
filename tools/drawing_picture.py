"""Photograph a room being drawn, for the README: `python -m tools.drawing_picture`."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from playwright.sync_api import Page, sync_playwright

TWLIVE = Path(sys.executable).with_name("twlive")
PATIENCE_MS = 600_000
BREATHS_MS = 24_000
"""For the breathing trace to fill its plot."""
PHONE_PX = 375, 760


def main(output: Path = Path("docs/images/drawing.png"), phone: Path | None = None) -> None:
    """On the simulator, exclude the fan and draw a desk. `--phone` also takes a phone's view."""
    with (
        tempfile.TemporaryDirectory() as folder,
        _simulator(Path(folder)) as address,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 1100, "height": 760}, device_scale_factor=1.4)
        page.set_default_timeout(PATIENCE_MS)
        page.goto(address)
        page.locator("#people").get_by_text("breaths a minute").wait_for()
        page.wait_for_timeout(BREATHS_MS)
        page.get_by_role("button", name="Draw").click()
        _draw(page, "Exclude an area", "fan", (0.25, 0.65), (0.95, 1.35))
        _draw(page, "Add a zone", "desk", (0.7, 2.6), (1.8, 3.7))
        page.locator("#zones").get_by_text("desk").wait_for()
        page.screenshot(path=output)
        if phone:
            page.set_viewport_size({"width": PHONE_PX[0], "height": PHONE_PX[1]})
            page.screenshot(path=phone, full_page=True)
    print(output)


@contextmanager
def _simulator(folder: Path) -> Iterator[str]:
    """Gives the page's address. What is drawn stays in `folder`."""
    config, endpoint = folder / "config.toml", f"ipc://{folder}/stream"
    config.write_text('name = "study"\nsource = "sim"\nrate_hz = 10\nstate_dir = "."')
    run = [str(TWLIVE), "run", "--config", str(config), "--endpoint", endpoint]
    view = [str(TWLIVE), "view", "--port", "0", "--endpoint", endpoint]
    with subprocess.Popen(run) as daemon, subprocess.Popen(view, stdout=subprocess.PIPE) as viewer:
        try:
            assert viewer.stdout
            yield viewer.stdout.readline().decode().strip()
        finally:
            daemon.terminate()
            viewer.terminate()


def _draw(page: Page, tool: str, name: str, *corners_m: tuple[float, float]) -> None:
    pixel = """async (place_m) => {
        const { plot } = await import("./static/plan.js");
        const box = plot.area.getBoundingClientRect(), [left, top] = plot.at(...place_m);
        return [box.x + (box.width * left) / 100, box.y + (box.height * top) / 100];
    }"""
    page.get_by_text(tool).click()
    for corner_m, press in zip(corners_m, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(*page.evaluate(pixel, list(corner_m)))
        press()
    page.get_by_label("Name").fill(name)
    page.keyboard.press("Enter")
    page.get_by_text("Saved, and in force.").wait_for()


if __name__ == "__main__":
    typer.run(main)
