"""Scenes in which owners found the tracks wrong, each with its right value."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from twlive.pipeline import Chain
from twlive.room import plan
from twlive.simulation import (
    SITTING,
    TYPING,
    Away,
    Breathing,
    Build,
    Fan,
    Lie,
    Person,
    Room,
    Scene,
    SensorPose,
    Sit,
    Stand,
    Walk,
    random_wall,
    simulate,
)

pytestmark = pytest.mark.slow

ECHOING = Room(multipath_db=-10)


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
    assert began_s[1] < 2.5


def test_a_frame_every_two_seconds_never_clears_an_occupied_room():
    results = watch([someone((-1, 2), (1, 2.5))], 90, 0.5)
    assert {result.occupancy for result in results} <= {"occupied", "unknown"}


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
    assert all(abs(rate - 60 / 11) < 1 for rate in rates)


def test_someone_who_is_already_typing_is_found():
    typist = someone((0.4, 2.2), pose=SITTING, plan=(Sit(900, 0, TYPING),))
    ids, began_s = runs(watch([typist], 30))
    assert ids == [[], [1]]
    assert began_s[1] < 10
