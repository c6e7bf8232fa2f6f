"""Whole takes through the pipeline, at five frames a second and with no background."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import twlive
from tools.trials.people_scores import Answer, Tally
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import Chain
from twlive.room import plan
from twlive.simulation import (
    LYING,
    SITTING,
    Away,
    Breathing,
    Build,
    Chair,
    Curtain,
    Fan,
    Flaws,
    Hardware,
    Person,
    Reflector,
    Robot,
    Room,
    Scene,
    Sit,
    Walk,
    random_wall,
    simulate,
)

MEASURED = Path(__file__).parents[3] / "shared" / "measured"
BOARD = Hardware(sweep_s=0.04, flaws=Flaws(flutter_db=-40))
CUPBOARD = Reflector((1.2, -0.3, 3.4), 1.0)

pytestmark = pytest.mark.slow
needs_real_takes = pytest.mark.skipif(not MEASURED.exists(), reason="they are not distributed")


def results(bodies, seconds, wall="wood", board=BOARD, things=(), user_room=None, **room):
    scene = Scene(bodies, random_wall(wall), Room((CUPBOARD, *things), multipath_db=-10, **room))
    take = simulate(scene, seconds, 5, board, uneven=0.2)
    chain = Chain(replace(take.setup(background=False), room=user_room))
    return [chain.process(frame) for frame in take.frames()]


def person(x_m, z_m, per_minute=15.0, **others):
    build = Build(seed=round(per_minute))
    return Person(((x_m, z_m),), build, breathing=Breathing(per_minute, variation=0.01), **others)


def ids(found):
    return {track.id for result in found for track in result.tracks}


@pytest.mark.parametrize("wall", ["concrete", "hollow-block"])
def test_someone_still_is_found_with_their_rate(wall):
    found = results((person(0.5, 2.2, pose=SITTING),), 40, wall)
    assert ids(found) == {1}
    assert all(result.tracks for result in found[20 * 5 :])
    (track,) = found[-1].tracks
    assert np.hypot(track.x_m - 0.5, track.z_m - 2.2) < 0.5
    assert (track.activity, track.breaths_per_minute) == ("still", pytest.approx(15, abs=1))


def test_three_by_a_mirror_of_a_wall_are_three_each_with_their_own_rate():
    people = person(0.9, 2.0, 11), person(-0.9, 2.0, 24, pose=SITTING), person(0, 3.3, 17)
    found = results(people, 40, side_walls_x_m=(1.6,), side_reflection=0.5)
    assert {len(result.tracks) for result in found[25 * 5 :]} == {3}
    rates = [t.breaths_per_minute for t in sorted(found[-1].tracks, key=lambda t: t.x_m)]
    assert rates == pytest.approx([24, 17, 11], abs=1)


def test_someone_lying_across_the_beam_is_one_person():
    found = results((person(0, 2.0, pose=LYING, heading_deg=80),), 30)
    assert {len(result.tracks) for result in found[20 * 5 :]} == {1}


@pytest.mark.parametrize(
    "room",
    [
        {"things": (Fan(),)},
        {"things": (Fan(oscillation_deg=40),)},
        {"things": (Fan(turns_per_s=20.25 / 3),)},
        {"things": (Chair((0.5, 2.5), (0.9, 2.8), 14, 0.01),)},
        {"wall_vibration_m": 1e-4, "wall_vibration_hz": 20.25},
        {"things": (Curtain(),)},
        {"things": (Robot(),)},
    ],
    ids=["fan", "turning fan", "fan in step", "moved chair", "shaking wall", "curtain", "robot"],
)
def test_the_lifeless_is_no_one(room):
    assert not ids(results((), 35, **room))


def test_a_visitor_keeps_one_id_and_a_zone_until_they_have_gone():
    steps = Away(1), Walk((0.3, 2.0)), Sit(35, 0), Walk((-1.5, 3.5)), Away(1)
    sofa = plan.Zone("sofa", plan.rectangle((2, 1.4), (3, 2.6)))
    room = plan.Room(plan.SensorPose((2.2, 0)), zones=(sofa,), hold_s=2)
    found = results((person(-1.5, 3.5, plan=steps),), 50, user_room=room)
    assert ids(found) == {1}
    assert all(result.tracks for result in found[4 * 5 : 43 * 5])
    assert [found[5 * t].tracks[0].activity for t in (4, 20, 43)] == ["moving", "still", "moving"]
    assert found[20 * 5].tracks[0].zones == ("sofa",)
    assert np.count_nonzero(np.diff([result.zones[0].occupied for result in found])) == 2
    assert not found[-1].tracks


def test_no_one_is_tracked_beyond_the_walls():
    room = plan.Room(walls_m=plan.rectangle((-2, 0), (2, 2.5)))
    people = person(-0.5, 1.8), person(0.5, 3.3, 20)
    assert len(results(people, 16)[-1].tracks) == 2
    (track,) = results(people, 16, user_room=room)[-1].tracks
    assert track.z_m < 2.5


@pytest.mark.parametrize(
    "board",
    [BOARD.with_pairs([(1, 2)]), replace(BOARD, pair_phase_rad=3.0)],
    ids=["one pair", "uneven board"],
)
def test_without_directions_there_is_still_a_range_and_a_rate(board):
    steps = *(Walk((0.6, 1.5)), Walk((-0.5, 2.6))) * 2, Walk((0, 1.6)), Sit(60, 0)
    found = results((person(-0.5, 2.6, plan=steps),), 50, board=board)
    (track,) = found[-1].tracks
    assert (track.x_m, track.z_m, track.vx_m_s) == (None, None, None)
    assert track.range_m == pytest.approx(1.6, abs=0.25)
    assert track.breaths_per_minute == pytest.approx(15, abs=1)


@pytest.mark.parametrize("rate_hz", [0.3, 1, 2, 50])
def test_two_frames_a_second_find_someone_still_and_fewer_never_clear_the_room(rate_hz):
    take = simulate(Scene((person(0, 2),)), 15 if rate_hz >= 2 else 60, rate_hz, uneven=0.1)
    chain = Chain(take.setup(background=False))
    found = [chain.process(frame) for frame in take.frames()]
    assert "clear" not in {result.occupancy for result in found}
    if rate_hz >= 2:
        assert [track.range_m for track in found[-1].tracks] == pytest.approx([2], abs=0.3)


def test_only_the_searched_ranges_hold_people():
    take = simulate(Scene((person(0, 1.5), person(1, 3, 20))), 14, 5)
    for near_m, far_m, ranges_m in ((2.4, 8, [3.2]), (1.45, 1.55, [1.5]), (6, 6.1, [])):
        imaging = ImagingSettings(min_range_m=near_m, max_range_m=far_m)
        chain = Chain(replace(take.setup(background=False), imaging=imaging))
        tracks = [chain.process(frame) for frame in take.frames()][-1].tracks
        assert [track.range_m for track in tracks] == pytest.approx(ranges_m, abs=0.2)


@pytest.mark.parametrize(("gap_s", "ids_after"), [(30, {1}), (60, {2})])
def test_someone_outlasts_a_gap_of_half_a_minute_and_no_more(gap_s, ids_after):
    take = simulate(Scene((person(0, 2),)), 25 + gap_s, 5)
    take = replace(take, times_s=take.times_s[np.abs(take.times_s - 15 - gap_s / 2) >= gap_s / 2])
    chain = Chain(take.setup(background=False))
    found = [chain.process(frame) for frame in take.frames()]
    assert ids(found[76:]) == ids_after
    assert all(result.tracks for result in found[70:]) == (gap_s == 30)


@pytest.mark.parametrize("bodies", [(), (person(0.5, 2.2, pose=LYING),)], ids=["empty", "occupied"])
def test_short_outages_neither_add_a_person_nor_lose_one(bodies):
    take = simulate(Scene(bodies, random_wall("wood"), Room((CUPBOARD,))), 70, 10, BOARD)
    chain = Chain(take.setup(background=False))
    # From 20 s on, the sensor is away for 2 s in every 12, which is as long as a fan's cycle.
    times_s = ((frame, frame.mono_ns / 1e9) for frame in take.frames())
    found = [chain.process(frame) for frame, at_s in times_s if at_s < 20 or at_s % 12 > 2]
    assert len(ids(found)) == len(bodies)
    assert {len(result.tracks) for result in found[200:]} == {len(bodies)}


@needs_real_takes
def test_a_real_person_breathes_as_their_belt_says_and_a_real_empty_room_is_empty():
    found = list(twlive.process(MEASURED / "breathing.npz"))
    assert ids(found) == {1}
    assert "moving" in {track.activity for result in found[:125] for track in result.tracks}
    for frame, belt in ((750, 14.8), (1125, 14.5), (1500, 16.5)):
        (track,) = found[frame].tracks
        assert track.range_m == pytest.approx(1.73, abs=0.1)
        assert track.breaths_per_minute == pytest.approx(belt, abs=1)
    assert not ids(twlive.process(MEASURED / "nobody.npz"))


@needs_real_takes
def test_a_file_that_does_not_tell_the_time_gives_a_person_but_no_rate(tmp_path):
    with np.load(MEASURED / "breathing.npz") as take:
        np.savez(tmp_path / "bare.npz", **{k: take[k] for k in take if k != "timestamps_s"})
    tracks = [track for result in twlive.process(tmp_path / "bare.npz") for track in result.tracks]
    assert len(tracks) > 1000
    assert {(t.breaths_per_minute, t.chest_mm, t.vx_m_s) for t in tracks} == {(None, None, None)}


@needs_real_takes
@pytest.mark.parametrize("name", ["hong_101", "delft_B011_102", "x7_arm_00"])
def test_a_real_person_is_one_person_in_their_multipath(name):
    label = json.loads((MEASURED / "people" / "labels.json").read_text())[name]
    found, tally = list(twlive.process(MEASURED / "people" / f"{name}.npz")), Tally()
    times_s = np.array([result.mono_ns - found[0].mono_ns for result in found]) / 1e9
    tally.add_labelled(times_s, label, [Answer.of(result) for result in found])
    assert tally.mean("exactly one person, within 0.5 m") > 0.75
