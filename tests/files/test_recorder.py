import errno
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from mcap.reader import make_reader

from tests.files.samples import TINY, frames_of, random_tones, read, tones_in
from tests.hardware.waiting import wait_until
from twlive.calibration.state import Calibration
from twlive.config.recording import RecordingConfig
from twlive.errors import UserError
from twlive.files.recording import recorder as module
from twlive.files.recording.recorder import Recorder
from twlive.files.recording.retention import Series
from twlive.files.recording.writer import RecordingWriter
from twlive.pipeline import Setup

TONES = random_tones(TINY, 30)
FRAMES = frames_of(TONES)
SETUP = Setup(TINY, Calibration(TONES[0]))
HALL = Series("hall", "walabot", "run")


def record(path, events=(SETUP, *FRAMES), **options):
    with Recorder(path, HALL, RecordingConfig(**{"min_free_mb": 0} | options)) as recorder:
        for event in events:
            recorder.write(event)
    return recorder


def test_a_recording_is_complete_private_and_never_overwritten(tmp_path):
    recorder = record(tmp_path / "a.mcap")
    assert (recorder.frames, recorder.error) == (30, None)
    assert (tmp_path / "a.mcap").stat().st_mode & 0o777 == 0o600
    with pytest.raises(UserError, match="never overwrites"):
        record(tmp_path / "a.mcap")
    np.testing.assert_array_equal(tones_in(read(tmp_path / "a.mcap")[1]), TONES)


def test_a_repeated_setup_is_kept_because_it_restarts_the_pipeline(tmp_path):
    record(tmp_path / "a.mcap", [SETUP, FRAMES[0], SETUP, FRAMES[1]])
    assert len(read(tmp_path / "a.mcap")[0]) == 2


def test_a_take_without_frames_leaves_no_file(tmp_path):
    assert record(tmp_path / "a.mcap", [SETUP]).paths == []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("limit", [{"rotate_s": 1.0}, {"rotate_mb": 0.007}])
def test_each_rotated_file_stands_alone(tmp_path, limit):
    (tmp_path / "a-0002.mcap").write_text("someone else's")
    paths = record(tmp_path / "a.mcap", **limit).paths
    assert [path.name for path in paths[:3]] == ["a.mcap", "a-0003.mcap", "a-0004.mcap"]
    assert (tmp_path / "a-0002.mcap").read_text() == "someone else's"
    parts = [read(path) for path in paths]
    for (setup,), frames in parts:
        np.testing.assert_array_equal(setup.calibration.background, TONES[0])
        assert len(frames) <= 10
    assert max(path.stat().st_size for path in paths) <= 1e6 * limit.get("rotate_mb", np.inf)
    np.testing.assert_array_equal(np.concatenate([tones_in(part[1]) for part in parts]), TONES)


def test_recording_stops_at_the_floor_and_leaves_a_finished_file(tmp_path, monkeypatch, caplog):
    free = iter(range(110, 0, -1))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free) * 10**6))
    recorder = record(tmp_path / "a.mcap", min_free_mb=100)
    assert "99 MB free" in recorder.error
    assert "the recording has stopped after 10 frames" in caplog.text
    with (tmp_path / "a.mcap").open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == 12
    with pytest.raises(UserError, match="Free some space"):
        record(tmp_path / "b.mcap", min_free_mb=100)


def test_a_failing_disk_is_reported(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail)
    assert "Input/output error" in record(tmp_path / "a.mcap").error
    with pytest.raises(UserError, match="No such file"):
        record(tmp_path / "missing" / "a.mcap")


def test_a_slow_sync_that_fails_is_reported_though_the_next_succeeds(tmp_path, monkeypatch):
    paths = [tmp_path / "a.mcap", tmp_path / "a-0002.mcap", tmp_path / "a-0003.mcap"]
    errors = [OSError(errno.EIO, "Input/output error")]

    def sync(_):
        wait_until(paths[-1].exists, "the last part")
        if errors:
            raise errors.pop()

    monkeypatch.setattr(os, "fsync", sync)
    assert "Input/output error" in record(paths[0], rotate_s=1.0).error


def test_a_stalled_disk_costs_frames_but_no_time_and_no_setup(tmp_path, monkeypatch, caplog):
    stalled, freed, write = threading.Event(), threading.Event(), RecordingWriter.write
    monkeypatch.setattr(
        RecordingWriter, "write", lambda *given: (stalled.set(), freed.wait(60), write(*given))
    )
    monkeypatch.setattr(module, "MAX_BACKLOG", 5)
    with Recorder(tmp_path / "a.mcap", HALL, RecordingConfig(min_free_mb=0)) as recorder:
        recorder.write(Setup(TINY))
        recorder.write(FRAMES[0])
        assert stalled.wait(60)
        for event in (*FRAMES[1:20], SETUP, *FRAMES[20:29]):
            recorder.write(event)
        assert (recorder.frames, recorder.lost) == (0, 23)
        freed.set()
        wait_until(lambda: recorder.frames == 6, "the backlog to drain")
        recorder.write(FRAMES[29])
    setups, frames = read(tmp_path / "a.mcap")
    assert [frame.seq - 7 for frame in frames] == [0, 1, 2, 3, 4, 5, 29]
    assert setups[1].calibration.background is not None
    assert "23 frames were left out" in caplog.text
    assert (recorder.missing, "too slow" in recorder.error) == (23, True)


STUCK_IN_FSYNC = """
import os, sys, threading
from pathlib import Path
from tests.files.test_recorder import *

os.fsync = lambda _: threading.Event().wait()  # as a worn SD card may
module._SYNC_PERIOD_S = 0
recorder = Recorder(Path(sys.argv[1]), HALL, RecordingConfig(min_free_mb=0))
for event in (SETUP, *FRAMES):
    recorder.write(event)
wait_until(lambda: recorder.frames == len(FRAMES), "every frame")
os.kill(os.getpid(), 9)
"""


@pytest.mark.slow
def test_a_kill_loses_no_written_frame_even_while_the_disk_hangs(tmp_path):
    command = [sys.executable, "-c", STUCK_IN_FSYNC, tmp_path / "a.mcap"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], timeout=120).returncode == -9
    np.testing.assert_array_equal(tones_in(read(tmp_path / "a.mcap")[1]), TONES)
