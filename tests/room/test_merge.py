"""Two sensors face each other across 5 m. Their tracks are scripted, and so is the clock."""

import math
from dataclasses import asdict, replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from twlive.merge.room import MergedRoom
from twlive.result import Track, ZoneCount
from twlive.room.plan import Room, SensorPose, Zone, rectangle
from twlive.stream import StatusMessage, TracksMessage

POSES = {"a": SensorPose(), "b": SensorPose((0.0, 5.0), heading_deg=180)}
BED = Zone("bed", rectangle((-1, 2), (1, 3)))


def track(id_, x_m, z_m, activity="still", unseen_s=0.0, **fields):
    plain = Track(id_, 9.0, 0.0, 9.0, 0.0, 0.0, 20.0, 1.0, unseen_s, 2.0, activity)
    return plain._replace(**{"plan_m": (x_m, z_m), **fields})


class Rig:
    def __init__(self, **plans):
        self.room, self.now_s, self.streams = MergedRoom(POSES), 0.0, {"a": "1", "b": "1"}
        self.events = []
        self.plans = {name: Room(pose) for name, pose in POSES.items()} | plans
        for name, plan in self.plans.items():
            self.tell(name, plan=plan and asdict(plan), pose=plan and asdict(plan.sensor))

    def tell(self, name, state="running", **fields):
        self.room.views[name].note(StatusMessage(name, "", "", "", 0, 0, state, fields), 0)

    def step(self, seconds=0.2, lost=(), unknown=(), no_zones=(), too_far=(), **said):
        """A sensor that is not named sends nothing. Gives the ids."""
        for _ in range(round(seconds / 0.2)):
            self.now_s += 0.2
            for name, tracks in said.items():
                state = "occupied" if tracks else "unknown" if name in unknown else "clear"
                own = self.plans[name].zones if self.plans[name] and name not in no_zones else ()
                vote = ("unknown", "too far") if name in too_far else (state, None)
                zones = tuple(ZoneCount(zone.name, 0, False, *vote) for zone in own)
                head = name, "twin", "sim", self.streams[name], 0, 0, 0, (), ""
                self.room.views[name].note(TracksMessage(*head, tracks, zones, state), self.now_s)
            self.people, zones, self.occupancy = self.room.process(lost, self.now_s)
            self.zones = {zone.name: (zone.people, zone.occupancy) for zone in zones}
            self.events += [tuple(event) for event in self.room.events]
            self.causes = [zone.cause for zone in zones]
            assert len(self.zones) == len(zones)
        return [person.id for person in self.people]


def test_two_people_are_two_and_not_four_though_the_ids_clash():
    rig = Rig()
    a, b = [track(1, -0.4, 2), track(2, 0.4, 2)], [track(1, 0.6, 2.1), track(2, -0.3, 1.9)]
    assert rig.step(a=a, b=b) == [1, 2]
    assert rig.room.seen_by == {1: ["a", "b"], 2: ["a", "b"]}
    assert [person.x_m for person in rig.people] == pytest.approx([-0.36, 0.48], abs=0.02)


@pytest.mark.parametrize(("place_m", "people"), [((1.0, 2.5), 1), ((0.0, 3.5), 2)])
def test_a_metre_across_the_beam_is_an_error_and_along_it_another_person(place_m, people):
    assert len(Rig().step(a=[track(1, 0, 2.5)], b=[track(1, *place_m)])) == people


def test_each_sensor_is_believed_most_for_its_range():
    rig = Rig(b=Room(SensorPose((4.0, 4.0), heading_deg=-90)))
    rig.step(a=[track(1, 0.4, 4)], b=[track(1, 0, 4.4)])
    assert math.dist(rig.people[0].plan_m, (0, 4)) < 0.15  # The plain mean is 0.28 m out.


@pytest.mark.parametrize(("a_until_m", "b_from_m"), [(3, 2), (2, 3.5)])
def test_an_id_lasts_through_an_overlap_or_a_blind_stretch(a_until_m, b_from_m):
    rig, ids = Rig(), set()
    for z_m in (0.5 + 0.2 * step for step in range(20)):
        a = [track(1, 0, z_m, "moving")] * (z_m < a_until_m)
        ids |= {*rig.step(a=a, b=[track(7, 0.2, z_m, "moving")] * (z_m > b_from_m))}
    assert (ids, rig.room.seen_by) == ({1}, {1: ["b"]})


def test_a_first_fix_that_is_far_out_does_not_take_the_id_at_the_hand_over():
    rig, known = Rig(), [track(1, 0, 2)]
    rig.step(5, a=known, b=[])
    assert rig.step(a=known, b=[track(1, 0, 3.2)]) == [1, 2]
    assert rig.step(2, a=known, b=known) == rig.step(a=[], b=known) == [1]


def test_one_bad_fix_does_not_split_a_person():
    rig = Rig()
    rig.step(2, a=[track(1, 0, 2)], b=[track(1, 0, 2)])
    assert rig.step(0.6, a=[track(1, 0, 2)], b=[track(1, 0, 4)]) == [1]


def test_tracks_that_drift_apart_after_an_exit_are_no_second_person_unless_they_last():
    rig, apart = Rig(), {"a": [track(1, -2, 2)], "b": [track(1, 1, 4)]}
    rig.step(5, a=[track(1, 0, 2)], b=[track(1, 0, 2)])
    assert {len(rig.step(**apart)) for _ in range(15)} == {1}
    assert len(rig.step(2, **apart)) == 2


def test_events_posture_and_stillness_are_the_whole_rooms_and_an_outage_is_no_exit():
    rig = Rig(a=Room(zones=(replace(BED, above_floor=True),)))
    rig.step(a=[track(1, 0, 2.5, still_s=90.0)], b=[track(1, 0, 2.5, posture="lying", still_s=7.0)])
    assert [(person.posture, person.still_s) for person in rig.people] == [("lying", 7)]
    fallen = [track(1, 0, 2.5, posture="on_floor")]
    rig.step(a=[], b=fallen)
    rig.step(5, a=[], lost="b")
    rig.step(5, a=[], b=[], unknown="b")
    rig.step(a=[], b=fallen)
    so_far = [
        ("arrival", None, 1),
        ("arrival", "bed", 1),
        ("exit", "bed", 1),
        ("on_floor", None, 1),
    ]
    assert rig.events == so_far
    rig.step(a=[], b=[])
    assert rig.events == [*so_far, ("exit", None, 1)]


def test_someone_who_walks_past_a_faint_sleeper_does_not_take_them_along():
    rig = Rig()
    for step in range(25):
        walker = track(1, 0.2 * step - 2.4, 2.6, "moving")
        assert rig.step(a=[track(1, 0, 2, unseen_s=30.0)], b=[walker]) == [1, 2]


def test_a_fading_track_ends_when_the_other_sensor_sees_them_leave():
    rig, fading = Rig(), [track(1, 0, 2, unseen_s=9.0, confidence=0.8, snr_db=30.0)]
    rig.step(2, a=fading, b=[track(1, 0, 2, breaths_per_minute=12.0)])
    (person,) = rig.people
    assert (person.unseen_s, person.confidence, person.breaths_per_minute) == (0, 1, 12)
    for step in range(12):
        assert rig.step(a=fading, b=[track(1, 0.2 * step, 2, "moving")]) == [1]
    assert (rig.step(4, a=fading, b=[]), rig.occupancy) == ([], "occupied")
    assert (rig.step(2, a=fading, b=[]), rig.occupancy) == ([], "clear")
    assert len(rig.step(a=[track(1, 0, 2)], b=[])) == 1


def test_a_fading_track_stays_when_the_other_sensor_merely_loses_them():
    rig, fading = Rig(), [track(1, 0, 2, unseen_s=9.0)]
    rig.step(2, a=fading, b=[track(1, 0, 2)])
    assert rig.step(60, a=fading, b=[]) == [1]


@pytest.mark.parametrize("period", [5, 10, 1000])
def test_a_slow_or_silent_sensor_leaves_no_double_behind_a_walker(period):
    rig = Rig()
    for step in range(25):
        walker = [track(1, 0, 0.2 * step, "moving")]
        assert rig.step(a=walker, **({} if step % period else {"b": walker})) == [1]
        assert rig.people[0].z_m == pytest.approx(0.2 * step, abs=0.15)


def test_a_lost_sensors_people_are_unknown_and_have_their_ids_after_its_restart():
    rig, near = Rig(), [track(1, 0, 1)]
    assert rig.step(a=near, b=[track(1, 1, 4), track(2, -1, 4)]) == [1, 2, 3]
    assert rig.step(lost="b", a=near) == [1]
    assert (rig.step(10, lost="b", a=[]), rig.occupancy) == ([], "unknown")
    rig.streams["b"] = "2"
    rig.step(a=[], b=[track(1, -1, 4), track(2, 1, 4)])
    assert {person.id: person.x_m for person in rig.people} == pytest.approx({2: 1, 3: -1})


def test_a_place_is_clear_only_if_every_sensor_that_has_it_has_watched():
    rig = Rig(a=Room(zones=(BED,)))
    for step, occupancy, bed in [
        ({"a": []}, "unknown", "clear"),
        ({"a": [], "b": [], "unknown": "b"}, "unknown", "clear"),
        ({"a": [], "b": []}, "clear", "clear"),
        ({"b": [], "lost": "a"}, "unknown", "unknown"),
    ]:
        rig.step(**step)
        assert (rig.occupancy, rig.zones) == (occupancy, {"bed": (0, bed)})


@pytest.mark.parametrize("own", [(), (BED,)])
def test_a_zone_is_not_clear_while_someone_has_no_place(own):
    rig = Rig(a=Room(zones=(BED,)), b=Room(POSES["b"], zones=own))
    rig.step(10, a=[], b=[track(1, 0, 0, plan_m=None)], no_zones="b")
    assert (rig.occupancy, rig.zones) == ("occupied", {"bed": (0, "unknown")})
    rig.step(10, a=[], b=[], no_zones="b")
    assert (rig.occupancy, rig.zones) == ("clear", {"bed": (0, "clear")})


@pytest.mark.parametrize(("z_m", "meanwhile"), [(2.5, "unknown"), (4.0, "clear")])
def test_the_zone_of_a_lost_sensors_person_is_unknown_until_it_has_looked_again(z_m, meanwhile):
    rig = Rig(a=Room(zones=(BED,)))
    rig.step(a=[], b=[track(1, 0, z_m)])
    for step, bed in [
        ({"lost": "b"}, meanwhile),
        ({"b": [], "unknown": "b"}, meanwhile),
        ({"b": []}, "clear"),
    ]:
        rig.step(10, a=[], **step)
        assert rig.zones == {"bed": (0, bed)}


def test_a_zone_beyond_one_sensors_reach_is_clear_if_another_sees_it():
    rig = Rig(a=Room(zones=(BED,)), b=Room(POSES["b"], zones=(BED,)))
    for step, bed, cause in [
        ({"too_far": "a"}, "clear", None),
        ({"too_far": "ab"}, "unknown", "too far"),
        ({"too_far": "a", "no_zones": "b"}, "unknown", "too far"),
        ({"too_far": "a", "unknown": "b"}, "unknown", None),
    ]:
        rig.step(a=[], b=[], **step)
        assert (rig.zones, rig.causes) == ({"bed": (0, bed)}, [cause])


MEASURES = st.floats(-9.9e8, 9.9e8) | st.sampled_from([9e8, -9e8, 1.0])


@given(st.tuples(MEASURES, MEASURES), MEASURES, st.sampled_from([0, 9e8, 1e300, None]))
@example((9e8, 9e8), 0, 0)
def test_no_numbers_that_a_sensor_can_send_cost_the_others_person(place_m, unseen_s, pose_m):
    rig = Rig(b=None if pose_m is None else Room(SensorPose((pose_m, pose_m))))
    wild = track(1, *place_m, "moving", unseen_s, range_m=place_m[0])
    assert rig.step(0.4, a=[track(1, 0, 2)], b=[wild])


def test_a_hold_that_began_before_the_merge_is_not_clear():
    room = MergedRoom("a")
    room.views["a"].note(TracksMessage("a", "", "", "", 0, 0, 0, (), "", (), (), "occupied"), 0)
    assert room.process((), 0) == ([], [], "unknown")


def test_zones_are_shared_and_those_of_one_name_are_one():
    wider, desk = (
        Zone("bed", rectangle((0, 2), (2, 3)), 60),
        Zone("desk", rectangle((0, 0), (1, 1))),
    )
    rig = Rig(a=Room(zones=(BED, desk)), b=Room(POSES["b"], zones=(wider,)))
    rig.step(a=[track(1, 0.5, 2.5)], b=[track(1, 0.5, 2.5), track(2, 1.9, 2.5), track(3, 0.5, 0.5)])
    assert [person.zones for person in rig.people] == [("bed",), ("bed",), ("desk",)]
    assert rig.zones == {"bed": (2, "occupied"), "desk": (1, "occupied")}
    rig.step(30, a=[], b=[])
    assert rig.zones == {"bed": (0, "occupied"), "desk": (0, "clear")}


@pytest.mark.parametrize(("range_m", "places"), [(3.1, [(0, 2)]), (1.0, [(0, 2), None])])
def test_a_sensor_without_directions_is_matched_by_range(range_m, places):
    rig = Rig()
    rig.step(a=[track(1, 0, 2)], b=[track(1, 0, 0, plan_m=None, range_m=range_m)])
    assert [person.plan_m for person in rig.people] == [p and pytest.approx(p) for p in places]


def test_a_sensor_without_a_pose_adds_only_those_whom_no_one_else_could_be():
    rig = Rig(a=None)
    rig.step(a=[track(1, 3, 3), track(2, -3, 3)], b=[track(1, 0, 2)])
    assert [person.plan_m for person in rig.people] == [pytest.approx((0, 2)), None]


@pytest.mark.parametrize("plan", [7, {"sensor": {"heading_deg": math.nan}}, {"zones": [{}]}])
def test_a_plan_outlasts_a_status_that_is_malformed_or_idle(plan):
    rig = Rig(a=Room(zones=(BED,)))
    rig.tell("a", plan=plan)
    rig.tell("a", "starting", plan=None, pose=None)
    rig.step(a=[track(1, 0, 2.5)])
    assert rig.zones == {"bed": (1, "occupied")}
