"""The tracker alone, on made-up detections."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

from twlive.people import kalman
from twlive.people.tracker import Detection, Tracker, associate
from twlive.room.plan import Place, Room, SensorPose, Zone, rectangle

SCAN_S = 0.5


def walking(x_m, z_m, person=0.95):
    return Detection(Place(x_m, 0.0, z_m), person, moving=0.95)


def resting(x_m, z_m, person=0.97):
    return Detection(Place(x_m, 0.0, z_m), person, snr_db=30.0)


def run(scene, times_s, room=None, thing=0.0):
    """For each time, the people as {id: (x, z)}. `scene` gives the detections at a time."""
    tracker, seen = Tracker(room or Room()), {}
    for time_s in times_s:
        tracker.predict(time_s)
        tracker.scan(scene(time_s), lambda place: Detection(place, 0.01, thing=thing))
        seen[time_s] = {person.id: person.place.plan_m for person in tracker.people}
    return seen


def until(seconds):
    return np.arange(0, seconds, SCAN_S).tolist()


def ids(seen):
    return {id_ for people in seen.values() for id_ in people}


def last_present_s(seen):
    return max(time_s for time_s, people in seen.items() if people)


def test_the_filter_settles_at_the_riccati_solution():
    step_s, error_m2, follower = 0.05, 0.01, kalman.Filter(1.0, 2.0, 1.0)
    for _ in range(300):
        follower.correct(1.0, 2.0, error_m2)
        follower.walk(step_s)
    kicks = np.stack([(np.arange(1000) + 0.5) * step_s / 1000, np.ones(1000)])
    noise = kicks @ kicks.T * step_s / 1000 * kalman.MANOEUVRE_M2_S3
    step = np.array([[1, step_s], [0, np.exp(-step_s / kalman.TURN_S)]])
    expected = solve_discrete_are(step.T, np.array([[1.0], [0.0]]), noise, error_m2)
    found = follower.place_m2, follower.cross_m2_s, follower.speed_m2_s2
    assert found == pytest.approx(expected[np.triu_indices(2)], rel=1e-4)


def test_the_cheapest_pair_is_made_first_and_none_that_is_out_of_reach():
    assert associate([[0.5, 0.2], [1.0, 0.1], [3.0, 3.0]]) == {1: 1, 0: 0}


def test_a_walker_shows_within_a_second_and_is_gone_seconds_after_leaving():
    seen = run(lambda t: [walking(t - 62, 2.0)] * (60 <= t < 65), until(120))
    assert seen[61.0]
    assert ids(seen) == {1}
    assert last_present_s(seen) < 68


def test_someone_who_lay_down_out_of_sight_fades_over_minutes():
    def scene(t):
        return [walking(t - 3, 2.0)] if t < 3 else [resting(0.0, 2.0)] * (t < 30)

    assert 180 < last_present_s(run(scene, until(900))) < 600


def test_someone_too_faint_to_be_seen_coming_is_found_but_a_faint_ghost_or_thing_is_not():
    plain = resting(0.0, 3.0, person=0.8)
    faint = plain._replace(snr_db=8.0)
    host = resting(1.5, 1.5)

    def count(newcomer, *known):
        return len(run(lambda t: [*known, *[newcomer] * (t >= 100)], until(111))[110.0])

    assert count(faint) == 1
    assert (count(plain), count(faint._replace(thing=0.3)), count(faint, host)) == (0, 0, 1)


def test_a_track_on_what_the_detector_calls_a_thing_does_not_linger():
    seen = run(lambda t: [resting(0.0, 2.0)] * (t < 30), until(100), thing=0.9)
    assert 29 < last_present_s(seen) < 35


def test_what_appears_without_moving_must_last_unless_the_watch_has_just_begun():
    def appears(at_s, seconds):
        scene = lambda t: [resting(0.0, 2.0)] * (at_s <= t < at_s + seconds)  # noqa: E731
        return bool(ids(run(scene, until(at_s + 40))))

    assert appears(0, 3)
    assert not appears(100, 3)
    assert appears(100, 30)


def test_two_who_cross_keep_their_ids():
    seen = run(lambda t: [walking(0.6 * t - 3, 2.0), walking(3 - 0.6 * t, 2.5)], until(10))
    assert ids(seen) == {1, 2}
    assert seen[9.5][1] == pytest.approx((2.7, 2.0), abs=0.2)


@pytest.mark.parametrize(("apart_m", "people"), [(0.1, 1), (0.7, 2)])
def test_two_tracks_on_one_peak_are_two_people_only_if_there_is_room_for_both(apart_m, people):
    def scene(t):
        return (
            [resting(0.0, 2.0)]
            + [walking(max(3 - 0.5 * t, apart_m), 2.0)] * (t < 7)
            + [resting(apart_m, 2.0)] * (7 <= t < 25)
        )

    assert len(run(scene, until(45))[44.5]) == people


def test_someone_lost_on_the_way_is_known_again_where_they_sit():
    def scene(t):
        return [walking(0.5 * t - 2, 2.0)] if t < 3 else [walking(1.0, 3.0)] * (t > 8)

    seen = run(scene, until(12))
    assert not seen[7.0]
    assert list(seen[11.5]) == [1]


@pytest.mark.parametrize("stays", [True, False])
def test_after_a_gap_someone_is_still_there_or_soon_gone(stays):
    times_s = [t for t in until(120) if not 60 < t < 89]
    seen = run(lambda t: [resting(0.0, 2.0)] * (stays or t <= 60), times_s)
    assert list(seen[95.0]) == [1] * stays


def test_no_one_begins_in_an_excluded_area_but_someone_known_may_cross_it():
    room = Room(exclude=(Zone("fan", rectangle((-0.6, 1), (0.6, 3))),))
    assert not ids(run(lambda t: [walking(0.0, 2.0)], until(30), room))
    seen = run(lambda t: [walking(0.4 * t - 2, 2.0)], until(10), room)
    assert all(list(people) == [1] for time_s, people in seen.items() if time_s > 1)


def test_each_frames_targets_place_a_walker_and_leave_a_sitter_alone():
    tracker, rng, errors_m = Tracker(Room()), np.random.default_rng(0), []
    for frame in range(200):
        x_m = 0.5 * frame / 20 - 2.5
        tracker.predict(frame / 20)
        tracker.follow([Place(x_m + rng.normal(0, 0.08), 0.0, 2.0), Place(0.3, 0.0, 4.0)])
        if frame % 10 == 0:
            tracker.scan([walking(x_m - 0.3, 2.0), resting(0.0, 4.0)], lambda p: Detection(p, 0.0))
        errors_m += [abs(person.place.x_m - x_m) for person in tracker.people[:1]]
    assert np.median(errors_m) < 0.06
    assert tracker.people[1].place.x_m == pytest.approx(0, abs=0.01)


def test_moving_the_sensor_on_the_plan_takes_its_people_along():
    tracker = Tracker(Room())
    for time_s in until(3):
        tracker.predict(time_s)
        tracker.scan([resting(0.0, 2.0)], lambda place: Detection(place, 0.0))
    tracker.use_room(Room(SensorPose((1.0, 1.0), heading_deg=90)))
    assert [(p.id, p.place.plan_m) for p in tracker.people] == [(1, pytest.approx((3.0, 1.0)))]
