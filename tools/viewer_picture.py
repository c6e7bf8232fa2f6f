"""Photograph the viewer on the demo, for the README: `python -m tools.viewer_picture`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import typer
from playwright.sync_api import sync_playwright

TWLIVE = Path(sys.executable).with_name("twlive")
PATIENCE_MS = 600_000
FRAME = 580
"""By now there are a few breaths to see, and the walk is still in the waterfall."""


def main(
    output: Path = Path("docs/images/viewer.png"),
    width: int = 1366,
    height: int = 720,
    scale: float = 1.4,
) -> None:
    """Run `twlive demo`, and take the page once the person sits and has a breathing rate."""
    # It opens no browser of its own, and leaves the usual port alone.
    command = [str(TWLIVE), "demo", "--terminal", "--endpoint", "tcp://127.0.0.1:*"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
        subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as demo,
    ):
        try:
            assert demo.stderr
            addresses = (re.search(r"http://\S+", line) for line in demo.stderr)
            page = browser.new_page(
                viewport={"width": width, "height": height}, device_scale_factor=scale
            )
            page.goto(next(filter(None, addresses))[0])
            page.wait_for_function(
                "frame => +document.getElementById('seq').textContent >= frame",
                arg=FRAME,
                timeout=PATIENCE_MS,
            )
            page.get_by_text("breaths a minute").filter(visible=True).wait_for(timeout=PATIENCE_MS)
            page.screenshot(path=output, full_page=True)
        finally:
            demo.terminate()
    print(output)


if __name__ == "__main__":
    typer.run(main)
