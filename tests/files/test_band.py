from dataclasses import replace

import numpy as np
import pytest

from tests.files.samples import random_tones, signals_of
from twlive.errors import UserError
from twlive.ranging.band import describe
from twlive.sensor.description import WALABOT_PRO
from twlive.simulation.hardware import Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene


def trigger(taper):
    return signals_of(WALABOT_PRO, Radar(Scene(), 2, Hardware(taper=taper)).tones())


@pytest.mark.parametrize("taper", ["none", "edges", "hann"])
@pytest.mark.parametrize("pairs", [1, 40])
def test_rounding_neither_widens_nor_narrows_the_band(taper, pairs):
    sensor = replace(WALABOT_PRO, pairs=WALABOT_PRO.pairs[:pairs])
    signals = trigger(taper)[:pairs]
    for rounded in (signals.round(3), signals.round(4), signals.astype(np.float16).astype(float)):
        assert describe(rounded, sensor.pairs, sensor.time_s) == sensor


@pytest.mark.parametrize("first_bin, tones", [(506, 133), (502, 141), (540, 40), (264, 537)])
def test_another_band_is_not_mistaken_for_the_usual_one(first_bin, tones):
    sensor = replace(WALABOT_PRO, first_bin=first_bin, tones=tones)
    rounded = signals_of(sensor, random_tones(sensor, 1)[0]).round(1)
    assert describe(rounded, sensor.pairs, sensor.time_s) == sensor


@pytest.mark.parametrize("samples", [8191, 8000, 4096, 2048, 300])
def test_a_cut_record_is_refused(samples):
    with pytest.raises(UserError, match="cut short"):
        describe(trigger("edges")[:, :samples], WALABOT_PRO.pairs, WALABOT_PRO.time_s[:samples])
