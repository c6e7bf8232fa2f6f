"""What is made of one endpoint's messages, and the terminal's drawing of it."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from tests.stream.rig import SITTER, SOFA, UNPLACED, publisher, result, until
from twlive.result import ZoneCount
from twlive.stream import unpack
from twlive.stream.messages import Origin, pack, pack_result
from twlive.viewer.colours import MIN_SCALE
from twlive.viewer.live import LiveSensors
from twlive.viewer.notices import sentence
from twlive.viewer.terminal import draw, watch_in_terminal
from twlive.viewer.watch import Watch

ORIGIN = Origin("hall", "sim")
FRAME, TRACKS = map(
    unpack, pack_result(result(tracks=(SITTER, UNPLACED)), ORIGIN, ["frame", "tracks"])
)


def status(**fields):
    return unpack(pack("status", ORIGIN.envelope(0, 0) | fields))


def watching(*messages):
    watch = Watch("ipc://hall", 0.0)
    for message in messages:
        watch.add(message, 0.0)
    return watch


@pytest.mark.parametrize(
    ("fields", "now_s", "level", "words"),
    [
        ({"state": "running"}, 0.1, "live", ""),
        ({"state": "no_background", "cause": "calibrate"}, 0.1, "live", "Calibrate."),
        ({"state": "no_sensor", "cause": "Unplugged."}, 2, "stale", "for 2 s. Unplugged."),
        ({"state": "running"}, 2, "stale", "for 2 s."),
        ({"state": "running"}, 9, "stale", "cannot be reached"),
        ({"state": "stopped"}, 0.1, "ended", "has ended"),
    ],
)
def test_the_condition_gives_the_reason(fields, now_s, level, words):
    condition = watching(FRAME, FRAME, status(**fields)).condition(now_s)
    assert condition.level == level
    assert words in condition.reason


def test_a_slow_stream_goes_stale_only_once_its_frames_are_overdue():
    watch, levels = watching(), []
    for now_s in range(32):
        watch.add(status(state="running"), now_s)
        if now_s in (0, 4, 8, 12):
            watch.add(FRAME, now_s)
        levels.append(watch.condition(now_s).level)
    assert levels == ["live"] * 23 + ["stale"] * 9


def test_a_sensor_is_live_from_its_first_image_and_a_merged_room_from_its_first_tracks():
    running = status(state="running")
    assert watching(running, TRACKS).condition(0.1).level == "starting"
    assert watching(running, TRACKS, FRAME).condition(0.1).level == "live"
    assert watching(running, replace(TRACKS, flags=("merged",))).condition(0.1).level == "live"


def test_a_calibrations_clocks_run_on_between_statuses():
    told = {"kind": "walk", "phase": "countdown", "remaining_s": 5.0, "age_s": 1.0}
    calibration = watching(status(state="running", calibration=told)).calibration(0.75)
    assert (calibration.remaining_s, calibration.age_s) == (4.25, 1.75)


@pytest.mark.parametrize("phase", ["measuring", "done"])
def test_a_calibration_has_an_outcome_though_the_daemon_stops_or_restarts(phase):
    told = {"kind": "walk", "phase": phase, "message": "Kept."}
    restarted = replace(status(state="starting"), stream="another")
    for ending in (restarted, status(state="stopped", calibration=told)):
        outcome = watching(status(state="running", calibration=told), ending).calibration(30)
        if phase == "done":
            assert (outcome.phase, outcome.message) == ("done", "Kept.")
        else:
            assert (outcome.phase, outcome.age_s) == ("refused", 30)
            assert "stopped before the calibration had ended" in outcome.message


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("no sensor answers: plug it in", "No sensor answers: plug it in."),
        ("It is whole.", "It is whole."),
        ("`twlive calibrate` was stopped", "`twlive calibrate` was stopped."),
        ("take.mcap is cut short.", "take.mcap is cut short."),
        ("twlive cannot write", "twlive cannot write."),
        ("", ""),
    ],
)
def test_a_sentence_gets_both_ends_and_names_keep_their_case(words, expected):
    assert sentence(words) == expected


def test_an_empty_room_stays_dark():
    noise = np.full((91, 37), 3.0)
    watch = watching(FRAME)
    assert watch.scale.top == 60
    watch.add(replace(FRAME, raw=noise, clean=noise, mono_ns=60 * 10**9), 60.0)
    assert watch.scale.top == MIN_SCALE


def test_odd_values_spoil_nothing_else():
    odd = np.resize(np.float32([np.nan, np.inf, -1, 3e38]), (91, 37))
    room = {"walls_m": [[0, np.inf], [1, 1]]}
    fields = {"rate_hz": np.nan, "drops": "many", "plan": room, "calibration": 3, "faults": [1]}
    watch = watching(replace(FRAME, raw=odd), status(state="x", latency_ms=2, **fields))
    watch.add(replace(watch.latest, fields={**watch.latest.fields, b"\xff": 1}), 0)
    assert watch.status.model_dump(exclude_none=True) == {"state": "x", "latency_ms": 2}
    assert "noise floor" in draw("hall", watch, 0, colour=True).plain


def test_the_terminal_draws_raw_beside_clean_upright_and_the_people_in_80_by_24():
    told = status(state="no_background", cause="run `twlive calibrate`")
    lines = draw("hall", watching(FRAME, TRACKS, told), 0, colour=False).plain.splitlines()
    assert len(lines) <= 23
    assert max(map(len, lines)) <= 80
    assert "SIMULATED" in lines[0]
    marks = {
        (row, column, char)
        for row, line in enumerate(lines[2:17])
        for column, char in enumerate(line[5:])
        if char != " "
    }
    assert marks == {(5, 24, "@"), (9, 38 + 9, "*")}
    assert lines[-4:] == [
        "Room: occupied.",
        "Person 3 is still, 2.1 m away, in sofa, at 14 breaths a minute.",
        "Person 4 is moving, 3.0 m away.",
        "Run twlive calibrate.",
    ]


@pytest.mark.parametrize(
    ("occupancy", "zones", "now_s", "line"),
    [
        ("unknown", (ZoneCount("bed", 0, False, "unknown"),), 0, "Room: unknown, bed: unknown."),
        ("clear", (ZoneCount("bed", 0, False, "clear"),), 0, "Room: clear, bed: clear."),
        ("occupied", (SOFA._replace(people=0),), 0, "Room: occupied, sofa: occupied."),
        ("clear", (ZoneCount("bed", 0, False, "clear"),), 9, "Room: unknown."),
    ],
)
def test_the_terminal_gives_the_pipelines_occupancy_while_it_holds(occupancy, zones, now_s, line):
    watch = watching(FRAME, replace(TRACKS, tracks=(), zones=zones, occupancy=occupancy))
    assert line in draw("hall", watch, now_s, colour=False).plain.splitlines()


def test_the_terminal_draws_once_more_as_it_stops(endpoint, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    stop = threading.Event()
    stop.set()
    with LiveSensors([endpoint]) as sensors:
        watch_in_terminal(sensors, stop)
    assert f"Listening for a daemon at {endpoint}." in capsys.readouterr().out


def test_a_publisher_cannot_steer_the_terminal(endpoint, monkeypatch):
    words, output, stop = "[red]\x1b]0;title\x07", io.StringIO(), threading.Event()
    console = Console(file=output, force_terminal=True, color_system="truecolor", _environ={})
    monkeypatch.setattr("twlive.viewer.terminal.Console", lambda: console)
    with (
        publisher(endpoint, sensor=words) as source,
        LiveSensors([endpoint]) as sensors,
        ThreadPoolExecutor() as pool,
    ):
        drawing = pool.submit(watch_in_terminal, sensors, stop)
        try:
            until(lambda: source.publish(result(flags=(words,))) or "▀" in output.getvalue())
        finally:
            stop.set()
        drawing.result()
    assert r"[red]\x1b]0;title" in output.getvalue()
    assert "\x1b]" not in output.getvalue()
