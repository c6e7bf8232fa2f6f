"""However a file is damaged, reading it gives sound frames or one line of `UserError`."""

import json
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.writer import CompressionType

from tests.files.samples import (
    TINY,
    csv_text,
    frames_of,
    random_tones,
    save_capture,
    signals_of,
)
from tests.files.test_recording import SECOND, rewrite
from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.files.base import under_setups
from twlive.files.importers.layout import Supplied
from twlive.files.recording import messages as form
from twlive.files.recording.writer import write_recording
from twlive.files.summary import summarise
from twlive.files.take import open_take
from twlive.pipeline import Setup

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.slow]

TONES = random_tones(TINY, 2)
SIGNALS = signals_of(TINY, TONES)
EVENTS = [Setup(TINY, Calibration(TONES[0]), room=SECOND.room), *frames_of(TONES)]
TOKENS = [
    *(b"", b"\0", b"\xff" * 4, b"\xff" * 8, b"\0" * 8, b"\xff\xff\xff\x7f", b"\x1b[2J"),
    *(b"\n", b'"', b",", b";", b"-", b"(", b"e999", b"e-999", b"nan", b"9" * 30, b"True"),
]
NUMBERS = st.integers(-(2**63), 2**64 - 1) | st.floats()
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=4) | st.binary(max_size=8),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
# Headers and directories lie near the ends, and negative places count from the end.
EDITS = st.lists(
    st.tuples(
        st.integers(-400, 400) | st.integers(0, 30_000),
        st.sampled_from(TOKENS) | st.binary(max_size=4),
        st.none() | st.integers(0, 40),
    ),
    min_size=1,
    max_size=3,
)


def edited(data, edits):
    data = bytearray(data)
    for place, token, removed in edits:
        place %= len(data)
        data[place : place + (len(token) if removed is None else removed)] = token
    return bytes(data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    more = {"background": SIGNALS, "timestamps_s": [1.0, 2.0]}
    save_capture(folder / "stored.npz", TINY, SIGNALS, **more)
    save_capture(
        folder / "packed.npz", TINY, np.asfortranarray(SIGNALS), np.savez_compressed, **more
    )
    (folder / "wide.csv").write_text(csv_text(TINY, SIGNALS[0]))
    write_recording(folder / "take.mcap", EVENTS, "hall")
    for compression in CompressionType:
        rewrite(
            Path(shutil.copy(folder / "take.mcap", folder / f"{compression.name}.mcap")),
            compression,
        )
    answers = [[signal.tolist(), TINY.time_s.tolist()] for signal in SIGNALS[0]]
    (folder / "lists.json").write_text(json.dumps(answers))
    (folder / "appended.csv").write_text("".join(csv_text(TINY, frame) for frame in SIGNALS))
    (folder / "utf16.csv").write_text(csv_text(TINY, SIGNALS[0]), "utf-16")
    rows = [
        np.c_[np.tile([0, *pair], (256, 1)), TINY.time_s, signal]
        for pair, signal in zip(TINY.pairs, SIGNALS[0], strict=True)
    ]
    np.savetxt(folder / "long.csv", np.vstack(rows), "%g", ",", header="frame,tx,rx,time,amplitude")
    np.savetxt(folder / "rows.txt", SIGNALS[0])
    np.savetxt(folder / "columns.csv", np.c_[TINY.time_s, SIGNALS[0].T], "%g", ",")
    np.save(folder / "bare.npy", SIGNALS)
    summarise(open_take(folder / "stored.npz"))  # compiles
    return folder


def check(path):
    tracemalloc.start()
    try:
        take = open_take(path, given=Supplied(TINY.pairs, TINY.rate_hz))
        json.dumps(summarise(take), allow_nan=False)
        frames = list(under_setups(take.events()))
    except UserError as error:
        assert str(error).isprintable()
        assert path.name in str(error)
    else:
        for setup, frame in frames:
            assert frame.tones.shape == (len(setup.sensor.pairs), setup.sensor.tones)
            assert np.isfinite(frame.tones).all()
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < 20e6


@pytest.mark.parametrize(
    "name",
    [
        *("stored.npz", "packed.npz", "bare.npy", "lists.json"),
        *("wide.csv", "appended.csv", "utf16.csv", "long.csv", "rows.txt", "columns.csv"),
        *("take.mcap", "NONE.mcap", "LZ4.mcap", "ZSTD.mcap"),
    ],
)
@given(edits=EDITS)
def test_edited_bytes(folder, name, edits):
    path = folder / f"edited-{name}"
    path.write_bytes(edited((folder / name).read_bytes(), edits))
    check(path)


@given(
    member=st.sampled_from(["signals", "pairs", "time_s", "timestamps_s", "background"]),
    edits=EDITS,
)
def test_an_edited_array_in_a_sound_archive(folder, member, edits):
    with zipfile.ZipFile(folder / "stored.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[f"{member}.npy"] = edited(members[f"{member}.npy"], edits)
    with zipfile.ZipFile(folder / "array.npz", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    check(folder / "array.npz")


@given(
    key=st.sampled_from(
        [
            *("seq", "time_ns", "mono_ns", "flags", "setup", "tones", "background", "correction"),
            *("sensor", "pairs", "samples", "rate_hz", "first_bin", "usb", "mirrored"),
            *("summation", "min_range_m", "max_range_m", "model", "spare"),
            *("room", "walls_m", "zones", "place_m", "hold_s"),
        ]
    ),
    value=VALUES,
)
def test_a_wrong_value_under_a_right_checksum(folder, key, value):
    pack = form._pack

    def with_value(fields):
        return {
            name: value if name == key else with_value(old) if isinstance(old, dict) else old
            for name, old in fields.items()
        }

    (folder / "value.mcap").unlink(missing_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(form, "_pack", lambda **fields: pack(**with_value(fields)))
        write_recording(folder / "value.mcap", EVENTS, "hall")
    check(folder / "value.mcap")


@given(
    shape=st.lists(st.sampled_from([0, 1, 2, 3, 6, 16, 256, 257]), max_size=3), flat=st.booleans()
)
def test_an_array_of_any_shape(folder, shape, flat):
    values = np.resize(SIGNALS.astype(np.float32), [*shape[:2], *(min(n, 3) for n in shape[2:])])
    np.save(folder / "shape.npy", values * 0 + 1 if flat else values)
    check(folder / "shape.npy")


@given(st.lists(st.floats() | st.sampled_from([0, 1, 1.8e9]), min_size=1, max_size=12))
def test_any_timestamps(folder, stamps_s):
    signals = SIGNALS[[0] * len(stamps_s)]
    check(save_capture(folder / "stamps.npz", TINY, signals, timestamps_s=stamps_s))
