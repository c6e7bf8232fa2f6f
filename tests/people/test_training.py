"""The detector's examples, and its fitting where PyTorch is installed."""

import numpy as np
import pytest
import safetensors.numpy

from twlive.people.network import DILATIONS, ConvNet
from twlive.pipeline import RANGING, Chain
from twlive.sensor.antennas import pair_positions_m
from twlive.simulation import Hardware, Reflector, Room, Scene, simulate
from twlive.simulation.sketch import Instrument, Sketch
from twlive.training.people.examples import examples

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


@pytest.mark.parametrize("name", ["array", "range"])
def test_a_seed_fixes_a_takes_examples(name):
    first, second = examples((name, 3)), examples((name, 3))
    assert first
    for one, other in zip(first, second, strict=True):
        assert np.isfinite(one.features).all()
        assert np.array_equal(one.features, other.features)


def test_the_exported_weights_answer_as_pytorch_does():
    torch = pytest.importorskip("torch", reason="the extra `detector` is not installed")
    from twlive.training.people import fit

    rng, layers = np.random.default_rng(0), fit.new_layers("array", 5, 8)
    maps, (mean, deviation) = (
        rng.random((5, 12, 56), np.float32),
        1 + rng.random((2, 5), np.float32),
    )
    standard = torch.tensor((maps - mean[:, None, None]) / deviation[:, None, None])
    expected = fit.forward(layers, standard[None])[0].detach().numpy()
    found = ConvNet(DILATIONS["array"], fit.exported(layers, mean, deviation))(maps)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_one_command_builds_all_three_networks(tmp_path):
    pytest.importorskip("torch", reason="the extra `detector` is not installed")
    from twlive.cli.train.detector import command

    command(tmp_path / "people.safetensors", scale=0.001)
    tensors = safetensors.numpy.load_file(tmp_path / "people.safetensors")
    assert {key.split(".")[0] for key in tensors} == set(DILATIONS)
    assert all(np.isfinite(tensor).all() for tensor in tensors.values())
