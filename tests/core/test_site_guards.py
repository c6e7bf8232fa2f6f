"""A site model stands down when people's echoes no longer come through its wall."""

from dataclasses import replace

import numpy as np
import pytest

from twlive.denoise.store import load_model, save_model
from twlive.pipeline import Pipeline
from twlive.simulation import Person, simulate
from twlive.training.site import _equalised, _guarded
from twlive.training.synthetic import SimulatedSite

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site():
    return SimulatedSite(np.random.default_rng(3), "hollow-block", "validation")


@pytest.fixture(scope="module")
def model(site, tmp_path_factory):
    scenes = [example for take in range(10) for example in site.singles(10, take)]
    path = tmp_path_factory.mktemp("site") / "site.safetensors"
    save_model(_guarded(_equalised(load_model("shipped"), scenes, 1.0), scenes), path)
    return load_model(str(path))


def results(site, model, wall):
    scene = replace(site.walled.scene, wall=wall, bodies=(Person(((0.2, 1.8),)),))
    take = simulate(scene, 2, 10, site.walled.hardware)
    pipeline = Pipeline(take.setup(), model)
    return [pipeline.process(frame) for frame in take.frames()]


def moved(wall, by_m):
    return replace(wall, standoff_m=wall.standoff_m + by_m)


def test_a_sensor_put_back_within_millimetres_is_at_its_wall(site, model):
    last = results(site, model, moved(site.walled.scene.wall, 0.003))[-1]
    assert last.targets
    assert "other_wall" not in last.flags


def test_with_no_wall_every_image_is_the_shipped_model_s(site, model):
    own = results(site, replace(model, distribution=None), None)
    shipped = results(site, replace(load_model("shipped"), distribution=None), None)
    assert all("other_wall" in result.flags for result in own)
    assert np.array_equal([r.clean for r in own], [r.clean for r in shipped])
