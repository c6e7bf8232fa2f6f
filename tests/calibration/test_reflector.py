"""The echoes here come from the closed form of a point target, not from the simulator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools.trials.calibration import reflector_errors
from twlive.calibration.reflector import check_places, fit_array
from twlive.errors import UserError
from twlive.sensor.antennas import ANTENNA_M
from twlive.sensor.description import WALABOT_PRO as SENSOR
from twlive.sensor.mounting import Mounting

PLACES_M = np.array([(-0.6, 0.0, 1.5), (0.5, 0.4, 1.6), (0.1, -0.5, 1.4)])
BOARD_AXES = {
    "down": lambda x, y: (x, y),
    "right": lambda x, y: (-y, x),
    "up": lambda x, y: (-x, -y),
    "left": lambda x, y: (y, -x),
}
"""Where a point of the board lies in the room. The connector is at the board's (0, -1)."""


def echoes_of(places_m, rng, usb="down", mirrored=False, noise=0.3):
    delay_s = rng.normal(0.1e-9, 0.3e-9, 40)
    gain = np.exp(rng.normal(0, 0.25, 40) + 2j * np.pi * rng.random(40))
    room_m = {
        antenna: np.array([*BOARD_AXES[usb](-x if mirrored else x, y), 0])
        for antenna, (x, y, _) in ANTENNA_M.items()
    }
    path_m = [
        [sum(np.linalg.norm(place - room_m[end]) for end in pair) for pair in SENSOR.pairs]
        for place in places_m
    ]
    flight_s = np.array(path_m) / 299_792_458 + 0.5e-9 + delay_s
    echoes = gain[:, None] * np.exp(-2j * np.pi * flight_s[..., None] * SENSOR.tone_hz)
    echoes += noise * (rng.normal(size=echoes.shape) + 1j * rng.normal(size=echoes.shape))
    return echoes, delay_s, gain * np.exp(-2j * np.pi * delay_s * SENSOR.tone_hz.mean())


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_each_pairs_delay_gain_and_phase_come_back(seed):
    echoes, delay_s, gain = echoes_of(PLACES_M, np.random.default_rng(seed))
    (fit,) = fit_array(SENSOR, PLACES_M, echoes, Mounting())
    np.testing.assert_allclose(fit.delay_s, delay_s, atol=60e-12)
    ratio = fit.gain / gain
    np.testing.assert_allclose(ratio / ratio.mean(), 1, atol=0.15)
    assert fit.coherence_before < 0.5
    assert fit.coherence > 0.98


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("usb", BOARD_AXES)
def test_the_mounting_shows_from_two_places_taped_to_3_cm(usb, mirrored):
    rng = np.random.default_rng(1)
    true_m = PLACES_M[:2] + rng.uniform(-0.03, 0.03, (2, 3))
    echoes, _, _ = echoes_of(true_m, rng, usb, mirrored)
    fits = fit_array(SENSOR, PLACES_M[:2], echoes, Mounting())
    assert [fit.mounting for fit in fits] == [Mounting(usb, mirrored)]


def test_places_on_a_diagonal_never_pick_a_mounting_by_chance():
    places_m = np.array([(-0.4, -0.4, 1.5), (0.4, 0.4, 1.5)])
    echoes, _, _ = echoes_of(places_m, np.random.default_rng(2))
    first, rival = fit_array(SENSOR, places_m, echoes, Mounting())
    assert (first.mounting, rival.mounting.sideways) == (Mounting(), True)
    with pytest.raises(UserError, match="Add a place"):
        fit_array(SENSOR, places_m, echoes, Mounting("up"))


@pytest.mark.parametrize("mistake", ["order", "range", "no target", "nothing"])
def test_a_mistaken_measurement_is_refused(mistake):
    rng = np.random.default_rng(3)
    echoes = {
        "order": lambda: echoes_of(PLACES_M[[1, 2, 0]], rng)[0],
        "range": lambda: echoes_of(PLACES_M * 1.5, rng, noise=0.01)[0],
        "no target": lambda: echoes_of(PLACES_M, rng, noise=100)[0],
        "nothing": lambda: np.zeros((3, 40, 137), complex),
    }[mistake]()
    with pytest.raises(UserError, match="Check the coordinates"):
        fit_array(SENSOR, PLACES_M, echoes, Mounting())


def test_a_dead_pair_is_not_amplified():
    echoes, _, _ = echoes_of(PLACES_M, np.random.default_rng(4), noise=0.01)
    echoes[:, 7] *= 1e-4
    (fit,) = fit_array(SENSOR, PLACES_M, echoes, Mounting())
    assert np.abs(fit.correction).max() <= 4.001


@pytest.mark.parametrize(
    ("places_m", "words"),
    [
        ([(0, 0, 2)], "two or more"),
        ([(0, 0, 2), (1, 0, 2)], "0° of elevation"),
        ([(0, 0, 2), (0, 1, 2)], "0° of azimuth"),
        ([(0, 0, 200), (50, 50, 150)], "Give metres"),
        ([(0, 0, 2), (np.nan, 1, 2)], "Give metres"),
    ],
)
def test_places_that_settle_nothing_are_refused(places_m, words):
    with pytest.raises(UserError, match=words):
        check_places(np.array(places_m, float))


@pytest.mark.slow
def test_calibration_brings_a_point_targets_accuracy_back():
    before, after, even = reflector_errors(seed=0, targets=40)
    assert np.median(before[:, 0]) > 1
    assert after[:, 0].max() <= 1
    assert np.median(after[:, 1]) < 0.03
    # Noise alone takes a few far, oblique targets past 10 cm, on an even board too.
    assert (after[:, 1] > 0.1).sum() <= (even[:, 1] > 0.1).sum() + 2
