import json
from datetime import timedelta
from typing import Any

from twlive.cli.options import AsJson, ConfigFile, Control, control_socket
from twlive.service.control.client import ask
from twlive.support.text import printable


def command(
    as_json: AsJson = False,
    control: Control = None,
    config: ConfigFile = None,
) -> None:
    """Show how the running daemon is doing."""
    status = ask(control_socket(control, config), {"command": "status"}, timeout_s=5)
    if as_json:
        print(json.dumps(status))
        return
    for label, text in _rows(status):
        if text:
            print(f"{label:<12}{printable(text)}")


def _rows(status: dict[str, Any]) -> list[tuple[str, str | None]]:
    latency_ms, trigger_ms = status["latency_ms"], status.get("trigger_ms")
    error, age_s = status["last_error"], status["last_error_age_s"]
    frames = f"{status['frames']} at {status['rate_hz']:g}/s, {status['drops']} dropped"
    if unrecorded := status.get("unrecorded"):
        frames += f", {unrecorded} unrecorded"
    return [
        ("state", status["state"]),
        ("cause", status["cause"]),
        ("occupancy", status.get("occupancy")),
        ("sensor", f"{status['sensor']} ({status['source']}), up {_span(status['uptime_s'])}"),
        *(("endpoint", endpoint) for endpoint in status.get("endpoints", [status["endpoint"]])),
        ("frames", frames),
        ("trigger", trigger_ms and f"{trigger_ms:.1f} ms"),
        ("latency", latency_ms and f"{latency_ms:.2f} ms"),
        ("model", status["model"]),
        ("flags", ", ".join(status["flags"])),
        *(("fault", fault) for fault in status.get("faults", ()) if fault != status["cause"]),
        ("room", _room(status.get("room"))),
        ("pose", _pose(status.get("pose"))),
        ("calibration", _calibration(status.get("calibration"))),
        ("history", "kept" if status.get("history") else None),
        ("recording", "yes" if status["recording"] else None),
        (
            "last error",
            f"{_span(age_s)} ago: {error}" if error not in (None, status["cause"]) else "",
        ),
    ]


def _room(room: dict[str, Any] | None) -> str | None:
    if room is None:
        return None
    zones = ", ".join(zone["name"] for zone in room["zones"])
    return f"{len(room['walls']) or 'no'} walls; " + (f"zones: {zones}" if zones else "no zones")


def _pose(pose: dict[str, Any] | None) -> str | None:
    if pose is None:
        return None
    (x_m, z_m), height_m = pose["place_m"], pose["height_m"]
    height = "" if height_m is None else f", {height_m:g} m up"
    angles = f"heading {pose['heading_deg']:g}°, tilt {pose['tilt_deg']:g}°"
    return f"x {x_m:g} m, z {z_m:g} m{height}, {angles}"


def _calibration(entry: dict[str, Any] | None) -> str | None:
    if entry is None:
        return None
    when = f"{_span(entry['age_s'])} ago"
    if entry["phase"] in ("countdown", "measuring"):
        left_s = entry["remaining_s"]
        when = f"for {_span(entry['age_s'])}" if left_s is None else f"for {left_s:.0f} s more"
    return f"{entry['kind']}, {entry['phase']} {when}: {entry['message']}"


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
