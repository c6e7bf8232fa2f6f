import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_are

from twlive.scene.kalman import Filter
from twlive.scene.movers import Detection
from twlive.scene.tracker import Senses, Tracker
from twlive.scene.walkers import Walkers


def run(scene, seconds, rate_hz=20, stirs=False):
    """Each frame's people as (id, x, z, velocity). `scene` gives (x, z[, snr]) at a time."""
    rng, walkers = np.random.default_rng(0), Walkers()
    tracker = Tracker(Senses(lambda range_m: False, lambda range_m: stirs))
    frames = []
    for time_s in np.arange(0, seconds, 1 / rate_hz).tolist():
        seen = [
            Detection(x + rng.normal(0, 0.05), 0.1, z + rng.normal(0, 0.05), *(snr or [30.0]), True)
            for x, z, *snr in scene(time_s)
        ]
        people = tracker.process(walkers.process(seen, time_s), None, time_s)
        frames.append(
            [
                (p.id, p.x_m, p.z_m, p.walk and (p.walk.filter.vx_m_s, p.walk.filter.vz_m_s))
                for p in people
            ]
        )
    return frames


def ids(frames):
    return {person[0] for people in frames for person in people}


def test_the_filter_settles_at_the_riccati_solution():
    step_s, manoeuvre, error_m2 = 0.05, 0.6, 0.01
    follower = Filter(1.0, 2.0, 1.0, 1.0)
    for _ in range(300):
        follower.correct(1.0, 2.0, error_m2)
        follower.predict(step_s, manoeuvre)
    kicks = np.stack([(np.arange(1000) + 0.5) * step_s / 1000, np.ones(1000)])
    noise = kicks @ kicks.T * step_s / 1000 * manoeuvre
    expected = solve_discrete_are(
        np.array([[1, 0], [step_s, 1]]), np.eye(2, 1), noise, [[error_m2]]
    )
    found = follower.place_m2, follower.cross_m2_s, follower.speed_m2_s2
    assert found == pytest.approx(expected[np.triu_indices(2)], rel=1e-5)


@pytest.mark.parametrize("rate_hz", [5, 20, 50])
def test_a_walker_gets_one_id_within_a_second(rate_hz):
    frames = run(lambda t: [(-1 + 0.6 * t, 1.5 + 0.4 * t)], 4, rate_hz)
    assert ids(frames) == {1}
    assert all(frames[rate_hz:])
    velocity = np.mean([people[0][3] for people in frames[2 * rate_hz :]], axis=0)
    assert velocity == pytest.approx((0.6, 0.4), abs=0.07)


@pytest.mark.parametrize("rate_hz", [5, 20])
def test_what_stays_put_or_jumps_is_no_walker(rate_hz):
    rng = np.random.default_rng(1)

    def scene(time_s):
        blades = (1.5 + rng.uniform(-0.2, 0.2), 3.5 + rng.uniform(-0.1, 0.1))
        return [(-1, 2), blades, (0.5, 1.2 + 0.5 * (time_s % 4 > 2))]

    assert not ids(run(scene, 30, rate_hz))


def test_a_track_outlives_a_dropout_but_not_a_departure():
    frames = run(lambda t: [(0.6 * t - 2, 2)] if t < 2 or 2.7 < t < 4 or t > 8 else [], 10)
    assert ids(frames[:120]) == {1}
    assert all(frames[20:80])
    assert not any(frames[7 * 20 : 8 * 20])
    assert ids(frames[160:]) == {2}


@pytest.mark.parametrize(("stirs", "until_s"), [(False, 9), (True, 30)])
def test_what_a_walker_leaves_behind_loses_the_id_even_where_something_stirs(stirs, until_s):
    frames = run(lambda t: [(min(t, 2) - 1, 2)], until_s, stirs=stirs)
    assert ids(frames[20 * 4 :]) == {1}
    assert not frames[-1]


def test_someone_who_pauses_walks_on_with_their_id():
    frames = run(lambda t: [(min(t, 2) - 1, 2 + max(t - 12, 0))], 14, stirs=True)
    assert ids(frames) == {1}
    assert [bool(frames[20 * t][0][3]) for t in (1, 8, 13)] == [True, False, True]


def test_two_who_merge_into_one_target_come_out_with_their_own_ids():
    def scene(time_s):
        x_m = 0.7 * time_s - 1.75
        return [(0, 2.5)] if abs(x_m) < 0.35 else [(x_m, 2.4), (-x_m, 2.6)]

    frames = run(scene, 5)
    assert ids(frames) == {1, 2}
    assert all(
        before[1] * after[1] < -1 for before, after in zip(frames[20], frames[-1], strict=True)
    )


@pytest.mark.parametrize(
    ("second", "count"),
    [
        (lambda t: (3.6 - 0.8 * t, 2 + 0.3 * t, 8), 1),
        (lambda t: (1.3 * t, 4 + 0.4 * t, 8), 1),
        (lambda t: (3.6 - 0.8 * t, 2 + 0.3 * t, 29), 2),
        (lambda t: (3.0 + 0.5 * t, 2 - 0.5 * t, 8), 2),
    ],
    ids=["mirrored", "delayed", "too strong for a ghost", "going their own way"],
)
def test_a_ghost_is_weaker_and_moves_to_match(second, count):
    assert len(ids(run(lambda t: [(0.8 * t, 2 + 0.3 * t, 30), second(t)], 1.6))) == count


coordinates = st.sampled_from([0.0, 0.3, 0.6, 0.9]) | st.floats(-1e3, 1e3)
detections = st.lists(st.builds(Detection, *[coordinates] * 4, st.booleans()), max_size=4)


@given(st.lists(st.tuples(detections, st.sampled_from([0, 0.05, 0.3, 4])), max_size=20))
def test_any_detections_give_finite_places_and_distinct_ids(frames):
    walkers, now_s = Walkers(), 0.0
    tracker = Tracker(Senses(lambda range_m: True, lambda range_m: True))
    for seen, step_s in frames:
        people = tracker.process(walkers.process(seen, now_s := now_s + step_s), None, now_s)
        assert np.isfinite([(p.x_m, p.y_m, p.z_m, p.snr_db) for p in people]).all()
        assert len({person.id for person in people}) == len(people)
