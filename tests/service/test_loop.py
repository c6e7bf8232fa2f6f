import logging
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from tests.hardware.waiting import wait_until
from tests.service.rig import Puppet, frames_of, serving
from twlive.calibration.state import Calibration
from twlive.pipeline import Setup
from twlive.service.health import Journal
from twlive.service.loop import Loop
from twlive.service.processor import Processor
from twlive.simulation.bodies import Person
from twlive.sources.protocol import Outage
from twlive.sources.sim import SimSource
from twlive.stream import StatusMessage
from twlive.stream.publisher import Publisher


@pytest.mark.slow
def test_status_keeps_coming_with_the_cause_while_the_sensor_is_away(daemon, puppet, caplog):
    with daemon.listening() as messages:
        puppet.present = False
        for _ in range(50):
            puppet.script.put(Outage("no Walabot found. Plug it in."))

        def away():
            return [m for m in messages if isinstance(m, StatusMessage) and m.state == "no_sensor"]

        wait_until(lambda: len(away()) >= 3, "three status messages")
    last = away()[-1].fields
    assert last["cause"] == last["last_error"] == "no Walabot found. Plug it in."
    assert last["rate_hz"] == 0
    assert caplog.text.count("no Walabot found") == 1

    puppet.present = True
    daemon.wait_for(state="no_background")
    assert daemon.status()["drops"] > 0


def test_a_bad_frame_leaves_a_gap_and_spoils_nothing(daemon, puppet):
    puppet.bodies = (Person(((-1.0, 2.0), (1.0, 2.0))),)
    with daemon.listening() as messages:
        wait_until(lambda: frames_of(messages), "a frame")
        puppet.spoil.put(lambda tones: tones * np.nan)
        puppet.spoil.put(lambda tones: tones[:, :50])
        daemon.wait_for(drops=2)
        later = puppet.seq + 10
        wait_until(lambda: frames_of(messages)[-1].seq > later, "later frames")
    frames = frames_of(messages)
    assert np.diff([frame.seq for frame in frames]).max() >= 2
    assert all(np.isfinite(frame.raw).all() for frame in frames)
    assert any(frame.targets for frame in frames[-5:])
    assert "dropped frame" in daemon.status()["last_error"]


def test_nothing_but_bad_frames_is_an_outage(daemon, puppet):
    for _ in range(100_000):
        puppet.spoil.put(lambda tones: tones * np.nan)
    daemon.wait_for(state="no_sensor")
    assert "NaN" in daemon.status()["cause"]


def test_bad_frames_are_the_cause_again_once_the_sensor_is_back(daemon, puppet):
    for _ in range(100_000):
        puppet.spoil.put(lambda tones: tones * np.nan)
    daemon.wait_for(state="no_sensor")
    puppet.present = False
    puppet.script.put(Outage("unplugged."))
    daemon.wait_for(cause="unplugged.")
    puppet.present = True
    wait_until(lambda: "NaN" in daemon.status()["cause"], "the bad frames to be named")


def test_a_background_that_is_unlike_the_signals_is_reported(folder):
    puppet = Puppet()
    puppet.script.put(Setup(puppet.radar.sensor, Calibration(2 * puppet.radar.background())))
    with serving(puppet, folder) as daemon:
        daemon.wait_for(state="room_changed")
        assert "background_mismatch" in daemon.status()["flags"]


def test_the_simulator_is_never_faster_than_its_rate(folder):
    source = SimSource(rate_hz=50)
    with Publisher(f"ipc://{folder}/pub", sensor="hall", source="sim") as publisher:
        started_s = time.monotonic()
        assert Loop(source, publisher, Processor(), threading.Event()).run(26) == 26
    assert time.monotonic() - started_s >= 0.5


def test_blas_keeps_to_one_thread_while_frames_flow(puppet, folder):
    pools = []
    puppet.spoil.put(lambda tones: pools.extend(threadpool_info()) or tones)
    publisher = Publisher(f"ipc://{folder}/pub", sensor="hall", source="sim")
    with publisher:
        Loop(puppet, publisher, Processor(), threading.Event()).run(1)
    assert {pool["num_threads"] for pool in pools} == {1}


def test_a_fault_that_repeats_each_second_fills_no_journal(caplog):
    journal = Journal()
    for second in range(86_400):
        journal.say(logging.WARNING, f"dropped frame {second}", second)
    assert 24 < len(caplog.records) < 36
    assert journal.say(logging.WARNING, "something else", 86_400)
