"""The pass through a take, its spool and its marks."""

import errno
import json
import threading
import tracemalloc
from contextlib import ExitStack
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.viewer.rig import person, scene, timeline_of
from twlive.errors import UserError
from twlive.viewer.review.marks import MAX_SPANS, Presence, Spans
from twlive.viewer.review.take import Processed, Review
from twlive.viewer.snapshot import Ask, Narrator

FRAME = scene(0, tracks=(person(),))


def reviewed(files, results):
    review = Review("take", files)
    review.process(map(Processed, results), lambda: timeline_of([FRAME]), threading.Event())
    return review


def each_second(count):
    return (replace(FRAME, seq=seq, mono_ns=seq * 10**9) for seq in range(count))


@pytest.fixture(scope="module")
def review():
    with ExitStack() as files:
        yield reviewed(files, each_second(100))


@given(st.lists(st.integers(0, 99), min_size=1, max_size=8))
def test_a_page_holds_the_last_30_s_whatever_it_asked_before(review, indices):
    narrator, held = Narrator(review), []
    for index in indices:
        snapshot = json.loads(narrator.answer(Ask(index=index)))
        held = held[len(held) - snapshot["kept"] :] + snapshot["moments"]
        assert [moment["t_s"] for moment in held] == list(range(max(index - 29, 0), index + 1))


def test_memory_does_not_grow_with_the_take_and_the_spool_has_no_name(tmp_path, monkeypatch):
    def kept_bytes(frames):
        tracemalloc.start()
        with ExitStack() as files:
            review = reviewed(files, each_second(frames))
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

    with ExitStack() as files, pytest.raises(UserError, match="does not fit"):
        reviewed(files, refusal()).poll()


def test_presence_ends_when_nobody_is_tracked_and_at_a_long_gap():
    presence = Presence()
    for t_s, present in [(0, False), (1, True), (2, True), (3, False), (4, True), (60, True)]:
        presence.note(t_s, present)
    assert presence.spans == [(1, 2), (4, 4), (60, 60)]


def test_a_full_disk_keeps_what_was_processed(monkeypatch):
    def filling_up():
        yield from each_second(3)
        monkeypatch.setattr("twlive.viewer.review.spool._write", refuse)
        yield FRAME

    def refuse(file, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    with ExitStack() as files:
        fields, _ = reviewed(files, filling_up()).view(Ask(at_s=99))
    assert fields["frame"]["seq"] == "2"
    assert "No space left on device. Make room there" in fields["reason"]


def test_many_spans_are_joined_and_none_is_lost():
    spans, starts_s = Spans(), [index**1.5 for index in range(3 * MAX_SPANS)]
    for start_s in starts_s:
        spans.add(start_s, start_s + 0.5)
    assert len(spans.spans) == MAX_SPANS
    assert all(any(a <= t_s and t_s + 0.5 <= b for a, b in spans.spans) for t_s in starts_s)
