from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tools.trials.calibration import ALL_FLAWS, Site, placing_errors_m, tones_of, walk_take
from twlive.calibration.state import Calibration
from twlive.calibration.walk.fit import fit_walk
from twlive.calibration.walk.spot import StandingSpot
from twlive.errors import UserError
from twlive.sensor.antennas import ANTENNA_M
from twlive.sensor.description import WALABOT_PRO as SENSOR
from twlive.sensor.mounting import Mounting
from twlive.simulation import Fan

LIGHT_M_S = 299_792_458
TURNS_S = {17: 0.0, 1: 0.013, 18: 0.031, 4: 0.04}
TIME_S = np.arange(0, 21, 0.2)
SPOT = StandingSpot(0.5, 2.0)


@cache
def point_walk(stands_s=(0, 3), pace=1.0, is_even=False, usb="down"):
    """A point that stands on the spot and then wanders, in closed form and not by the simulator.

    Returns the tones, the background, and what each pair does to an echo.
    """
    rng = np.random.default_rng(0)
    turn = {"down": lambda x, y: (x, y), "right": lambda x, y: (-y, x)}[usb]
    ends_m = np.array([[(*turn(*ANTENNA_M[end][:2]), 0) for end in pair] for pair in SENSOR.pairs])
    when_s = TIME_S[:, None] + [TURNS_S[tx] for tx, _ in SENSOR.pairs]
    walked_s = pace * (when_s - np.clip(when_s, *stands_s))
    x_m, z_m = 0.5 * np.cos(0.7 * walked_s), 2 + 0.8 * np.sin(1.1 * walked_s)
    place_m = np.stack([x_m, 0 * x_m, z_m], axis=-1)
    path_m = np.linalg.norm(place_m[:, :, None] - ends_m, axis=-1).sum(axis=-1)

    detuning_hz = SENSOR.tone_hz - SENSOR.tone_hz.mean()
    chain = np.exp(rng.normal(0, 0.25, (40, 1)) + 2j * np.pi * rng.random((40, 1)))
    chain = chain * np.exp(-2j * np.pi * rng.normal(0, 0.4e-9, (40, 1)) * detuning_hz)
    chain = np.ones_like(chain) if is_even else chain
    echoes = np.exp(-2j * np.pi * SENSOR.tone_hz * (path_m[..., None] / LIGHT_M_S + 0.5e-9))
    background = np.exp(2j * np.pi * (rng.random((40, 1)) - SENSOR.tone_hz * 0.6e-9))
    noise = rng.normal(0, 0.03, (*echoes.shape, 2)) @ (1, 1j)
    tones = background + 0.03 * chain * echoes + noise
    return tones.astype(np.complex64), background.astype(np.complex64), chain


def fit(walk, spot=SPOT, frames=slice(None), correction=None, usb="down", gain=1):
    calibration = Calibration(gain * walk[1], correction)
    return fit_walk(
        SENSOR, calibration, Mounting(usb), spot, gain * walk[0][frames], TIME_S[frames]
    )


def assert_undoes(correction, chain):
    """Up to one gain and one delay for the whole board, which change no direction."""
    left = correction * chain
    left /= left.mean(axis=0)
    assert np.abs(left - 1).mean() < 0.2


@pytest.mark.parametrize(("usb", "gain"), [("down", 1e-12), ("right", 1e12)])
def test_each_pairs_delay_gain_and_phase_come_back_whatever_the_schedule(usb, gain):
    walk = point_walk(usb=usb)
    found = fit(walk, usb=usb, gain=gain)
    assert found.is_better
    assert found.coherence_before < 0.25 < 0.7 < found.coherence
    assert_undoes(found.correction, walk[2])


def test_the_walker_may_arrive_late_and_a_wrong_correction_is_replaced():
    walk = point_walk(stands_s=(2, 7))
    wrong = np.exp(1j * np.arange(40) ** 2)[:, None] * np.ones(137, np.complex64)
    assert_undoes(fit(walk, correction=wrong.astype(np.complex64)).correction, walk[2])


def test_an_even_board_is_left_exactly_as_it_was():
    found = fit(point_walk(is_even=True))
    assert not found.is_better
    np.testing.assert_array_equal(found.correction, 1)


@pytest.mark.parametrize(
    ("walk", "options", "words"),
    [
        ({"stands_s": (0, 0)}, {}, "no one was seen standing"),
        ({"pace": 0.0}, {}, "no one was seen walking"),
        ({}, {"spot": StandingSpot(0.5, 3.5)}, r"someone stood 2\.[01] m"),
        ({}, {"frames": slice(50)}, "lasts 10 s"),
        ({}, {"frames": slice(None, None, 5)}, "1.0 frames a second"),
    ],
)
def test_a_walk_that_settles_nothing_is_refused(walk, options, words):
    with pytest.raises(UserError, match=words):
        fit(point_walk(**walk), **options)


@pytest.mark.parametrize("place_m", [(0, 200), (0, -2), (3, 1), (np.nan, 2), (0, 0)])
def test_a_spot_out_of_view_is_refused(place_m):
    with pytest.raises(UserError, match="Give metres"):
        StandingSpot(*place_m)


def test_pairs_that_give_no_directions_are_refused():
    tones, background, _ = point_walk()
    few = replace(SENSOR, pairs=SENSOR.pairs[:2])
    with pytest.raises(UserError, match="no directions"):
        fit_walk(few, Calibration(background[:2]), Mounting(), SPOT, tones[:, :2], TIME_S)


@pytest.mark.slow
def test_a_person_fixes_a_flawed_board_with_a_pair_missing_beside_a_fan():
    site = Site(1, "wood").uneven().furnished(Fan((-1.0, 0.0, 2.6)))
    site.flawed(replace(ALL_FLAWS, dead_pairs=((4, 7),)))
    site.board = site.board.with_pairs(SENSOR.pairs[:0:-1])
    spot_m, take = walk_take(site, 5)
    setup = take.setup()
    found = fit_walk(
        setup.sensor,
        setup.calibration,
        Mounting(),
        StandingSpot(*spot_m),
        tones_of(take),
        take.times_s,
    )
    site.scene = Site(1, "wood").scene
    before_m, after_m = np.nanmedian(placing_errors_m(site, None, found.correction, people=4), 1)
    assert after_m < 0.2 < before_m
