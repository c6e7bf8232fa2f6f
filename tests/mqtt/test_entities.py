"""How the bridge words the daemon's decisions, and what it makes of names and addresses."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.rig import SITTER, UNPLACED
from twlive.errors import UserError
from twlive.mqtt import discovery, entities
from twlive.mqtt.broker import parse_address
from twlive.result import ZoneCount
from twlive.stream import StatusMessage, TracksMessage
from twlive.support import extras

ENVELOPE = "", "hall", "walabot", "a", 0, 0


def states(occupancy, tracks=(), zones=()):
    message = TracksMessage(*ENVELOPE, 0, (), "m", tracks, zones, occupancy)
    return {entity.key: entity.state for entity in entities.people(message)}


@pytest.mark.parametrize(
    ("occupancy", "expected"),
    [
        ("occupied", ["ON", "0", "None"]),
        ("clear", ["OFF", "0", "nobody"]),
        ("unknown", ["None", "None", "None"]),
    ],
)
def test_with_no_tracks_the_daemons_decision_alone_is_shown(occupancy, expected):
    shown = states(occupancy, zones=(ZoneCount("bed", 0, occupancy == "occupied", occupancy),))
    for prefix in ("", "zone_bed_"):
        assert [shown[prefix + key] for key in ("occupancy", "count", "activity")] == expected


@pytest.mark.parametrize(("near_rate", "shown"), [(20.2, "20"), (None, "None")])
def test_the_rate_is_the_nearest_still_persons_and_one_walker_is_movement(near_rate, shown):
    near = SITTER._replace(range_m=1.5, breaths_per_minute=near_rate)
    room = states("occupied", (SITTER, near, UNPLACED._replace(range_m=1.0)))
    assert [room[key] for key in ("count", "activity", "breathing_rate")] == ["3", "moving", shown]


@pytest.mark.parametrize(
    ("occupancy", "postures", "expected"),
    [
        ("occupied", ["standing", "on_floor", None], ["ON", "on_floor", "2"]),
        ("occupied", ["sitting", "lying"], ["OFF", "lying", "2"]),
        ("occupied", [None, "sitting"], ["None", "sitting", "2"]),
        ("clear", [], ["OFF", "nobody", "None"]),
        ("unknown", [], ["None", "None", "None"]),
    ],
)
def test_the_lowest_posture_and_the_latest_movement_are_shown(occupancy, postures, expected):
    tracks = [SITTER._replace(posture=p, still_s=179.0 * n) for n, p in enumerate(postures, 1)]
    shown = states(occupancy, tracks, (ZoneCount("sofa", len(tracks), bool(tracks), occupancy),))
    for prefix in ("", "zone_sofa_"):
        assert [shown[prefix + key] for key in ("on_floor", "posture", "still_minutes")] == expected


@pytest.mark.parametrize(
    ("state", "fields", "expected"),
    [
        ("no_background", {"cause": "Calibrate.", "faults": []}, ["OFF", "all is well"]),
        (
            "room_changed",
            {"cause": "Moved.", "faults": ["Moved.", "Dead."]},
            ["ON", "Moved. Dead."],
        ),
        ("running", {"faults": ["x" * 300, 7]}, ["ON", "x" * 255]),
    ],
)
def test_a_problem_is_whatever_the_owner_should_fix(state, fields, expected):
    status = StatusMessage(*ENVELOPE, state, fields)
    assert [entity.state for entity in entities.problem(None, status)] == expected


def test_nothing_is_called_well_before_the_first_status():
    assert [entity.state for entity in entities.problem(None, None)] == ["None", "None"]


@given(st.sets(st.text() | st.text("aA_- /", max_size=3), max_size=30))
def test_any_names_give_different_and_legal_topic_levels(names):
    levels = set(map(discovery.topic_level, names))
    assert len(levels) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_-]{0,51}", level) for level in levels)


def test_two_pis_with_one_name_and_endpoint_get_different_ids(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "_MACHINE_ID", tmp_path / "machine-id")
    ids = []
    for machine in ("1" * 32, "2" * 32, "1" * 32):
        (tmp_path / "machine-id").write_text(machine)
        ids.append(discovery.default_id("tcp://127.0.0.1:5556"))
    assert discovery.default_id("local") == ids[0] == ids[2] != ids[1]


def test_addresses():
    assert parse_address("hub.local", tls=None) == ("hub.local", 8883, True)
    assert parse_address("192.0.2.1:1883", tls=None) == ("192.0.2.1", 1883, True)
    assert parse_address("hub", tls=False) == ("hub", 1883, False)
    assert parse_address("[::1]:99", tls=None) == ("::1", 99, False)
    assert parse_address("localhost", tls=None) == ("localhost", 1883, False)
    assert parse_address("localhost", tls=True) == ("localhost", 8883, True)
    for mistake in ("", "hub:", "hub:0", "hub:70000", "a..b", "mqtt://pi:secret@hub:1883"):
        with pytest.raises(UserError, match="HOST:PORT") as error:
            parse_address(mistake, tls=False)
        assert "secret" not in str(error.value)


def test_a_missing_extra_is_named(monkeypatch):
    extras.require("mqtt", "The bridge")
    monkeypatch.setitem(extras.MODULES, "mqtt", ("not_installed",))
    with pytest.raises(UserError, match=r"The bridge needs twlive\[mqtt\]"):
        extras.require("mqtt", "The bridge")
