"""The real daemon over the stand-in SDK, as a subscriber sees it."""

import math
import signal
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from tests.hardware.daemon import Daemon
from tests.hardware.standin.sdk import FAULTS, TARGET_M
from tests.hardware.waiting import PATIENCE_S, is_running, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("generation", "faults"),
    # The generations differ only in how the SDK reports its own errors.
    [("1.0", list(FAULTS)), ("1.2", ["busy", "unplugged"])],
)
def test_each_fault_is_reported_leaves_a_gap_and_publishes_no_bad_frame(
    install, generation, faults
):
    sdk, published = install(generation), []
    with closing(Daemon(sdk, "--rate", "30")) as daemon:
        daemon.calibrate()
        daemon.on_frame = published.append
        for fault in faults:
            daemon.fresh_frame()
            with sdk.fault(fault):
                daemon.outage(FAULTS[fault])
                last = published[-1]
            assert daemon.fresh_frame()["seq"] > last["seq"] + 1, fault
        status = daemon.until("status", lambda status: status["state"] != "no_sensor")

    assert status["source"] == "walabot" and status["trigger_ms"] >= 10
    assert status["drops"] >= len(faults) and status["worker_restarts"] >= len(faults)
    assert len({frame["stream"] for frame in published}) == 1
    for before, frame in pairwise(published):
        assert frame["seq"] > before["seq"] and frame["mono_ns"] > before["mono_ns"]
        assert frame["seq"] > before["seq"] + 1 or frame["raw"] != before["raw"]
        assert np.isfinite(np.frombuffer(frame["raw"] + frame["clean"], "<f4")).all()
        place_m = [frame["targets"][0][axis] for axis in ("x_m", "y_m", "z_m")]
        assert math.dist(place_m, TARGET_M) < 0.15
    assert not any("OUT_OF_ORDER" in calls for calls in sdk.calls().values())
    assert not any(map(is_running, sdk.calls()))
    assert daemon.process.returncode == 0 and "Traceback" not in daemon.log.read_text()


def test_starts_without_a_sensor_logs_that_once_and_picks_one_up(install):
    sdk = install("1.2")
    sdk.set_fault("absent")
    with closing(Daemon(sdk, "--frames", "5")) as daemon:
        daemon.until("status", lambda status: status.get("worker_restarts", 0) >= 2)
        daemon.outage("plugdev")
        log = daemon.log.read_text()
        sdk.set_fault("")
        assert daemon.process.wait(PATIENCE_S) == 0
    assert log.count("no Walabot found") == 1 and "chatter" not in log
    assert list(sdk.calls().values())[-1][-3:] == ["Stop", "Disconnect", "Clean"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_the_worker_releases_the_sensor_however_the_daemon_ends(install, ending):
    sdk = install()
    with closing(Daemon(sdk)) as daemon:
        daemon.fresh_frame()
        daemon.process.send_signal(ending)
        ((pid, _),) = sdk.calls().items()
        wait_until(lambda: not is_running(pid), "the worker to exit")
    assert sdk.calls()[pid][-2:] == ["Stop", "Disconnect"]


@pytest.mark.parametrize("holds_gil", [False, True])
def test_a_worker_hung_in_the_library_does_not_outlive_a_killed_daemon(install, holds_gil):
    sdk = install(holds_gil=holds_gil)
    with closing(Daemon(sdk)) as daemon:
        daemon.fresh_frame()
        (pid,) = sdk.calls()
        sdk.set_fault("hung")
        wait_until(lambda: "HUNG" in sdk.calls()[pid], "the hang")
        daemon.process.kill()
        wait_until(lambda: not is_running(pid), "the worker to exit")
    wait_until(sdk.is_free, "the sensor to be free")
