from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.reference import PAIRS
from twlive.errors import BadFrameError, UserError
from twlive.files.summary import strongest_echo_m
from twlive.ranging.band import describe
from twlive.ranging.fft import RowFft, transform_rows
from twlive.ranging.tones import ToneExtractor, to_signals
from twlive.sensor.description import WALABOT_PRO, SensorDescription

MEASURED = Path(__file__).parents[3] / "shared" / "measured"


TRANSFORM = numba.njit(lambda block, twiddles: transform_rows(block, twiddles))


def random_tones(sensor, seed=0):
    return np.random.default_rng(seed).normal(size=(len(sensor.pairs), sensor.tones, 2)) @ [1, 1j]


@given(bits=st.integers(1, 9), lanes=st.integers(1, 41), sign=st.sampled_from([-1, 1]))
def test_fft_agrees_with_numpy(bits, lanes, sign):
    fft = RowFft(1 << bits, lanes, sign)
    fft.block[:] = np.random.default_rng(bits).normal(size=fft.block.shape)
    waves = fft.block[0] + 1j * fft.block[1]
    TRANSFORM(fft.block, fft.twiddles)
    real, imag = fft.block[:, fft.rows]
    exact = np.fft.fft(waves, axis=0) if sign < 0 else np.fft.ifft(waves, axis=0, norm="forward")
    np.testing.assert_allclose(real + 1j * imag, exact, atol=1e-4)


@given(
    samples=st.sampled_from([2048, 3000, 4096, 8191, 8192, 16384]),
    first_bin=st.integers(1, 700),
    count=st.integers(8, 271),
    gain=st.sampled_from([1e-12, 1.0, 1e12]),
)
def test_any_band_is_found_and_its_tones_recovered(samples, first_bin, count, gain):
    sensor = SensorDescription(tuple(PAIRS[:3]), samples, 102.4e9, first_bin, count)
    tones = gain * random_tones(sensor)
    cycles = np.outer(np.arange(first_bin, first_bin + count), np.arange(samples)) / samples
    signals = (tones @ np.exp(2j * np.pi * cycles)).real
    assert describe(signals, sensor.pairs, sensor.time_s) == sensor
    np.testing.assert_allclose(ToneExtractor(sensor)(signals), tones, atol=2e-5 * gain)


def test_the_shortcut_leaves_the_samples_between_its_combs_unused():
    tones = random_tones(WALABOT_PRO)
    signals = to_signals(WALABOT_PRO, tones)
    signals[:, 17::32] = 1e3
    np.testing.assert_allclose(ToneExtractor(WALABOT_PRO)(signals), tones, atol=2e-5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, ">f8"])
def test_noise_outside_the_band_is_not_aliased_into_it(dtype):
    signals = to_signals(WALABOT_PRO, random_tones(WALABOT_PRO))
    signals = (signals + np.random.default_rng(1).normal(size=signals.shape)).astype(dtype)
    assert describe(signals, WALABOT_PRO.pairs, WALABOT_PRO.time_s) == WALABOT_PRO
    exact = np.fft.rfft(signals.astype(float))[:, 504:641] / 4096
    np.testing.assert_allclose(ToneExtractor(WALABOT_PRO)(signals), exact, atol=1e-5)


@given(place=st.integers(0, 40 * 8192 - 1), value=st.sampled_from([np.nan, np.inf, -np.inf]))
def test_one_bad_sample_anywhere_is_noticed(place, value):
    signals = to_signals(WALABOT_PRO, random_tones(WALABOT_PRO))
    signals.flat[place] = value
    with pytest.raises(BadFrameError, match="NaN"):
        ToneExtractor(WALABOT_PRO)(signals)


def test_signals_that_are_no_walabots_are_refused():
    noise = np.random.default_rng(0).normal(size=(40, 8192))
    good = to_signals(WALABOT_PRO, random_tones(WALABOT_PRO))
    time_s = WALABOT_PRO.time_s
    for signals, pairs, times, cause in [
        (noise, PAIRS, time_s, "no band"),
        (good * 0, PAIRS, time_s, "all zero"),
        (good, PAIRS[1:], time_s, "shape"),
        (good, [(1, 19), *PAIRS[1:]], time_s, "unknown antenna 19"),
        (good, PAIRS, time_s[::-1], "even steps"),
        (good, PAIRS, time_s * 1e9, "in seconds"),
    ]:
        with pytest.raises(UserError, match=cause):
            describe(signals, pairs, times)


@pytest.mark.skipif(not MEASURED.is_dir(), reason="the real traces are not distributed")
@pytest.mark.parametrize(("name", "range_m"), [("130cm_wood", 1.31), ("28cm_wood", 0.29)])
def test_real_traces(name, range_m):
    trace = np.load(MEASURED / f"{name}.npz")
    sensor = describe(trace["signals"], trace["pairs"], trace["time_s"])
    assert (sensor.tones, sensor.band_hz) == (137, (6.3e9, 8.0e9))
    tones, background = (ToneExtractor(sensor)(trace[key][0]) for key in ("signals", "background"))
    np.testing.assert_allclose(to_signals(sensor, tones), trace["signals"][0], atol=1e-7)
    assert strongest_echo_m(sensor, tones, background) == pytest.approx(range_m, abs=0.02)
