"""`[recording] on`: clips round events."""

import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import twlive
from tests.files.samples import TINY, frames_of, random_tones, read, tones_in
from tests.files.test_recorder import SETUP
from tests.files.test_recording import SECOND
from twlive.config.file import load_config
from twlive.config.settings import Config
from twlive.errors import UserError
from twlive.files.recording.writer import RecordingWriter
from twlive.pipeline import Chain
from twlive.result import Event, Result, Track
from twlive.service.takes import open_tap
from twlive.simulation import Away, Lie, Person, Scene, Walk, random_wall, simulate

FRAMES = [replace(f, seq=f.seq - 7) for f in frames_of(random_tones(TINY, 400), 10**9)]
"""A second apart, so that `seq` is the time."""


def tap_in(folder, **limits):
    limits = {"on": ["arrival", "on_floor"], "min_free_mb": 0} | limits
    return open_tap(folder / "clips", Config.model_validate({"recording": limits}))


def feed(tap, frame, kind=None, is_moving=True):
    track = Track(1, 0, 0, 2, 0, 0, 30, 9, 0, 2, "moving" if is_moving else "still")
    stamps, events = (frame.seq, frame.time_ns, frame.mono_ns), [Event(kind, None, 1)] * bool(kind)
    tap.write(frame)
    return tap.note(Result(*stamps, None, None, (), (), "", tracks=(track,), events=events))


def clips_of(folder, events, moves_until_s=1e9, **limits):
    """The clip that was named for each of `events`, which maps times to kinds."""
    tap = tap_in(folder, **limits)
    tap.write(SETUP)
    named = [feed(tap, f, events.get(f.seq), f.seq <= moves_until_s) for f in FRAMES]
    tap.close()
    assert tap.error is None
    return [named[at_s] for at_s in events]


def seconds_in(clip):
    return [frame.seq for frame in read(clip)[1]]


def test_only_the_chosen_events_are_kept_and_those_that_overlap_share_a_clip(tmp_path):
    events = {100: "arrival", 110: "exit", 129: "on_floor", 165: "arrival", 300: "exit"}
    first, during, overlapping, second, unwanted = clips_of(tmp_path, events)
    assert (first, first, None) == (during, overlapping, unwanted)
    assert set((tmp_path / "clips").iterdir()) == {first, second}
    assert (seconds_in(first), seconds_in(second)) == ([*range(90, 150)], [*range(155, 186)])
    np.testing.assert_array_equal(tones_in(read(first)[1]), tones_in(FRAMES[90:150]))


@pytest.mark.parametrize("moved_s, start_s", [(85, 75), (20, 60), (-1, 60)])
def test_a_clip_begins_before_its_person_last_moved(tmp_path, moved_s, start_s):
    (clip,) = clips_of(tmp_path, {100: "on_floor"}, moved_s)
    assert seconds_in(clip) == [*range(start_s, 121)]


def test_each_frame_of_a_clip_keeps_the_setup_that_it_had(tmp_path):
    tap = tap_in(tmp_path)
    for frame in FRAMES[:100]:
        if setup := {0: SETUP, 95: SECOND}.get(frame.seq):
            tap.write(setup)
        clip = feed(tap, frame, "arrival" if frame.seq == 99 else None)
    tap.close()
    (old, new), _ = read(clip)
    np.testing.assert_array_equal(old.calibration.background, SETUP.calibration.background)
    np.testing.assert_array_equal(new.calibration.background, SECOND.calibration.background)


def test_keep_gb_deletes_the_oldest_clips_whole(tmp_path):
    clips = clips_of(tmp_path, dict.fromkeys(range(50, 400, 60), "arrival"), keep_gb=70e-6)
    kept = [clip for clip in clips if clip.exists()]
    assert set((tmp_path / "clips").iterdir()) == set(kept) == set(clips[-len(kept) :])
    assert 40e3 < sum(clip.stat().st_size for clip in kept) <= 70e3
    assert {len(seconds_in(clip)) for clip in kept} == {31}


def test_memory_does_not_grow_and_nothing_is_written_without_an_event(tmp_path):
    tap, big = tap_in(tmp_path), np.zeros(10_000, np.complex64)
    tap.write(SETUP)
    tracemalloc.start()
    for frame in FRAMES:
        feed(tap, replace(frame, tones=big))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    tap.close()
    assert peak_bytes < 45 * big.nbytes
    assert not list((tmp_path / "clips").iterdir())


def test_a_stalled_disk_holds_up_no_frame(tmp_path, monkeypatch):
    freed, write = threading.Event(), RecordingWriter.write
    monkeypatch.setattr(RecordingWriter, "write", lambda *given: (freed.wait(60), write(*given)))
    tap = tap_in(tmp_path)
    tap.write(SETUP)
    named = {feed(tap, frame, None if frame.seq % 100 else "arrival") for frame in FRAMES} - {None}
    assert sum(clip.exists() for clip in named) <= 1
    freed.set()
    tap.close()
    assert sorted(len(seconds_in(clip)) for clip in named) == [21, 31, 31, 31]


def test_an_unknown_event_is_refused_with_the_known_ones(tmp_path):
    (config := tmp_path / "c.toml").write_text('[recording]\non = ["fall"]')
    with pytest.raises(UserError, match="'arrival', 'exit' or 'on_floor'"):
        load_config(config)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, plan",
    [
        ("arrival", (Away(15), Walk((0.5, 2)), Lie(60))),
        ("arrival", (Lie(60),)),
        ("exit", (Walk((0.5, 2)), Walk((-1, 3)), Away(60))),
    ],
    ids=["a walker", "a sleeper", "someone who has gone"],
)
def test_a_clip_replays_with_its_person_in_it(tmp_path, kind, plan):
    scene = Scene((Person(((-1, 3),), plan=plan),), random_wall("plasterboard", 1))
    take, tap = simulate(scene, 45, 5), tap_in(tmp_path, on=[kind], before_s=3, after_s=3)
    chain, named = Chain(take.setup()), set()
    tap.write(chain.setup)
    for frame in take.frames():
        tap.write(frame)
        named.add(tap.note(chain.process(frame)))
    tap.close()
    clips = named - {None}
    assert clips
    for clip in clips:
        assert any(result.tracks for result in twlive.process(clip))
