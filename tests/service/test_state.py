"""Each sensor has state of its own, and finds it again."""

import shutil
from pathlib import Path

import pytest

from tests.service.rig import Puppet, serving, twlive
from tests.service.test_room import ROOM, draw, plan_of
from twlive.config.drawing import as_toml
from twlive.config.file import load_config
from twlive.config.settings import Config
from twlive.config.state import claimed_folder
from twlive.room.history.store import reading

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def start(folder):
    """Gives the folder that a daemon with this config file would claim."""

    def claim(file, text=""):
        (folder / file).write_text(text)
        with claimed_folder(load_config(folder / file)) as claimed:
            return claimed

    return claim


def test_the_first_sensor_has_the_last_releases_files_and_a_second_has_none_of_them(folder):
    state = shutil.copytree(FIXTURES / "release-0.1.0/state", folder / "state")
    shutil.copyfile(FIXTURES / "history-v1.sqlite", state / "history.sqlite")
    (state / "room.toml").write_text(as_toml(ROOM))
    with reading(state / "history.sqlite") as store:
        stored_ns = store.extent_ns()
    with serving(Puppet(), folder) as hall:
        before = hall.status()
    with serving(Puppet(), folder, name="../bedroom", history={"days": 1}) as bedroom:
        assert bedroom.status()["plan"] is None
        assert bedroom.status()["model"] != before["model"]
        draw(bedroom, type(ROOM)(hold_s=9))
    with serving(Puppet(), folder) as hall:
        assert hall.status()["plan"] == before["plan"] == plan_of(ROOM)
    with reading(state / "history.sqlite") as store:
        assert store.extent_ns() == stored_ns
    assert len(list(state.glob("sensors/*/history.sqlite"))) == 1


def test_a_sensor_keeps_its_folder_when_it_is_named_renamed_or_its_config_moves(start, folder):
    with claimed_folder(Config()) as first:
        pass
    assert start("a.toml") == first
    second = start("b.toml")
    assert second != first
    (folder / "b.toml").unlink()
    assert start("c.toml") == start("c.toml", "name = 'hall'") == second
    assert start("c.toml", "name = 'porch'") == start("d.toml", "name = 'porch'") == second
    assert start("a.toml") == first


def test_daemons_that_differ_only_in_endpoint_never_share_in_whatever_order_they_start(folder):
    one, other = (Config(endpoint=f"ipc://{name}") for name in "ab")
    with claimed_folder(one) as ones, claimed_folder(other) as others:
        assert ones != others
    with claimed_folder(other) as first, claimed_folder(one) as second:
        assert (first, second) == (others, ones)


def test_a_simulation_does_not_take_a_real_sensors_files(start):
    assert start("sim.toml", "source = 'sim'\nname = 'trial'") == start("real.toml")


@pytest.mark.parametrize("note", [b"", b"\xff", b"[]", b'{"config_file": 1}'])
def test_a_damaged_note_costs_a_sensor_nothing(start, note):
    first = start("a.toml", "name = 'hall'")
    (first / "owner-walabot.json").write_bytes(note)
    assert start("a.toml", "name = 'hall'") == first


@pytest.mark.slow
def test_the_demo_has_a_room_of_its_own(folder):
    (folder / "twlive").mkdir()
    (folder / "twlive/room-sim.toml").write_text("a typo")
    outcome = twlive("demo", "--terminal", "--frames", 5, "--endpoint", f"ipc://{folder}/demo")
    assert outcome.returncode == 0 and "room-sim.toml" not in outcome.stderr
    assert [path.name for path in (folder / "twlive").glob("*.*")] == ["room-sim.toml"]
