"""The detector's parts, each against a closed form or another library."""

from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import correlate

from twlive.errors import UserError
from twlive.people.beams import ACROSS, RANGE_M, UP, Beams
from twlive.people.breathing import BreathMeter
from twlive.people.features import Features
from twlive.people.history import SCAN_S, STEP_S, SlowTime
from twlive.people.network import KERNELS, WEIGHTS_FILE, GatedNetwork, dilated, read_weights
from twlive.people.spectrum import Spectrum
from twlive.people.vital_signs import Chest, vital_signs
from twlive.room.plan import SensorPose
from twlive.sensor.antennas import PRO_PAIRS, pair_positions_m

WAVELENGTH_M = 0.042
ELEMENTS_M = pair_positions_m(PRO_PAIRS)
BEAMS = Beams(ELEMENTS_M, WAVELENGTH_M, RANGE_M, SensorPose())
CHEST = Chest(RANGE_M[18], ACROSS[7])
ANSWERS = Path(__file__).with_name("answers.npz")


def plane_wave(across, up):
    nearer_m = ELEMENTS_M.sum(axis=1) @ (across, up, 0)
    return np.exp(2j * np.pi * nearer_m / WAVELENGTH_M)


def chest_echo(per_minute, time_s):
    """Of a chest that travels 5 mm."""
    chest_m = 0.0025 * np.sin(2 * np.pi * per_minute / 60 * time_s)
    return np.exp(4j * np.pi * chest_m / WAVELENGTH_M), chest_m


def breather(per_minute, rate_hz=5, gain=1.0, seconds=45, neighbour=0.0):
    """Someone at 2 m in noise, and perhaps a neighbour beside them, whose ghost falls on them."""
    rng, history = np.random.default_rng(0), SlowTime(len(RANGE_M), 40)
    for time_s in np.arange(0, seconds, 1 / rate_hz):
        (echo, chest_m), (other, _) = chest_echo(per_minute, time_s), chest_echo(19, time_s)
        wave = rng.normal(size=(len(RANGE_M), 80)).view(complex)
        wave[18] += (10 * echo + 5) * plane_wave(ACROSS[7], UP[3])
        wave[18] += neighbour * other * plane_wave(ACROSS[5], UP[3])
        wave[19] += neighbour * other * plane_wave(ACROSS[7], UP[4]) / 3
        history.add(wave := (gain * wave).astype(np.complex64), time_s)
        yield history, wave, chest_m, time_s


def history_of(*arguments, **options):
    *_, (history, *_) = breather(*arguments, **options)
    return history


def rate_of(history, chest=CHEST, others=(), breathing=None):
    breathing = breathing or BreathMeter(history, BEAMS)
    list(breathing.measure(chest, others, 45))
    return breathing.rate_at(chest.across)


def test_a_plane_wave_gains_the_arrays_size_in_its_own_beam():
    waves = np.tile(plane_wave(ACROSS[8], UP[2]), (1, len(RANGE_M), 1)).astype(np.complex64)
    power = BEAMS.power(waves)[..., 0, 0]
    assert np.unravel_index(power.argmax(), power.shape) == (2, 8)
    assert power.max() == pytest.approx(40, rel=1e-4)


def test_the_transmitters_beams_are_the_sum_of_each_ones_own():
    rng = np.random.default_rng(0)
    waves = rng.normal(size=(3, len(RANGE_M), 80)).astype(np.float32).view(np.complex64)
    transmitters = np.array([tx for tx, _ in PRO_PAIRS])
    expected = sum(BEAMS.power(waves * (transmitters == tx)) for tx in set(transmitters))
    np.testing.assert_allclose(BEAMS.power_by_transmitter(waves), expected, rtol=1e-3)


def test_a_step_is_the_mean_of_its_frames_and_a_jump_across_a_gap_is_not_seen():
    history = SlowTime(2, 1)
    for time_s, value in (0.0, 1), (0.1, 3), (0.3, 5), (10.0, 9), (10.3, 9), (10.6, 0):
        history.add(np.full((2, 1), value, np.complex64), time_s)
    assert history.last(999, slice(1))[0][:, 0, 0].tolist() == [2] + [5] * 39 + [9, 9]
    assert np.flatnonzero(history.last(999, slice(1))[1]).tolist() == [1, 41]


def test_the_spectrum_shows_a_breath_at_its_own_rate_and_explains_its_ghost():
    spectrum, rng = Spectrum(len(RANGE_M), 40), np.random.default_rng(0)
    waves = rng.normal(0, 0.5**0.5, (80, len(RANGE_M), 80)).view(complex)
    breaths = np.sin(2 * np.pi * 0.375 * SCAN_S * np.arange(80))[:, None]
    waves[:, 18] += 20 * breaths * plane_wave(ACROSS[7], UP[3])
    waves[:, 30] += 5j * breaths * plane_wave(ACROSS[2], UP[3])
    for change in np.diff(waves, axis=0):
        spectrum.add(change)
    step_noise = 2.0  # A scan is the mean of two steps.
    assert [len(list(spectrum.work(BEAMS, step_noise))) for _ in range(2)] == [2, 0]
    _, band, unexplained, rate, _, nearer, _ = spectrum.maps
    assert np.exp(rate[7, 18] / 2) / 4 == pytest.approx(0.375, abs=0.01)
    assert unexplained[7, 18] == pytest.approx(band[7, 18], abs=0.01)
    assert nearer[2, 30] / 4 > 0.95
    assert np.median(np.expm1(band)) == pytest.approx(1.25, abs=0.25)  # the most of eight noises


def scans(beams, *arguments, **options):
    """Each one's maps, and its level."""
    features = None
    for history, *_ in breather(*arguments, **options):
        features = features or Features(beams, history)
        if features.advance():
            yield features.maps(None), features.level
            list(features.spectrum.work(beams, features.noise))


def answers():
    """What each shipped network says of one fixed take, through the features that it learned on."""
    found, no_directions = {}, Beams(None, WAVELENGTH_M, RANGE_M, SensorPose())
    for name, beams in ("array", BEAMS), ("range", no_directions):
        network = GatedNetwork(name)
        found[name] = [network(maps) for maps, _ in scans(beams, 15, seconds=12)][-1]
    found["breathing"] = GatedNetwork("breathing")(
        vital_signs(history_of(15), BEAMS, CHEST, (), 45)[0]
    )
    return found


def test_the_shipped_weights_get_the_features_that_they_learned_on():
    """New weights need new answers: `np.savez_compressed(ANSWERS, **answers())`."""
    with np.load(ANSWERS) as stored:
        for name, found in answers().items():
            np.testing.assert_allclose(found, stored[name], atol=0.05, err_msg=name)


@pytest.mark.parametrize("rate_hz", [2, 5, 20])
def test_the_features_show_a_breath_in_its_cell_whatever_the_gain(rate_hz):
    (faint, level), (strong, _) = ([*scans(BEAMS, 15, rate_hz, g, 8)][-1] for g in (1e-4, 30))
    np.testing.assert_allclose(faint, strong, atol=0.02)
    assert np.unravel_index(level.argmax(), level.shape) == (7, 18)


def test_a_block_is_a_dilated_correlation_and_a_running_mean(monkeypatch):
    monkeypatch.setitem(KERNELS, "one", (dilated(2, 4),))
    rng, one = np.random.default_rng(0), np.eye(1, dtype="f4")
    kernel, image = rng.random(9, np.float32), rng.random((7, 20), np.float32)
    weights = dict.fromkeys(("widen", "narrow", "value0", "head", "answer"), one)
    weights |= {"convolve0": kernel[:, None]} | dict.fromkeys(("scene0", "gate0", "skip"), 0 * one)
    network = GatedNetwork("one", weights | {f"{name}.bias": 0 * one[0] for name in weights})
    spread = np.zeros((5, 9))
    spread[::2, ::4] = kernel.reshape(3, 3)
    for remembered in 1 / 2, 3 / 4, 7 / 8:
        expected = image + remembered * correlate(image, spread, mode="constant")
        np.testing.assert_allclose(network(image[..., None])[..., 0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:200_000] + bytes(4096) + data[204_096:],
        lambda data: data[:-9],
        bytes.upper,
    ],
    ids=["overwritten", "cut", "another header"],
)
def test_damaged_weights_are_refused(damage, tmp_path):
    (path := tmp_path / "people.safetensors").write_bytes(damage(WEIGHTS_FILE.read_bytes()))
    with pytest.raises(UserError, match=r"damaged.*Install twlive again"):
        read_weights(path)


@pytest.mark.parametrize("per_minute", [7, 15, 27])
def test_the_rate_and_the_trace_are_the_chests(per_minute):
    breathing, traced = None, []
    for history, wave, chest_m, time_s in breather(per_minute, seconds=55):
        breathing = breathing or BreathMeter(history, BEAMS)
        if history.steps * STEP_S >= 45 and not traced:
            rate_of(history, breathing=breathing)
        if (chest_mm := breathing.trace(wave, time_s)) is not None:
            traced.append((chest_mm, 1000 * chest_m))
    assert breathing.per_minute == pytest.approx(per_minute, abs=0.5)
    assert np.polyfit(*np.diff(traced, axis=0).T[::-1], 1)[0] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("per_minute", [48, 57])
def test_quick_breaths_are_counted_unless_the_frames_are_too_slow_to_tell(per_minute):
    assert rate_of(history_of(per_minute, 8)) == pytest.approx(per_minute, abs=1)
    assert rate_of(history_of(per_minute, 1.25)) is None


def test_a_stronger_neighbour_is_cancelled_with_their_ghost():
    history = history_of(12, neighbour=90)
    other, theirs = Chest(RANGE_M[18], ACROSS[5]), BreathMeter(history, BEAMS)
    assert rate_of(history, other, [CHEST], theirs) == pytest.approx(19, abs=0.5)
    assert rate_of(history, others=[other._replace(arc=theirs.arc)]) == pytest.approx(12, abs=0.5)


def test_the_rate_of_a_neighbour_who_has_no_track_is_not_given():
    assert rate_of(history_of(12, neighbour=90)) is None


def test_a_track_that_drifts_aside_leaves_its_rate_behind():
    breathing = BreathMeter(history := history_of(12), BEAMS)
    assert rate_of(history, breathing=breathing) == pytest.approx(12, abs=0.5)
    assert breathing.rate_at(CHEST.across + 0.15) is None


def test_noise_has_no_rate():
    assert rate_of(history_of(15), Chest(5.0, 0.0)) is None
