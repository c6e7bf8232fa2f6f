"""Whatever the bytes, the reader gives a sound message or `MessageError`, quickly and cheaply."""

import time
import tracemalloc

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.stream.rig import SITTER, SOFA, result
from twlive.stream import FrameMessage, MessageError, Target, Track, unpack
from twlive.stream.messages import Origin, pack, pack_result
from twlive.stream.reader import MAX_MESSAGE_BYTES

ORIGIN = Origin("hall", "sim", "0")
(FRAME,) = pack_result(result(), ORIGIN, ["frame"])
FIELDS = msgpack.unpackb(FRAME[6:])
STATUS = pack("status", ORIGIN.envelope(1, 2) | {"state": "running", "rate_hz": 20.0})

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(Target._fields), inner),
    max_leaves=6,
)


def read_within_caps(message):
    tracemalloc.start()
    start_s = time.thread_time()
    try:
        read = unpack(message)
    except MessageError:
        read = None
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert time.thread_time() - start_s < 5
    assert peak_bytes < 32e6
    if isinstance(read, FrameMessage):
        assert read.raw.shape == read.clean.shape == (91, 37)
        assert all(abs(value) < 1e9 for target in read.targets for value in target)
        assert all(type(text) is str for text in (read.sensor, read.model, *read.flags))
        assert all(type(number) is int for number in (read.seq, read.mono_ns, read.time_ns))
    return read


@given(st.lists(st.builds(Target, *[st.floats(-100, 100)] * 4)), st.lists(st.text()), st.text())
def test_what_is_packed_is_read_back(targets, flags, name):
    sent = result(2**30, tuple(targets), tuple(flags))
    read = unpack(pack_result(sent, Origin(name, "sim"), ["frame"])[0])
    assert (read.sensor, read.targets, read.flags) == (name, sent.targets, sent.flags)


@settings(max_examples=500)
@given(
    st.sampled_from([FRAME, STATUS]),
    st.lists(st.tuples(st.integers(-90, 190), st.integers(0, 3), st.binary(max_size=5))),
)
def test_damaged_bytes(message, edits):
    damaged = bytearray(message)
    for start, length, patch in edits:
        damaged[start : start + length] = patch
    read_within_caps(bytes(damaged))


@settings(max_examples=300)
@given(st.sampled_from(sorted(FIELDS)), values)
def test_a_field_of_any_value(name, value):
    read_within_caps(pack("frame", FIELDS | {name: value}))


@pytest.mark.parametrize("name", FIELDS)
def test_a_missing_field_is_refused(name):
    assert read_within_caps(pack("frame", {k: v for k, v in FIELDS.items() if k != name})) is None


BOMBS = {
    "huge array": b"\xdd\xff\xff\xff\xff",
    "huge map": b"\xdf\xff\xff\xff\xff",
    "huge bytes": b"\xc6\xff\xff\xff\xff",
    "deep": b"\x91" * 200_000,
    "deep and wide": b"\xdc\x01\x00" * 80_000,
    "many maps": msgpack.packb([[[{}] * 250] * 250] * 4),
    "unhashable key": b"\x81\x90\x00",
    "bad timestamp": b"\xd7\xff" + b"\xff" * 8,
    "too long": bytes(MAX_MESSAGE_BYTES),
}


@pytest.mark.parametrize("name", BOMBS)
def test_bombs_are_refused(name):
    assert read_within_caps(b"frame " + BOMBS[name]) is None


def test_a_new_field_is_let_through_and_a_new_version_is_not():
    assert unpack(pack("frame", FIELDS | {"new": 1})).seq == 0
    with pytest.raises(MessageError, match="version 2"):
        unpack(pack("frame", FIELDS | {"v": 2}))


PEOPLE = result(tracks=(SITTER,), zones=(SOFA,))
TRACKS, PROFILE = (
    msgpack.unpackb(message.partition(b" ")[2])
    for message in pack_result(PEOPLE, ORIGIN, ["tracks", "profile"])
)


@settings(max_examples=200)
@given(st.sampled_from(Track._fields), values)
def test_a_tracks_field_of_any_value(name, value):
    tracks = [TRACKS["tracks"][0] | {name: value}]
    if read := read_within_caps(pack("tracks", TRACKS | {"tracks": tracks})):
        (track,) = read.tracks
        assert type(track.id) is int
        assert track.activity in ("moving", "still")
        assert all(type(zone) is str for zone in track.zones)
        assert all(abs(value) < 1e9 for value in (track.range_m, track.x_m or 0, track.age_s))


@settings(max_examples=100)
@given(st.sampled_from(["shape", "dtype", "data", "first_m", "step_m"]), values)
def test_a_profiles_field_of_any_value(name, value):
    if read := read_within_caps(pack("profile", PROFILE | {name: value})):
        assert read.profile.shape == read.range_m.shape == (3,)
        assert abs(read.range_m).max() < 1e10


@pytest.mark.parametrize(
    ("topic", "fields", "name"),
    [("tracks", TRACKS, name) for name in TRACKS if name not in ("occupancy", "events")]
    + [("profile", PROFILE, name) for name in PROFILE],
)
def test_tracks_or_a_profile_that_lacks_a_field_is_refused(topic, fields, name):
    assert read_within_caps(pack(topic, {k: v for k, v in fields.items() if k != name})) is None


def test_a_daemon_that_states_no_occupancy_is_never_taken_for_clear():
    released = {name: value for name, value in TRACKS.items() if name != "occupancy"}
    nobody = {"tracks": [], "zones": [{"name": "sofa", "count": 0, "occupied": False}]}
    read = unpack(pack("tracks", released | nobody))
    assert (read.occupancy, read.zones[0].occupancy) == ("unknown", "unknown")
