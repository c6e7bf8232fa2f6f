"""Users' stages that misbehave, in a chain and in the daemon."""

import json
import threading
from dataclasses import replace

import numpy as np
import pytest

import twlive
from tests.hardware.waiting import PATIENCE_S, wait_until
from tests.service.rig import Handle, Puppet, process, serving
from tests.service.rig import twlive as command
from tests.stream.rig import SITTER
from twlive.service import loop
from twlive.simulation import Person, Scene, simulate
from twlive.stream import Subscriber, unpack
from twlive.stream.messages import Origin, pack_result

TAKE = simulate(Scene((Person(route_m=((0.5, 2.0),)),)), seconds=0.25)
CHANGES = {
    "numpy": {
        "id": np.int64(3),
        "x_m": np.float32(0.5),
        "plan_m": np.array([2.5, 1.75]),
        "zones": np.array(["sofa"]),
    },
    "nan": {"x_m": np.nan},
    "infinite": {"plan_m": (0.0, np.inf)},
    "short": {"plan_m": np.zeros(1)},
    "word": {"activity": "dancing"},
    "huge": {"id": 2**70},
}
MAY_GO_ON = threading.Event()


class Stage:
    def __init__(self, change=None):
        self.change = change

    def reset(self):
        pass


class Inventing(Stage):
    def process(self, result):
        if result.seq != 2:
            return result
        return replace(result, tracks=[SITTER._replace(**CHANGES[self.change])])


class Scribbling(Stage):
    """Overwrites every array that it is given, and returns them as they were."""

    def process(self, given):
        kept = {n: getattr(given, n) for n in given.__match_args__}
        for name, array in kept.items():
            if isinstance(array, np.ndarray):
                kept[name] = array.copy()
                array[:] = 0
        return type(given)(**kept)


MAPS = {
    "large": {"a": "x" * 5000},
    "long": {"a": np.zeros(257, int)},
    "odd": {"a": Stage},
    "key": {1: 2},
}


class Publishing(Stage):
    def process(self, frame):
        self.published = MAPS.get(self.change, {"seq": np.int64(frame.seq), "two": np.ones(2)})
        return frame


class Waiting(Stage):
    def process(self, result):
        MAY_GO_ON.wait(PATIENCE_S)
        return replace(result, occupancy="occupied")


def results(tmp_path, name, on, change=""):
    (config := tmp_path / "c.toml").write_text(
        f'[[stages]]\nclass = "{__name__}:{name}"\non = "{on}"\nsettings.change = "{change}"'
    )
    run = twlive.process(TAKE, config=config)
    return {result.seq: result for result in run}, run.faults


def test_numpys_values_are_published_as_plain_ones(tmp_path):
    made, _ = results(tmp_path, "Inventing", "result", "numpy")
    (message,) = pack_result(made[2], Origin("hall", "sim"), ["tracks"])
    assert unpack(message).tracks == (SITTER,)
    assert json.dumps(made[2].tracks) == json.dumps([SITTER])


@pytest.mark.parametrize("change", [*CHANGES][1:])
def test_a_track_that_no_sink_could_take_costs_its_frame(tmp_path, change):
    made, faults = results(tmp_path, "Inventing", "result", change)
    assert [*made] == [0, 1, 3, 4]
    assert any(":Inventing raised" in fault for fault in faults)


@pytest.mark.parametrize("on", ["frame", "profiles", "result"])
def test_what_a_stage_changes_in_place_never_reaches_a_later_frame(tmp_path, on):
    made, _ = results(tmp_path, "Scribbling", on)
    for plain in twlive.process(TAKE):
        for name in ("raw", "clean", "profile", "range_m"):
            np.testing.assert_array_equal(getattr(made[plain.seq], name), getattr(plain, name))


def test_a_stage_publishes_a_map_under_its_name(folder):
    name = f"{__name__}:Publishing"
    with (
        serving(Puppet(), folder, stages=[{"class": name, "on": "frame"}]) as daemon,
        Subscriber(daemon.endpoint, topics="stages", timeout_s=PATIENCE_S) as subscriber,
    ):
        message = next(iter(subscriber))
    assert message.stages == {name: {"seq": message.seq, "two": [1, 1]}}


@pytest.mark.parametrize("change", MAPS)
def test_a_map_that_a_subscriber_could_not_read_is_refused(tmp_path, change):
    made, faults = results(tmp_path, "Publishing", "frame", change)
    assert not made and "`published` must be a dict" in faults[0]


def test_a_stage_that_hangs_is_an_outage_until_it_returns(folder, monkeypatch):
    monkeypatch.setattr(loop, "STUCK_S", 0.3)
    MAY_GO_ON.set()
    stages = [{"class": f"{__name__}:Waiting", "on": "result"}]
    with serving(Puppet(), folder, stages=stages) as daemon, daemon.listening() as messages:
        daemon.wait_for(occupancy="occupied")
        MAY_GO_ON.clear()
        try:
            wait_until(lambda: getattr(messages[-1], "state", "") == "no_sensor", "the outage")
            for status in daemon.status(), messages[-1].fields:
                assert status["occupancy"] == "unknown" and ":Waiting hangs" in status["cause"]
        finally:
            MAY_GO_ON.set()
        daemon.wait_for(occupancy="occupied")


@pytest.mark.slow
def test_sigterm_ends_a_daemon_whose_stage_spins_and_keeps_what_it_has_stored(folder, monkeypatch):
    (folder / "mine.py").write_text("""class Spinning:
        def reset(self): pass
        def process(self, result):
            while result.seq > 10: pass
            return result""")
    (config := folder / "c.toml").write_text(
        'state_dir = "."\nhistory.days = 1\n[[stages]]\nclass = "mine:Spinning"\non = "result"'
    )
    monkeypatch.setenv("PYTHONPATH", str(folder))
    daemon = Handle(folder)
    places = "--endpoint", daemon.endpoint, "--control", f"ipc://{daemon.control}"
    with (
        process("run", "--source", "sim", "--config", config, *places) as child,
        Subscriber(daemon.endpoint) as subscriber,
    ):
        daemon.wait_for(state="no_sensor", rate_hz=0)
        child.terminate()
        assert child.wait(PATIENCE_S) == 0
        wait_until(lambda: getattr(subscriber.receive(0.1), "state", "") == "stopped", "the end")
    assert json.loads(command("history", "--config", config, "--json").stdout)["spans"]
