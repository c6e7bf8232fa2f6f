"""The history, driven with made-up results, and read with `twlive history`."""

import csv
import json
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.hardware.waiting import wait_until
from tests.stream.rig import SITTER
from twlive.cli.commands import history
from twlive.cli.moments import moment_ns
from twlive.config.file import load_config
from twlive.config.state import claimed_folder
from twlive.errors import UserError
from twlive.result import ZoneCount
from twlive.room.events import EventFinder
from twlive.room.history import keeper
from twlive.room.history.keeper import Keeper
from twlive.room.history.minutes import Diary
from twlive.room.history.report import look_back
from twlive.room.history.store import reading, writing
from twlive.room.history.summary import Summary

HOUR_S, DAY_S = 3600, 86_400
FIRST_FORMAT = Path(__file__).parents[1] / "fixtures/history-v1.sqlite"


def unix_s(text):
    return round(datetime.fromisoformat(text).timestamp())


EVENING_S = unix_s("2026-10-24T22:00+02:00")
"""Berlin's clocks go back that night."""


def moment(mono_s, where=None, clock_s=EVENING_S, zones=("bed",), flags=()):
    """Someone is in the zone `where`, or for "" in none. With None the room is clear."""
    sleeper = SITTER._replace(zones=(where,), breaths_per_minute=13.0 if where else None)
    state = {True: "occupied", False: "clear"}
    return SimpleNamespace(
        mono_ns=round(mono_s * 1e9),
        time_ns=round(mono_s * 1e9) + clock_s * 10**9,
        flags=flags,
        events=(),
        occupancy=state[where is not None],
        tracks=() if where is None else (sleeper,),
        zones=[ZoneCount(z, int(z == where), z == where, state[z == where]) for z in zones],
    )


def night(clock_s=EVENING_S, step_s=1):
    """To bed after ten minutes, up once, ten minutes unwatched, and out before the end."""
    plan = {600: "", 630: "bed", 12_007: "", 12_020: None, 12_300: "", 12_313: "bed", 28_000: None}
    for at_s in (at_s for at_s in range(0, 8 * HOUR_S + 1, step_s) if not 20_000 < at_s < 20_600):
        yield moment(at_s, plan.get(max((s for s in plan if s <= at_s), default=0)), clock_s)


def keep(path, results):
    diary = Diary()
    with writing(path) as store:
        for count, result in enumerate(results):
            diary.add(result)
            if count % 50 == 0:
                store.write(diary.news())
        store.write(diary.news())


def spans_of(path, zone=None):
    with reading(path) as store:
        summary = Summary(store.read(*store.extent_ns()), *store.extent_ns())
    in_s = lambda time_ns: time_ns / 1e9 - EVENING_S  # noqa: E731
    return [(s.occupancy, in_s(s.start_ns), in_s(s.end_ns)) for s in summary.spans[zone]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.sqlite"


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(keeper, "WRITE_PERIOD_S", 0.01)


@pytest.fixture
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def ask(tmp_path, capsys, in_berlin):
    def run(**options):
        (tmp_path / "c.toml").write_text('state_dir = "."')
        history.command(config=tmp_path / "c.toml", **options)
        return capsys.readouterr().out

    return run


def test_a_night_is_told_to_the_second_in_local_time_across_a_change_of_clocks(path, ask):
    keep(path, night())
    assert spans_of(path, "bed") == [
        ("clear", 0, 630),
        ("occupied", 630, 12_007),
        ("clear", 12_007, 12_313),
        ("occupied", 12_313, 20_000),
        ("unknown", 20_000, 20_600),
        ("occupied", 20_600, 28_000),
        ("clear", 28_000, 28_800),
    ]
    report = ask()
    assert "from Sat 2026-10-24 22:00 CEST to Sun 2026-10-25 05:00 CET" in report
    assert "01:25:13 CEST to Sun 25 Oct 02:33:20 CET  occupied 2 h 8 min, 13 breaths" in report
    assert "02:33:20 CET to Sun 25 Oct 02:43:20 CET  unknown 10 min" in report

    told = json.loads(ask(since="2026-10-24 21:00", until="23:00", as_json=True))
    room = [span for span in told["spans"] if span["zone"] is None]
    assert [(s["occupancy"], (s["end_ns"] - s["start_ns"]) / 1e9, s["people"]) for s in room] == [
        ("unknown", HOUR_S, 0),
        ("clear", 600, 0),
        ("occupied", 3000, 1),
    ]
    assert told["places"] == [{"x_m": 0.4, "y_m": -0.2, "z_m": 2.0, "seconds": 3000}]
    assert [rate["breaths_per_minute"] for rate in told["breathing"]] == [13] * 50
    assert path.stat().st_size < 10e6 / 3 and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_night_at_a_glance_is_the_same_in_the_command_and_on_the_page(path, ask):
    keep(path, night(step_s=5))
    lines = [
        "The room: first occupied at Sat 22:10, and last at Sun 04:46. "
        "Away once, at Sun 01:20 for 5 min.",
        "Zone 'bed': first occupied at Sat 22:10, and last at Sun 04:46. "
        "Away once, at Sun 01:20 for 5 min.",
        "Usually 13 breaths a minute.",
        "Not watched for 10 min.",
    ]
    assert ask().splitlines()[2:6] == lines
    window_ns = EVENING_S * 10**9, (EVENING_S + 8 * HOUR_S) * 10**9
    assert look_back(path, *window_ns, "Europe/Berlin")["glance"] == lines
    assert "first occupied at 05:10" in look_back(path, *window_ns, "Asia/Tokyo")["glance"][0]
    assert look_back(path, *window_ns, "../nowhere")["glance"] == lines


def test_a_span_that_crosses_the_windows_edge_keeps_its_true_ends(path, in_berlin):
    keep(path, night(step_s=5))
    page = look_back(path, *((EVENING_S + hours * HOUR_S) * 10**9 for hours in (2, 3)), None)
    span = page["spans"][0]
    ends_s = [span[f"{end}_ns"] / 1e9 - EVENING_S for end in ("began", "start", "end", "ended")]
    assert ends_s == [600, 2 * HOUR_S, 3 * HOUR_S, 12_020]
    assert "first occupied at Sat 22:10" in page["glance"][0]


@pytest.mark.parametrize(("ago_s", "last"), [(150, "occupied"), (900, "unknown")])
def test_the_future_has_no_spans_and_a_running_daemons_last_span_goes_on(path, ago_s, last):
    now_s = round(time.time())
    keep(path, (moment(at_s, "", now_s - ago_s) for at_s in range(100)))
    page = look_back(path, (now_s - HOUR_S) * 10**9, (now_s + HOUR_S) * 10**9, None)
    span = [span for span in page["spans"] if span["zone"] is None][-1]
    assert (span["occupancy"], span["ended_ns"]) == (last, None)
    assert span["end_ns"] == page["until_ns"] <= time.time_ns()


def test_two_runs_people_are_told_apart_though_their_ids_begin_again(path, ask):
    for began_s in (0, 130):
        keep(path, (moment(at_s, "bed", EVENING_S + began_s) for at_s in range(100)))
    rates = json.loads(ask(as_json=True))["breathing"]
    assert [(rate["id"], rate["person"]) for rate in rates] == [(3, 1), (3, 1), (3, 2), (3, 2)]


def test_postures_and_events_are_stored_with_the_clips_that_still_exist(path, ask):
    (clip := path.with_name("fall.mcap")).touch()
    plan = {0: "lying", 100: "on_floor", 150: None, 160: "on_floor", 400: "standing"}
    with closing(Keeper(path, days=1)) as kept:
        finder = EventFinder()
        for at_s in range(411):
            result = moment(at_s, "bed" if at_s < 100 else "rug")
            posture = plan[max(s for s in plan if s <= at_s)]
            result.tracks = (result.tracks[0]._replace(posture=posture),)
            result.events = finder.process(result.tracks)
            kept.add(result, clip if at_s else path.with_name("deleted.mcap"))
    stored = json.loads(ask(as_json=True))
    in_s = lambda time_ns: time_ns / 1e9 - EVENING_S  # noqa: E731
    assert [
        (each["posture"], each["zones"], in_s(each["start_ns"]), in_s(each["end_ns"]))
        for each in stored["postures"]
    ] == [
        ("lying", ["bed"], 0, 100),
        ("on_floor", ["rug"], 100, 150),
        ("on_floor", ["rug"], 160, 400),
        ("standing", ["rug"], 400, 410),
    ]
    assert [(in_s(e["time_ns"]), e["kind"], e["zone"], e["clip"]) for e in stored["events"]] == [
        (0, "arrival", None, None),
        (0, "arrival", "bed", None),
        (100, "exit", "bed", str(clip)),
        (100, "arrival", "rug", str(clip)),
        (100, "on_floor", None, str(clip)),
        (100, "on_floor", "rug", str(clip)),
    ]
    assert "Someone was on the floor once, at 22:01 for 5 min." in ask()
    assert f"22:01:40  The room: on floor  {clip}" in ask()


def test_a_clock_that_was_ahead_does_not_hide_the_last_day(path, ask):
    keep(path, map(moment, range(9)))
    keep(path, (moment(at_s, None, EVENING_S + 9999 * DAY_S) for at_s in range(9)))
    assert "from Sat 2026-10-24 22:00" in ask()


@pytest.mark.parametrize("damage", ["[" * 99_999, "7", "[[1]]"], ids=len)
def test_a_damaged_row_is_named(path, ask, damage):
    keep(path, map(moment, range(9)))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE minutes SET changes = ?", [damage])
    with pytest.raises(UserError, match="is damaged"):
        ask()


@pytest.mark.parametrize("wrong_s", [-5 * HOUR_S, 90])
def test_when_the_clock_is_set_the_watch_moves_to_where_it_belongs(path, wrong_s):
    clocks_s = [EVENING_S + wrong_s] * 150 + [EVENING_S] * 151
    keep(path, (moment(t, "" if t >= 100 else None, at) for t, at in enumerate(clocks_s)))
    assert spans_of(path) == [("clear", 0, 100), ("occupied", 100, 300)]


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("", None, [("occupied", 0, 200), ("clear", 200, 230)]),
        (None, "", [("clear", 0, 130), ("occupied", 130, 230)]),
    ],
)
def test_after_a_restart_with_the_clock_behind_neither_run_hides_the_others_person(
    path, earlier, later, expected
):
    keep(path, (moment(at_s, earlier) for at_s in range(201)))
    keep(path, (moment(at_s, later, EVENING_S + 130) for at_s in range(101)))
    assert spans_of(path) == expected


def test_a_zone_is_unknown_before_it_is_drawn_and_after_and_so_are_untimed_frames(path):
    zones = lambda at_s: ("bed",) if 70 <= at_s < 130 else ()  # noqa: E731
    flags = lambda at_s: ("no_time",) if 150 < at_s < 153 else ()  # noqa: E731
    keep(path, (moment(t, zones=zones(t), flags=flags(t)) for t in range(201)))
    assert spans_of(path, "bed") == [("unknown", 0, 70), ("clear", 70, 130), ("unknown", 130, 200)]
    assert spans_of(path) == [("clear", 0, 150), ("unknown", 150, 153), ("clear", 153, 200)]


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(path, ask):
    name = "=1+1;@Küche\x1b[2J"
    keep(path, (moment(at_s, name, zones=(name,)) for at_s in range(31)))
    table = ask(as_csv=True)
    row = list(csv.DictReader(table.removeprefix("\ufeff").splitlines()))[1]
    assert json.loads(row["zone"]) == [name] and ";" not in table
    assert (row["start"], row["seconds"]) == ("2026-10-24 22:00:00+02:00", "30.0")
    assert "\x1b" not in ask()


def test_a_real_sensors_history_comes_before_a_newer_simulation(path, ask):
    with pytest.raises(UserError, match="no history in"):
        ask()
    keep(path.with_name("history-sim.sqlite"), map(moment, range(9)))
    assert ask().startswith("The simulator")
    keep(path, map(moment, range(9)))
    path.with_name("history-sim.sqlite").touch()
    assert ask().startswith("The sensor") and ask(source="sim").startswith("The simulator")


def test_each_sensor_is_given_its_own_history(tmp_path, capsys):
    for name, where in ("hall", None), ("bedroom", "bed"), ("attic", None):
        (tmp_path / f"{name}.toml").write_text(f'state_dir = "."\nname = "{name}"')
        if name != "attic":
            with claimed_folder(load_config(tmp_path / f"{name}.toml")) as folder:
                keep(folder / "history.sqlite", (moment(at_s, where) for at_s in range(9)))
    for name, state in ("hall", "clear"), ("bedroom", "occupied"):
        history.command(config=tmp_path / f"{name}.toml", as_json=True)
        assert json.loads(capsys.readouterr().out)["spans"][0]["occupancy"] == state
    with pytest.raises(UserError, match="no history in"):
        history.command(config=tmp_path / "attic.toml")


def run(path, *stretches, days=2, step_s=600):
    """One run of a daemon, whose clock is set between (seconds, seconds ahead) stretches."""
    with closing(Keeper(path, days)) as kept:
        mono_s = 0
        for length_s, ahead_s in stretches:
            for at_s in range(mono_s, mono_s + length_s, step_s):
                kept.add(moment(at_s, None, EVENING_S + ahead_s))
            mono_s += length_s


def visit_the_attic(path, ahead_s=0):
    keep(path, (moment(at_s, "attic", EVENING_S + ahead_s, ["attic"]) for at_s in range(99)))


def remembers_the_attic(path):
    return any(b"attic" in file.read_bytes() for file in path.parent.iterdir())


@pytest.mark.parametrize("wrong_s", [12, 20 * HOUR_S])
def test_a_clock_that_is_ahead_erases_nothing(path, wrong_s):
    visit_the_attic(path)
    run(path, (wrong_s, 365 * DAY_S))
    assert remembers_the_attic(path)


def test_a_clock_that_takes_a_long_watch_ahead_with_it_erases_nothing(path):
    visit_the_attic(path)
    with closing(Keeper(path, days=2)) as kept:
        for at_s in range(0, 25 * HOUR_S, 5):
            kept.add(moment(at_s, None, EVENING_S + 100, zones=()))
        kept.add(moment(25 * HOUR_S, None, EVENING_S + 30 * DAY_S))
    assert remembers_the_attic(path)


@pytest.mark.parametrize("ahead_s", [0, 365 * DAY_S, -365 * DAY_S])
def test_a_minute_is_erased_without_trace_once_the_days_have_passed_whatever_its_date(
    path, ahead_s
):
    run(path, (1, -100))
    visit_the_attic(path, ahead_s)
    run(path, (47 * HOUR_S, 100))
    assert remembers_the_attic(path)
    run(path, (2 * HOUR_S, 47 * HOUR_S))
    assert not remembers_the_attic(path)
    assert spans_of(path)[0][1] <= HOUR_S


def test_days_with_the_daemon_stopped_count_once_the_clock_has_held_for_a_day(path):
    visit_the_attic(path)
    run(path, (13 * HOUR_S, 30 * DAY_S), days=14)
    assert remembers_the_attic(path)
    run(path, (13 * HOUR_S, 31 * DAY_S), days=14)
    assert not remembers_the_attic(path)


def test_days_with_the_sensor_away_count_and_the_running_daemon_leaves_no_trace(path, quick):
    visit_the_attic(path)
    with closing(Keeper(path, days=0.1 / DAY_S)):
        wait_until(lambda: b"attic" not in path.read_bytes(), "the minutes to be erased")


def test_the_one_file_holds_everything_and_is_made_again_if_deleted(path, quick):
    def copy_reaches(end_s):
        with suppress(UserError, FileNotFoundError, TypeError):  # nothing is written yet
            return spans_of(Path(shutil.copy(path, path.with_name("copy"))))[-1][2] == end_s

    with closing(Keeper(path, days=1)) as kept:
        for first_s in (0, 100):
            for at_s in range(first_s, first_s + 100):
                kept.add(moment(at_s, ""))
            wait_until(partial(copy_reaches, first_s + 99), "a copy with every minute")
            path.unlink()


def test_another_programs_database_is_left_alone(path, ask):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE commands (line TEXT)")
    before = path.read_bytes()
    with closing(Keeper(path, days=1)) as kept:
        kept.add(moment(0))
    assert "another program's" in kept.fault and path.read_bytes() == before
    with pytest.raises(UserError, match="another program's"):
        ask()


def test_a_full_disk_is_a_fault_that_loses_nothing_once_it_is_fixed(path, quick, monkeypatch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(Keeper(path, days=36_500)) as kept:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        try:
            monkeypatch.setattr(keeper.log, "disabled", True)  # the test's log is a file too
            for at_s in range(201):
                kept.add(moment(at_s, ""))
            wait_until(lambda: kept.fault, "a fault")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        wait_until(lambda: not kept.fault, "the fault to end")
    assert spans_of(path) == [("occupied", 0, 200)]


def test_what_was_written_outlasts_a_kill(path):
    script = f"""if True:
        import os, pathlib
        from twlive.room.history.store import Minute, writing
        with writing(pathlib.Path({str(path)!r})) as store:
            changes = '[[null,[[0,"occupied",1]]]]'
            store.write([Minute(1, {EVENING_S} * 10**9, 0, 10**10, changes, "[]", "[]")])
            os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert spans_of(path) == [("occupied", 0, 10)]


def test_a_damaged_or_newer_file_is_named_and_left_alone(path, ask):
    path.write_bytes(b"not a database" * 99)
    with closing(Keeper(path, days=1)) as kept:
        wait_until(lambda: kept.fault, "a fault")
    assert "is damaged" in kept.fault and path.read_bytes() == b"not a database" * 99
    path.unlink()
    keep(path, [])
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="Upgrade twlive"):
        ask()


def test_the_first_format_opens_whole_and_is_carried_on(path, ask):
    """Half a minute of the simulator, as the daemon wrote it."""
    shutil.copy(FIRST_FORMAT, path)
    report, before = ask(), json.loads(ask(as_json=True))
    assert "09:00:18 to 09:00:46  occupied 28 s, 14 breaths a minute" in report
    assert "Zone 'chair': occupied 25 s, unknown 5 s" in report
    run(path, (9, 400 * DAY_S), step_s=1)
    assert json.loads(ask(as_json=True, until=str(before["until_ns"]))) == before


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_history_opens_where_nothing_can_be_written(is_upgraded):
    """Root may write anywhere, so the reader gives that up."""
    script = """if True:
        import os, pathlib, sys
        from twlive.room.history.store import reading
        os.getuid() or os.setuid(65534)
        with reading(pathlib.Path(sys.argv[1])) as store:
            assert store.read(*store.extent_ns())"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(FIRST_FORMAT, folder))
        if is_upgraded:
            keep(path, [])
        path.chmod(0o444)
        path.parent.chmod(0o555)
        subprocess.run([sys.executable, "-c", script, path], check=True)


NOW_NS = unix_s("2026-10-25T08:00+01:00") * 10**9


@pytest.mark.parametrize(
    ("texts", "meant"),
    [
        (["22:00", "10 PM", "yesterday 22:00", "Sat 10pm", "11h", "11 hours ago"], "24T20:00"),
        (["2026-10-24 22:00", "2026-10-24T22:00", "2026-10-24T20:00:00Z"], "24T20:00"),
        ([str(EVENING_S), f"@{EVENING_S}", str(EVENING_S * 10**9)], "24T20:00"),
        (["today", "sunday", "2026-10-25", "12am"], "24T22:00"),
        (["7:30", "30min", "30 minutes ago", "0.5h"], "25T06:30"),
    ],
)
def test_times_are_read_as_people_type_them(in_berlin, texts, meant):
    for text in texts:
        assert moment_ns(text, NOW_NS, None) == unix_s(f"2026-10-{meant}Z") * 10**9, text


@pytest.mark.parametrize("text", ["", "7", "25:00", "noonish", "2026-13-01", "9999-01-01", "1e99h"])
def test_anything_else_is_no_time(text):
    with pytest.raises(UserError, match="is not a time"):
        moment_ns(text, NOW_NS, None)
