"""The installed commands, as processes."""

import os
import signal
import socket
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from tests.hardware.waiting import PATIENCE_S, wait_until
from tests.service.rig import Handle, process, refusal, twlive
from twlive.calibration import file
from twlive.calibration.state import Calibration
from twlive.files.importers.capture import write_capture
from twlive.files.take import open_take
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.stream import Subscriber

pytestmark = pytest.mark.slow


def sockets(handle):
    return "--endpoint", handle.endpoint, "--control", f"ipc://{handle.control}"


def ends_well(child, number):
    child.send_signal(number)
    _, errors = child.communicate(timeout=PATIENCE_S)
    assert (child.returncode, "Traceback" in errors) == (0, False), errors


def test_two_simulators_run_side_by_side_and_ignore_a_real_sensors_state(folder):
    stored = folder / "twlive" / f"calibration-{file.sensor_key(WALABOT_PRO)}.json"
    stored.parent.mkdir()
    wrong = Calibration(Radar(demo_scene(), seed=9).background())
    stored.write_bytes(file.dumps(file.SavedCalibration(WALABOT_PRO, wrong)))
    first, second = f"ipc://{folder}/a", f"ipc://{folder}/b"
    with (
        process("run", "--source", "sim", "--endpoint", first) as one,
        process("run", "--source", "sim", "--endpoint", second) as two,
    ):
        for endpoint in (first, second):
            with Subscriber(endpoint, timeout_s=PATIENCE_S) as subscriber:
                frame = next(iter(subscriber))
            assert frame.source == "sim"
            assert not {"no_background", "background_mismatch"} & set(frame.flags)
            assert any(1.5 < target.z_m < 3.5 for target in frame.targets)
        assert "2 daemons are running" in refusal(twlive("status"))
        ends_well(one, signal.SIGTERM)
        assert second in twlive("status").stdout
        ends_well(two, signal.SIGINT)
    assert list(folder.rglob("*.sock")) == []
    assert list(stored.parent.rglob("calibration*")) == [stored]


def test_a_file_is_a_source_and_frames_ends_the_run(folder):
    radar = Radar(demo_scene())
    tones = [radar.tones(0.05 * index) for index in range(6)]
    write_capture(folder / "in.npz", radar.sensor, np.array(tones))
    flags = "--source", folder / "in.npz", "--record", folder / "out.mcap", "--frames", 4
    outcome = twlive("run", *flags, *sockets(Handle(folder)))
    assert (outcome.returncode, outcome.stdout) == (0, "")
    assert open_take(folder / "out.mcap").frames == 4


def test_a_taken_port_and_a_mistyped_source_each_get_one_message(folder):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        taken = f"tcp://127.0.0.1:{holder.getsockname()[1]}"
        assert "in use" in refusal(twlive("run", "--source", "sim", "--endpoint", taken))
    outcome = twlive("run", "--source", "simm", "--record", folder / "t", *sockets(Handle(folder)))
    assert "walabot, sim or a file" in refusal(outcome)
    assert [path.name for path in folder.rglob("*") if not path.is_dir()] == ["owner-replay.json"]


def has_begun_its_imports(child):
    """numba is the slowest of them."""
    return "libllvmlite" in Path(f"/proc/{child.pid}/maps").read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_the_imports_ends_it_well(folder, number):
    with process("run", "--source", "sim", *sockets(Handle(folder))) as child:
        wait_until(lambda: has_begun_its_imports(child), "the imports")
        ends_well(child, number)


def without_a_sensor(folder):
    (folder / "WalabotAPI.py").write_text("raise ImportError('a broken binding')")
    (folder / "c.toml").write_text("[walabot]\nbinding = 'WalabotAPI.py'")
    return "run", "--config", folder / "c.toml", *sockets(Handle(folder))


@pytest.fixture
def manager(folder, monkeypatch):
    """Stands where systemd listens."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))
        manager.settimeout(PATIENCE_S)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        yield manager


def test_compiling_holds_up_neither_status_nor_a_signal(folder, manager):
    cold = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    with process(*without_a_sensor(folder), env=cold) as child:
        assert b"STATUS=starting" in manager.recv(4096)
        assert Handle(folder).status()["state"] == "starting"
        ends_well(child, signal.SIGTERM)
    while (message := manager.recv(4096)) != b"STOPPING=1":
        assert message != b"READY=1", "it went on compiling"
    assert not Handle(folder).control.exists()


def test_systemd_hears_ready_and_the_watchdog_with_no_sensor(folder, manager):
    with process(*without_a_sensor(folder)) as child:
        while manager.recv(4096) != b"READY=1":
            pass
        assert Handle(folder).status()["frames"] == 0
        while b"STATUS=no_sensor" not in (message := manager.recv(4096)):
            pass
        assert b"WATCHDOG=1" in message
        assert b"a broken binding" in message
        ends_well(child, signal.SIGTERM)


def test_the_demo_draws_a_person_with_no_terminal(folder):
    outcome = twlive("demo", "--endpoint", f"ipc://{folder}/pub", "--frames", 40)
    assert outcome.returncode == 0
    assert "SIMULATED" in outcome.stdout
    assert "target at" in outcome.stdout


def test_the_demo_opens_a_browser_where_there_is_one(folder):
    browser = folder / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {folder}/draft && mv {folder}/draft {folder}/url\n')
    browser.chmod(0o700)
    environment = {**os.environ, "BROWSER": str(browser)}
    with process("demo", "--endpoint", f"ipc://{folder}/pub", env=environment) as child:
        wait_until((folder / "url").exists, "the browser")
        with build_opener(ProxyHandler({})).open((folder / "url").read_text().strip()) as page:
            assert b'id="waterfall"' in page.read()
        ends_well(child, signal.SIGINT)
