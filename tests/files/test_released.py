"""What twlive 0.1.0 wrote. Never rewrite these files: they stand for what users have stored.

The take shows a reflector at (0.5, 0, 2) m, and the exports are of its first frame.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from twlive.config.settings import Config
from twlive.denoise.store import load_model
from twlive.files.export.outputs import check_outputs, process_all, write_outputs
from twlive.files.take import open_take
from twlive.pipeline import Setup
from twlive.sources.site import Site

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "release-0.1.0"


@pytest.mark.parametrize("model", ["shipped", str(FIXTURES / "model-v1.safetensors")])
def test_its_recording_and_model_show_what_they_showed_then(model, caplog):
    take, then = open_take(RELEASED / "take.mcap"), np.load(RELEASED / "export.npz")
    first, second = process_all(take.events(), load_model(model))
    assert (take.sensor_name, first.seq, second.seq, caplog.text) == ("hall", 7, 8, "")
    assert (first.time_ns, first.model) == (then["time_ns"][0], load_model(model).id)
    assert first.targets[0][:3] == pytest.approx(then["targets"][0, 1:4], abs=0.05)
    assert np.corrcoef(first.raw.ravel(), then["raw"].ravel())[0, 1] > 0.98


def test_its_state_folder_gives_the_calibration_and_the_model():
    site, complaints = Site(Config(state_dir=RELEASED / "state")), []
    recorded, *_ = open_take(RELEASED / "take.mcap").events()
    setup = site.complete(Setup(recorded.sensor), complaints.append)
    np.testing.assert_array_equal(setup.calibration.background, recorded.calibration.background)
    np.testing.assert_array_equal(setup.calibration.correction, np.full((40, 137), 1j))
    assert (setup.mounting.usb, complaints) == ("up", [])
    assert site.stored_model().id == load_model("paper").id


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".gif", ".png"])
def test_its_exports_are_replaced_by_new_ones(tmp_path, suffix):
    earlier = Path(shutil.copyfile(RELEASED / f"export{suffix}", tmp_path / f"a{suffix}"))
    check_outputs([earlier], [])
    results = process_all(open_take(RELEASED / "take.mcap").events())
    assert write_outputs(results, [earlier]) == 2
    old = (RELEASED / f"export{suffix}").read_bytes()
    assert old not in [path.read_bytes() for path in tmp_path.iterdir()]
