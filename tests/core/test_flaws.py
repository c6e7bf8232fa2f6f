"""A real sensor's flaws, and any set of pairs, on the tests' own radar model and on real takes."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import twlive
from tests.core.reference import INNER, PAIRS, TONE_HZ, Board, at, echoes, stream
from twlive.ranging import faults
from twlive.ranging.background import fit_background
from twlive.ranging.profiles import noise_power
from twlive.ranging.screening import BurstRemover

MEASURED = Path(__file__).parents[3] / "shared" / "measured"
needs_measured = pytest.mark.skipif(not MEASURED.exists(), reason="the real takes are not here")


def noise(board, shape=(40, 137)):
    return board.rng.normal(0, board.deviation, (*shape, 2)) @ [1, 1j]


def bursts(board, tones):
    """The same in every pair, as from a transmitter straight ahead."""
    tones[:, [20, 71, 72]] += 10 * noise(board, (1, 3)) * (board.rng.random() < 0.3)


def noisy_pair(board, tones):
    tones[17] += 10 ** (30 / 20) * noise(board)[0]


def dead_pair(board, tones):
    tones[17] = noise(board)[0]


def near_noise(board, tones):
    tones += 3 * np.fft.fft(np.fft.ifft(noise(board)) * (np.arange(137) < 18))


def very_near_noise(board, tones):
    tones += 3 * np.fft.fft(np.fft.ifft(noise(board)) * np.exp(-np.arange(137) / 9))


def ripple(board, tones):
    tones *= 1 + 10 ** (-30 / 20) * np.exp(-2j * np.pi * TONE_HZ * 5e-9)


def faint_ripple(board, tones):
    tones *= 1 + 10 ** (-44 / 20) * np.exp(-2j * np.pi * TONE_HZ * 3.3e-9)


def jitter(board, tones):
    tones *= np.exp(-2j * np.pi * TONE_HZ * board.rng.normal(0, 5e-12))


@pytest.mark.parametrize("has_background", [True, False])
@pytest.mark.parametrize(
    ("flaw", "flag"),
    [
        (lambda board, tones: None, None),
        (bursts, "interference"),
        (noisy_pair, "noisy_pair"),
        (dead_pair, "dead_pair"),
        (near_noise, "uneven_noise"),
        (very_near_noise, "uneven_noise"),
        (ripple, "ripple"),
        (faint_ripple, "ripple"),
        (jitter, "jitter"),
    ],
)
def test_a_flaw_is_named_and_neither_makes_a_target_nor_hides_one(flaw, flag, has_background):
    board, wall = Board(), echoes(np.array([0, 0, 0.4]), 0.3)
    places = [at(3.2 - step / 20, 20, 0) for step in range(40)]
    frames = [board.tones(wall + echo) for echo in [0] * 120 + [echoes(place) for place in places]]
    for tones in frames:
        flaw(board, tones)
    results = stream(frames, board.tones(wall, 20) if has_background else None)
    assert not any(result.targets for result in results[:120])
    for result, place in zip(results[120:], places, strict=True):
        np.testing.assert_allclose(result.targets[0][:3], place, atol=0.3)
    named = {name for result in results for name in result.flags if name in faults.FLAWS}
    # With no background, a ripple that was always there is part of the room.
    assert named == {flag} - {None, None if has_background else "ripple"}
    assert not any("background_mismatch" in result.flags for result in results)


def test_a_reflector_straight_ahead_is_no_ripple():
    board, wall = Board(), echoes(np.array([0, 0, 0.1]), 0.05)
    frames = [board.tones(wall + echoes(at(0.8, 0, 0), 0.1)) for _ in range(50)]
    results = stream(frames, board.tones(wall, 20))
    assert all(len(result.targets) == 1 and "ripple" not in result.flags for result in results)


@pytest.mark.parametrize(
    ("pairs", "has_directions"),
    [
        (PAIRS[1:], True),
        ([pair for pair in PAIRS if pair[0] == 1], True),
        ([(tx, rx) for tx in (1, 4) for rx in INNER], True),
        ([(tx, rx) for tx in (1, 17) for rx in (2, 6, 10, 14)], False),
        ([(1, 2), (18, 15)], False),
        ([(1, 8)], False),
    ],
)
def test_any_set_of_pairs_gives_what_it_can(pairs, has_directions):
    board, place = Board(noise_db=-60), at(2.2, -20, 10)
    (result,) = stream([board.tones(echoes(place))], board.tones(frames=20), pairs=pairs)
    assert result.range_m[result.profile.argmax()] == pytest.approx(2.2, abs=0.06)
    assert ("range_only" not in result.flags) == has_directions == result.raw.any()
    assert len(result.targets) == has_directions == result.clean.any()
    for target in result.targets:
        np.testing.assert_allclose(target[:3], place, atol=0.1)


@given(live=st.sampled_from([1, 2, 8, 40, 153]), power=st.floats(1e-12, 1e3))
def test_the_floor_is_the_mean_power_of_noise(live, power):
    energy = stats.gamma(live, scale=power).ppf((np.arange(400) + 0.5) / 400).astype(np.float32)
    assert noise_power(energy, live) == pytest.approx(power, rel=0.02)


@settings(max_examples=20)
@given(seed=st.integers(0, 999), gain=st.sampled_from([1e-12, 1.0, 1e12]))
def test_the_backgrounds_fit_is_that_of_least_squares(seed, gain):
    board = Board(seed)
    background, tones = gain * board.tones(), gain * board.tones(echoes(at(2, 0, 0)))
    residual = fit_background(tones, background).residual
    for own, level, frame in zip(residual, background, tones.astype(complex), strict=True):
        basis = np.transpose([level, level * np.linspace(-1, 1, 137)])
        exact = frame - basis @ np.linalg.lstsq(basis, frame)[0]
        turn = np.sign(np.vdot(level.astype(complex), frame))
        np.testing.assert_allclose(own * turn, exact, atol=1e-4 * gain)


@needs_measured
@pytest.mark.parametrize(
    ("name", "range_m"), [("130cm_wood", 1.30), ("28cm_wood", 0.28), ("breathing", 1.73)]
)
def test_a_real_takes_profile_peaks_at_its_target(name, range_m):
    results = list(twlive.process(MEASURED / f"{name}.npz"))
    usual = np.median([result.profile for result in results], axis=0)
    assert results[0].range_m[usual.argmax()] == pytest.approx(range_m, abs=0.05)
    assert not {flag for result in results for flag in result.flags} & set(faults.FLAWS)


@needs_measured
@pytest.mark.parametrize("name", ["arrays/x7mimo_stand_08.mcap", "people/restless.npz"])
def test_a_real_radar_with_no_interferer_is_never_flagged(name):
    assert not any("interference" in result.flags for result in twlive.process(MEASURED / name))


@pytest.mark.parametrize("count", [41, 67, 137])
def test_a_steep_taper_is_no_burst_and_hides_none(count):
    rng, remove = np.random.default_rng(0), BurstRemover()
    echoes = 100 * np.hanning(count) ** 4 * np.exp(2j * np.pi * rng.random((4, 40, 1)))
    frames = (echoes + rng.normal(size=(4, 40, 2 * count)).view(complex)).astype(np.complex64)
    frames[3, :, count // 2] += 1000
    *quiet, in_burst = (remove(frame)[1] for frame in frames)
    assert quiet == [None] * 3
    assert np.flatnonzero(in_burst).tolist() == [count // 2]


def test_a_peak_of_the_echoes_own_spectrum_is_no_burst_and_a_burst_spreads_no_echo():
    rng, remove = np.random.default_rng(0), BurstRemover()
    shape = 1 + 5 * (np.arange(137) == 60)
    echo = 30 * shape * np.exp(2j * np.pi * rng.random((40, 1)))
    frames = (echo + rng.normal(size=(3, 40, 274)).view(complex)).astype(np.complex64)
    frames[2, :, 90] += 500
    _, (_, in_steady), (tones, in_burst) = map(remove, frames)
    assert in_steady is None
    assert np.flatnonzero(in_burst).tolist() == [90]
    assert np.abs(tones - echo).max() < 6
