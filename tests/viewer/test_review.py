"""The pass through a take, its spool and its marks."""

import json
import threading
import tracemalloc
from contextlib import ExitStack
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.viewer.rig import person, scene
from twlive.errors import UserError
from twlive.viewer.review.marks import MAX_SPANS, Marks, Spans
from twlive.viewer.review.take import Processed, Review
from twlive.viewer.snapshot import Ask, Narrator

FRAME = scene(0, tracks=(person(),))


def reviewed(files, results):
    review = Review("take", files)
    review.process(map(Processed, results), lambda: 0.0, threading.Event())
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


@pytest.mark.parametrize(
    ("seqs", "times_s", "gaps"),
    [
        ([0, 1, 2, 3], [0, 2, 4, 6], []),
        ([0, 1, 2, 3], [0, 0.05, 0.2, 0.25], []),
        ([0, 1, 5, 6], [0, 0.05, 0.1, 0.15], [(0.05, 0.1)]),
        ([0, 1, 2, 3], [0, 0.05, 0.1, 2], [(0.1, 2)]),
        ([0, 1, 2], [0, 60, 64], [(0, 60)]),
    ],
)
def test_a_gap_is_lost_frames_or_an_unusual_pause(seqs, times_s, gaps):
    marks = Marks()
    for seq, t_s in zip(seqs, times_s, strict=True):
        marks.add(t_s, replace(FRAME, seq=seq))
    assert marks.gaps.spans == gaps


def test_many_spans_are_joined_and_none_is_lost():
    spans, starts_s = Spans(), [index**1.5 for index in range(3 * MAX_SPANS)]
    for start_s in starts_s:
        spans.add(start_s, start_s + 0.5)
    assert len(spans.spans) == MAX_SPANS
    assert all(any(a <= t_s and t_s + 0.5 <= b for a, b in spans.spans) for t_s in starts_s)
