"""What the chain gains from earlier frames, on the tests' own radar model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.reference import Board, at, echoes, stick_figure, stream, swept
from twlive.ranging.profiles import Profiles
from twlive.slowtime.integration import Integrator


def walker(velocity_m_s, start_m=(-0.4, 0, 3.2)):
    points, strengths = stick_figure(np.random.default_rng(1), 0, 0)
    return lambda t: (points + start_m + np.multiply(velocity_m_s, t), strengths)


def plan_errors_m(results, place_at, rate_hz=20):
    return np.array(
        [
            np.hypot(*(result.targets[0][:3] - place_at(result.seq / rate_hz)[0].mean(0))[::2])
            for result in results
        ]
    )


@settings(max_examples=12)
@given(order=st.permutations([1, 4, 17, 18]), sweep_s=st.floats(0, 0.1), seen=st.booleans())
def test_a_walker_is_placed_at_any_sweep_and_order(order, sweep_s, seen):
    board, place_at = Board(), walker((0.45, 0, -0.9))
    frames = [board.tones(swept(place_at, step / 10, sweep_s, order)) for step in range(16)]
    results = stream(frames, board.tones(frames=20) if seen else None, rate_hz=10)[6:]
    assert np.median(plan_errors_m(results, place_at, 10)) < 0.12


def test_the_sweep_would_misplace_a_walker_in_raw_and_does_not():
    board, start_m = Board(), at(3, 0, 0)
    point = lambda t: (np.array([start_m * (1 - t / 3)]), 2)  # noqa: E731
    frames = [board.tones(swept(point, step / 20, 0.02)) for step in range(3)]
    first, _, later = (r.raw for r in stream(frames, board.tones(frames=20)))
    straight_ahead = np.array([45, 18])
    assert np.abs(np.argwhere(first == first.max()) - straight_ahead).max() > 2
    assert np.abs(np.argwhere(later == later.max()) - straight_ahead).max() <= 1


def test_a_walker_and_someone_still_at_the_same_range_are_both_placed():
    board, place_at = Board(), walker((0, 0, -1), start_m=(-0.8, 0, 4.0))
    standing = echoes(*stick_figure(np.random.default_rng(2), 0.8, 2.5))
    frames = [board.tones(standing + swept(place_at, step / 20, 0.04)) for step in range(36)]
    for result in stream(frames, board.tones(frames=20))[24:]:
        places_m = sorted(target[0:3:2] for target in result.targets)
        np.testing.assert_allclose(places_m, [(-0.8, 4 - result.seq / 20), (0.8, 2.5)], atol=0.3)


def test_a_sensor_with_no_sweep_keeps_its_aperture_for_walkers_too():
    board, place_at = Board(), walker((0, 0, -1))
    frames, background = [board.tones(swept(place_at, s / 20, 0)) for s in range(20)], board.tones()
    last, (alone,) = stream(frames, background)[-1], stream(frames[-1:], background)
    assert ((last.raw - alone.raw) ** 2).sum() < 1e-3 * (alone.raw**2).sum()


def test_someone_still_gets_the_raw_and_profile_of_that_frame_alone():
    board, (points, strengths) = Board(), stick_figure(np.random.default_rng(0), 0.3, 2)
    background = board.tones(frames=20)
    breaths = [points + np.array([0, 0, 0.003 * np.sin(step / 13)]) for step in range(30)]
    frames = [board.tones(echoes(breath, strengths)) for breath in breaths]
    last, (alone,) = stream(frames, background)[-1], stream(frames[-1:], background)
    np.testing.assert_array_equal(last.profile, alone.profile)
    assert ((last.raw - alone.raw) ** 2).sum() < 1e-3 * (alone.raw**2).sum()


@pytest.mark.parametrize("rate_hz", [5, 20, 50])
@pytest.mark.parametrize("floors", [2.6, 8, 60])
def test_a_still_echo_is_found_however_faint_and_goes_when_it_leaves(rate_hz, floors):
    board, place = Board(rate_hz), at(3, 15, 0)
    # One frame's noise floor is -46 dB, less 16 dB for the array, plus 1.8 dB for the window.
    echo = echoes(place, floors * 10 ** (-60.2 / 20) * 9 / 0.2)
    frames = [board.tones(echo * (step < 4 * rate_hz)) for step in range(7 * rate_hz)]
    results = stream(frames, board.tones(frames=30), rate_hz)
    there = [r.targets and np.linalg.norm(r.targets[0][:3] - place) < 0.5 for r in results]
    assert np.mean(list(map(bool, there[3 * rate_hz : 4 * rate_hz]))) >= 0.9
    assert not any(result.targets for result in results[6 * rate_hz :])


def test_nothing_is_carried_across_a_long_gap():
    board = Board()
    background = board.tones(frames=20)
    frames = [board.tones(echoes(at(2 + step / 10, 0, 0), 0.2)) for step in range(3)]
    last, (alone,) = stream(frames, background, 1 / 5.1)[-1], stream(frames[-1:], background)
    np.testing.assert_array_equal([last.raw, last.clean], [alone.raw, alone.clean])


@pytest.mark.parametrize("frames", [1, 4])
def test_a_short_backgrounds_own_noise_is_not_integrated_into_targets(frames):
    board = Board()
    results = stream([board.tones() for _ in range(150)], board.tones(frames=frames))
    assert not any(result.targets for result in results)


def test_with_no_background_a_slow_stream_shows_a_walker_or_says_why_not():
    board = Board()
    places = [at(1.5 + step % 5 / 2, 7 * step - 35, 0) for step in range(11)]
    frames = [board.tones(echoes(place)) for place in places]
    slow, too_slow = (stream(frames, None, rate_hz)[-1] for rate_hz in (0.25, 0.1))
    np.testing.assert_allclose(slow.targets[0][:3], places[-1], atol=0.15)
    assert "too_slow" in too_slow.flags and "too_slow" not in slow.flags


@settings(max_examples=15)
@given(seed=st.integers(0, 999), mean_gap_s=st.floats(0.02, 1.5))
def test_the_integrator_reports_the_noise_that_it_leaves(seed, mean_gap_s):
    rng, ones, still = np.random.default_rng(seed), np.ones(128, np.float32), np.zeros(128, bool)
    noises = (rng.normal(0, 0.5**0.5, (60, 128, 40, 2)) @ [1, 1j]).astype(np.complex64)
    live = np.ones(40, bool)
    first, *frames = (
        Profiles(each, 0 * each, ones, ones, live, 0, 1.0, 0 * ones) for each in noises
    )
    integrate = Integrator(first)
    for shown in frames:
        mean = integrate(shown, still, rng.uniform(0.3, 1.7) * mean_gap_s)
    assert np.mean(np.abs(mean.echoes / mean.noise[:, None]) ** 2) == pytest.approx(1, abs=0.1)
    assert np.median(mean.noise) ** 2 < max(mean_gap_s, 0.03)
