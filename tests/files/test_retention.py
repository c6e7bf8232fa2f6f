"""`keep_gb` deletes only closed parts of the recorder's own series."""

import logging
import os
import shutil

import pytest

from tests.files.samples import TINY, frames_of, random_tones, read
from tests.files.test_recorder import HALL, SETUP, record
from tests.hardware.waiting import wait_until
from twlive.config.recording import RecordingConfig
from twlive.errors import UserError
from twlive.files.recording.writer import RecordingWriter
from twlive.service.takes import open_recorder

FRAMES = frames_of(random_tones(TINY, 400))
KEEP = RecordingConfig(keep_gb=100e-6)


def run(folder, series, frames=FRAMES, limits=KEEP):
    with open_recorder(folder, series, limits) as recorder:
        for event in (SETUP, *frames):
            recorder.write(event)
    return recorder.paths


def test_only_the_newest_of_a_recorders_own_files_are_kept_and_each_loss_is_logged(
    tmp_path, caplog
):
    caplog.set_level(logging.INFO, "twlive")
    earlier = run(tmp_path, HALL, FRAMES[:40])
    others = [
        *run(tmp_path, HALL, FRAMES[:40], RecordingConfig()),
        *run(tmp_path, HALL._replace(sensor="porch"), FRAMES[:40]),
        *run(tmp_path, HALL._replace(source="sim"), FRAMES[:40]),
        *run(tmp_path, HALL._replace(command="record"), FRAMES[:40]),
        earlier.pop().rename(tmp_path / "twlive-saved.mcap"),
        shutil.copy(earlier[0], tmp_path / "twlive-copy.mcap"),
    ]
    for path in others:
        os.utime(path, (0, 0))
    parts = run(tmp_path, HALL)
    kept = [path for path in parts if path.exists()]
    assert set(tmp_path.iterdir()) == {*others, *kept}
    assert 80e3 < sum(path.stat().st_size for path in kept) <= 100e3
    seqs = [frame.seq for frame in read(kept)[1]]
    assert seqs == list(range(seqs[0], 407))
    logged = [entry.args[0] for entry in caplog.records if entry.msg.startswith("deleted")]
    assert sorted(logged) == sorted({*earlier, *parts} - {*kept})


def test_a_replay_never_deletes_an_earlier_take_since_it_may_be_playing_it(tmp_path):
    replay = HALL._replace(source="replay")
    played = run(tmp_path, replay, FRAMES[:40])
    assert not run(tmp_path, replay)[0].exists()
    assert all(path.exists() for path in played)


def test_an_open_part_is_left_alone_even_by_its_own_series(tmp_path):
    with open_recorder(tmp_path, HALL, KEEP) as first:
        first.write(SETUP)
        first.write(FRAMES[0])
        wait_until(lambda: first.frames, "a frame on disk")
        run(tmp_path, HALL)
    assert len(read(first.paths[0])[1]) == 1


def test_a_recorder_whose_open_part_is_deleted_begins_another(tmp_path, caplog):
    with open_recorder(tmp_path / "a.mcap", HALL, RecordingConfig()) as recorder:
        recorder.write(SETUP)
        recorder.write(FRAMES[0])
        wait_until(lambda: recorder.frames, "a frame on disk")
        (tmp_path / "a.mcap").unlink()
        recorder.write(FRAMES[1])
    assert [frame.seq for frame in read(tmp_path)[1]] == [FRAMES[1].seq]
    assert "a.mcap was deleted" in caplog.text


def test_parts_from_release_0_3_count_only_for_the_real_sensors_daemon(tmp_path):
    with (old := tmp_path / "twlive-20270101-000000.mcap").open("wb") as file:
        RecordingWriter(file, {"sensor": "hall", "expendable_as": old.name}).write(SETUP, FRAMES[0])
    run(tmp_path, HALL._replace(source="sim"))
    run(tmp_path, HALL._replace(command="record"))
    assert old.exists()
    run(tmp_path, HALL)
    assert not old.exists()


def test_a_name_stays_taken_after_its_first_part_is_deleted(tmp_path):
    record(path := tmp_path / "a.mcap", keep_gb=20e-6)
    assert not path.exists()
    with pytest.raises(UserError, match=r"a-00\d\d.mcap exists"):
        open_recorder(path, HALL, RecordingConfig(keep_gb=20e-6))
