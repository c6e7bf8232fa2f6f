"""The worker and its supervisor, over the stand-in SDK."""

import os
import signal
import sys
import sysconfig
import time
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from tests.hardware.standin.sdk import SHUFFLED, simulate, write_signals
from tests.hardware.waiting import PATIENCE_S, is_running, wait_until
from twlive.errors import UserError
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.sources.protocol import Outage
from twlive.sources.walabot import source as supervisor
from twlive.sources.walabot.launch import Launch
from twlive.sources.walabot.source import WalabotSource


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(supervisor, "RETRY_S", 0.2)
    monkeypatch.setattr(supervisor, "BAD_FRAMES_S", 0.2)


def events_until(source, kind, words=""):
    events, end_s = [], time.monotonic() + PATIENCE_S
    while not (
        events and isinstance(events[-1], kind) and words in getattr(events[-1], "cause", "")
    ):
        assert time.monotonic() < end_s, [e for e in events if isinstance(e, Outage)][-1:]
        if event := source.read(0.1):
            events.append(event)
    return events


def frames(source, count):
    return [events_until(source, Frame)[-1] for _ in range(count)]


def served_index(frame, served):
    errors = np.abs(served - frame.tones).max(axis=(1, 2)) / np.abs(served).max()
    assert errors.min() < 1e-5
    return int(errors.argmin())


def test_gives_the_sensors_description_and_then_each_triggers_tones(sdk, served, caplog):
    with closing(WalabotSource(Launch())) as source:
        begun_ns, begun_mono_ns = time.time_ns(), time.monotonic_ns()
        setup, first = events_until(source, Frame)
        taken = [first, *frames(source, 15)]
        status = source.status()
    assert setup.sensor == SHUFFLED
    assert [frame.seq for frame in taken] == list(range(16))
    steps = np.diff([served_index(frame, served) for frame in taken]) % len(served)
    assert set(steps) == {1}
    assert begun_ns < first.time_ns < taken[-1].time_ns < time.time_ns()
    assert begun_mono_ns < first.mono_ns < taken[-1].mono_ns < time.monotonic_ns()
    assert 10 <= status["trigger_ms"] <= status["trigger_max_ms"]
    assert "slower" not in caplog.text


def test_follows_each_generations_call_sequence(sdk):
    with closing(WalabotSource(Launch())) as source:
        frames(source, 1)
    session = ["ConnectAny", "SetProfile(0x20000)", "SetDynamicImageFilter(0)", "Start"]
    session += ["Stop", "Disconnect"]
    expected = {"1.0": ["SetSettingsFolder", *session], "1.2": ["Initialize", *session, "Clean"]}
    assert list(sdk.calls().values()) == [expected[sdk.generation]]


def test_the_next_trigger_is_under_way_while_the_caller_works(install):
    sdk = install()
    sdk.set_fault("counted")
    with closing(WalabotSource(Launch())) as source:
        frames(source, 1)
        (pid,) = sdk.calls()
        # One frame described the sensor, one was returned, and the third needs no `read`.
        wait_until(lambda: sdk.calls()[pid].count("Trigger") == 3, "the overlapping trigger")


def test_the_rate_caps_the_triggers_themselves(install):
    sdk = install()
    sdk.set_fault("counted")
    with closing(WalabotSource(Launch(), rate_hz=10)) as source:
        begun_s = time.monotonic()
        taken = frames(source, 5)
    (calls,) = sdk.calls().values()
    assert calls.count("Trigger") <= 1 + 10 * (time.monotonic() - begun_s)
    assert [frame.seq for frame in taken] == list(range(5))


def test_a_worker_waiting_for_a_slow_rate_still_releases_the_sensor(install):
    sdk = install()
    with closing(WalabotSource(Launch(), rate_hz=0.01)) as source:
        events_until(source, Setup)
    assert next(iter(sdk.calls().values()))[-2:] == ["Stop", "Disconnect"]


def test_signals_come_from_the_c_buffers_of_the_copy_that_the_binding_drives(
    install, libraries, served
):
    sdk = install("1.2")
    with sdk.binding.open("a") as binding:
        binding.write(f"del GetSignal\nother_sdk = ctypes.CDLL({str(libraries['1.0'])!r})\n")
    with closing(WalabotSource(Launch())) as source:
        served_index(*frames(source, 1), served)


def test_a_named_binding_and_library_need_no_search_path(install, served, tmp_path, monkeypatch):
    sdk = install()
    monkeypatch.delenv("PYTHONPATH")
    copy = tmp_path / "other.so"
    copy.write_bytes(sdk.library.read_bytes())
    with closing(WalabotSource(Launch(binding=sdk.binding, library=copy))) as source:
        served_index(*frames(source, 1), served)
        mapped = Path(f"/proc/{next(iter(sdk.calls()))}/maps").read_text()
    assert str(copy) in mapped and str(sdk.library) not in mapped


PURE_PYTHON = """
import array, collections, pathlib
PROF_SENSOR, FILTER_TYPE_NONE = 0x20000, 0
Pair = collections.namedtuple("Pair", "txAntenna rxAntenna")
_pairs = [Pair(*pair) for pair in {pairs}]
_rows = array.array("d", pathlib.Path({path!r}).read_bytes()[20 + 8 * 40 :])
_triggers = []
Init = SetSettingsFolder = ConnectAny = SetProfile = SetDynamicImageFilter = print
Start = Stop = Disconnect = print
def GetAntennaPairs(): return _pairs
def Trigger():
    _triggers.append(1)
    if (crash := pathlib.Path(__file__ + ".crash")).exists():
        crash.unlink()
        raise RuntimeError
def GetSignal(pair):
    start = 8192 * (1 + len(_triggers) % 7 * 40 + _pairs.index(pair))
    return list(_rows[start : start + 8192]), list(_rows[:8192])
"""


def test_a_binding_with_no_c_library_works_and_is_mentioned_once(install, served, caplog):
    sdk = install()
    sdk.binding.write_text(PURE_PYTHON.format(pairs=SHUFFLED.pairs, path=str(sdk.signals)))
    with closing(WalabotSource(Launch())) as source:
        assert served_index(*frames(source, 1), served) == 2
        (sdk.folder / "WalabotAPI.py.crash").touch()
        events_until(source, Outage)
        served_index(*frames(source, 1), served)
    assert caplog.text.count("much slower") == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [("one_short", "cut short, to 8191"), ("null", "cut short, to 0"), ("absent", "unplugged")],
)
def test_a_fault_in_mid_stream_leaves_a_gap_and_only_true_frames(install, served, fault, words):
    sdk = install("1.2")
    with closing(WalabotSource(Launch())) as source:
        events = events_until(source, Frame)
        with sdk.fault(fault):
            events += events_until(source, Outage, words)
        events += events_until(source, Frame)
    taken = [event for event in events if isinstance(event, Frame)]
    assert all(served_index(frame, served) >= 0 for frame in taken)
    assert taken[-1].seq > taken[-2].seq + 1
    assert all(a.mono_ns < b.mono_ns for a, b in pairwise(taken))
    assert sum(isinstance(event, Setup) for event in events) == 1


@pytest.mark.parametrize(
    ("generation", "fault", "words"),
    [
        ("1.0", "frozen", "frozen"),
        ("1.0", "short", "cut short"),
        ("1.0", "nan", "NaN"),
        ("1.0", "unlisted", "code 0x60000"),
        ("1.2", "internal", "1.0.35"),
    ],
)
@pytest.mark.slow
def test_a_fault_from_the_start_gives_no_frame_until_it_ends(
    install, served, generation, fault, words
):
    sdk = install(generation)
    with closing(WalabotSource(Launch())) as source:
        with sdk.fault(fault):
            events = events_until(source, Outage, words) + events_until(source, Outage, words)
        assert not any(isinstance(event, Frame) for event in events)
        served_index(*frames(source, 1), served)


def test_a_hang_in_the_very_first_connection_ends_long_before_a_slow_one_would(
    install, monkeypatch
):
    monkeypatch.setattr(supervisor, "IDLE_S", 0.5)
    monkeypatch.setattr(supervisor, "FIRST_CONNECT_S", 10 * PATIENCE_S)
    sdk = install()
    with closing(WalabotSource(Launch())) as source:
        with sdk.fault("hung_connecting"):
            events_until(source, Outage, "hung in connecting")
        frames(source, 1)
    assert not any(map(is_running, sdk.calls()))


def test_a_connection_that_is_slow_but_at_work_is_left_to_finish(install, monkeypatch):
    monkeypatch.setattr(supervisor, "IDLE_S", 0.6)
    sdk = install()
    with sdk.binding.open("a") as binding:
        binding.write("import time\n_connect = ConnectAny\ndef ConnectAny():\n")
        binding.write(
            "    end = time.time() + 1.2\n    while time.time() < end: pass\n    _connect()"
        )
    with closing(WalabotSource(Launch())) as source:
        assert [type(event) for event in events_until(source, Frame)] == [Setup, Frame]


def test_idle_connections_get_three_seconds_but_a_board_that_needs_more_is_not_locked_out():
    source, limits_s = WalabotSource(Launch()), []
    both = source._connecting, source._idling
    for _ in range(9):
        limits_s.append(min(patience.limit_s for patience in both))
        for patience in both:
            patience.ran_out() if limits_s[-1] < 10 else patience.finished(10)
    assert limits_s == [3] * 7 + [30, 20]


def test_a_board_whose_first_trigger_is_slow_is_not_locked_out(install, monkeypatch):
    monkeypatch.setattr(supervisor, "FRAME_S", 0.1)
    sdk = install()
    with sdk.binding.open("a") as binding:
        binding.write("import time\n_waits, _trigger = [0.4], Trigger\n")
        binding.write("def Trigger(): time.sleep(_waits.pop() if _waits else 0); _trigger()\n")
    with closing(WalabotSource(Launch())) as source:
        events = events_until(source, Frame)
    assert [type(event) for event in events[:4]] == [Outage, Outage, Outage, Setup]


def test_a_worker_told_to_stop_releases_the_sensor_and_is_replaced(install):
    sdk = install()
    with closing(WalabotSource(Launch())) as source:
        frames(source, 1)
        (pid,) = sdk.calls()
        os.kill(pid, signal.SIGTERM)
        events_until(source, Outage, "worker ended")
        frames(source, 1)
        assert source.status()["worker_restarts"] == 1
    assert sdk.calls()[pid][-2:] == ["Stop", "Disconnect"]


def test_a_suspended_worker_is_killed_and_replaced(install):
    sdk = install()
    with closing(WalabotSource(Launch())) as source:
        frames(source, 1)
        (pid,) = sdk.calls()
        os.kill(pid, signal.SIGSTOP)
        events_until(source, Outage, "hung in a trigger")
        frames(source, 1)
        assert not is_running(pid)


def test_another_board_gets_a_new_setup(install):
    sdk = install()
    other = replace(SHUFFLED, pairs=SHUFFLED.pairs[::-1])
    with closing(WalabotSource(Launch())) as source:
        frames(source, 1)
        with sdk.fault("absent"):
            events_until(source, Outage)
            write_signals(sdk.signals, simulate(2, sensor=other), other)
        assert events_until(source, Setup)[-1].sensor == other


def test_a_profile_with_a_shorter_record_is_no_fault(install):
    sdk = install()
    narrow = replace(SHUFFLED, samples=4096, rate_hz=51.2e9)
    write_signals(sdk.signals, simulate(2, sensor=narrow), narrow)
    with closing(WalabotSource(Launch(profile="sensor_narrow"))) as source:
        assert events_until(source, Frame)[0].sensor == narrow
    assert "SetProfile(0x20001)" in next(iter(sdk.calls().values()))


def test_a_few_pairs_give_frames_too(install):
    sdk = install()
    few = replace(SHUFFLED, pairs=SHUFFLED.pairs[:12])
    write_signals(sdk.signals, simulate(2, sensor=few), few)
    with closing(WalabotSource(Launch())) as source:
        setup, frame = events_until(source, Frame)
    assert (setup.sensor, frame.tones.shape) == (few, (12, 137))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x7fELF\x01\x01\x01" + bytes(2000), "differ in word size"),
        (b"not a library", "cannot load the SDK's library"),
    ],
    ids=["32-bit", "text"],
)
def test_a_library_that_cannot_load_is_explained(install, tmp_path, content, words):
    install()
    (tmp_path / "lib.so").write_bytes(content)
    with closing(WalabotSource(Launch(library=tmp_path / "lib.so"))) as source:
        assert words in events_until(source, Outage)[-1].cause


@pytest.mark.parametrize(
    ("script", "words"),
    [("#!/bin/sh\necho 'no libm here' >&2; exit 3", "no libm here"), ("\0", "cannot run")],
    ids=["fails", "foreign"],
)
def test_a_broken_interpreter_is_explained(tmp_path, script, words):
    python = tmp_path / "python"
    python.write_text(script)
    python.chmod(0o755)
    with closing(WalabotSource(Launch(python=str(python)))) as source:
        assert words in events_until(source, Outage)[-1].cause


@pytest.mark.parametrize("key", ["python", "library", "binding"])
def test_a_mistake_in_the_config_is_refused_by_its_key(tmp_path, key):
    with pytest.raises(UserError, match=f"walabot.{key} is"):
        Launch(**{key: str(tmp_path / "missing")})


def test_another_interpreter_gets_the_users_search_path_but_not_ours(
    install, tmp_path, monkeypatch
):
    sdk = install()
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\necho "$PYTHONPATH" >"$0.path"\n{os.path.realpath(sys.executable)} "$@"\n'
    )
    python.chmod(0o755)
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    monkeypatch.setenv("PYTHONPATH", f"{sysconfig.get_path('stdlib')}:{sdk.folder}")
    with closing(WalabotSource(Launch(python=str(python)))) as source:
        frames(source, 1)
    assert (tmp_path / "python.path").read_text() == f"{sdk.folder}\n"


def test_it_needs_no_memfd_create_in_python(install, served, monkeypatch):
    install()
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with closing(WalabotSource(Launch())) as source:
        served_index(*frames(source, 1), served)


def test_a_sweep_inside_get_signal_is_timed(install):
    install().set_fault("late_sweep")
    with closing(WalabotSource(Launch())) as source:
        frames(source, 3)
        status = source.status()
    assert 40 <= status["get_signal_ms"] <= status["get_signal_max_ms"]


@pytest.mark.parametrize(("fault", "words"), [("bad_pair", "antenna pair"), ("log", "its log")])
def test_a_bad_pair_and_an_unwritable_log_are_not_blamed_on_the_cable(sdk, fault, words):
    sdk.set_fault(fault)
    if fault == "log":
        (sdk.folder / "logs").symlink_to("nowhere")
    with closing(WalabotSource(Launch())) as source:
        cause = events_until(source, Outage)[-1].cause
    assert words in cause.partition(" (")[0]
    assert "cable" not in cause and "plug" not in cause
    if sdk.generation == "1.0":
        assert f"code {'0xF0000' if fault == 'log' else '0x7'}, extended 0xBEEF" in cause


NEW_GLIBC = """
_init = Init
def Init(*path):
    if {refuses} or os.environ["GLIBC_TUNABLES"] != "glibc.malloc.check=0:glibc.rtld.execstack=2":
        raise OSError("lib.so: cannot enable executable stack as shared object requires")
    _init(*path)
"""


@pytest.mark.parametrize("refuses", [False, True])
def test_the_worker_alone_gets_an_executable_stack_if_the_library_needs_one(
    install, monkeypatch, refuses
):
    sdk = install()
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.check=0")
    with sdk.binding.open("a") as binding:
        binding.write(NEW_GLIBC.format(refuses=refuses))
    with closing(WalabotSource(Launch())) as source:
        (event,) = events_until(source, (Setup, Outage))
    assert "libc6" in event.cause if refuses else event.sensor == SHUFFLED
    assert os.environ["GLIBC_TUNABLES"] == "glibc.malloc.check=0"
