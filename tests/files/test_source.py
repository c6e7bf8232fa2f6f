from types import SimpleNamespace

import numpy as np
import pytest

from tests.files.samples import TINY, random_tones, save_capture, signals_of
from twlive.errors import UserError
from twlive.files.base import Stretch
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.sources import file as module
from twlive.sources.file import FileSource
from twlive.sources.protocol import End


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only by sleeping."""
    clock = SimpleNamespace(now_s=0.0, monotonic=lambda: clock.now_s)
    clock.sleep = lambda seconds: setattr(clock, "now_s", clock.now_s + seconds)
    monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr("twlive.sources.protocol.time", clock)
    return clock


def capture(folder, timestamps_s):
    signals = signals_of(TINY, random_tones(TINY, len(timestamps_s)))
    return save_capture(folder / "a.npz", TINY, signals, timestamps_s=timestamps_s)


def arrivals_s(source, clock):
    times_s = []
    while not isinstance(event := source.read(0.05), End):
        if isinstance(event, Frame):
            times_s.append(clock.now_s)
    return times_s


@pytest.mark.parametrize(
    "speed, expected_s",
    [(1, [0, 0.1, 0.4, 5.4, 5.5]), (4, [0, 0.025, 0.1, 1.35, 1.375]), (None, [0] * 5)],
)
def test_frames_keep_their_pace_and_a_long_gap_is_shortened(tmp_path, clock, speed, expected_s):
    source = FileSource(capture(tmp_path, [0, 0.1, 0.4, 3600, 3600.1]), speed=speed)
    assert arrivals_s(source, clock) == pytest.approx(expected_s)


def test_a_wait_respects_the_timeout_and_a_stall_is_not_raced_after(tmp_path, clock):
    source = FileSource(capture(tmp_path, [0, 1, 2, 3]))
    assert isinstance(source.read(0.05), Setup)
    assert source.read(0.05).seq == 0
    assert (source.read(0.05), clock.now_s) == (None, 0.05)
    clock.sleep(9.95)
    assert arrivals_s(source, clock) == pytest.approx([10, 10, 11])


@pytest.mark.parametrize("cache_bytes", [module.CACHE_BYTES, 2000])
@pytest.mark.parametrize("end_s, seqs", [(0.4, [1, 2, 3] * 3), (0.2, [1] * 9)])
def test_a_loop_repeats_seq_while_mono_runs_on(tmp_path, monkeypatch, cache_bytes, end_s, seqs):
    monkeypatch.setattr(module, "CACHE_BYTES", cache_bytes)
    path = capture(tmp_path, 1.8e9 + 0.1 * np.arange(6))
    source = FileSource(path, speed=None, loop=True, stretch=Stretch(0.1, end_s))
    _, *frames = (source.read(0) for _ in range(10))
    assert [frame.seq for frame in frames] == seqs
    assert frames[6].time_ns == frames[0].time_ns
    assert len(steps_ns := set(np.diff([frame.mono_ns for frame in frames]))) == 1
    assert steps_ns.pop() > 0


@pytest.mark.parametrize("cache_bytes, reread", [(module.CACHE_BYTES, False), (2000, True)])
def test_only_a_short_file_is_kept_in_memory(tmp_path, monkeypatch, cache_bytes, reread):
    monkeypatch.setattr(module, "CACHE_BYTES", cache_bytes)
    source = FileSource(capture(tmp_path, [0, 1, 2]), speed=None, loop=True)
    _, first, _, _, again = (source.read(0) for _ in range(5))
    np.testing.assert_array_equal(again.tones, first.tones)
    assert (again.tones is not first.tones) == reread


def test_an_empty_stretch_is_refused_at_once(tmp_path):
    with pytest.raises(UserError, match="no good frame from 5 s"):
        FileSource(capture(tmp_path, [0, 1]), loop=True, stretch=Stretch(5))
