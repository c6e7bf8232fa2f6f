import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from foxglove_schemas_protobuf.SceneUpdate_pb2 import SceneUpdate
from mcap.reader import make_reader
from PIL import Image, ImageSequence

from tests.files.samples import PRO, moving_reflector
from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.files.export import pictures
from twlive.files.export.outputs import check_outputs, write_outputs
from twlive.pipeline import Pipeline, Setup, process_all
from twlive.result import Result, Target, Track
from twlive.sensor.mounting import Mounting


def spot(seq, mono_ms, row, column, peak, targets=(), **more):
    raw = np.zeros((91, 37), np.float32)
    raw[row, column] = peak
    stamps = seq, 10**18 + seq, mono_ms * 10**6
    more = {"profile": np.float32([peak, 1, 2]), "range_m": np.arange(3.0)} | more
    return Result(*stamps, raw, raw / 2, targets, ("no_model",), "none", **more)


ZONES = ("=1+1", 'Küche;=A1,"\n', "1-2")
PLACED = Track(7, 1, 2, 3, 0, 0, 30, 9, 0, 3.75, "still", 14.5, ZONES, plan_m=(4, 5))
RANGE_ONLY = Track(8, None, None, None, None, None, 30, 9, 0, 2, "moving")


RESULTS = [
    spot(
        4,
        1000,
        15,
        6,
        100,
        (Target(1, 2, 3, 30), Target(-1, 0, 2, 20)),
        tracks=(PLACED,),
        occupancy="occupied",
        points=np.float32([[1, 2, 3, 40]]),
    ),
    spot(5, 1100, 45, 18, 0, occupancy="clear"),
    spot(
        8,
        1400,
        75,
        30,
        50,
        (Target(0.5, 0.25, 4, 10),),
        tracks=(RANGE_ONLY,),
        range_m=np.arange(3) / 1.5,
    ),
]


def test_each_setup_starts_a_pipeline():
    setup, frames = moving_reflector(6)
    zeros = Setup(PRO, Calibration(0 * frames[0].tones))
    setups = [setup, Setup(PRO), replace(setup, mounting=Mounting("up")), zeros]
    expected = [result for each in setups for result in map(Pipeline(each).process, frames)]
    events = [event for each in setups for event in (each, *frames)]
    for got, wanted in zip(process_all(events), expected, strict=True):
        assert (got.seq, got.targets, got.flags) == (wanted.seq, wanted.targets, wanted.flags)
        np.testing.assert_array_equal(got.clean, wanted.clean)


def test_npz_holds_exactly_the_documented_arrays(tmp_path):
    write_outputs(RESULTS, [tmp_path / "a.npz"])
    with np.load(tmp_path / "a.npz") as archive:
        arrays = dict(archive)
    assert arrays["raw"].dtype == arrays["clean"].dtype == np.float32
    expected = {
        "raw": [result.raw for result in RESULTS],
        "clean": [result.clean for result in RESULTS],
        "elevation_deg": range(90, -91, -2),
        "azimuth_deg": range(-90, 91, 5),
        "seq": [4, 5, 8],
        "time_ns": [10**18 + 4, 10**18 + 5, 10**18 + 8],
        "targets": [[0, 1, 2, 3, 30], [0, -1, 0, 2, 20], [2, 0.5, 0.25, 4, 10]],
        "points": [[0, 1, 2, 3, 40]],
        "range_m": [0, 1, 2],
        "occupancy": [1, 0, -1],
        "flags": ["no_model"] * 3,
        "profile": [[100, 1, 2], [0, 1, 2], [50, 1.5, 0]],
        "tracks": [[0, 7, 1, 2, 3, 3.75, 14.5], [2, 8, np.nan, np.nan, np.nan, 2, np.nan]],
    }
    np.testing.assert_equal(arrays, {name: np.array(value) for name, value in expected.items()})


def test_no_targets_keep_their_shape(tmp_path):
    write_outputs(RESULTS[1:2], [tmp_path / "a.npz"])
    with np.load(tmp_path / "a.npz") as archive:
        assert archive["targets"].shape == (0, 5)
        assert archive["tracks"].shape == (0, 7)


def test_csv_has_a_row_a_target(tmp_path):
    write_outputs(RESULTS, [tmp_path / "a.csv"])
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [
        (row["frame"], row["seq"], float(row["elapsed_s"]), float(row["x_m"])) for row in rows
    ] == [
        ("0", "4", 0, 1),
        ("0", "4", 0, -1),
        ("2", "8", 0.4, 0.5),
    ]


def test_the_tracks_csv_has_a_row_a_person_and_keeps_names_as_text(tmp_path):
    write_outputs(RESULTS, [tmp_path / "a.tracks.csv"])
    text = (tmp_path / "a.tracks.csv").read_text("utf-8-sig")
    placed, ranged = csv.DictReader(text.splitlines())
    keys = "frame", "seq", "id", "activity", "x_m", "plan_z_m", "range_m", "breaths_per_minute"
    assert ",".join(map(placed.get, keys)) == "0,4,7,still,1.000,5.000,3.750,14.500"
    assert ",".join(map(ranged.get, keys)) == "2,8,8,moving,,,2.000,"
    assert (json.loads(placed["zones"]), ranged["zones"]) == (list(ZONES), "[]")
    assert ("Küche" in text, ";" in text) == (True, False)


def test_foxgloves_own_protobuf_classes_read_the_mcap(tmp_path):
    write_outputs(RESULTS, [tmp_path / "a.mcap"])
    kinds = {f"foxglove.{kind.__name__}": kind for kind in (RawImage, SceneUpdate, PointCloud)}
    topics = {"/raw": [], "/clean": [], "/people": [], "/points": []}
    with (tmp_path / "a.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary().chunk_indexes
        for schema, channel, message in reader.iter_messages():
            topics[channel.topic].append(kinds[schema.name].FromString(message.data))
    for name in ("raw", "clean"):
        for image, result in zip(topics[f"/{name}"], RESULTS, strict=True):
            pixels = np.frombuffer(image.data, "<u2").reshape(image.height, image.width)
            np.testing.assert_array_equal(pixels / 200, getattr(result, name))
            assert (image.encoding, image.step) == ("mono16", 74)
            assert image.timestamp.ToNanoseconds() == result.time_ns
    cloud = topics["/points"][0]
    point = {f.name: np.frombuffer(cloud.data, "<f4", 1, f.offset)[0] for f in cloud.fields}
    assert (point, cloud.point_stride) == ({"x": 1, "y": 3, "z": 2, "amplitude": 40}, 16)
    (placed,), (), (ranged,) = (update.entities for update in topics["/people"])
    position = placed.cylinders[0].pose.position
    assert (placed.id, position.x, position.y) == ("7", 4, 5)
    assert placed.texts[0].text == "7: still, 14 breaths/min"
    assert [np.hypot(at.x, at.y) for at in ranged.lines[0].points] == pytest.approx([2] * 37)
    assert [deletion.type for deletion in topics["/people"][1].deletions] == [1]  # ALL


def test_lichtblick_shows_shades_of_grey_from_a_faint_person_to_a_near_one(tmp_path):
    """Its decoder scales `32FC1` from 0 to 1, and `mono16` by default from 0 to 65535."""
    peaks = 12, 75, 180, 5000  # someone at 4, 2 and 1 m, and metal on the wall
    write_outputs([spot(0, 0, 9, 9, peak) for peak in peaks], [tmp_path / "a.mcap"])
    greys = []
    with (tmp_path / "a.mcap").open("rb") as file:
        for _, _, message in make_reader(file).iter_messages("/raw"):
            image = RawImage.FromString(message.data)
            dtype, white = {"32FC1": ("<f4", 1), "mono16": ("<u2", 65535)}[image.encoding]
            greys.append(min(np.frombuffer(image.data, dtype).max() / white * 255, 255))
    assert 5 < greys[0] < 50 < greys[1] < greys[2] < greys[3] == 255


def panel(picture, box):
    left, top, width, height = box
    return np.asarray(picture.convert("L"))[top : top + height, left : left + width]


def test_pictures_are_upright_on_one_scale_and_keep_the_pace(tmp_path):
    write_outputs(RESULTS, [tmp_path / "a.gif", tmp_path / "a.png"])
    with Image.open(tmp_path / "a.gif") as gif:
        shown = [
            (page.convert("RGB"), page.info["duration"]) for page in ImageSequence.Iterator(gif)
        ]
    assert [delay_ms for _, delay_ms in shown] == [100, 300, 50]
    first, dark, last = (panel(picture, pictures._RAW_BOX) for picture, _ in shown)
    assert np.unravel_index(first.argmax(), first.shape) == pytest.approx((54, 56), abs=2)
    assert first.max() > last.max() > dark.max()
    assert panel(shown[0][0], pictures._CLEAN_BOX).max() == pytest.approx(last.max(), abs=5)
    with Image.open(tmp_path / "a-000002.png") as png:
        np.testing.assert_array_equal(png.convert("RGB"), shown[2][0])


def test_a_failure_leaves_the_earlier_export_whole(tmp_path):
    def failing():
        yield RESULTS[0]
        raise UserError("cut")

    write_outputs(RESULTS, [tmp_path / "a.npz"])
    earlier = (tmp_path / "a.npz").read_bytes()
    with pytest.raises(UserError, match="cut"):
        write_outputs(failing(), [tmp_path / "a.npz"])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize(
    "name, message",
    [
        ("in.npz", "overwrite its input"),
        ("link.npz", "overwrite its input"),
        ("triggers/out.csv", "among the triggers"),
        ("missing/out.npz", "folder is missing"),
        ("out.mp4", "ends in .npz"),
    ],
)
def test_a_wrong_output_is_refused(tmp_path, name, message):
    (tmp_path / "in.npz").touch()
    (tmp_path / "link.npz").symlink_to("in.npz")
    (tmp_path / "triggers").mkdir()
    with pytest.raises(UserError, match=message):
        check_outputs([tmp_path / name], [tmp_path / "in.npz", tmp_path / "triggers"])
