"""The detector's parts, each against a closed form or another library."""

import numpy as np
import pytest
from scipy.ndimage import correlate

from twlive.people import features
from twlive.people.beams import ACROSS, UP, Beams
from twlive.people.breathing import BreathMeter
from twlive.people.history import STEP_S, SlowTime
from twlive.people.network import DILATIONS, ConvNet, shipped
from twlive.room.plan import SensorPose
from twlive.sensor.antennas import PRO_PAIRS, pair_positions_m

WAVELENGTH_M = 0.042
ELEMENTS_M = pair_positions_m(PRO_PAIRS)
RANGE_M = np.arange(0.3, 6, 0.094)


def array_beams():
    return Beams(ELEMENTS_M, WAVELENGTH_M, RANGE_M, SensorPose())


def plane_wave(across, up):
    nearer_m = ELEMENTS_M.sum(axis=1) @ (across, up, 0)
    return np.exp(2j * np.pi * nearer_m / WAVELENGTH_M)


def breather(per_minute, rate_hz=5, gain=1.0, seconds=40, ghost=0.0):
    """A chest at 2 m that travels 5 mm, and perhaps its ghost at 4 m, in noise."""
    rng, history = np.random.default_rng(0), SlowTime(array_beams(), 40)
    for time_s in np.arange(0, seconds, 1 / rate_hz):
        chest_m = 0.0025 * np.sin(2 * np.pi * per_minute / 60 * time_s)
        echo = 10 * np.exp(4j * np.pi * chest_m / WAVELENGTH_M)
        wave = rng.normal(size=(len(RANGE_M), 80)).view(complex)
        wave[18] += (echo + 5) * plane_wave(ACROSS[7], UP[3])
        wave[39] += ghost * echo * plane_wave(ACROSS[2], UP[3])
        history.add((gain * wave).astype(np.complex64), time_s)
        yield history, (gain * wave).astype(np.complex64), chest_m, time_s


def history_of(*arguments, **options):
    *_, (history, *_) = breather(*arguments, **options)
    return history


def test_a_plane_wave_gains_the_arrays_size_in_its_own_beam():
    waves = np.tile(plane_wave(ACROSS[8], UP[2]), (len(RANGE_M), 1)).astype(np.complex64)
    power = array_beams().power(waves)[..., 0]
    assert np.unravel_index(power.argmax(), power.shape) == (2, 8)
    assert power.max() == pytest.approx(40, rel=1e-4)


def test_the_transmitters_beams_are_the_sum_of_each_ones_own():
    rng, beams = np.random.default_rng(0), array_beams()
    waves = rng.normal(size=(3, len(RANGE_M), 80)).astype(np.float32).view(np.complex64)
    transmitters = np.array([tx for tx, _ in PRO_PAIRS])
    expected = sum(beams.power(waves * (transmitters == tx)).sum(0) for tx in set(transmitters))
    np.testing.assert_allclose(beams.power_by_transmitter(waves), expected, rtol=1e-3)


def test_a_step_is_the_mean_of_its_frames_and_a_jump_across_a_gap_is_not_seen():
    history = SlowTime(Beams(None, WAVELENGTH_M, RANGE_M[:2], SensorPose()), 1)
    for time_s, value in (0.0, 1), (0.1, 3), (0.3, 5), (10.0, 9), (10.3, 9), (10.6, 0):
        history.add(np.full((2, 1), value, np.complex64), time_s)
    assert history.last(history.waves, 999)[:, 0, 0].tolist() == [2] + [5] * 39 + [9, 9]
    assert np.flatnonzero(history.last(history.is_seen, 999)).tolist() == [1, 41]


@pytest.mark.parametrize("rate_hz", [2, 5, 20])
def test_the_features_do_not_depend_on_the_gain(rate_hz):
    histories = [history_of(15, rate_hz, gain, seconds=12) for gain in (1e-4, 30)]
    for make in features.slow_features, lambda history: features.quick_features(history, None):
        np.testing.assert_allclose(*map(make, histories), atol=0.02)


def test_a_breath_is_a_line_in_its_cell_and_its_ghost_is_explained_away():
    maps = features.slow_features(history_of(15, ghost=0.5))
    person, ghost = (round((RANGE_M[b] - features.NEAREST_M) / features.CELL_M) for b in (18, 39))
    line, unexplained = maps[features.STRONGEST_LINE], maps[features.STRONGEST_LINE + 7]
    assert np.unravel_index(line.argmax(), line.shape) == (7, person)
    assert line[2, ghost] == pytest.approx(line[7, person] - np.log10(4), abs=0.1)
    assert unexplained[2, ghost] < unexplained[7, person] - 2


def test_a_block_is_a_dilated_correlation():
    rng, identity, zeros = np.random.default_rng(0), np.eye(1, dtype="f4"), np.zeros(1, "f4")
    kernel, image = rng.random((3, 3), np.float32), rng.random((1, 7, 20), np.float32)
    weights = dict.fromkeys(("widen", "narrow", "mix0", "answer"), identity)
    weights["convolve0"] = kernel.reshape(9, 1)
    weights |= {f"{name}.bias": zeros for name in weights}
    dilated = np.zeros((5, 9))
    dilated[::2, ::4] = kernel
    expected = image[0] + correlate(image[0], dilated, mode="constant")
    np.testing.assert_allclose(ConvNet(((2, 4),), weights)(image)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("name", DILATIONS)
def test_the_shipped_weights_have_each_block(name):
    assert sum(key.startswith("mix") for key in shipped(name).weights) == 2 * len(DILATIONS[name])


@pytest.mark.parametrize("per_minute", [7, 15, 27])
def test_the_rate_and_the_trace_are_the_chests(per_minute):
    breathing, traced = BreathMeter(WAVELENGTH_M), []
    for history, wave, chest_m, time_s in breather(per_minute, seconds=55):
        if history.steps * STEP_S >= 45 and not traced:
            breathing.measure(history, RANGE_M[18], ACROSS[7], 45)
        if (chest_mm := breathing.trace(wave, time_s)) is not None:
            traced.append((chest_mm, 1000 * chest_m))
    assert breathing.per_minute == pytest.approx(per_minute, abs=0.5)
    assert np.polyfit(*np.diff(traced, axis=0).T[::-1], 1)[0] == pytest.approx(1, abs=0.2)


def test_noise_has_no_rate():
    breathing = BreathMeter(WAVELENGTH_M)
    breathing.measure(history_of(15, seconds=45), 5.0, 0.0, 45)
    assert breathing.per_minute is None
