"""Raw beside clean in a terminal of 80 by 24, for SSH and machines without a browser."""

import threading
import time

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from twlive.result import IMAGE_SHAPE, Track
from twlive.stream import FrameMessage, TracksMessage
from twlive.support.arrays import Ints, Reals
from twlive.support.text import printable
from twlive.viewer.colours import PALETTE, levels
from twlive.viewer.live import LiveSensors
from twlive.viewer.watch import Watch

ROWS = 15
"""Lines of text to an image. Each holds two pixels, and the lines left over are for people."""
REFRESH_S = 0.1
LOG_REFRESH_S = 2.0
"""Into a pipe or a file, pictures follow one another."""

_LEVELS = 64
_COLOURS = [f"#{PALETTE[i * 255 // (_LEVELS - 1)].tobytes().hex()}" for i in range(_LEVELS)]
_RAMP = " .:-=+*#%@"
_SOURCES = {"sim": "SIMULATED", "replay": "REPLAY"}
_ELEVATION_LABELS = {0: "+90°", ROWS // 2: "0°", ROWS - 1: "-90°"}
_WIDTH = IMAGE_SHAPE[1]
_ALARMS = ("stale", "missing")


def watch_in_terminal(sensors: LiveSensors, stop: threading.Event) -> None:
    """Draw on stdout until `stop`, one sensor under another."""
    console = Console()
    in_place = console.is_terminal and not console.is_dumb_terminal
    colour = console.color_system in ("256", "truecolor") and not console.no_color
    due_s = time.monotonic() + (0 if in_place else LOG_REFRESH_S / 2)
    with Live(console=console, auto_refresh=False) as live:
        is_last = False
        while not is_last:
            # The last round always draws, or a short stream could pass between two pictures.
            is_last = stop.wait(REFRESH_S)
            sensors.poll()
            if (now_s := time.monotonic()) < due_s and not is_last:
                continue
            view = Text("\n").join(
                draw(sensors.label(endpoint), watch, now_s, colour)
                for endpoint, watch in sensors.watches.items()
            )
            if in_place:
                live.update(view, refresh=True)
            else:
                console.print(view)
                due_s = now_s + LOG_REFRESH_S


def draw(label: str, watch: Watch, now_s: float, colour: bool) -> Text:
    level, reason = condition = watch.condition(now_s)
    figures = watch.figures(now_s)
    text = Text()
    if badge := _SOURCES.get(watch.source or ""):
        text.append(f" {badge} ", "bold black on yellow").append(" ")
    text.append(printable(label), "bold")
    for key, unit in (("rate_hz", "frames/s"), ("latency_ms", "ms")):
        if (value := figures.get(key)) is not None:
            text.append(f"  {value:.1f} {unit}")
    if frame := watch.frame:
        text.append(f"  {printable(' '.join(frame.flags))}", "yellow")
        if "range_only" not in frame.flags:
            _draw_images(text, frame, watch.scale.top, colour)
    if watch.people:
        occupancy = _occupancy(watch.people) if condition.is_current else "Room: unknown."
        for line in (occupancy, *map(_describe, watch.people.tracks)):
            text.append(f"\n{printable(line)}")
    for notice in filter(None, dict.fromkeys([reason, *watch.faults(now_s)])):
        style = "red" if level in _ALARMS else "yellow"
        text.append("\n")
        for place, part in enumerate(printable(notice).split("`")):
            text.append(part, f"bold {style}" if place % 2 else style)
    return text


def _draw_images(text: Text, frame: FrameMessage, top: float, colour: bool) -> None:
    text.append(f"\n     {'raw':^{_WIDTH}} {'clean':^{_WIDTH}}\n", "bold")
    images = [_shrunk(image, top) for image in (frame.raw, frame.clean)]
    for row in range(ROWS):
        text.append(f"{_ELEVATION_LABELS.get(row, ''):>4}", "dim")
        for image in images:
            text.append(" ")
            _paint(text, image[2 * row], image[2 * row + 1], colour)
        text.append("\n")
    text.append("    " + f" -90°{'0°':^{_WIDTH - 8}}+90°" * 2 + "\n", "dim").append("     0 ")
    ramp = np.arange(0, _LEVELS, 3)
    _paint(text, ramp, ramp, colour)
    text.append(f" {top:g} × noise floor")
    if frame.targets:
        text.append(f"   target at x {frame.targets[0].x_m:+.1f}, z {frame.targets[0].z_m:.1f} m")


def _occupancy(people: TracksMessage) -> str:
    zones = (f"{zone.name}: {zone.occupancy}" for zone in people.zones)
    return ", ".join([f"Room: {people.occupancy}", *zones]) + "."


def _describe(track: Track) -> str:
    parts = [f"Person {track.id} is {track.activity}", f"{track.range_m:.1f} m away"]
    if track.posture:
        parts.append(track.posture.replace("on_", "on the "))
    if track.zones:
        parts.append(f"in {' and '.join(track.zones)}")
    if track.breaths_per_minute is not None:
        parts.append(f"at {track.breaths_per_minute:.0f} breaths a minute")
    return ", ".join(parts) + "."


def _shrunk(image: Reals, top: float) -> Ints:
    """(2 * ROWS, 37). Each pixel is the peak of the rows that it covers, so no spot is lost."""
    starts = np.arange(2 * ROWS) * len(image) // (2 * ROWS)
    peaks = np.maximum.reduceat(levels(image, top), starts)
    return np.asarray(peaks // (len(PALETTE) // _LEVELS), int)


def _paint(text: Text, upper: Ints, lower: Ints, colour: bool) -> None:
    for above, below in zip(upper.tolist(), lower.tolist(), strict=True):
        if colour:
            text.append("▀", f"{_COLOURS[above]} on {_COLOURS[below]}")
        else:
            text.append(_RAMP[max(above, below) * len(_RAMP) // _LEVELS])
