"""The shipped model, on scenes from a simulator that it was not trained on."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import twlive
from tests.core.reference import PAIRS, Board, at, bumpy_wall, echoes, stick_figure
from twlive.calibration.state import Calibration
from twlive.denoise.canvas import CANVAS_PIXELS, UNCLAIMED, draw, paste
from twlive.denoise.chips import _complete
from twlive.denoise.covariance import column_covariances
from twlive.denoise.denoiser import Denoiser
from twlive.denoise.model import Model
from twlive.denoise.smoothing import Smoother
from twlive.denoise.store import load_model, save_model
from twlive.errors import UserError
from twlive.imaging.cube import Cube
from twlive.imaging.picture import form_picture
from twlive.imaging.render import render
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import Pipeline, Setup
from twlive.result import AZIMUTH_DEG, Track
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting
from twlive.training.metrics import nmse, to_peak
from twlive.training.scoring import Trial
from twlive.training.suite import Case, suite_examples

SENSOR = replace(WALABOT_PRO, pairs=tuple(PAIRS))
FIXTURE = Path(__file__).parents[1] / "fixtures" / "model-v1.safetensors"


def processor(model=None, period_s=10.0, board=None, **setup):
    """A function from echoes to a result. By default each frame is a scene of its own."""
    board, frames = board or Board(), count()
    pipeline = Pipeline(Setup(SENSOR, Calibration(board.tones(frames=20)), **setup), model)

    def process(echo):
        seq = next(frames)
        return pipeline.process(Frame(seq, 0, round(seq * period_s * 1e9), board.tones(echo)))

    return process


def plane_wave(floors, across=0.0, column_gains=1.0):
    """One range bin at 2 m."""
    row = floors * column_gains * np.exp(2j * np.pi * across / 2.1 * np.arange(5))
    waves = np.tile(row, (1, 8)).astype(np.complex64)
    return Cube(waves, np.array([2.0]), np.array([4], np.float32), 2.1, np.eye(3))


def canvas_of(scatterers, across, up):
    canvas = np.ones(CANVAS_PIXELS, np.float32)
    draw(canvas, scatterers, UNCLAIMED, scatterers, 0, across, up)
    return canvas


def errors(make_wall, model=None, scenes=100, **setup):
    rng, process, scores = np.random.default_rng(1), processor(model, **setup), []
    for _ in range(scenes):
        figure = stick_figure(
            rng, rng.uniform(-0.7, 0.7), rng.uniform(1.5, 3), rng.choice([0.3, 1.5])
        )
        seen, truth = process(echoes(*figure, make_wall(rng))), process(echoes(*figure)).raw
        assert seen.clean.dtype == np.float32 and seen.clean.min() >= 0
        scores.append([nmse(image, truth) for image in (seen.raw, seen.clean)])
    return np.mean(scores, axis=0)


@pytest.mark.slow
def test_it_helps_behind_uneven_walls():
    before, after = errors(lambda rng: bumpy_wall(rng, 0.8, 0.04, rng.uniform(0.1, 0.6)))
    assert after < 0.8 * before


@pytest.mark.slow
def test_it_does_no_harm_without_a_wall_where_the_papers_model_does():
    before, after = errors(lambda rng: None)
    assert after < before + 0.001
    assert errors(lambda rng: None, load_model("paper"), 30)[1] > before + 0.02


@pytest.mark.slow
def test_told_that_a_smooth_wall_is_uneven_it_gains_more_than_it_does_by_itself():
    def smooth(rng):
        return bumpy_wall(rng, 1.0, 0.15, rng.uniform(0.1, 0.6))

    (before, auto), (_, told) = (errors(smooth, wall=wall) for wall in ("auto", "uneven"))
    assert told < 0.9 * before and told < auto < before


def test_told_that_the_wall_is_even_it_leaves_a_lone_frame_and_still_integrates():
    rng = np.random.default_rng(5)
    figure = stick_figure(rng, 0.3, 2.5)
    bent = echoes(*figure, bumpy_wall(rng, 1.0, 0.03, 0.2))
    auto, even = (processor(wall=wall)(bent) for wall in ("auto", "even"))
    assert np.array_equal(even.clean, even.raw) and not np.array_equal(auto.clean, auto.raw)
    truth, process = processor()(echoes(*figure)).raw, processor(period_s=0.05, wall="even")
    settled = [process(0.1 * echoes(*figure)) for _ in range(50)][30:]
    before, after = nmse(np.array([(each.raw, each.clean) for each in settled]), truth).mean(axis=0)
    assert after < 0.5 * before


def test_the_config_names_the_wall(tmp_path):
    def first(wall):
        (tmp_path / "c.toml").write_text(f'[denoise]\nwall = "{wall}"')
        return next(twlive.process("sim", config=tmp_path / "c.toml"))

    even, uneven = first("even"), first("Uneven")
    assert np.array_equal(even.clean, even.raw) and not np.array_equal(uneven.clean, uneven.raw)
    with pytest.raises(UserError, match=r"denoise\.wall.*uneven"):
        first("bumpy")


def test_between_reviews_a_walkers_image_follows_them_and_one_who_stops_catches_up():
    process, misses_deg = processor(period_s=0.05, wall="uneven"), []
    points, strengths = stick_figure(np.random.default_rng(0), 0, 2)
    for x_m in np.minimum(np.arange(-1, 3, 0.05), 1):
        result = process(echoes(points + np.array([x_m, 0, 0]), strengths))
        raw, clean = ((image**2).sum(axis=0) for image in (result.raw, result.clean))
        misses_deg.append(AZIMUTH_DEG @ (clean / clean.sum() - raw / raw.sum()))
    assert np.abs(misses_deg[5:38]).max() < 2.5 and np.abs(misses_deg[-10:]).max() < 2


@pytest.mark.parametrize(
    ("name", "wall"), [("shipped", "auto"), ("shipped", "uneven"), ("paper", "auto")]
)
def test_noise_of_any_strength_stays_dark(name, wall):
    process, rng = processor(load_model(name), wall=wall), np.random.default_rng(0)
    for level in np.geomspace(0.01, 10, 100):
        result = process(level * rng.normal(size=(40, 137, 2)) @ [1, 1j])
        assert result.clean.max() < 2.5 and not result.targets


def test_two_people_both_stay_on_raws_scale():
    rng, process = np.random.default_rng(2), processor()
    for _ in range(20):
        wall = bumpy_wall(rng, 0.5, 0.05, 0.2)
        left, right = stick_figure(rng, -1.0, 1.8), stick_figure(rng, 1.5, 2.8)
        result = process(echoes(*left, wall) + echoes(*right, wall))
        for side in (np.s_[:, :16], np.s_[:, 21:]):
            assert 0.6 < result.clean[side].max() / result.raw[side].max() < 1.4


@pytest.mark.slow
def test_nobody_in_raw_is_missing_from_clean():
    rng, process, changed = np.random.default_rng(3), processor(), 0
    for _ in range(60):
        wall = bumpy_wall(rng, 1.0, 0.03, 0.2)
        # At one range and to one side, the weaker person is where a wall's sidelobe would be.
        (points, strengths), other = stick_figure(rng, -1.0, 2.0), stick_figure(rng, 0.9, 2.0)
        result = process(echoes(points, 0.4 * strengths, wall) + echoes(*other, wall))
        changed += not np.array_equal(result.clean, result.raw)
        assert (to_peak(result.clean) >= 0.29 * to_peak(result.raw)).all()
    assert changed > 30


def test_a_point_with_no_wall_comes_out_as_it_went_in():
    process = processor()
    for place in (at(1, 0, 0), at(2, 30, -10), at(3, -20, 15)):
        result = process(echoes(place))
        np.testing.assert_array_equal(result.clean, result.raw)


@pytest.mark.slow
def test_time_shows_someone_faint_and_lets_them_go():
    rng, errors = np.random.default_rng(5), []
    for _ in range(6):
        echo = echoes(*stick_figure(rng, rng.uniform(-0.7, 0.7), 2.5))
        truth, process = processor()(echo).raw, processor(period_s=0.05)
        *_, result = (process(0.1 * echo) for _ in range(40))
        errors.append([nmse(image, truth) for image in (result.raw, result.clean)])
        *_, result = (process(0.0) for _ in range(40))
        assert result.clean.max() < truth.max() / 10 and not result.targets
    before, after = np.mean(errors, axis=0)
    assert after < 0.5 * before


def test_a_faint_echo_is_undimmed_only_just_after_a_target_and_is_no_target():
    def after(gap_s):
        denoiser, imaging = Denoiser(load_model("shipped")), ImagingSettings()
        plain, faint = (form_picture(plane_wave(floors), imaging) for floors in (30, 4.5))
        assert len(denoiser.process(plain, plain, 0).groups) == 1
        return faint.image, denoiser.process(faint, faint, round(gap_s * 1e9))

    speck, soon = after(0.1)
    assert soon.image.max() == pytest.approx(speck.max(), rel=0.1)
    assert not len(soon.groups)
    np.testing.assert_array_equal(after(0.9)[1].image, speck / 2)


@given(across=st.floats(-0.7, 0.7), seed=st.integers(0, 100), usb=st.sampled_from(["down", "up"]))
def test_the_covariances_are_those_of_the_walls_gains_wherever_the_target_is(across, seed, usb):
    gains = np.random.default_rng(seed).normal(size=(5, 2)) @ [1, 1j]
    cube = plane_wave(30, across, gains)
    if usb == "up":
        cube = cube._replace(waves=cube.waves[:, ::-1].copy(), board_to_room=np.diag([-1.0, -1, 1]))
    groups = np.array([[2 * across, 0, 2 * np.sqrt(1 - across**2)], [0, 0, 4]], np.float32)
    products = np.outer(gains, gains.conj()) / np.vdot(gains, gains).real
    own, elsewhere = column_covariances(cube, groups)
    np.testing.assert_allclose(own, 15 * (products.real + products.imag).ravel() - 2, atol=1e-3)
    assert (elsewhere == -2).all()


def test_smoothing_finds_a_walkers_bearing_better_than_one_frame_does():
    rng, smoother, misses = np.random.default_rng(0), Smoother(), []
    for time_s in np.arange(0, 3, 0.05):
        x_m, seen_m = 0.6 * time_s - 1, 0.6 * time_s - 1 + rng.normal(0, 0.15)
        groups = np.array([[seen_m, 0, 3], [2, 0, 1.5]])[rng.permutation(2)]
        followed = smoother.process(groups, time_s)
        walker = max(followed, key=lambda target: target.range_m)
        truth = np.sin(np.arctan2(x_m, 3))
        misses.append([walker.across - truth, np.sin(np.arctan2(seen_m, 3)) - truth])
    smoothed, single = np.std(misses, axis=0)
    assert smoothed < 0.75 * single
    assert [target.sightings for target in followed] == [60, 60]
    assert smoother.process(groups, time_s + 1.5)[0].sightings == 1


@given(azimuth=st.floats(-45, 45), elevation=st.floats(-25, 25), off=st.floats(-0.2, 0.2))
def test_a_canvas_pasted_back_is_the_rendered_image(azimuth, elevation, off):
    scatterers = np.array([[*at(2, azimuth, elevation), 2, 10, 0, 2]], np.float32)
    centre = float(scatterers[0, 0] / 2 + off), float(scatterers[0, 1] / 2 - off)
    image = np.zeros((91, 37), np.float32)
    paste(image, canvas_of(scatterers, *centre), 1.0, *centre)
    assert nmse(image, render(scatterers, ImagingSettings())) < 0.04


@given(across=st.floats(-0.6, 0.6), off=st.floats(-0.25, 0.25))
def test_a_points_canvas_is_centred_on_its_direction(across, off):
    scatterers = np.array([[2 * across, 0, 1, 2, 10, 0, 2]], np.float32)
    canvas = canvas_of(scatterers, across + off, 0.0)
    assert _complete(canvas, canvas, 0.0, True, across + off) == pytest.approx(across, abs=0.002)


@pytest.mark.slow
def test_behind_hollow_block_a_target_is_moved_toward_its_person():
    examples = suite_examples(Case("hollow-block", "single"), "validation", range(30))
    model = load_model("shipped")
    found = Trial({"clean": model}, examples, model.imaging).scores()["found"]
    assert found["clean"].mean() > found["input"].mean() + 0.03


def test_a_side_walls_ghost_is_no_target_but_a_second_person_and_a_reflector_are():
    rng, process, counts = np.random.default_rng(6), processor(), []
    keeps_all = processor(Model(SENSOR))
    for _ in range(60):
        points, strengths = stick_figure(rng, rng.uniform(0.2, 0.5), rng.uniform(2, 2.8))
        person = echoes(points, strengths)
        haunted = person + echoes(points * (-1, 1, 1) + (2.8, 0, 0), 0.3 * strengths)
        other = echoes(*stick_figure(rng, -1.0, rng.uniform(1.5, 3.5)))
        thing = echoes(at(rng.uniform(1.5, 3.5), -25, 0))
        scenes = haunted, person + other, person + thing
        counts.append([[len(run(s).targets) - 1 for run in (keeps_all, process)] for s in scenes])
    seen, kept = np.sum(counts, axis=0).T
    assert (seen > 30).all()
    ghosts, people, things = kept / seen
    assert ghosts < 0.25 and people > 0.95 and things > 0.8


def test_a_target_that_looks_like_a_ghost_stays_where_someone_is_tracked():
    shipped, board = load_model("shipped"), Board()
    ghost = replace(shipped.correction.ghost, b2=shipped.correction.ghost.b2 + 100)
    model = replace(shipped, correction=replace(shipped.correction, ghost=ghost))
    setup = Setup(SENSOR, Calibration(board.tones(frames=20)))
    pipeline, rng = Pipeline(setup, model), np.random.default_rng(0)
    places = (-1.0, 2.0), (1.0, 2.5)
    tones = board.tones(sum(echoes(*stick_figure(rng, *place)) for place in places))
    record = pipeline.run(Frame(0, 0, 0, tones))
    assert (len(record.targets), len(record.steady.groups)) == (1, 2)
    tracks = [Track(1, x, 0, z, 0, 0, 30, 9, 0, 2, "still") for x, z in places]
    assert len(Denoiser(model).process(record.raw, record.steady, 0, tracks=tracks).groups) == 2


def test_what_is_unlike_its_training_passes_through_flagged():
    rng = np.random.default_rng(0)
    clutter = at(rng.uniform(0.5, 7, 60), rng.uniform(-70, 70, 60), rng.uniform(-60, 60, 60))
    crowd = processor()(echoes(clutter, (clutter**2).sum(axis=1)))
    turned = processor(mounting=Mounting("left"))(echoes(*stick_figure(rng, 0, 2)))
    for result in (crowd, turned):
        assert "unfamiliar" in result.flags and result.raw.any()
        np.testing.assert_array_equal(result.clean, result.raw)


def test_another_band_gets_no_model_and_refuses_a_named_one():
    board = Board()
    setup = Setup(replace(SENSOR, tones=100), Calibration(board.tones(frames=20)[:, :100]))
    result = Pipeline(setup).process(Frame(0, 0, 0, board.tones(echoes(at(2, 0, 0)))[:, :100]))
    assert (result.flags, result.model) == (("no_model",), "none") and result.raw.any()
    np.testing.assert_array_equal(result.clean, result.raw)
    with pytest.raises(UserError, match=r"137 tones.*100 tones"):
        Pipeline(setup, load_model("shipped"))


def test_the_same_tones_fit_at_any_length_gain_taper_and_order():
    image = Board(taper=np.hanning(137)).imager(load_model("shipped"), 4096, 1e4, range(39, -1, -1))
    assert image(echoes(at(2, 0, 0))).model == load_model("shipped").id


def test_a_model_of_format_1_opens_whole(tmp_path):
    model = load_model(str(FIXTURE))
    site = model.site
    assert all((site.own_wall, site.equaliser, site.network, model.distribution))
    assert model.recipe == {"purpose": "a fixture with every part, of random weights"}
    result = processor(model)(echoes(*stick_figure(np.random.default_rng(0), 0.3, 2)))
    assert result.flags == ()
    assert nmse(result.clean, result.raw) == pytest.approx(model.scores["change"], rel=0.02)
    save_model(model, tmp_path / "copy")
    stored, copied = map(safetensors.numpy.load_file, (FIXTURE, tmp_path / "copy"))
    np.testing.assert_equal(copied, stored)


def test_a_model_of_format_3_gives_the_results_that_it_stores():
    model = load_model(str(FIXTURE.with_name("model-v3.safetensors")))
    result = processor(model)(echoes(np.array([at(2, -25, 0), at(3, 20, 10)]), [1, 2]))
    assert nmse(result.clean, result.raw) == pytest.approx(model.scores["change"], rel=0.02)
    assert [target.x_m for target in result.targets] == pytest.approx(model.scores["x_m"], abs=0.02)


@given(cut=st.integers(0, 9000), place=st.integers(0, 2500), value=st.integers(0, 255))
def test_a_damaged_model_is_refused_or_still_works(tmp_path_factory, cut, place, value):
    path, content = tmp_path_factory.mktemp("model") / "m", bytearray(FIXTURE.read_bytes())
    path.write_bytes(content[:cut])
    with pytest.raises(UserError, match="not a whole twlive model"):
        load_model(str(path))
    content[place] = value
    path.write_bytes(content)
    try:
        process = processor(load_model(str(path)))
    except UserError:
        return
    assert np.isfinite(process(echoes(at(2, 0, 0))).clean).all()


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    label = {"twlive": json.dumps({"format_version": 4})}
    safetensors.numpy.save_file({"W1": np.zeros(1)}, tmp_path / "new", label)
    with pytest.raises(UserError, match=r"format 4.*Upgrade"):
        load_model(str(tmp_path / "new"))
