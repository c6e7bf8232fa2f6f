"""The detector's examples, and its fitting."""

import json
from functools import partial

import jax
import numpy as np
import pytest
import safetensors

from twlive.cli.train.detector import command
from twlive.people.network import KERNELS, WEIGHTS_FILE, GatedNetwork, read_weights, shipped
from twlive.pipeline import RANGING, Chain
from twlive.sensor.antennas import pair_positions_m
from twlive.simulation import Hardware, Reflector, Room, Scene, simulate
from twlive.simulation.sketch import Instrument, Sketch
from twlive.training.people import build
from twlive.training.people.examples import reel
from twlive.training.people.layers import first_weights, forward

pytestmark = pytest.mark.slow


def test_a_sketch_has_the_wavefront_and_the_strength_of_the_full_simulator():
    room = Room((Reflector((0, 0, 6), 1e-3),), multipath_db=-80)
    scene = Scene((Reflector((0.8, -0.4, 2.0), 4.0),), room=room)
    take = simulate(scene, 0.1, hardware=Hardware(drift=0))
    chain = Chain(take.setup(), stages=RANGING)
    profiles = chain.run(next(take.frames())).profiles
    nearest = np.abs(profiles.echoes).sum(axis=1).argmax()
    exact = profiles.echoes[nearest] / profiles.floor
    elements_m, levels_db = pair_positions_m(chain.transform.pairs), []
    radar = Instrument(elements_m, np.zeros(40), 0.0419, profiles.range_m[4:80], 0.0, 0.0)
    for seed in range(12):
        whole, background = Sketch(
            scene, radar, np.arange(2.0), np.random.default_rng(seed)
        ).paint()
        near = (whole[0] - background)[nearest - 5 : nearest - 1]  # A wall may delay the echo.
        painted = near[np.abs(near).sum(axis=1).argmax()]
        assert abs(np.vdot(painted, exact)) > 0.97 * np.linalg.norm(painted) * np.linalg.norm(exact)
        levels_db.append(20 * np.log10(np.linalg.norm(painted) / np.linalg.norm(exact)))
    assert np.median(levels_db) == pytest.approx(0, abs=3)


@pytest.mark.parametrize("has_array", [True, False])
def test_a_seed_fixes_a_reel(has_array):
    (first, _), (second, _) = (reel((3,), has_array, 128) for _ in range(2))
    assert len(first.maps) == len(first.labels) == 128
    assert np.isfinite(first.maps).all()
    assert np.array_equal(first.maps, second.maps)


def test_numpy_scan_by_scan_answers_as_jax_does_over_two_takes_in_a_reel():
    weights = first_weights(KERNELS["array"], 5, 8, 8)
    maps = np.random.default_rng(0).random((48, 12, 32, 5), np.float32)
    expected = jax.jit(partial(forward, KERNELS["array"]))(
        weights, maps[:, None], np.arange(48)[:, None] == 21
    )
    found = [
        *map(GatedNetwork("array", weights), maps[:21]),
        *map(GatedNetwork("array", weights), maps[21:]),
    ]
    np.testing.assert_allclose(found, expected[:, 0], atol=1e-4)


def test_one_command_builds_all_three_networks_over_the_old_file(tmp_path, monkeypatch):
    lessons = dict.fromkeys(KERNELS, build.Lesson(steps=1, batch=1, kept=9))
    monkeypatch.setattr(build, "RECIPE", build.DetectorRecipe(rounds=2, scans=128, lessons=lessons))
    (path := tmp_path / "people.safetensors").write_bytes(WEIGHTS_FILE.read_bytes())
    command(path)
    with safetensors.safe_open(path, "numpy") as file:
        recipe = json.loads(file.metadata()["people"])["recipe"]
    assert (recipe["rounds done"], recipe["scans"], recipe["start"]) == (2, 128, None)
    for name, built in read_weights(path).items():
        assert {key: built[key].shape for key in built} == {
            key: layer.shape for key, layer in shipped()[name].items()
        }
        assert np.isfinite(built["answer"]).all()
        assert np.ptp(built["narrow.bias"]) > 0  # It starts at zero.
