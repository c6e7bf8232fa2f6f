"""The pass through a take, its spool and its marks."""

import errno
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.viewer.rig import UNPLANNED, file_of, person, scene
from twlive.errors import UserError
from twlive.files.recording.writer import write_recording
from twlive.files.take import open_take
from twlive.pipeline import Setup
from twlive.room.events import EventFinder
from twlive.sensor.frame import Frame
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.viewer.review.marks import MAX_SPANS, Marks, Spans
from twlive.viewer.review.take import Review
from twlive.viewer.snapshot import Ask, Narrator

FRAME = scene(0, tracks=(person(),))


def reviewed(results, take=None):
    review = Review(take or file_of([FRAME]), ((each, UNPLANNED) for each in results))
    review.processing.result()
    return review


def each_second(count):
    return (replace(FRAME, seq=seq, mono_ns=seq * 10**9) for seq in range(count))


@pytest.fixture(scope="module")
def review():
    with reviewed(each_second(100)) as review:
        yield review


@given(st.lists(st.integers(0, 99), min_size=1, max_size=8))
def test_a_page_holds_the_last_30_s_whatever_it_asked_before(review, indices):
    narrator, held = Narrator(review), []
    for index in indices:
        snapshot = narrator.answer(Ask(index=index))
        held = held[len(held) - snapshot["kept"] :] + snapshot["moments"]
        assert [moment["t_s"] for moment in held] == list(range(max(index - 29, 0), index + 1))


def test_memory_does_not_grow_with_the_take_and_the_spool_has_no_name(tmp_path, monkeypatch):
    def kept_bytes(frames):
        tracemalloc.start()
        with reviewed(each_second(frames)) as review:
            size = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
            assert review.view(Ask(at_s=1e9))[0]["frame"]["seq"] == str(frames - 1)
            assert list(tmp_path.iterdir()) == []
        return size

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    short = kept_bytes(300)
    assert kept_bytes(900) < short + 600 * 20


def test_a_take_with_no_frame_ends_the_viewer_with_the_reason():
    def refusal():
        raise UserError("the model does not fit")
        yield

    with reviewed(refusal()) as review, pytest.raises(UserError, match="does not fit"):
        review.poll()


def marks_of(*frames):
    """Each is a time in seconds, an occupancy and the ids of its people."""
    marks, finder = Marks(), EventFinder()
    for seq, (t_s, occupancy, *ids) in enumerate(frames):
        tracks = tuple(map(person, ids))
        events = finder.process(tracks)
        marks.note(t_s, scene(seq, occupancy=occupancy, tracks=tracks, events=events))
    return marks


def test_someone_who_was_there_from_the_start_is_unknown_then_occupied_and_no_arrival():
    marks = marks_of((0, "unknown"), (4, "unknown"), (8, "occupied", 1), (9, "occupied", 1))
    assert marks.fields(0) == {
        "marks": {"unknown": [(0, 8)], "occupied": [(8, 9)], "gap": []},
        "arrivals_s": [],
    }


def test_the_marks_follow_the_pipelines_hold_and_count_everyone_who_enters():
    marks = marks_of(
        (0, "clear"),
        (1, "occupied", 1),
        (2, "occupied", 1, 2),
        (3, "occupied", 3, 2),  # one leaves as another comes
        (4, "occupied"),
        (5, "clear"),
        (60, "occupied", 4),  # who came at some time in the gap
    )
    assert marks.fields(0)["arrivals_s"] == [1, 2, 3]
    assert marks.fields(2)["arrivals_s"] == [3]
    assert marks.fields(0)["marks"]["occupied"] == [(1, 5), (60, 60)]
    assert marks.fields(0)["marks"]["unknown"] == [(5, 60)]


def test_frames_that_the_index_lists_but_are_dropped_get_a_mark_as_a_pause_does():
    listed = [replace(scene(seq), mono_ns=(seq + 20 * (seq > 7)) * 10**9) for seq in range(10)]
    good = (each for each in listed if each.seq not in (0, 4, 5))
    with reviewed(good, file_of(listed)) as review:
        assert sorted(review.view(Ask())[0]["take"]["marks"]["gap"]) == [(2, 5), (6, 27)]


def test_a_recording_that_is_cut_short_says_so_and_keeps_its_name(tmp_path):
    path, sensor = tmp_path / "night.mcap", Radar(demo_scene()).sensor
    shape, random = (len(sensor.pairs), sensor.tones), np.random.default_rng(1)

    def record():
        path.unlink(missing_ok=True)
        frames = (
            Frame(seq, 0, seq * 10**8, np.complex64(random.random(shape))) for seq in range(9)
        )
        write_recording(path, [Setup(sensor), *frames], "hall")

    def shown():
        take = open_take(path)
        results = (scene(event.seq) for event in take.events() if isinstance(event, Frame))
        with reviewed(results, take) as review:
            return review.view(Ask())[0]

    record()
    whole = shown()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    cut = shown()
    assert (whole["losses"], cut["name"]) == ([], whole["name"])
    assert "cut" in cut["losses"][0]
    record()
    assert shown()["name"] != whole["name"]


def test_a_full_disk_keeps_what_was_processed(monkeypatch):
    def filling_up():
        yield from each_second(3)
        monkeypatch.setattr("os.write", refuse)
        yield FRAME

    def refuse(file, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    with reviewed(filling_up()) as review:
        fields, _ = review.view(Ask(at_s=99))
    monkeypatch.undo()
    assert fields["frame"]["seq"] == "2"
    assert "No space left on device. Make room there" in fields["losses"][0]


def test_many_spans_are_joined_and_none_is_lost():
    spans, starts_s = Spans(), [index**1.5 for index in range(3 * MAX_SPANS)]
    for start_s in starts_s:
        spans.add(start_s, start_s + 0.5)
    assert len(spans.spans) == MAX_SPANS
    assert all(any(a <= t_s and t_s + 0.5 <= b for a, b in spans.spans) for t_s in starts_s)
