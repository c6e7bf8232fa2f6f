from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twlive.result import Track
from twlive.room.occupancy import Attendance
from twlive.room.plan import Room, Zone, rectangle

LEFT, RIGHT = Zone("left", rectangle((-2, 1), (0, 3))), Zone("right", rectangle((0, 1), (2, 3)))


def at(x_m, z_m=2.0):
    return [Track(1, x_m, 0, z_m, 0, 0, 20, 1, 0, 2, "still", plan_m=(x_m, z_m))]


def watch(room, people, times_s, is_working=True):
    attendance = Attendance(room)
    return [attendance.process(people(time_s), time_s, is_working) for time_s in times_s]


def changes(times_s, values):
    """Each value in turn, with the second at which it began."""
    runs = groupby(zip(times_s, values, strict=True), lambda pair: pair[1])
    return [(value, round(next(run)[0])) for value, run in runs]


def test_a_room_is_unknown_until_watched_and_is_held_as_is_a_zone_with_its_own_time():
    room = Room(zones=(Zone("bed", RIGHT.outline_m, hold_s=30), LEFT), hold_s=2)
    times_s = np.arange(0, 90, 0.1)
    found = watch(room, lambda t: at(1.0) if 30 <= t < 40 else [], times_s)
    start = [("unknown", 0), ("clear", 20), ("occupied", 30)]
    assert changes(times_s, [state for *_, state in found]) == [*start, ("clear", 42)]
    assert changes(times_s, [zones[0].occupancy for _, zones, _ in found]) == [
        *start,
        ("clear", 70),
    ]
    assert not any(zones[1].occupied for _, zones, _ in found)


@pytest.mark.parametrize(("period_s", "is_working"), [(2.0, True), (0.2, False)])
def test_slow_frames_or_a_blind_sensor_never_clear_a_room(period_s, is_working):
    found = watch(Room(), lambda t: [], np.arange(0, 300, period_s), is_working)
    assert {state for *_, state in found} == {"unknown"}


@pytest.mark.parametrize(("gap_s", "after"), [(3, []), (15, [("unknown", 75), ("clear", 85)])])
def test_a_long_gap_must_be_made_up_for(gap_s, after):
    times_s = [t for t in np.arange(0, 120, 0.1) if not 60 < t < 60 + gap_s]
    states = [state for *_, state in watch(Room(), lambda t: [], times_s)]
    assert changes(times_s, states) == [("unknown", 0), ("clear", 20), *after]


def test_someone_on_the_edge_of_a_zone_stays_in_it():
    found = watch(Room(zones=(RIGHT,)), lambda t: at(0.1 if t % 2 else -0.1), range(20))
    assert [zones[0].people for _, zones, _ in found] == [0] + [1] * 19


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=20))
def test_one_person_is_in_one_of_two_adjoining_zones(places_m):
    found = watch(Room(zones=(LEFT, RIGHT)), lambda t: at(places_m[t]), range(len(places_m)))
    for x_m, ((track,), zones, _) in zip(places_m, found, strict=True):
        assert sum(zone.people for zone in zones) == len(track.zones) == 1
        assert abs(x_m) <= 0.25 or track.zones == (("left", "right")[x_m > 0],)


def test_no_one_is_counted_beyond_the_walls_but_someone_inside_may_lean_on_them():
    room, depths_m = Room(walls_m=rectangle((-2, 0), (2, 3))), [3.3, 3.1, 2.9, 3.1, 3.3]
    found = watch(room, lambda t: at(0.0, depths_m[t]), range(5))
    assert [len(people) for people, *_ in found] == [0, 0, 1, 1, 0]


@pytest.mark.parametrize(("rested_s", "clear_from_s"), [(5, 46), (30, 340)])
def test_someone_who_fades_out_at_rest_leaves_their_place_unknown(rested_s, clear_from_s):
    def people(time_s):
        return [at(1.0)[0]._replace(still_s=time_s - 40 + rested_s)] * int(time_s < 40)

    times_s = np.arange(0, 400, 0.5)
    found = watch(Room(zones=(LEFT, RIGHT), hold_s=6), people, times_s)
    assert changes(times_s, [state for *_, state in found])[-1] == ("clear", clear_from_s)
    assert changes(times_s, [zones[1].occupancy for _, zones, _ in found])[-1][1] == clear_from_s
    assert found[100][1][0].occupancy == "clear"


def test_a_fading_is_noted_though_someone_else_appears_in_the_same_frame():
    sleeper, other = at(1.0)[0]._replace(still_s=30), at(-1.0)[0]._replace(id=2)
    room, times_s = Room(zones=(LEFT, RIGHT)), np.arange(0, 60, 0.5)
    _, zones, _ = watch(room, lambda t: [sleeper if t < 40 else other], times_s)[-1]
    assert [zone.occupancy for zone in zones] == ["occupied", "unknown"]


def test_nothing_round_a_suspect_is_clear():
    attendance = Attendance(Room(zones=(LEFT, RIGHT)))
    attendance.suspect([(1.0, 2.0)])
    _, zones, room = [attendance.process([], time_s / 2, True) for time_s in range(60)][-1]
    assert [room, *(zone.occupancy for zone in zones)] == ["unknown", "clear", "unknown"]
