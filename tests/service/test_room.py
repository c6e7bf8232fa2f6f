"""A room that is drawn while the daemon runs, and the daemon's history."""

import json
import tomllib
from dataclasses import asdict, replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.hardware.waiting import PATIENCE_S, wait_until
from tests.service.rig import Puppet, serving
from twlive.cli.commands import history
from twlive.config.drawing import as_toml, checked, read_drawing
from twlive.config.room import RoomConfig
from twlive.config.settings import Config
from twlive.errors import UserError
from twlive.pipeline import Chain, Setup, follow
from twlive.room.plan import Room, SensorPose, Zone, contains, rectangle
from twlive.service.control.client import ask
from twlive.simulation import Reflector
from twlive.simulation.bodies import Person
from twlive.sources.file import FileSource
from twlive.sources.protocol import Outage
from twlive.sources.site import Installation
from twlive.stream import Subscriber

FLOOR = rectangle((-3.0, 0.5), (5.0, 5.0))
ROOM = Room(SensorPose((1.0, 0.0)), zones=(Zone("floor", FLOOR),))


def draw(daemon, room, revision=None):
    request = {"command": "room", "plan": asdict(room), "revision": revision}
    return ask(daemon.control, request)["until_restart"]


def plan_of(room):
    return json.loads(json.dumps(asdict(room)))


def test_a_drawing_disturbs_no_track_live_or_in_a_replay_and_the_history_is_the_takes(
    folder, capsys
):
    puppet, take = Puppet(period_s=0.1), folder / "take.mcap"
    puppet.bodies = (Person(((-1.0, 2.0), (1.0, 2.5))),)
    with serving(puppet, folder, record=str(take), history={"days": 1}) as daemon:
        daemon.wait_for(occupancy="occupied")
        with Subscriber(daemon.endpoint, topics=["tracks"], timeout_s=PATIENCE_S) as subscriber:
            before = next(iter(subscriber)).tracks[0]
            assert draw(daemon, ROOM) is None
            live = list(islice((each for each in subscriber if each.zones), 5))[-1]
    after = live.tracks[0]
    assert (after.id, before.zones, after.zones) == (before.id, (), ("floor",))
    assert after.age_s > before.age_s and after.plan_m[0] == pytest.approx(after.x_m + 1, abs=0.01)

    replayed = {r.frame.seq: r.tracks for _, r in follow(FileSource(take).events, Chain)}
    assert replayed[live.seq][0].plan_m == pytest.approx(after.plan_m, abs=0.01)
    assert replayed[live.seq][0].age_s == pytest.approx(after.age_s)
    overridden = FileSource(take, Config(room={}))
    assert len({chain for chain, _ in follow(overridden.events, Chain)}) == 1

    (folder / "c.toml").write_text('state_dir = "state"')
    history.command(config=folder / "c.toml", as_json=True)
    history.command([take], as_json=True)
    stored, of_take = (json.loads(line)["spans"] for line in capsys.readouterr().out.splitlines())
    assert stored == of_take
    assert [s["occupancy"] for s in stored if s["zone"] == "floor"] == ["unknown", "occupied"]


def test_a_drawing_outlasts_a_new_setup_and_a_restart_but_a_configs_room_counts_first(folder):
    puppet = Puppet()
    with serving(puppet, folder) as daemon:
        setup = Setup(puppet.radar.sensor)
        draw(daemon, ROOM)
        puppet.script.put(Outage("unplugged"))
        puppet.script.put(setup)
        wait_until(puppet.script.empty, "the sensor to be back")
        daemon.wait_frames(3)
        assert daemon.status()["plan"] == plan_of(ROOM)
    assert [file.name for file in (folder / "state").glob("room*")] == ["room.toml"]
    simulated = Installation(Config(source="sim", state_dir=folder / "state"))
    assert simulated.complete(setup, print).room is None

    with serving(Puppet(), folder, room={"hold_s": 9.0}) as daemon:
        assert daemon.status()["plan"] == plan_of(Room(hold_s=9))
        assert "the config has a `[room]`" in draw(daemon, replace(ROOM, hold_s=1))
        assert daemon.status()["plan"]["hold_s"] == 1
    with serving(Puppet(), folder) as daemon:  # as the page advises, the table has been removed
        assert daemon.status()["plan"] == plan_of(replace(ROOM, hold_s=1))
    assert [read_drawing(path) for path in (folder / "state").glob("room.*.toml")] == [ROOM]


@pytest.mark.parametrize(
    ("right", "wrong"), [("]]", "]"), ("tilt_deg", "tilt"), ("[room.zones]", "[rooms.zones]")]
)
def test_a_typo_in_the_drawn_room_is_a_fault_that_costs_nothing(folder, right, wrong):
    (path := folder / "state/room.toml").parent.mkdir()
    path.write_text(typed := as_toml(ROOM).replace(right, wrong))
    puppet = Puppet(period_s=0.5)
    puppet.bodies = (Reflector((0.0, 0.0, 3.0)),)
    with serving(puppet, folder) as daemon:
        daemon.wait_frames(60)  # long enough to call a room clear
        status = daemon.status()
        assert str(path) in status["faults"][-1]
        assert (status["occupancy"], status["flags"][-1]) == ("unknown", "room_unreadable")
        with pytest.raises(UserError, match="cannot be read"):
            draw(daemon, Room(hold_s=1))
        assert path.read_text() == typed
        path.write_text(as_toml(ROOM))
        daemon.wait_for(plan=plan_of(ROOM), occupancy="clear")
        assert contains(daemon.status()["reach_m"], (1, 2))
        assert "room_unreadable" not in daemon.fresh_frame().flags


def test_a_change_to_an_older_revision_is_refused_also_after_an_edit_by_hand(daemon, folder):
    first = daemon.status()["plan_revision"]
    draw(daemon, ROOM, first)
    second, path = daemon.status()["plan_revision"], folder / "state/room.toml"
    with pytest.raises(UserError, match="changed elsewhere"):
        draw(daemon, Room(hold_s=1), first)
    for typed, refusal in (("[room", "cannot be read"), ("room.hold_s = 2", "changed elsewhere")):
        assert daemon.status()["plan"] == plan_of(ROOM)
        path.write_text(typed)
        with pytest.raises(UserError, match=refusal):
            draw(daemon, Room(hold_s=1), second)
        assert path.read_text() == typed


class Failing:
    def process(self, given):
        if given.seq % 10 < 5:
            raise ZeroDivisionError
        return given

    def reset(self):
        pass


@pytest.mark.parametrize("place", ["frame", "result"])
def test_a_stage_that_raises_costs_the_recording_nothing(folder, place):
    stages = [{"class": f"{__name__}:Failing", "on": place}]
    with serving(Puppet(), folder, record=str(folder / "take.mcap"), stages=stages) as daemon:
        daemon.wait_frames(12)
    seqs = [event.seq for event in FileSource(folder / "take.mcap").events if hasattr(event, "seq")]
    assert len(seqs) > 20 and seqs == list(range(1, len(seqs) + 1))


@pytest.mark.parametrize(
    ("zones", "cause"),
    [
        ((Zone("a", FLOOR), Zone("a", FLOOR)), "the same name"),
        ((Zone("a", rectangle((0, -1), (1, -2))),), "'a' is behind the sensor"),
        ((Zone("a", rectangle((0, 6), (1, 7))),), "'a' is over 5 m"),
        ((Zone("a", ((0, 1), (1, 2), (1, 1), (0, 2))),), "its sides cross"),
        ((Zone("a", rectangle((0, 1), (np.nan, 2))),), "finite"),
        ("none", "not a room's plan"),
    ],
)
def test_a_room_that_no_config_could_hold_is_refused(zones, cause):
    with pytest.raises(UserError, match=cause):
        checked(asdict(Room(zones=zones)), range_m=5)


@given(st.text(min_size=1, max_size=64) | st.just('a"\\\x7f\n]🛏'), st.none() | st.floats(0, 999))
def test_any_name_comes_back_from_the_toml(name, hold_s):
    pose = SensorPose((0.1, -0.2), 2.0, 15.0, -20.0)
    room = Room(pose, FLOOR, (Zone(name, FLOOR, hold_s, len(name) > 3),), 7.0, (Zone(name, FLOOR),))
    assert RoomConfig.model_validate(tomllib.loads(as_toml(room))["room"]).room() == room


def test_a_take_with_no_times_has_no_history(tmp_path):
    signals = np.random.default_rng(0).normal(size=(1, 1, 8192))
    time_s = np.arange(8192) / 102.4e9
    tones = np.cos(2 * np.pi * (6.3e9 + 12.5e6 * np.arange(137)[:, None]) * (time_s - 1e-8)).sum(0)
    np.savez(
        tmp_path / "c.npz", signals=[*(tones + 1e-3 * signals)] * 3, pairs=[(1, 8)], time_s=time_s
    )
    with pytest.raises(UserError, match="twlive import FILE --rate"):
        history.command([tmp_path / "c.npz"])
