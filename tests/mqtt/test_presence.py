"""When the bridge may say "clear", and what it makes of names and addresses."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.rig import SITTER, UNPLACED
from twlive.errors import UserError
from twlive.mqtt import discovery
from twlive.mqtt.broker import parse_address
from twlive.mqtt.presence import Presence
from twlive.stream import TracksMessage
from twlive.support import extras


def watch(presence, seconds, tracks=(), stream="a"):
    """Whether the room is occupied at each of `seconds`."""
    occupied = []
    for second in seconds:
        envelope = "", "hall", "sim", stream, 0, second * 10**9
        presence.update(TracksMessage(*envelope, 0, (), "m", tracks, ()))
        occupied.append(presence.room.occupied)
    return occupied


def test_a_room_is_clear_only_after_a_still_person_would_have_been_found():
    assert watch(Presence(), range(100, 132)) == [None] * 30 + [False] * 2


def test_someone_counts_at_once_and_is_held_for_five_seconds():
    presence = Presence()
    assert watch(presence, range(40), (SITTER,)) == [True] * 40
    assert watch(presence, range(40, 46)) == [True] * 4 + [False] * 2


@pytest.mark.parametrize("cause", ["gap", "restart", "calibration"])
def test_the_search_begins_again_whenever_the_daemon_has_forgotten(cause):
    presence = Presence()
    assert watch(presence, range(41))[-1] is False
    if cause == "calibration":
        presence.search_again()
    second, stream = 46 if cause == "gap" else 41, "b" if cause == "restart" else "a"
    assert watch(presence, [second], stream=stream) == [None]


@pytest.mark.parametrize("near_rate", [20.0, None])
def test_the_rate_is_the_nearest_still_persons_or_none(near_rate):
    presence = Presence()
    near = SITTER._replace(range_m=1.5, breaths_per_minute=near_rate)
    watch(presence, [0], (SITTER, near, UNPLACED._replace(range_m=1.0)))
    assert presence.room == (True, 3, near_rate)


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
    assert ids[0] == ids[2] != ids[1]


def test_addresses():
    assert parse_address("hub.local", tls=False) == ("hub.local", 1883)
    assert parse_address("hub", tls=True) == ("hub", 8883)
    assert parse_address("[::1]:99", tls=False) == ("::1", 99)
    for mistake in ("", "hub:", "hub:0", "hub:70000", "a..b", "mqtt://pi:secret@hub:1883"):
        with pytest.raises(UserError, match="HOST:PORT") as error:
            parse_address(mistake, tls=False)
        assert "secret" not in str(error.value)


def test_a_missing_extra_is_named(monkeypatch):
    extras.require("mqtt", "The bridge")
    monkeypatch.setitem(extras.MODULES, "mqtt", ("not_installed",))
    with pytest.raises(UserError, match=r"The bridge needs twlive\[mqtt\]"):
        extras.require("mqtt", "The bridge")
