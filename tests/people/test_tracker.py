"""The tracker alone, on made-up detections."""

from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.linalg import expm, solve_discrete_are
from scipy.optimize import linear_sum_assignment

from twlive.people import kalman
from twlive.people.tracker import Detection, Tracker
from twlive.room.plan import Place, Room, SensorPose, Zone, rectangle
from twlive.support.assignment import associate

SCAN_S = 0.5


def walking(x_m, z_m, person=0.95):
    return Detection(Place(x_m, 0.0, z_m), person, moving=0.95)


def resting(x_m, z_m, person=0.97):
    return Detection(Place(x_m, 0.0, z_m), person, snr_db=30.0)


def run(scene, times_s, room=None):
    """For each time, the people as {id: (x, z)}. `scene` gives the detections at a time."""
    tracker, seen = Tracker(room or Room(), count(1)), {}
    for time_s in times_s:
        tracker.scan(scene(time_s), time_s)
        seen[time_s] = {person.id: person.place.plan_m for person in tracker.people}
    return seen


def until(seconds):
    return np.arange(0, seconds, SCAN_S).tolist()


def ids(seen):
    return {id_ for people in seen.values() for id_ in people}


def last_present_s(seen):
    return max(time_s for time_s, people in seen.items() if people)


@pytest.mark.parametrize("moving", [0.3, 1.0])
def test_the_filter_settles_at_the_riccati_solution_of_its_continuous_model(moving):
    step_s, error_m2 = 0.05, (0.02, 0.01, 0.03)
    follower = kalman.Filter((1.0, 2.0), error_m2, 0.0)
    for frame in range(1, 600):
        follower.correct((1.0, 2.0), error_m2)
        follower.predict(frame * step_s, moving)
    # Van Loan's method gives the step and its noise.
    slope = np.kron([[0, 1], [0, -1 / (kalman.TURN_S * moving)]], np.eye(2))
    kicks = np.diag([0, 0, 1, 1]) * kalman.MANOEUVRE_M2_S3 * moving
    both = expm(step_s * np.block([[-slope, kicks], [0 * slope, slope.T]]))
    step = both[4:, 4:].T
    noise = step @ both[:4, 4:]
    expected = solve_discrete_are(
        step.T, np.eye(4, 2), (noise + noise.T) / 2, [error_m2[:2], error_m2[1:]]
    )
    np.testing.assert_allclose(follower.covariance, expected, rtol=1e-4)


@given(
    arrays(
        float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(0, 1.5), fill=st.nothing()
    )
)
def test_the_assignment_costs_as_little_as_scipys(costs):
    pairs, rows = associate(costs.tolist()), len(costs)
    padded = np.hstack([costs, np.ones((rows, rows))])
    total = sum(costs[pair] for pair in pairs.items()) + rows - len(pairs)
    assert total == pytest.approx(padded[linear_sum_assignment(padded)].sum())
    assert len(set(pairs.values())) == len(pairs)


def test_someone_at_rest_outlasts_a_few_missed_scans_but_not_the_detectors_doubt():
    seen = run(lambda t: [resting(0.0, 2.0)] * (t < 20 or 24 < t < 40), until(80))
    assert all(list(seen[time_s]) == [1] for time_s in until(40)[8:])
    assert last_present_s(seen) < 55


def test_an_id_does_not_pass_to_something_in_an_excluded_area():
    room = Room(exclude=(Zone("fan", rectangle((0.3, 1), (2, 3))),))
    seen = run(lambda t: [walking(-t / 5, 2.0)] * (t < 5) + [walking(0.5, 2.0)], until(30), room)
    assert last_present_s(seen) < 12


def test_a_posture_is_given_only_while_it_is_sure():
    tracker, postures_given = Tracker(Room(), count(1)), []
    for time_s in until(60):
        postures = [[0, 0.95, 0.05, 0], [0.2, 0.4, 0.4, 0], [0, 0, 0.05, 0.95]][int(time_s / 20)]
        tracker.scan([resting(0.0, 2.0)._replace(postures=np.array(postures))], time_s)
        postures_given += [person.posture for person in tracker.people if time_s % 20 == 19]
    assert postures_given == ["sitting", None, "on_floor"]


def test_a_walker_shows_within_a_second_and_is_gone_seconds_after_leaving():
    seen = run(lambda t: [walking(t - 62, 2.0)] * (60 <= t < 65), until(120))
    assert seen[61.0]
    assert ids(seen) == {1}
    assert last_present_s(seen) < 68


def test_two_who_cross_keep_their_ids():
    seen = run(lambda t: [walking(0.6 * t - 3, 2.0), walking(3 - 0.6 * t, 2.5)], until(10))
    assert ids(seen) == {1, 2}
    assert seen[9.5][1] == pytest.approx((2.7, 2.0), abs=0.2)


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
    tracker, rng, errors_m = Tracker(Room(), count(1)), np.random.default_rng(0), []
    for frame in range(200):
        x_m = 0.5 * frame / 20 - 2.5
        echoes = Place(x_m + rng.normal(0, 0.08), 0.0, 2.0), Place(0.3, 0.0, 4.0)
        tracker.follow(echoes, frame / 20)
        if frame % 10 == 0:
            tracker.scan([walking(x_m - 0.3, 2.0), resting(0.0, 4.0)], frame / 20)
        errors_m += [abs(person.place.x_m - x_m) for person in tracker.people[:1]]
    assert np.median(errors_m) < 0.06
    assert tracker.people[1].place.x_m == pytest.approx(0, abs=0.01)


def test_moving_the_sensor_on_the_plan_takes_its_people_along():
    tracker = Tracker(Room(), count(1))
    for time_s in until(3):
        tracker.scan([resting(0.0, 2.0)], time_s)
    tracker.use_room(Room(SensorPose((1.0, 1.0), heading_deg=90)))
    assert [(p.id, p.place.plan_m) for p in tracker.people] == [(1, pytest.approx((3.0, 1.0)))]


def test_a_weak_belief_in_something_still_is_a_suspicion_until_one_scan_is_strong():
    tracker = Tracker(Room(), count(1))
    for time_s in until(120):
        tracker.scan([resting(0.0, 2.0, person=0.8)], time_s)
    assert (tracker.people, len(tracker.suspects)) == ([], 1)
    tracker.scan([resting(0.0, 2.0, person=0.9)], 120.0)
    assert (len(tracker.people), tracker.suspects) == (1, [])


def test_a_walker_whose_one_strong_scan_came_early_is_found_once_the_rest_add_up():
    """They come in, are seen well for a moment, and sit down where they are faint."""
    beliefs = iter([0.69, 0.86, 0.76, 0.79, 0.57])
    seen = run(lambda _: [walking(0.0, 3.6, next(beliefs))], until(2.5))
    assert (seen[0.5], ids(seen)) == ({}, {1})
