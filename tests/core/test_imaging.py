import contextlib
import json
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.reference import PAIRS, Board, at, back_projection, echoes, stick_figure
from tools.benchmarks.frame import disagreement
from twlive.calibration.state import Calibration
from twlive.errors import BadFrameError
from twlive.files.take import open_take
from twlive.imaging import clean
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import Pipeline, Setup, follow
from twlive.ranging.tones import to_signals
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting
from twlive.sensor.steering import ACROSS, UP, UP_DFT
from twlive.simulation import simulate
from twlive.simulation.scenes import stroll_scene

SENSOR = replace(WALABOT_PRO, pairs=tuple(PAIRS))
ARRAYS = Path(__file__).parents[3] / "shared" / "measured" / "arrays"


@numba.njit
def find_peaks(waves, thresholds, live):
    peaks = np.empty((len(waves) * clean.STEPS, 5), np.float32)
    return peaks[: clean.find_peaks(waves, thresholds, live, UP_DFT, UP, ACROSS, peaks)]


def peak_pixel(image):
    return np.array(np.unravel_index(image.argmax(), image.shape))


def pixel(azimuth_deg, elevation_deg):
    return np.array([round((90 - elevation_deg) / 2), round((azimuth_deg + 90) / 5)])


@settings(max_examples=120)
@given(
    place=st.tuples(st.floats(0.7, 4), st.floats(-50, 50), st.floats(-40, 40)),
    samples=st.sampled_from([2048, 4096, 5000, 8192]),
    gain=st.sampled_from([1e-9, 1.0, 1e6]),
    order=st.permutations(range(40)),
    noise_db=st.sampled_from([-46, -70, -300]),
    taper=st.sampled_from([1.0, np.hanning(137), np.hamming(137)]),
)
def test_a_point_lands_within_a_pixel_and_10_cm(place, samples, gain, order, noise_db, taper):
    image = Board(0, noise_db, taper).imager(samples=samples, gain=gain, order=order)
    result = image(echoes(at(*place), place[0]))  # Under 25 dB, noise alone can move it 10 cm.
    for frame in (result.raw, result.clean):
        assert np.abs(peak_pixel(frame) - pixel(*place[1:])).max() <= 1
    (target,) = result.targets
    assert np.linalg.norm(target[:3] - at(*place)) < 0.1


@pytest.mark.parametrize("place", [(0.7, 0, 0), (0.7, -45, 36), (2, 20, -10), (4, 50, -40)])
def test_the_peak_is_where_exact_back_projection_has_it(place):
    echo = echoes(at(*place))
    exact = back_projection(echo, place[0])
    assert np.abs(peak_pixel(Board().imager()(echo).raw) - peak_pixel(exact)).max() <= 1


def test_spots_have_the_heights_that_exact_back_projection_gives():
    places, strengths = [(1.6, -25, 10), (2.0, 0, 0), (2.5, 20, -24)], [0.5, 1.0, 0.7]
    echo = echoes(np.array([at(*place) for place in places]), strengths)
    raw = Board(noise_db=-60).imager()(echo).raw
    ours = np.array([raw[*pixel(*place[1:])] for place in places])
    exact = np.array([back_projection(echo, place[0]).max() for place in places])
    np.testing.assert_allclose(ours / ours[1], exact / exact[1], rtol=0.15)


@given(seed=st.integers(0, 999))
def test_the_first_peak_is_that_of_a_zero_padded_fft(seed):
    elements = (np.random.default_rng(seed).normal(size=(8, 5, 2)) @ [1, 1j]).astype(np.complex64)
    peak = find_peaks(elements.reshape(1, 40), np.zeros(1, np.float32), np.ones(40, bool))[0]
    exact = np.abs(np.fft.fft2(elements, (512, 256))) / 40
    assert abs(complex(*peak[3:])) == pytest.approx(exact.max(), rel=0.03)
    there = exact[round(peak[2] * 512), round(peak[1] * 256)]
    assert abs(complex(*peak[3:])) == pytest.approx(there, rel=1e-4)


@given(across=st.floats(-0.45, 0.45), up=st.floats(-0.45, 0.45), phase=st.floats(0, 6))
def test_clean_finds_a_plane_wave(across, up, phase):
    rows, columns = np.mgrid[:8, :5] - np.array([3.5, 2])[:, None, None]
    wave = 3 * np.exp(1j * (phase + 2 * np.pi * (across * columns + up * rows))).ravel()
    (peak,) = find_peaks(wave[None].astype("c8"), np.ones(1, np.float32), np.ones(40, bool))
    np.testing.assert_allclose(peak[1:3], (across, up), atol=0.003)
    assert complex(*peak[3:]) == pytest.approx(3 * np.exp(1j * phase), abs=0.01)


def test_values_are_linear_and_in_noise_floors():
    echo = echoes(at(2, 10, 0))
    faint, bright = (Board().imager()(strength * echo) for strength in (1, 4))
    assert bright.raw.max() / faint.raw.max() == pytest.approx(4, rel=0.12)
    # 40 pairs gain 16 dB, and a Hann window loses 1.8 dB.
    expected_db = 20 * np.log10(0.2 / 4) + 46 + 16.0 - 1.8
    assert faint.targets[0].snr_db == pytest.approx(expected_db, abs=1.5)


def test_a_person_is_upright_unmirrored_and_one_target():
    hands = [(-0.55, 0.45, 1.7), (0.55, -0.1, 1.7)]
    body = [(0, 0.25, 2.0), (0, 0.0, 2.0), (-0.1, -0.55, 2.03), (0.1, -0.9, 2.05)]
    result = Board().imager()(echoes(np.array(hands + body), [1, 1, 1, 0.5, 0.6, 0.6]))
    raw = result.raw / result.raw.max()
    raised, lowered, chest, legs = (
        raw[*pixel(*p)] for p in [(-18, 14), (18, -4), (0, 6), (0, -20)]
    )
    assert min(raised, lowered, chest) > 0.5 and legs > 0.2
    assert raw[*pixel(18, 14)] < 0.25 and raw[*pixel(0, 28)] < 0.1
    assert raw[*pixel(10, 2)] < 0.8 * min(chest, lowered)
    assert len(result.targets) == 1


def test_someone_far_is_found_beside_someone_near():
    rng = np.random.default_rng(0)
    echo = echoes(*stick_figure(rng, -0.5, 1.2)) + echoes(*stick_figure(rng, 1.0, 3.8))
    near, far = Board().imager()(echo).targets
    np.testing.assert_allclose([near[0:3:2], far[0:3:2]], [(-0.5, 1.2), (1.0, 3.8)], atol=0.25)


@pytest.mark.parametrize(("weak_m", "groups"), [(1.4, 2), (5.0, 1)])
def test_a_weak_echo_is_a_strong_ones_multipath_only_if_it_lies_behind_it(weak_m, groups):
    board = Board(noise_db=-60)
    chain = Pipeline(Setup(SENSOR, Calibration(board.tones(frames=20))))
    echo = echoes(np.array([at(3.4, 15, 0), at(weak_m, -20, 0)]), [4, 0.4])
    assert len(chain.run(Frame(0, 0, 0, board.tones(echo))).steady.groups) == groups


@pytest.mark.skipif(not ARRAYS.exists(), reason="the real takes are not here")
@pytest.mark.parametrize("name", ["rail_03_held_01", "rail_03_held_09"])
def test_a_real_apertures_strongest_echo_is_at_its_reflectors_bearing(name):
    truth = json.loads((ARRAYS / "labels.json").read_text())[name]
    for _, record in follow(open_take(ARRAYS / f"{name}.mcap").events(), Pipeline):
        x_m, _, z_m, _ = record.targets[0]
        assert np.degrees(np.arctan2(x_m, z_m)) == pytest.approx(truth["azimuth_deg"], abs=1.5)


@pytest.mark.parametrize(
    ("mounting", "expected"),
    [
        (Mounting("up"), (-0.6, -0.2)),
        (Mounting("right"), (-0.2, 0.6)),
        (Mounting(mirrored=True), (-0.6, 0.2)),
    ],
)
def test_the_mounting_turns_the_results(mounting, expected):
    (target,) = Board().imager(mounting=mounting)(echoes(np.array([0.6, 0.2, 2]))).targets
    np.testing.assert_allclose(target[:2], expected, atol=0.03)


def test_the_sum_of_magnitudes_is_steadier_than_the_coherent_one():
    changes = {}
    for summation in ("magnitude", "coherent"):
        rng, image = np.random.default_rng(0), Board().imager(imaging=ImagingSettings(summation))
        changes[summation] = 0
        for _ in range(20):
            points, strengths = stick_figure(rng, 0, 2)
            a, b = (
                image(echoes(points + rng.normal(0, 0.002, points.shape), strengths)).raw
                for _ in "ab"
            )
            changes[summation] += ((a - b) ** 2).sum() / (b**2).sum()
    assert changes["magnitude"] < changes["coherent"]


@pytest.mark.parametrize("wall_drifts", [True, False])
def test_an_empty_room_is_dark_though_the_sensor_drifts(wall_drifts):
    board, wall = Board(), echoes(np.array([[0, 0, 0.5], [0.8, -0.3, 2.5]]), [2, 6])

    def tones(frames=1):
        return board.tones(wall, frames) if wall_drifts else board.tones(0, frames) + wall

    pipeline = Pipeline(Setup(SENSOR, Calibration(tones(20))))
    results = [pipeline.process(Frame(0, 0, 0, tones())) for _ in range(500)]
    assert not any(result.targets for result in results)
    person = Board().imager()(echoes(*stick_figure(np.random.default_rng(0), 0, 2))).clean
    assert max(result.clean.max() for result in results) < person.max() / 10
    assert max(result.raw.max() for result in results) < 8


def test_without_a_background_only_what_moves_shows_and_a_bad_frame_spoils_nothing():
    board, pipeline = Board(), Pipeline(Setup(SENSOR))
    still = echoes(at(3, -20, 0))

    def process(step, echo):
        return pipeline.process(Frame(step, 0, step * 50_000_000, board.tones(echo)))

    assert not any(process(step, still).targets for step in range(20))
    with pytest.raises(BadFrameError):
        process(20, np.nan)
    assert (
        "background_mismatch" in process(20, -0.9 * board.coupling + 5 * echoes(at(1, 0, 0))).flags
    )
    result = process(21, still + echoes(at(2, 20, 0)))
    assert {"no_background", "motion_only"} <= set(result.flags)
    np.testing.assert_allclose([target[:3] for target in result.targets], [at(2, 20, 0)], atol=0.1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=150)
@given(
    scales=st.tuples(*[st.sampled_from([0.0, 1e-38, 1e-20, 1.0, 1e18, 1e37])] * 3),
    seed=st.integers(0, 99),
)
def test_no_finite_values_crash_a_kernel_or_reach_the_image_as_nan(scales, seed):
    board = Board(seed)
    background, correction, tones = (
        (scale * values).astype(np.complex64)
        for scale, values in zip(
            scales, (board.tones(), board.tones(), board.tones(echoes(at(2, 0, 0)))), strict=True
        )
    )
    pipeline = Pipeline(Setup(SENSOR, Calibration(background, correction)))
    with contextlib.suppress(BadFrameError):
        result = pipeline.process(Frame(0, 0, 0, tones))
        assert np.isfinite([result.raw, result.clean]).all() and np.isfinite(result.targets).all()


def test_the_benchmarks_numpy_rival_gives_our_images():
    take = simulate(stroll_scene(), seconds=10, rate_hz=1)
    frames = [to_signals(WALABOT_PRO, frame.tones) for frame in take.frames()]
    assert disagreement(take, frames) < 1e-4
