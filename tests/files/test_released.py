"""What releases wrote. Never rewrite these files: they stand for what users have stored.

The take of 0.1.0 shows a reflector at (0.5, 0, 2) m, and the exports are of its first frame. That
of the second release, in two parts, shows a simulated person there, seen by an uneven board. Its
export was made with the calibration and the model beside it, which has every part of format 2.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import twlive
from twlive.config.settings import Config
from twlive.denoise.store import load_model
from twlive.files.export.outputs import check_outputs, write_outputs
from twlive.files.take import open_take
from twlive.pipeline import Setup, process_all
from twlive.room.plan import Room, SensorPose, Zone, rectangle
from twlive.sources.site import Installation

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "release-0.1.0"
SECOND = FIXTURES / "second-release"


@pytest.mark.parametrize("model", ["shipped", str(FIXTURES / "model-v1.safetensors")])
def test_its_recording_and_model_show_what_they_showed_then(model, caplog):
    take, then = open_take(RELEASED / "take.mcap"), np.load(RELEASED / "export.npz")
    first, second = process_all(take.events(), load_model(model))
    assert (take.sensor_name, first.seq, second.seq, caplog.text) == ("hall", 7, 8, "")
    assert (first.time_ns, first.model) == (then["time_ns"][0], load_model(model).id)
    assert first.targets[0][:3] == pytest.approx(then["targets"][0, 1:4], abs=0.05)
    assert np.corrcoef(first.raw.ravel(), then["raw"].ravel())[0, 1] > 0.98


def test_its_state_folder_gives_the_calibration_and_the_model():
    site, complaints = Installation(Config(state_dir=RELEASED / "state")), []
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


def test_the_second_releases_parts_open_as_one_take_with_their_room():
    setup, *frames = (take := open_take(SECOND)).events()
    assert (take.sensor_name, take.losses, [frame.seq for frame in frames]) == (
        "hall",
        [],
        [7, 8, 9, 10],
    )
    assert frames[0].model == load_model(str(SECOND / "model.safetensors")).id
    zones = (Zone("Küche", rectangle((2, 1), (4, 3))),)
    assert setup.room == Room(SensorPose((2, -0.2), 1.1, 10), rectangle((0, 0), (4, 5)), zones, 7)


def test_the_second_releases_model_and_calibration_give_the_stored_results():
    files = {"model": SECOND / "model.safetensors", "calibration": SECOND / "calibration.json"}
    results, then = list(twlive.process(SECOND, **files)), np.load(SECOND / "export.npz")
    for name in ("raw", "clean"):  # the model changes pixels by up to 9, and the peak is 127
        np.testing.assert_allclose([getattr(r, name) for r in results], then[name], atol=0.5)
    targets = [(frame, *target) for frame, r in enumerate(results) for target in r.targets]
    np.testing.assert_allclose(targets, then["targets"], atol=0.02)
