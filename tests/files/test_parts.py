"""A take in rotated parts, and any stretch of one."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

from tests.files.samples import PRO, TINY, frames_of, random_tones, read, tones_in
from tests.files.test_export import RESULTS
from tests.files.test_recorder import FRAMES, SETUP, TONES, record
from tests.files.test_recording import SECOND
from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.files.base import Stretch
from twlive.files.export.outputs import write_outputs
from twlive.files.recording.writer import SPARE_EVERY_FRAMES, write_recording
from twlive.files.take import open_take
from twlive.pipeline import Setup

LONG = frames_of(random_tones(TINY, 60))


def copy(source, target, chunked=True, **times):
    """With the MCAP library, which sorts by the log time."""
    with source.open("rb") as file:
        writer = Writer(str(target), use_chunking=chunked)
        writer.start()
        channel = writer.register_channel("any", "msgpack", 0)
        for _, _, message in make_reader(file).iter_messages(**times):
            writer.add_message(channel, message.log_time, message.data, message.publish_time)
        writer.finish()
    return target


@pytest.mark.parametrize("count", [1, 5, SPARE_EVERY_FRAMES])
def test_any_stretch_trimmed_by_time_opens(tmp_path, count):
    write_recording(take := tmp_path / "a.mcap", [SECOND, *LONG], "")
    for first in range(0, 60 - count, 3):
        times = {"starting_at": LONG[first].time_ns, "ending_before": LONG[first + count].time_ns}
        trimmed = open_take(copy(take, tmp_path / "b.mcap", **times))
        setup, *frames = trimmed.events()
        np.testing.assert_array_equal(tones_in(frames), tones_in(LONG[first : first + count]))
        if trimmed.losses:
            assert count < SPARE_EVERY_FRAMES
            bare = replace(SECOND, calibration=Calibration(), room=None)
            assert astuple(setup) == astuple(bare)
        else:
            np.testing.assert_equal(astuple(setup), astuple(SECOND))


def test_a_take_whose_first_512_kb_are_zeros_keeps_the_rest(tmp_path):
    tones = random_tones(PRO, 41)
    events = [Setup(PRO, Calibration(tones[40])), *frames_of(tones[:40])]
    write_recording(take := tmp_path / "a.mcap", events, "")
    take.write_bytes(bytes(2**19) + take.read_bytes()[2**19 : -(2**16)])  # and it was killed
    (setup,), frames = read(take)
    np.testing.assert_array_equal(setup.calibration.background, tones[40])
    np.testing.assert_array_equal(tones_in(frames), tones[11:39])


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("step_s", [3600, -3600, -1.25])
def test_log_times_follow_a_clock_step_and_a_sorted_copy_still_plays_in_order(
    tmp_path, step_s, chunked
):
    later = [replace(frame, time_ns=frame.time_ns + int(step_s * 1e9)) for frame in LONG[30:]]
    write_recording(take := tmp_path / "a.mcap", [SECOND, *LONG[:30], *later], "")
    with take.open("rb") as file:
        messages = make_reader(file).iter_messages("tones", log_time_order=False)
        logged_ns = [message.log_time for _, _, message in messages]
    assert logged_ns == [frame.time_ns for frame in LONG[:30] + later]
    setups, frames = read(copy(take, tmp_path / "b.mcap", chunked))
    assert [frame.seq for frame in frames] == list(range(7, 67))
    assert len(setups) == 1


@pytest.mark.parametrize("name", ["a", "night-2027", "twlive-20300102-000000"])
def test_parts_open_as_the_take_that_was_recorded(tmp_path, name):
    events = [SETUP, *FRAMES[:25], SECOND, *FRAMES[25:]]
    paths = record(tmp_path / f"{name}.mcap", events, rotate_s=1.0).paths
    (tmp_path / "notes.csv").write_text("mine")
    write_outputs(RESULTS, [tmp_path / "export.mcap"])
    for named in (tmp_path, tmp_path / name, paths[::-1]):
        take = open_take(named)
        assert (len(paths), take.frames, take.duration_s, take.sensor_name) == (3, 30, 2.9, "hall")
        for got, due in zip(take.events(), events, strict=True):  # so no part restarts the pipeline
            np.testing.assert_equal(astuple(got)[:5], astuple(due)[:5])
        _, *frames = take.events(Stretch(0.8, 2.2))
        np.testing.assert_array_equal(tones_in(frames), TONES[8:22])


def test_a_lost_part_is_a_gap_and_a_cut_one_is_named(tmp_path):
    first, second, third = record(tmp_path / "a.mcap", rotate_s=1.0).paths
    second.write_bytes(b"")
    third.write_bytes(third.read_bytes()[:4000])
    take = open_take(tmp_path)
    assert [(gap.after_seq, gap.missing) for gap in take.timeline.gaps()] == [(16, 10)]
    assert take.losses[-1].startswith("in a-0003.mcap, it is unfinished")
    first.unlink()
    assert open_take(tmp_path).timeline.seq[0] == 27


def test_two_takes_are_never_joined(tmp_path):
    names = "twlive-20300102-000000", "twlive-20300102-120000"
    paths = [record(tmp_path / f"{name}.mcap").paths[0] for name in names]
    with pytest.raises(UserError, match=f"holds 2 takes.*/{names[1]}"):
        open_take(tmp_path)
    with pytest.raises(UserError, match="not parts of one take"):
        open_take(paths)
