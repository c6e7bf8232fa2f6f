import logging
import zlib
from dataclasses import astuple, replace
from io import BytesIO
from itertools import cycle
from pathlib import Path
from unittest import mock

import msgpack
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from tests.files.samples import TINY, frames_of, random_tones, read, tones_in
from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.files.base import Stretch
from twlive.files.recording import messages as form
from twlive.files.recording import reader
from twlive.files.recording.mcap_walk import McapFile
from twlive.files.recording.writer import write_recording
from twlive.files.summary import summarise
from twlive.files.take import open_take
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import Setup
from twlive.room.plan import Room, SensorPose, Zone, rectangle
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting

TONES = random_tones(TINY, 4)
FRAMES = [replace(frame, model="site-1234") for frame in frames_of(TONES)]
# The Unix clock jumps back, and a trigger is lost.
FRAMES[3] = Frame(12, 5, FRAMES[3].mono_ns, TONES[3], ("room_changed",))
FIRST = Setup(TINY)
SECOND = Setup(
    TINY,
    Calibration(*random_tones(TINY, 2, 1)),
    Mounting("left", True),
    ImagingSettings("coherent"),
    Room(
        SensorPose((1, 0), 1.2, 30),
        rectangle((0, 0), (4, 5)),
        (Zone("bed", rectangle((0, 3), (2, 5)), hold_s=60),),
        exclude=(Zone("fan", rectangle((3, 3), (4, 4))),),
    ),
)


@pytest.fixture
def path(tmp_path):
    write_recording(tmp_path / "a.mcap", [FIRST, *FRAMES[:2], SECOND, *FRAMES[2:]], "hall")
    return tmp_path / "a.mcap"


def test_everything_comes_back_in_order(path):
    take = open_take(path)
    assert (take.sensor, take.sensor_name, take.frames, take.duration_s) == (TINY, "hall", 4, 0.3)
    for got, written in zip(take.events(), [FIRST, *FRAMES[:2], SECOND, *FRAMES[2:]], strict=True):
        np.testing.assert_equal(astuple(got), astuple(written))


def test_a_stretch_starts_with_the_setup_in_force(path):
    setup, frame = open_take(path).events(Stretch(0.2, 0.3))
    assert (setup.mounting, frame.seq) == (SECOND.mounting, 9)


def test_the_mcap_library_reads_it(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary().statistics.message_count == 8
        assert next(reader.iter_metadata()).metadata == {"format_version": "1", "sensor": "hall"}
        messages = [
            (channel.topic, message.data)
            for _, channel, message in reader.iter_messages(log_time_order=False)
        ]
    assert [topic for topic, _ in messages] == ["setup", "tones", "tones", "spare"] * 2
    last = msgpack.unpackb(messages[-2][1])
    assert last["crc32"] == zlib.crc32(messages[-2][1][:-4]).to_bytes(4, "little")
    np.testing.assert_array_equal(np.frombuffer(last["tones"], "<c8"), TONES[3].ravel())


@pytest.mark.slow
def test_a_file_cut_anywhere_gives_every_whole_frame(path):
    whole = path.read_bytes()
    after_tones = len(b"\xa5crc32\xc4\x04....")
    ends = [whole.index(tones.tobytes()) + tones.nbytes + after_tones for tones in TONES]
    # Every byte around a frame's end and in the next record's head, and a sample of the rest.
    sizes = {*range(0, len(whole), 7), *(end + more for end in ends for more in range(-12, 35))}
    logging.disable()
    try:
        with path.open("r+b") as file:
            for size in sorted(sizes, reverse=True):
                file.truncate(size)
                if count := sum(end <= size for end in ends):
                    np.testing.assert_array_equal(tones_in(read(path)[1]), TONES[:count])
                else:
                    with pytest.raises(UserError, match=r"cut short|empty"):
                        read(path)
    finally:
        logging.disable(logging.NOTSET)


def test_zeros_after_a_power_cut_end_the_file(path, caplog):
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(TONES[3].tobytes()) + 10] + bytes(10**6))
    np.testing.assert_array_equal(tones_in(read(path)[1]), TONES[:3])
    assert "unfinished, cut or damaged" in caplog.text


def flip(path, inside):
    data = bytearray(path.read_bytes())
    data[data.index(inside)] ^= 1
    path.write_bytes(data)


def test_a_damaged_frame_is_dropped(path, caplog):
    flip(path, TONES[1].tobytes())
    assert [frame.seq for frame in read(path)[1]] == [7, 9, 12]
    assert "is skipped: it is damaged" in caplog.text


def test_a_lost_setup_is_taken_from_its_spare_or_else_from_its_frames(path, caplog):
    flip(path, SECOND.calibration.background.tobytes())
    setups, frames = read(path)
    assert (setups[1].room, len(frames)) == (SECOND.room, 4)
    flip(path, SECOND.calibration.background.tobytes())
    (_, bare), frames = read(path)
    assert (bare.mounting, bare.calibration.background, len(frames)) == (SECOND.mounting, None, 4)
    assert "too little is left of it to hold its background" in caplog.text


LONG = frames_of(random_tones(TINY, 24))


def rewrite(path, compression):
    """As `mcap filter` does, which leaves the metadata out."""
    with path.open("rb") as file:
        messages = list(make_reader(file).iter_messages())
    writer = Writer(str(path), chunk_size=1500, compression=compression)
    writer.start()
    channels = {
        topic: writer.register_channel(topic, "", 0) for topic in ("tones", "spare", "setup")
    }
    for _, channel, message in messages:
        writer.add_message(channels[channel.topic], message.log_time, message.data, 0)
    writer.finish()


@pytest.mark.parametrize("compression", CompressionType)
def test_a_copy_in_chunks_gives_the_same(path, compression):
    events, part = (
        list(open_take(path).events()),
        list(open_take(path).events(Stretch(0.1, stride=2))),
    )
    rewrite(path, compression)
    take = open_take(path)
    for got, due in zip(
        [*take.events(), *take.events(Stretch(0.1, stride=2))], events + part, strict=True
    ):
        np.testing.assert_equal(astuple(got), astuple(due))


@pytest.mark.parametrize("size, step", [(600, 53), (2, 23)])
def test_damage_anywhere_costs_only_the_frames_that_it_touches(tmp_path, caplog, size, step):
    write_recording(path := tmp_path / "b.mcap", [SECOND, *LONG[:12]], "hall")
    whole = path.read_bytes()
    messages = [message.data for *_, message in make_reader(BytesIO(whole)).iter_messages("tones")]
    # A frame's record starts with 31 bytes of MCAP's own.
    spans = [slice(at := whole.index(data) - 31, at + 31 + len(data)) for data in messages]
    for start, filler in zip(range(0, len(whole) - size, step), cycle([b"\0", b"\xff", b"\x05"])):
        path.write_bytes(damaged := whole[:start] + filler * size + whole[start + size :])
        caplog.clear()
        setups, frames = read(path)
        intact = {7 + i for i, span in enumerate(spans) if damaged[span] == whole[span]}
        assert intact <= {frame.seq for frame in frames}
        assert len(frames) == 12 or "damaged" in caplog.text
        assert [setup.room for setup in setups] == [SECOND.room]
        for frame in frames:
            np.testing.assert_array_equal(frame.tones, LONG[frame.seq - 7].tones)


@pytest.mark.parametrize("compression", CompressionType)
def test_damage_costs_at_most_the_chunks_that_it_touches(tmp_path, caplog, compression):
    write_recording(path := tmp_path / "b.mcap", [FIRST, *LONG], "")
    rewrite(path, compression)
    whole = path.read_bytes()
    path.write_bytes(whole[:5000] + bytes(300) + whole[5300:])
    seqs = [frame.seq for frame in read(path)[1]]
    assert 16 <= len(seqs) < 24
    assert (seqs == sorted(set(seqs)), seqs[0], seqs[-1]) == (True, 7, 30)
    assert "damaged" in caplog.text


def test_info_shows_each_gap(tmp_path):
    late = [replace(frame, mono_ns=frame.mono_ns + 60 * 10**9) for frame in LONG[20:]]
    write_recording(path := tmp_path / "b.mcap", [FIRST, *LONG[:3], *LONG[8:20], *late], "")
    flip(path, LONG[10].tones.tobytes())
    fields = summarise(open_take(path))
    assert (fields["frames"], fields["missing_frames"]) == (18, 6)
    assert fields["gaps"] == [
        {"at_s": 0.2, "length_s": 0.6, "after_seq": 9, "missing": 5},
        {"at_s": 0.9, "length_s": 0.2, "after_seq": 16, "missing": 1},
        {"at_s": 1.9, "length_s": 60.1, "after_seq": 26, "missing": 0},
    ]


def test_a_long_recording_is_indexed_and_entered_without_reading_its_frames(tmp_path, monkeypatch):
    write_recording(path := tmp_path / "b.mcap", [FIRST, *LONG], "")
    monkeypatch.setattr(reader, "_CHECKED_BYTES", 0)
    take = open_take(path)
    read, topics = McapFile.read, []

    def noting(file, message):
        topics.append(form.topic_of(data := read(file, message)))
        return data

    with mock.patch.object(McapFile, "read", noting):
        _, frame = take.events(Stretch(2.0, 2.1))
    assert (frame.seq, take.frames) == (27, 24)
    assert topics.count("tones") == 1


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(form, "VERSION", 2)
        write_recording(tmp_path / "a.mcap", [FIRST, *FRAMES], "")
    with pytest.raises(UserError, match=r"format '2'.*Upgrade"):
        open_take(tmp_path / "a.mcap")


@pytest.mark.parametrize("chunked", [False, True])
def test_another_programs_mcap_is_refused(tmp_path, chunked):
    writer = Writer(str(tmp_path / "a.mcap"), use_chunking=chunked)
    writer.start()
    writer.add_message(writer.register_channel("tones", "json", 0), 0, b"{}", 0)
    writer.finish()
    with pytest.raises(UserError, match="not a twlive recording"):
        open_take(tmp_path / "a.mcap")


def test_an_import_neither_overwrites_nor_leaves_half_a_file(path):
    before = path.read_bytes()
    with pytest.raises(UserError, match="never overwrites"):
        write_recording(path, [FIRST, *FRAMES], "")

    def failing():
        yield from (FIRST, FRAMES[0])
        raise UserError("cut")

    with pytest.raises(UserError, match="cut"):
        write_recording(path.with_name("b.mcap"), failing(), "")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


def test_the_format_1_fixture_opens():
    """Never rewrite the file: it stands for the recordings that users have made."""
    take = open_take(Path(__file__).parents[1] / "fixtures" / "recording-v1.mcap")
    plain, one, calibrated, two = take.events()
    ramp = np.arange(36).reshape(3, 12) * (1 + 0.5j)
    assert (take.sensor_name, plain.sensor) == ("fixture", TINY)
    assert plain.calibration.background is None
    assert calibrated.mounting == Mounting("left", mirrored=True)
    assert calibrated.imaging == ImagingSettings("coherent", min_range_m=0.5, max_range_m=6.0)
    np.testing.assert_array_equal(calibrated.calibration.background, ramp + 1)
    np.testing.assert_array_equal(calibrated.calibration.correction, ramp + 2)
    np.testing.assert_equal(astuple(one), (3, 18 * 10**17, 5000, ramp + 3, (), ""))
    np.testing.assert_equal(astuple(two), (5, 17 * 10**17, 9000, ramp + 4, ("room_changed",), ""))
