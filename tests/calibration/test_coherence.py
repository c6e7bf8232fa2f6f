from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools.trials.calibration import ALL_FLAWS, Site, flagged_at_s
from twlive.calibration.state import Calibration
from twlive.pipeline import Setup
from twlive.ranging.profiles import Profiles
from twlive.ranging.transform import RangeTransform
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation import Fan, Person
from twlive.stage import Record
from twlive.stages.coherence import CoherenceWatch

TRANSFORM = RangeTransform(WALABOT_PRO, np.ones((40, 137)))
ROW, COLUMN = np.divmod(np.arange(40), 5)
TX = np.array(TRANSFORM.pairs)[:, 0]
WALKER = (Person(((-0.8, 1.6), (0.9, 2.8))),)


def shown(gains, rng, watch=None, looks=24):
    """A watch that has seen plane waves, each transmitter with a new phase in every frame."""
    watch = watch or CoherenceWatch(Setup(WALABOT_PRO), TRANSFORM)
    one = np.ones(128, np.float32)
    for _ in range(looks):
        across, up = rng.normal((0.5, -0.3), 0.1)
        phases = across * COLUMN + up * ROW + rng.uniform(0, 2 * np.pi, 19)[TX]
        echoes = np.outer(np.arange(128) == 20, 100 * gains * np.exp(1j * phases)).astype("c8")
        watch.now_ns = getattr(watch, "now_ns", 0) + 200_000_000
        record = Record(None)
        record.profiles = Profiles(
            echoes, 0 * echoes, one, one, gains != 0, watch.now_ns, 1.0, 0 * one
        )
        watch.process(record)
        watch.faults = record.faults
    return watch


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_a_transmitters_phase_does_not_spoil_evenness(seed):
    rng = np.random.default_rng(seed)
    even = shown(np.ones(40), rng)
    assert even.evenness > 0.98
    assert not even.faults


def test_evenness_follows_the_closed_form_for_normal_phases():
    rng = np.random.default_rng(0)
    found = [shown(np.exp(0.6j * rng.normal(size=40)), rng).evenness for _ in range(20)]
    assert np.mean(found) == pytest.approx(np.exp(-(0.6**2)), abs=0.04)


def test_the_flag_follows_the_evidence_and_a_reset_drops_it():
    rng = np.random.default_rng(1)
    gains = np.exp(2j * np.pi * rng.random(40)) * (np.arange(40) != 7)
    watch = shown(gains, rng)
    assert "twlive calibrate --walk" in watch.faults[0].sentence
    assert not shown(np.ones(40), rng, watch, 60).faults
    assert shown(gains, rng, watch, 300).faults
    watch.reset()
    assert not shown(gains, rng, watch, 2).faults


@pytest.mark.parametrize("background", [True, False])
@pytest.mark.parametrize("rate_hz", [1, 5, 20])
def test_an_uneven_board_is_flagged_soon_after_someone_walks(rate_hz, background):
    take = Site(2, "wood").uneven().take(WALKER, 10 if rate_hz > 1 else 30, rate_hz)
    assert np.isfinite(flagged_at_s(take, take.setup(background))[0])


@pytest.mark.parametrize("close", [True, False])
@pytest.mark.parametrize("wall", ["rough", "rebar", "hollow-block"])
def test_an_even_board_is_never_flagged(wall, close):
    site = Site(3, wall, close).flawed(replace(ALL_FLAWS, ripple_db=-30, ripple_from_s=3))
    take = site.furnished(Fan()).take(WALKER + site.people(), 20, 5)
    assert flagged_at_s(take, take.setup(background=close))[0] == np.inf


def test_another_boards_background_is_no_evidence():
    take, other = Site(4).flawed(ALL_FLAWS).take((), 20, 5), Site(5).take((), 1, 1)
    setup = replace(take.setup(), calibration=Calibration(other.background))
    assert flagged_at_s(take, setup)[0] == np.inf
