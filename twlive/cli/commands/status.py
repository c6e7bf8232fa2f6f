import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from twlive.cli.options import AsJson, Control, DaemonConfig, control_socket
from twlive.service.control.client import ask
from twlive.support.text import printable


def command(
    as_json: AsJson = False,
    control: Control = None,
    config: DaemonConfig = None,
) -> None:
    """Show how the running daemon is doing."""
    status = ask(control_socket(control, config), {"command": "status"}, timeout_s=5)
    if as_json:
        print(json.dumps(status))
        return
    for label, text in _rows(status):
        if text:
            print(f"{label:<12}{printable(text)}")


def _rows(status: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    yield from ((key, status.get(key)) for key in ("state", "cause", "occupancy"))
    yield "sensor", f"{status['sensor']} ({status['source']}), up {_span(status['uptime_s'])}"
    yield from (("endpoint", each) for each in status.get("endpoints", [status["endpoint"]]))
    frames = f"{status['frames']} at {status['rate_hz']:g}/s, {status['drops']} dropped"
    yield "frames", f"{frames}, {lost} unrecorded" if (lost := status.get("unrecorded")) else frames
    if trigger_ms := status.get("trigger_ms"):
        yield "trigger", f"{trigger_ms:.1f} ms"
    if latency_ms := status["latency_ms"]:
        yield "latency", f"{latency_ms:.2f} ms"
    yield "model", status["model"]
    yield "flags", ", ".join(status["flags"])
    yield from (("fault", fault) for fault in status.get("faults", ()) if fault != status["cause"])
    if room := status.get("room"):
        zones = ", ".join(zone["name"] for zone in room["zones"])
        walls = f"{len(room['walls']) or 'no'} walls"
        yield "room", f"{walls}; zones: {zones}" if zones else f"{walls}; no zones"
    if pose := status.get("pose"):
        (x_m, z_m), height_m = pose["place_m"], pose["height_m"]
        height = "" if height_m is None else f", {height_m:g} m up"
        angles = f"heading {pose['heading_deg']:g}°, tilt {pose['tilt_deg']:g}°"
        yield "pose", f"x {x_m:g} m, z {z_m:g} m{height}, {angles}"
    if entry := status.get("calibration"):
        age, left_s = _span(entry["age_s"]), entry["remaining_s"]
        when = f"{age} ago"
        if entry["phase"] in ("countdown", "measuring"):
            when = f"for {age}" if left_s is None else f"for {left_s:.0f} s more"
        yield "calibration", f"{entry['kind']}, {entry['phase']} {when}: {entry['message']}"
    yield "history", "kept" if status.get("history") else None
    yield "recording", "yes" if status["recording"] else None
    if (error := status["last_error"]) not in (None, status["cause"]):
        yield "last error", f"{_span(status['last_error_age_s'])} ago: {error}"


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
