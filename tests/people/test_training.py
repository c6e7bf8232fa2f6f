"""The detector's examples, and its fitting where PyTorch is installed."""

import numpy as np
import pytest

from twlive.people.network import WEIGHTS_FILE, Network, read_weights, shipped
from twlive.pipeline import RANGING, Chain
from twlive.sensor.antennas import pair_positions_m
from twlive.simulation import Hardware, Reflector, Room, Scene, simulate
from twlive.simulation.sketch import Instrument, Sketch
from twlive.training.people.examples import scans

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
def test_a_seed_fixes_a_takes_examples(has_array):
    first, second = (scans(np.random.default_rng(3), has_array) for _ in range(2))
    assert len(first.features) == len(first.labels) > 100
    assert np.isfinite(first.features).all()
    assert np.array_equal(first.features, second.features)


def test_numpy_scan_by_scan_answers_as_pytorch_does_over_a_take():
    torch = pytest.importorskip("torch", reason="the extra `detector` is not installed")
    from twlive.training.people.layers import first_weights, forward

    weights = first_weights("array", 5, 8, 8)
    maps = np.random.default_rng(0).random((6, 12, 32, 5), np.float32)
    layers, memories = {key: torch.tensor(value) for key, value in weights.items()}, {}
    halves = torch.tensor(maps[:, None]).split(3)
    expected = torch.cat([forward("array", layers, half, memories) for half in halves])[:, 0]
    np.testing.assert_allclose([*map(Network("array", weights), maps)], expected, atol=1e-5)


def test_the_running_means_gradient_is_that_of_a_plain_loop():
    torch = pytest.importorskip("torch", reason="the extra `detector` is not installed")
    from twlive.training.people.layers import _RunningMean

    torch.manual_seed(0)
    inputs, slopes = torch.rand(2, 9, 4, requires_grad=True), torch.rand(9, 4)
    means = [torch.ones(4)]
    for gate, value in zip(*inputs, strict=True):
        means.append(means[-1] + gate * (value - means[-1]))
    (expected,) = torch.autograd.grad(torch.stack(means[1:]), inputs, slopes)
    (found,) = torch.autograd.grad(_RunningMean.apply(*inputs, torch.ones(4)), inputs, slopes)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_one_command_builds_all_three_networks_and_can_train_on(tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="the extra `detector` is not installed")
    from twlive.cli.train.detector import command
    from twlive.training.people import build

    small = {name: each._replace(takes=2) for name, each in build.RECIPES.items()}
    monkeypatch.setattr(build, "RECIPES", small)
    command(path := tmp_path / "people.safetensors", scale=0)
    built = read_weights(path)
    for name, weights in shipped().items():
        assert {k: v.shape for k, v in built[name].items()} == {
            k: v.shape for k, v in weights.items()
        }
    path.write_bytes(WEIGHTS_FILE.read_bytes())
    command(path, scale=0, start=path)
    for name, weights in read_weights(path).items():
        assert 0 < np.abs(weights["head"] - shipped()[name]["head"]).max() < 1e-3
