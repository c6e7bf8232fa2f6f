"""Scenes in which owners found the tracks wrong, each with its right value."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from twlive.calibration.state import Calibration
from twlive.pipeline import Chain, Setup
from twlive.room import plan
from twlive.sensor.frame import Frame
from twlive.simulation import (
    FIDGETING,
    LYING,
    SITTING,
    TYPING,
    Away,
    Breathing,
    Build,
    Fall,
    Fan,
    Lie,
    Person,
    Reflector,
    Room,
    Scene,
    SensorPose,
    Sit,
    Stand,
    Walk,
    random_wall,
    simulate,
)
from twlive.simulation.radar import Radar

pytestmark = pytest.mark.slow

CUPBOARD = Reflector((1.4, -0.3, 3.8))
ECHOING = Room((CUPBOARD,), multipath_db=-10)


def watch(bodies, seconds, rate_hz=5, wall="plasterboard", room=ECHOING, seed=1, **described):
    pose = described.get("sensor", SensorPose())
    scene = Scene(tuple(bodies), random_wall(wall, seed), room, pose)
    take = simulate(scene, seconds, rate_hz, seed=seed, uneven=0.05)
    chain = Chain(replace(take.setup(), room=plan.Room(**described)))
    return [chain.process(frame) for frame in take.frames()]


def someone(*route_m, seed=1, **more):
    return Person(route_m, Build(seed=seed), **more)


def runs(results, value=lambda result: [track.id for track in result.tracks]):
    """Each value in turn, and the seconds at which they began."""
    found = [(key, next(group).mono_ns / 1e9) for key, group in groupby(results, value)]
    return [key for key, _ in found], [began_s for _, began_s in found]


def test_a_slow_walker_is_a_person():
    walker = someone((0, 1.2), (0.3, 3.5), speed_m_s=0.15)
    ids, began_s = runs(watch([walker], 30, 20, "none", Room()))
    assert ids == [[], [1]]
    assert began_s[1] < 3.5


def test_a_frame_every_two_seconds_never_clears_an_occupied_room():
    results = watch([someone((-1, 2), (1, 2.5))], 90, 0.5)
    assert {result.occupancy for result in results} == {"occupied", "unknown"}


def test_someone_who_lies_down_keeps_their_id():
    sleeper = someone((-1.5, 1.8), plan=(Away(32), Walk((0.3, 2.6)), Lie(900, 0)))
    results = watch([sleeper], 75)
    ids, began_s = runs(results)
    assert ids == [[], [1]]
    assert 32 < began_s[1] < 34
    assert runs(results, lambda result: result.occupancy)[0] == ["unknown", "clear", "occupied"]


def test_one_of_two_who_leaves_does_not_come_back():
    goes = someone((-1.5, 1.5), plan=(Walk((-0.6, 2.5)), Sit(60, 0), Walk((-2, 1.5)), Away(999)))
    stays = someone((1.8, 1.5), seed=11, plan=(Away(4), Walk((0.6, 2.5)), Sit(900, 0)))
    counts, began_s = runs(watch([goes, stays], 110), lambda result: len(result.tracks))
    assert counts == [0, 1, 2, 1]
    assert began_s[2] < 6.5
    assert 66 < began_s[3] < 72


def test_a_far_dozer_behind_brick_is_never_lost():
    dozer = someone((-1.5, 1.2), plan=(Walk((-1.3, 3.4)), Sit(30, 0), Lie(900, 90)))
    assert runs(watch([dozer], 200, 5, "brick", Room(multipath_db=-15), 0))[0] == [[], [1]]


def test_a_turning_fan_is_no_one():
    fan = Fan((1.9, -0.1, 4.1), oscillation_deg=40, oscillation_s=10)
    room = Room((fan,), side_walls_x_m=(-2.0, 2.5))
    assert runs(watch([], 150, 5, "brick", room, 0))[0] == [[]]


def test_a_sensor_on_the_ceiling_follows_someone_who_paces_under_it():
    results = watch(
        [someone((0, -1.2), (0, 1.2))], 30, 5, "none", sensor=SensorPose((0, 0), 2.6, 0, -90)
    )
    ids, began_s = runs(results)
    assert ids == [[], [1]]
    assert began_s[1] < 2.5
    assert np.ptp([result.tracks[0].plan_m[1] for result in results[15:]]) > 1.5


def test_someone_in_the_next_room_is_not_counted():
    neighbour = someone((-1, 3.3), seed=2, plan=(Walk((1, 3.3)), Walk((0, 3.3)), Sit(900, 0)))
    results = watch([neighbour], 70, seed=2, walls_m=plan.rectangle((-1.5, 0), (1.5, 3)))
    assert runs(results, lambda result: result.occupancy)[0] == ["unknown", "clear"]


def test_one_person_is_in_one_of_two_adjoining_zones():
    left, right = plan.rectangle((-2, 1), (0, 4)), plan.rectangle((0, 1), (2, 4))
    walker = someone((-1.5, 2.5), plan=(Walk((0.1, 2.5)), Stand(900, 0)))
    results = watch([walker], 40, zones=(plan.Zone("left", left), plan.Zone("right", right)))
    assert {sum(zone.people for zone in result.zones) for result in results[15:]} == {1}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_slow_breaths_are_not_taken_for_quick_ones(seed):
    breathing = Breathing(60 / 11, 0.012, 3 / 11, 5 / 11, 0.01)
    sitter = someone((-1, 2.5), seed=seed, breathing=breathing, plan=(Walk((0, 1.5)), Sit(900, 0)))
    results = watch([sitter], 100, seed=seed)
    assert results[-1].tracks
    rates = {track.breaths_per_minute for result in results for track in result.tracks} - {None}
    assert rates
    assert all(abs(rate - 60 / 11) < 1 for rate in rates)


def test_someone_who_is_already_typing_is_found():
    typist = someone((0.4, 2.2), pose=SITTING, plan=(Sit(900, 0, TYPING),))
    ids, began_s = runs(watch([typist], 30))
    assert ids == [[], [1]]
    assert began_s[1] < 10


MILD = Room(multipath_db=-15)


def share(results, from_s, test, to_s=1e9):
    return np.mean([test(each) for each in results if from_s <= each.mono_ns / 1e9 < to_s])


def has(people):
    return lambda result: len(result.tracks) == people


def rates(results, test=lambda track: True):
    tracks = [track for result in results for track in result.tracks if test(track)]
    return [track.breaths_per_minute for track in tracks if track.breaths_per_minute]


def test_quick_breaths_are_not_taken_for_slow_ones():
    panting = someone((0, 2), pose=SITTING, breathing=Breathing(48, 0.003))
    given = rates(watch([panting], 70, 10, "none", MILD))
    assert given
    assert given == pytest.approx([48] * len(given), abs=4)


@pytest.mark.parametrize("seed", [1, 2, 3, 8])
def test_a_sleeper_is_not_given_their_partners_rate(seed):
    to_bed = [(Walk((x_m, 2.2)), Lie(900, 0)) for x_m in (-0.35, 0.35)]
    left = someone((-1.5, 1.5), seed=seed, breathing=Breathing(12), plan=to_bed[0])
    right = someone(
        (1.5, 1.5), seed=seed + 10, breathing=Breathing(18), plan=(Away(10), *to_bed[1])
    )
    results = watch([left, right], 110, room=MILD, seed=seed)
    assert rates(results)
    assert all(rate < 14 for rate in rates(results, lambda track: track.x_m < -0.1))
    assert all(rate > 16 for rate in rates(results, lambda track: track.x_m > 0.1))


def test_a_newborn_is_someone():
    cot = Lie(900, height_m=0.6)
    build, breathing = Build(0.52, 0.3, seed=1), Breathing(48, 0.002)
    baby = Person(((0, 0.9),), build, LYING, 90, breathing=breathing, plan=(Away(5), cot))
    visit = Walk((0, 1.45)), Stand(8, 0, FIDGETING), Walk((-2, 2.2)), Away(999)
    results = watch([baby, someone((-1.5, 2), seed=21, plan=visit)], 60, 10, "none", MILD)
    assert share(results, 30, has(1)) > 0.95


def test_a_mirror_of_a_wall_adds_no_one():
    visit = Walk((0.3, 2.5)), Stand(40, 90, FIDGETING), Walk((-1.5, 1.6)), Away(999)
    room = Room(side_walls_x_m=(1.2,), side_reflection=0.9, multipath_db=-15)
    walls_m = plan.rectangle((-2, 0), (1.2, 4.5))
    results = watch([someone((-1, 1.6), plan=visit)], 70, room=room, walls_m=walls_m)
    assert share(results, 5, has(1), 42) > 0.95
    assert share(results, 60, lambda result: result.occupancy == "clear") == 1


def test_someone_half_a_metre_off_is_one_person():
    typist = someone((-1, 1.5), plan=(Walk((0, 0.5)), Sit(900, 0, TYPING)))
    results = watch([typist], 50, 5, "none", MILD, sensor=SensorPose(height_m=0.9))
    assert share(results, 10, has(1)) > 0.95


def test_someone_who_rolls_out_of_bed_is_on_the_floor_and_not_in_it():
    steps = Walk((0.7, 2.8)), Lie(25, 0), Fall(900, (-0.6, 0))
    bed = plan.Zone("bed", plan.rectangle((0, 1.8), (1.6, 3.8)), above_floor=True)
    results = watch([someone((-1.5, 3.5), plan=steps)], 70, room=MILD, zones=(bed,))
    assert share(results, 20, lambda result: result.zones[0].people == 1, 30) == 1
    assert share(results, 50, lambda result: not result.zones[0].people) == 1
    assert share(results, 50, lambda result: result.tracks[0].posture == "on_floor") == 1
    assert [event.kind for result in results for event in result.events].count("on_floor") == 1


def test_something_that_is_put_down_is_no_one():
    radar = Radar(Scene(), take=1)
    chain = Chain(Setup(radar.sensor, Calibration(radar.background())))
    for seq in range(120):
        tones = radar.tones(seq / 2, (Reflector((0, 0, 2.5)),) * (seq >= 8))
        assert not chain.process(Frame(seq, 0, seq * 500_000_000, tones)).tracks


def test_someone_who_paces_for_minutes_is_not_taken_for_a_machine():
    arc_m = [(2 * np.sin(angle), 2 * np.cos(angle)) for angle in np.linspace(-0.4, 0.4, 9)]
    take = simulate(Scene((someone(*arc_m, *arc_m[-2:0:-1]),)), 180, 5)
    chain = Chain(take.setup(background=False))
    assert share([chain.process(frame) for frame in take.frames()], 5, has(1)) > 0.95
