import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twlive.calibration.file import SavedCalibration, dumps, loads, sensor_key
from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.sensor.description import WALABOT_PRO, SensorDescription
from twlive.sensor.mounting import Mounting

FIXTURE = (Path(__file__).parents[1] / "fixtures/calibration-v1.json").read_bytes()


def test_version_1_still_opens():
    saved = loads(FIXTURE, "fixture")
    assert saved.sensor == SensorDescription(((4, 3), (1, 2)), 8192, 102.4e9, 504, 3)
    assert saved.mounting == Mounting("left", mirrored=True)
    np.testing.assert_array_equal(saved.calibration.background, [[1, 2j, -3], [0.5, 0.25j, 1 + 1j]])
    np.testing.assert_array_equal(saved.calibration.correction, [[1, 1, 1], [1j, -1, -1j]])


@given(st.permutations(WALABOT_PRO.pairs))
def test_each_pair_gets_its_own_row_back_in_any_order(pairs):
    def labels(sensor):
        return np.array([[complex(*pair)] * sensor.tones for pair in sensor.pairs], np.complex64)

    stored = dumps(SavedCalibration(WALABOT_PRO, Calibration(labels(WALABOT_PRO))))
    later = replace(WALABOT_PRO, pairs=tuple(pairs), rate_hz=WALABOT_PRO.rate_hz * (1 + 1e-9))
    calibration = loads(stored, "stored").for_sensor(later).calibration
    np.testing.assert_array_equal(calibration.background, labels(later))
    assert calibration.correction is None


@pytest.mark.parametrize(
    "change",
    [{"pairs": WALABOT_PRO.pairs[1:]}, {"tones": 67}, {"samples": 4096, "rate_hz": 51.2e9}],
)
def test_another_profile_gets_another_key(change):
    other = replace(WALABOT_PRO, **change)
    assert sensor_key(other) != sensor_key(WALABOT_PRO)
    with pytest.raises(UserError, match="other pairs or tones"):
        SavedCalibration(WALABOT_PRO, Calibration()).for_sensor(other)


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(UserError, match=r"version 2.*Upgrade"):
        loads(b'{"format": "twlive-calibration", "version": 2}', "newer")


def test_a_background_of_nan_is_refused():
    spoilt = Calibration(np.full((40, 137), np.nan, np.complex64))
    with pytest.raises(UserError, match="damaged"):
        loads(dumps(SavedCalibration(WALABOT_PRO, spoilt)), "spoilt")


def test_a_flipped_bit_is_noticed_or_changes_nothing():
    whole = dumps(loads(FIXTURE, "fixture"))
    assert dumps(loads(json.dumps(json.loads(whole), indent=2).encode(), "laid out")) == whole
    for bit in range(8 * len(whole)):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        with suppress(UserError):
            assert dumps(loads(bytes(flipped), "flipped")) == whole


def test_a_file_cut_anywhere_is_refused():
    for length in range(len(FIXTURE.rstrip())):
        with pytest.raises(UserError, match="cut is damaged"):
            loads(FIXTURE[:length], "cut")


@pytest.mark.parametrize("value", [None, -1, 10**30, 1e308, "", "é", [], [[1]], {}], ids=repr)
def test_any_field_can_be_wrong(value):
    content = json.loads(FIXTURE)
    for table in (content, content["sensor"]):
        for key, right in table.items():
            table[key] = value
            optional = key in ("mounting", "background", "correction") and value is None
            if not optional and (key, value) != ("mounting", {}):
                with pytest.raises(UserError):
                    loads(json.dumps(content).encode(), "wrong")
            table[key] = right
