import json
import struct
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.files.samples import PRO, TINY, random_tones, read, save_capture, signals_of, tones_in
from twlive.errors import UserError
from twlive.files import npz
from twlive.files.base import Stretch
from twlive.files.importers import json_arrays
from twlive.files.importers.capture import write_capture
from twlive.files.take import open_take
from twlive.files.timeline import fix_timestamps

TONES = random_tones(TINY, 6)
SIGNALS = signals_of(TINY, TONES)
EMPTY = random_tones(TINY, 12, seed=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "take.npz"


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", np.longdouble, ">i4"])
def test_any_type_and_layout_gives_the_tones(path, save, order, dtype):
    stored = np.asarray(1000 * SIGNALS, dtype, order=order)
    pairs = np.asarray(TINY.pairs, float, order=order)
    setups, frames = read(save_capture(path, TINY, stored, save, pairs=pairs, background=stored))
    assert [setup.sensor for setup in setups] == [TINY]
    assert [frame.seq for frame in frames] == list(range(6))
    np.testing.assert_allclose(tones_in(frames), 1000 * TONES, atol=1)
    np.testing.assert_allclose(setups[0].calibration.background, 1000 * TONES.mean(axis=0), atol=1)


def test_pairs_keep_the_files_order_and_a_float32_axis_its_rate(path):
    sensor = replace(TINY, pairs=TINY.pairs[::-1])
    save_capture(path, sensor, SIGNALS, time_s=TINY.time_s.astype(np.float32))
    assert open_take(path).sensor == sensor


def test_numpy_reads_what_we_write(path):
    write_capture(path, TINY, TONES, np.arange(6.0), EMPTY[0])
    with np.load(path) as capture:
        np.testing.assert_allclose(capture["signals"], SIGNALS, atol=1e-5)
        np.testing.assert_allclose(capture["background"], signals_of(TINY, EMPTY[:1]), atol=1e-5)
        assert capture["pairs"].tolist() == [[1, 2], [4, 3], [17, 6]]
        assert capture["timestamps_s"].tolist() == [0, 1, 2, 3, 4, 5]
        assert capture["time_s"][1] == 1 / 51.2e9


@pytest.mark.parametrize("bad", [0, 3])
@pytest.mark.parametrize("where, value", [((1, 77), np.nan), ((0, 0), np.inf), (..., 0.0)])
def test_a_bad_frame_is_dropped_and_spoils_nothing(path, caplog, bad, where, value):
    signals, background = SIGNALS.copy(), signals_of(TINY, EMPTY)
    signals[bad][where] = background[bad][where] = value
    (setup,), frames = read(save_capture(path, TINY, signals, background=background))
    assert setup.sensor == TINY
    assert [frame.seq for frame in frames] == [seq for seq in range(6) if seq != bad]
    np.testing.assert_allclose(tones_in(frames), np.delete(TONES, bad, 0), atol=1e-5)
    expected = np.delete(EMPTY, bad, 0).mean(axis=0)
    np.testing.assert_allclose(setup.calibration.background, expected, atol=1e-5)
    assert f": frame {bad} is dropped" in caplog.text
    assert f"background frame {bad} is dropped" in caplog.text


@pytest.mark.parametrize("bad", [0, 11])
def test_a_wild_frame_decides_neither_band_nor_background(path, bad):
    other = replace(TINY, first_bin=35, tones=20)
    signals = signals_of(TINY, EMPTY)
    signals[bad] = 50 * signals_of(other, random_tones(other, 1))[0]
    (setup,), _ = read(save_capture(path, TINY, signals, background=signals))
    assert setup.sensor == TINY
    expected = np.delete(EMPTY, bad, 0).mean(axis=0)
    np.testing.assert_allclose(setup.calibration.background, expected, atol=1e-5)


def test_an_averaged_background_is_taken_as_it_is(path):
    (setup,), _ = read(save_capture(path, TINY, SIGNALS, background=SIGNALS[2]))
    np.testing.assert_allclose(setup.calibration.background, TONES[2], atol=1e-5)


def test_a_background_of_zeros_means_that_it_is_already_subtracted(path):
    (setup,), _ = read(save_capture(path, TINY, SIGNALS, background=0 * SIGNALS))
    np.testing.assert_array_equal(setup.calibration.background, np.zeros((3, 12)))


@pytest.mark.parametrize(
    "timestamps_s, first_ns, mono_ms",
    [
        (None, 0, [0, 50, 100, 150, 200, 250]),
        (1.8e9 + 0.1 * np.arange(6), 18 * 10**17, [0, 100, 200, 300, 400, 500]),
        ([-1, 0, 1, 3601, 3602, 3603], -(10**9), [0, 1e3, 2e3, 3602e3, 3603e3, 3604e3]),
        ([9.0, 9.2, 9.4, 2.0, 2.2, 2.4], 9 * 10**9, [0, 200, 400, 600, 800, 1000]),
    ],
)
def test_timestamps(path, timestamps_s, first_ns, mono_ms):
    _, frames = read(save_capture(path, TINY, SIGNALS, timestamps_s=timestamps_s))
    assert frames[0].time_ns == first_ns
    assert [frame.mono_ns / 1e6 for frame in frames] == mono_ms


@pytest.mark.parametrize("origin_s", [5000.0, 1.8e9])
@pytest.mark.parametrize(
    "where, stamp_s",
    [
        *((4, stamp_s) for stamp_s in (0, np.nan, np.inf, 1.8e12, 4e9, -1)),
        *((end, stamp_s) for end in (0, 9) for stamp_s in (np.nan, 4e9, -1e6)),
        (slice(2, 6), 0),
        (slice(3, 5), (7, 8)),
    ],
    ids=str,
)
def test_a_bad_timestamp_is_taken_from_its_neighbours(path, caplog, origin_s, where, stamp_s):
    stamps_s = origin_s + np.arange(10) / 20
    stamps_s[where] = stamp_s
    _, frames = read(save_capture(path, TINY, SIGNALS[[0] * 10], timestamps_s=stamps_s))
    ages_ns = np.arange(10) * 50_000_000
    assert [frame.mono_ns for frame in frames] == ages_ns.tolist()
    assert [frame.time_ns for frame in frames] == (int(origin_s) * 10**9 + ages_ns).tolist()
    assert f"frame {np.arange(10)[where].min()} has a bad timestamp" in caplog.text


def test_stamps_in_whole_seconds_are_spread_evenly():
    time_ns, *_ = fix_timestamps(1.8e9 + np.arange(12) // 4)
    assert set(np.diff(time_ns)) == {250_000_000}


@given(st.lists(st.floats(1e-3, 3600), min_size=1, max_size=30))
def test_unix_times_in_order_are_never_changed(steps_s):
    stamps_s = 1.8e9 + np.cumsum([0, *steps_s])
    time_ns, fixed, untold = fix_timestamps(stamps_s)
    assert not (len(fixed) or untold.any())
    np.testing.assert_allclose(time_ns / 1e9, stamps_s, rtol=0, atol=1e-6)


def test_a_stretch_counts_from_the_first_frame(path):
    take = open_take(save_capture(path, TINY, SIGNALS, timestamps_s=1.8e9 + 0.1 * np.arange(6)))
    assert [frame.seq for frame in list(take.events(Stretch(0.1, 0.3)))[1:]] == [1, 2]
    with pytest.raises(UserError, match="no good frame from 9 s"):
        list(take.events(Stretch(9)))


@pytest.mark.parametrize(
    "change, message",
    [
        ({"pairs": None}, "--pairs"),
        ({"signals": None}, "no `signals`"),
        ({"signals": SIGNALS[:0]}, "at least one frame"),
        ({"signals": SIGNALS[:, :2]}, r"as \(frames, pairs, samples\)"),
        ({"signals": SIGNALS + 0j}, "complex128"),
        ({"signals": SIGNALS.astype(object)}, "object"),
        ({"signals": SIGNALS * np.nan}, "no good frame.*NaN"),
        ({"signals": np.random.default_rng(0).normal(size=SIGNALS.shape)}, "no band"),
        ({"pairs": [(1, 2), (4, 3), (19, 6)]}, "unknown antenna 19"),
        ({"pairs": [(1, 2), (4, 3), (1.5, 6)]}, "whole antenna ids"),
        ({"pairs": [(1, 2), (4, 3), (1, 2)]}, "listed 2 times"),
        ({"time_s": TINY.time_s[:-1]}, "`time_s` has the shape"),
        ({"time_s": TINY.time_s * 1e9}, "in seconds"),
        ({"time_s": TINY.time_s[::-1]}, "does not rise"),
        ({"timestamps_s": np.arange(5)}, "`timestamps_s` has the shape"),
        ({"background": SIGNALS[:, :2]}, "`background`: its shape"),
        ({"background": SIGNALS * np.nan}, "no good frame in its background"),
    ],
)
def test_a_wrong_file_gets_a_message_that_names_it(path, change, message):
    save_capture(path, TINY, **{"signals": SIGNALS} | change)
    with pytest.raises(UserError, match=f"take.npz.*{message}"):
        read(path)


def test_a_missing_cut_or_corrupted_file_is_refused(path):
    with pytest.raises(UserError, match="does not exist"):
        read(path)
    whole = save_capture(path, TINY, SIGNALS).read_bytes()
    for damaged in (whole[:2], whole[:-30], whole[:9000] + b"!" + whole[9001:]):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match="cut short, damaged"):
            read(path)


def test_an_over_compressed_archive_is_refused_unread(path):
    save_capture(path, TINY, SIGNALS, np.savez_compressed)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 2**31)  # its unpacked size
    path.write_bytes(data)
    with pytest.raises(UserError, match="limit of 100 times"):
        open_take(path)


def peak_bytes(path, frames):
    tracemalloc.start()
    assert sum(1 for _ in open_take(path).events()) == 1 + frames
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_the_file(path):
    frame = signals_of(PRO, random_tones(PRO, 1)).astype(np.float32)
    read(save_capture(path, PRO, frame))  # compiles
    save_capture(path, PRO, frame.repeat(100, axis=0))
    assert peak_bytes(path, 100) < path.stat().st_size / 5


def test_fortran_order_is_read_in_blocks(path, monkeypatch):
    monkeypatch.setattr(npz, "_BLOCK_BYTES", 2**19)
    tones = random_tones(TINY, 800)
    save_capture(path, TINY, np.asfortranarray(signals_of(TINY, tones)))
    np.testing.assert_allclose(tones_in(read(path)[1]), tones, atol=1e-5)
    assert peak_bytes(path, 800) < path.stat().st_size / 3
    monkeypatch.setattr(npz, "MAX_ARCHIVED_FORTRAN_BYTES", 2**20)
    with pytest.raises(UserError, match=r"Fortran order.*ascontiguousarray"):
        read(path)


def test_json_takes_little_more_than_its_numbers_and_has_limits(tmp_path, monkeypatch):
    signals = np.round(1000 * SIGNALS[[0] * 200])
    arrays = {"signals": signals, "pairs": TINY.pairs, "time_s": TINY.time_s, "note": "[1] (a"}
    (path := tmp_path / "a.json").write_text(json.dumps(arrays, default=np.ndarray.tolist))
    np.testing.assert_allclose(read(path)[1][-1].tones, 1000 * TONES[0], atol=1)
    assert peak_bytes(path, 200) < 2.5 * signals.nbytes
    for limit in ("MAX_NUMBERS", "MAX_ITEMS"):
        with monkeypatch.context() as patch, pytest.raises(UserError, match="limits for JSON"):
            patch.setattr(json_arrays, limit, 500)
            read(path)
