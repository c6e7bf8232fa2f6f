"""The repetition of a movement, against a sum over each lag and against known movements."""

import numpy as np
import pytest

from twlive.scene.cycles import CycleSettings, even_slots, find_repetition

SETTINGS = CycleSettings()
STEP_S = 0.2
SLOTS = np.arange(160)
TIMES_S = SLOTS * STEP_S
WITH_OUTAGES = SLOTS[TIMES_S % 12 < 9]


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.5**0.5, (*shape, 2)) @ [1, 1j]


def swing(period_s, radians):
    """The echo of something that goes to and fro, less its mean."""
    echo = np.exp(1j * radians * np.sin(2 * np.pi * TIMES_S / period_s))
    return (echo - echo.mean())[None]


def test_only_a_gap_leaves_slots_empty():
    times_s = np.array([0, 0.2, 0.55, 0.75, 0.95, 2.15, 2.35])
    assert even_slots(times_s).tolist() == [0, 1, 2, 3, 4, 10, 11]


@pytest.mark.parametrize("slots", [SLOTS, WITH_OUTAGES], ids=["whole", "outages"])
@pytest.mark.parametrize("seed", range(5))
def test_it_is_the_highest_correlation_of_the_samples_with_later_ones(seed, slots):
    changes = noise(seed, 3, 160).cumsum(axis=1)

    def highest(shortest_s, longest_s):
        lags = [lag for lag in range(1, 135) if shortest_s < lag * STEP_S <= longest_s]
        partnered = {lag: np.intersect1d(slots, slots - lag) for lag in lags}
        pairs = [(changes[:, at], changes[:, at + lag]) for lag, at in partnered.items()]
        return max(
            0, *(np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b) for a, b in pairs)
        )

    expected = highest(*SETTINGS.breath_s), highest(*SETTINGS.cycle_s)
    assert find_repetition(changes[:, slots], slots, 0, STEP_S, SETTINGS) == pytest.approx(expected)


@pytest.mark.parametrize("period_s", [12, 15, 19])
def test_a_long_cycle_is_a_machine_even_in_as_much_noise(period_s):
    hiss = noise(period_s, 3, 160)
    found = find_repetition(swing(period_s, 6) + hiss, SLOTS, hiss.size, STEP_S, SETTINGS)
    assert found.is_machine(SETTINGS)


@pytest.mark.parametrize("slots", [SLOTS, WITH_OUTAGES], ids=["whole", "outages"])
@pytest.mark.parametrize("per_minute", [6, 9, 15, 40])
def test_the_most_regular_breathing_is_no_machine(per_minute, slots):
    found = find_repetition(swing(60 / per_minute, 1.5)[:, slots], slots, 0, STEP_S, SETTINGS)
    assert found.is_breathing(SETTINGS)
    assert not found.is_machine(SETTINGS)
