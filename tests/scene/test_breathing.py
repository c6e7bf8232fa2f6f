"""Against closed forms: an echo that moves by d turns by 4πd/λ about the static echoes."""

import numpy as np
import pytest

from twlive.scene.breathing import Arc, BreathingSettings, Rate, Trace, arc_centre, find_rhythm

WAVELENGTH_M = 0.042
SETTINGS = BreathingSettings()
TIMES_S = np.cumsum(np.random.default_rng(0).uniform(0.15, 0.25, 160))


def echo(toward_m, static=3 - 2j, noise=0.02, seed=0):
    hiss = np.random.default_rng(seed).normal(0, noise, (len(toward_m), 2)) @ (1, 1j)
    return static + np.exp(4j * np.pi * toward_m / WAVELENGTH_M + 1j * seed) + hiss


def breaths_m(per_minute, depth_m, times_s=TIMES_S):
    """Peaked, with a rest between breaths, so that it has harmonics of its own."""
    return depth_m * np.sin(np.pi * per_minute / 60 * times_s) ** 4


def sway_m(seed, rms_m, samples=160):
    """A random walk, whose power falls as 1/f² as a standing person's does."""
    walk = np.random.default_rng(seed).normal(size=samples).cumsum()
    return rms_m * (walk - walk.mean()) / walk.std()


def sure_rate(*series):
    rate = Rate(SETTINGS)
    rate.process(find_rhythm(np.array(series), TIMES_S, len(series) == 1, SETTINGS), 0.0)
    return rate.per_minute


@pytest.mark.parametrize("per_minute", [6, 9.5, 15, 27.3, 40])
@pytest.mark.parametrize("depth_m", [0.001, 0.005, 0.012])
def test_the_rate_is_the_fundamental_at_any_depth(per_minute, depth_m):
    assert sure_rate(echo(breaths_m(per_minute, depth_m))) == pytest.approx(per_minute, abs=0.5)


def test_sway_that_hides_the_breath_in_the_chest_is_cancelled_by_the_legs():
    alone = together = 0
    for seed in range(20):
        sway = sway_m(seed, 0.006)
        chest = echo(sway + breaths_m(17, 0.001), noise=0.005)
        alone += sure_rate(chest) == pytest.approx(17, abs=0.5)
        together += sure_rate(chest, echo(sway, noise=0.005, seed=1)) == pytest.approx(17, abs=0.5)
    assert alone <= 5 < 18 <= together


@pytest.mark.parametrize("signs", [1, 3])
def test_sway_alone_is_seldom_given_a_rate(signs):
    given = []
    for seed in range(30):
        sways = [sway_m(3 * seed + i, 0.004, 400) for i in range(signs)]
        series, rate = np.array([echo(s, seed=i) for i, s in enumerate(sways)]), Rate(SETTINGS)
        for start in range(0, 240, 15):
            window = series[:, start : start + 160]
            rate.process(find_rhythm(window, TIMES_S, signs == 1, SETTINGS), start / 5)
            given.append(rate.per_minute is not None)
    assert np.mean(given) < 0.1


def test_a_disturbed_stretch_is_left_out_and_too_much_of_one_gives_no_rate():
    series = echo(breaths_m(12, 0.005))
    series[60:75] = np.nan
    assert sure_rate(series) == pytest.approx(12, abs=0.5)
    series[20:100] = np.nan
    assert sure_rate(series) is None


def test_the_trace_is_the_movement_in_millimetres():
    times_s = np.arange(0, 60, 0.05)
    toward_m = breaths_m(20, 0.008, times_s)
    series = echo(toward_m)
    arc, trace = Arc(0, np.ones(1), arc_centre(series)), Trace(WAVELENGTH_M, SETTINGS)
    found_mm = [trace.process(arc, series[[n]], time_s) for n, time_s in enumerate(times_s)]
    assert found_mm[800:] == pytest.approx(1000 * (toward_m - toward_m.mean())[800:], abs=0.6)
