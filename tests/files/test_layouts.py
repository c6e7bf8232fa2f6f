"""However a program has laid out its amplitudes, they give the same tones or a clear message."""

import json
import pickle
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.files.samples import TINY, csv_text, random_tones, read, signals_of, tones_in
from twlive.cli.commands.import_ import command as twlive_import
from twlive.errors import UserError
from twlive.files.importers import capture
from twlive.files.importers.layout import Supplied
from twlive.files.summary import summarise
from twlive.files.take import open_take
from twlive.sensor.antennas import PRO_PAIRS
from twlive.sensor.description import SensorDescription

MEASURED = Path(__file__).parents[3] / "shared" / "measured"
FIXTURES = Path(__file__).parents[1] / "fixtures"

SENSOR = SensorDescription(TINY.pairs, 2048, 25.6e9, first_bin=504, tones=137)
TONES = random_tones(SENSOR, 4)
SIGNALS = signals_of(SENSOR, TONES)
TIME_S = SENSOR.time_s
NAMES = [f"tx={tx} rx={rx}" for tx, rx in SENSOR.pairs]
BOTH = Supplied(SENSOR.pairs, SENSOR.rate_hz)
PAIRS, RATE, NOTHING = Supplied(SENSOR.pairs), Supplied(None, SENSOR.rate_hz), Supplied()

WIDE = np.vstack([np.column_stack([TIME_S, frame.T]) for frame in SIGNALS])
LONG = np.array(
    [
        (frame, *pair, time_s, value)
        for frame, signals in enumerate(SIGNALS)
        for pair, signal in zip(SENSOR.pairs, signals, strict=True)
        for time_s, value in zip(TIME_S, signal, strict=True)
    ]
)
BY_SAMPLE = LONG.reshape(4, 3, -1, 5).swapaxes(1, 2).reshape(-1, 5)
ANSWERS = np.stack(np.broadcast_arrays(SIGNALS, TIME_S), axis=2)
"""What GetSignal returns, for each frame and pair: amplitudes, then times."""
TRACES = SIGNALS.reshape(12, -1)


def table(values, names=(), delimiter=",", encoding="utf-8", comma=False):
    def write(path):
        np.savetxt(path, values, "%.9g", delimiter, header=delimiter.join(names), comments="")
        text = path.read_text()
        path.write_text(text.replace(".", ",") if comma else text, encoding)

    return write


def array(values):
    return lambda path: np.save(path, values)


def archive(**arrays):
    return lambda path: np.savez(path, **arrays)


def text(content):
    return lambda path: path.write_text(content)


def as_json(content):
    return text(json.dumps(content, default=np.ndarray.tolist))


APPENDED = "".join(csv_text(SENSOR, frame) for frame in SIGNALS)
LAYOUTS = {
    # The file's name, its writer, what it lacks, and its frames.
    "appended.csv": (text(APPENDED), NOTHING, 4),
    "one_header.csv": (table(WIDE, ["time", *NAMES]), NOTHING, 4),
    "blanks.txt": (table(WIDE, ["# time (s)", *NAMES], " "), NOTHING, 4),
    "utf16.csv": (table(WIDE[:2048], ["time", *NAMES], "\t", "utf-16"), NOTHING, 1),
    "ns.csv": (table(WIDE[:2048] * (1e9, 1, 1, 1), ["time_ns", *NAMES]), NOTHING, 1),
    "ps.csv": (table(WIDE[:2048] * (1e12, 1, 1, 1), ["Time [ps]", *NAMES]), NOTHING, 1),
    "no_time.csv": (table(WIDE[:, 1:], NAMES), RATE, 4),
    "long.csv": (table(LONG, ["frame", "tx", "rx", "time", "amplitude"]), NOTHING, 4),
    "by_sample.csv": (table(BY_SAMPLE[:, 1:], ["TX", "RX", "Time", "Value"], ";"), NOTHING, 4),
    "long_no_time.csv": (table(LONG[:, [1, 2, 4]], ["txAntenna", "rxAntenna", "signal"]), RATE, 4),
    "named_rows.csv": (
        table(np.c_[SENSOR.pairs * 4, TRACES], ["tx", "rx", *map(str, range(2048))]),
        RATE,
        4,
    ),
    "rows.txt": (table(SIGNALS[0], delimiter=" "), BOTH, 1),
    "many_rows.txt": (table(TRACES, delimiter=" "), BOTH, 4),
    "stamped_rows.csv": (table(np.c_[1e6 + np.arange(12), TRACES]), BOTH, 4),
    "pandas.csv": (table(np.c_[:3, SIGNALS[0]], ["", *map(str, range(2048))]), BOTH, 1),
    "flat_frames.csv": (table(SIGNALS[:3].reshape(3, -1)), BOTH, 3),
    "answers.csv": (table(ANSWERS[0].reshape(6, -1)), PAIRS, 1),
    "columns.csv": (table(SIGNALS[0].T), BOTH, 1),
    "many_columns.csv": (table(WIDE[:, 1:], delimiter=";", comma=True), BOTH, 4),
    "one_column.csv": (table(SIGNALS.ravel(), comma=True), BOTH, 4),
    "unnamed.csv": (table(WIDE, ["t", "a", "b", "c"]), PAIRS, 4),
    "lists.json": (as_json(ANSWERS[0]), PAIRS, 1),
    "frames.json": (as_json(ANSWERS), PAIRS, 4),
    "printed.txt": (text("\n".join(str(tuple(pair)) for pair in ANSWERS[0].tolist())), PAIRS, 1),
    "titled.csv": (text("[2024-05-01] hall\n" + APPENDED), NOTHING, 4),
    "keys.json": (as_json({"signals": SIGNALS, "pairs": SENSOR.pairs, "note": "hall"}), RATE, 4),
    "bare.npy": (array(SIGNALS), BOTH, 4),
    "matlab.npy": (array(SIGNALS[:3].T), BOTH, 3),
    "pairs_first.npy": (array(SIGNALS.swapaxes(0, 1)), BOTH, 4),
    "answers.npy": (array(ANSWERS), PAIRS, 4),
    "no_pairs.npz": (archive(signals=SIGNALS), BOTH, 4),
    "any_name.npz": (archive(arr_0=SIGNALS), BOTH, 4),
    "one_frame.npz": (archive(signals=SIGNALS[0], time_s=TIME_S), PAIRS, 1),
    "turned.npz": (archive(signals=SIGNALS.swapaxes(1, 2), pairs=SENSOR.pairs), RATE, 4),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_the_tones_once_what_it_lacks_is_supplied(tmp_path, name):
    write, lacking, count = LAYOUTS[name]
    write(path := tmp_path / name)
    (setup,), frames = read(path, given=lacking)
    assert setup.sensor == SENSOR
    np.testing.assert_allclose(tones_in(frames), TONES[:count], atol=1e-5)
    if lacking != NOTHING:
        with pytest.raises(UserError, match=f"{name}.*`twlive import`") as refusal:
            read(path)
        assert ("--pairs" in str(refusal.value)) == bool(lacking.pairs)
        assert ("--sample-rate" in str(refusal.value)) == bool(lacking.sample_rate_hz)


@pytest.mark.parametrize("values", [SIGNALS, ANSWERS], ids=["signals", "answers"])
def test_a_large_array_is_read_a_frame_at_a_time(tmp_path, monkeypatch, values):
    monkeypatch.setattr(capture, "MAX_WHOLE_BYTES", 1000)
    monkeypatch.delattr(capture.StoredArray, "__array__")
    np.save(tmp_path / "a.npy", values)
    np.testing.assert_allclose(tones_in(read(tmp_path / "a.npy", given=BOTH)[1]), TONES, atol=1e-5)


@pytest.mark.parametrize(
    "write, kept",
    [
        (text(APPENDED[:-5000]), [0, 1, 2]),
        (table(np.delete(WIDE, 3000, 0), ["time", *NAMES]), [0, 2, 3]),
        (table(np.delete(LONG, 7000, 0), ["frame", "tx", "rx", "time", "amplitude"]), [0, 2, 3]),
    ],
)
def test_a_cut_trigger_costs_only_itself(tmp_path, caplog, write, kept):
    write(tmp_path / "a.csv")
    frames = read(tmp_path / "a.csv")[1]
    assert [frame.seq for frame in frames] == kept
    np.testing.assert_allclose(tones_in(frames), TONES[kept], atol=1e-5)
    assert "is dropped" in caplog.text


def spreadsheet(path):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("[Content_Types].xml", "")


TURNED = replace(SENSOR, pairs=SENSOR.pairs[::-1])


@pytest.mark.parametrize(
    "name, write, message",
    [
        ("a.npy", array(SIGNALS[:, :2]), "no whole number of frames of 3 pairs"),
        ("a.csv", table(TRACES[:4]), "no whole number of frames of 3 pairs"),
        ("a.npy", array(SIGNALS.astype(object)), "pickled objects.*numpy.save"),
        ("a.pkl", lambda path: path.write_bytes(pickle.dumps(SIGNALS)), "a pickle.*numpy.save"),
        ("a.mat", text("MATLAB 5.0 MAT-file"), "scipy.io.loadmat"),
        ("a.xlsx", spreadsheet, "Save it as CSV"),
        ("a.json", text("[[1, 2], [3]]"), "equal lengths"),
        ("a.json", text("[[1, 2], [3"), "not JSON"),
        ("a.csv", text("tx,rx\n1,2\n"), "no `amplitude`"),
        ("a.csv", text(APPENDED + csv_text(TURNED, SIGNALS[0])), "line 8197 is another header"),
        ("a.txt", text("Dear all,\n"), "no recording, capture file or table"),
        ("a", lambda path: shutil.copy(FIXTURES / "model-v1.safetensors", path), "model.*--model"),
        ("a", lambda path: shutil.copy(FIXTURES / "calibration-v1.json", path), "--calibration"),
    ],
)
def test_what_cannot_be_read_is_named_for_what_it_is(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(tmp_path / name, given=BOTH)


def test_import_takes_the_sensors_pairs_a_rate_and_a_background(tmp_path):
    sensor = replace(SENSOR, pairs=PRO_PAIRS)
    tones = random_tones(sensor, 2)
    for name, signals in zip(("take", "empty"), signals_of(sensor, tones), strict=True):
        np.save(tmp_path / name, signals)
    twlive_import([tmp_path / "take.npy"], None, tmp_path / "empty.npy", "sensor", 25.6e9)
    (setup,), (frame,) = read(tmp_path / "take.mcap")
    assert setup.sensor == sensor
    np.testing.assert_allclose([frame.tones, setup.calibration.background], tones, atol=1e-5)


@pytest.mark.parametrize(
    "pairs, rate_hz, message",
    [
        ("1-2,4:3,17-6", 25.6e9, "--pairs holds '4:3'"),
        ("1-2,4-3,1-2", 25.6e9, "listed 2 times"),
        ("1-2,4-3,17-6", 25.6, "not in hertz"),
        ("1-2,4-3,17-6", 102.4e9, "25.200 to 32.000 GHz, which no Walabot sends"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, pairs, rate_hz, message):
    np.save(tmp_path / "a.npy", SIGNALS)
    with pytest.raises(UserError, match=message):
        twlive_import([tmp_path / "a.npy"], pairs=pairs, sample_rate=rate_hz)
    assert not (tmp_path / "a.mcap").exists()


def test_a_files_own_pairs_outrank_the_option(tmp_path, caplog):
    (tmp_path / "a.csv").write_text(csv_text(SENSOR, SIGNALS[0]))
    twlive_import([tmp_path / "a.csv"], pairs="17-6,4-3,1-2")
    assert open_take(tmp_path / "a.mcap").sensor == SENSOR
    assert "Its own are used" in caplog.text


@pytest.mark.skipif(not MEASURED.is_dir(), reason="the real traces cannot be redistributed")
def test_real_files_import_as_their_authors_saved_them(tmp_path):
    files = [MEASURED / "130cm_wood.csv"], tmp_path / "a.mcap", MEASURED / "130cm_wood_bg.csv"
    twlive_import(*files, pairs="1-8", sample_rate=51.2e9)
    summary = summarise(open_take(tmp_path / "a.mcap"))
    assert (summary.get("strongest_echo_m"), summary["tones"]) == (
        pytest.approx(1.30, abs=0.02),
        137,
    )
