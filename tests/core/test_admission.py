"""Wild frames and wrong times cost themselves, and leave no trace in any stage."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twlive
from twlive.errors import BadFrameError
from twlive.pipeline import Chain, follow
from twlive.ranging.tones import to_signals
from twlive.simulation import Person, Scene, simulate

TAKE = simulate(Scene((Person(((-0.8, 3.0), (0.8, 1.6))),)), seconds=3, rate_hz=10)
FRAMES = list(TAKE.frames())
SPOILERS = {
    "gain": lambda tones, factor: tones * factor,
    "loss": lambda tones, factor: tones / factor,
    "one pair": lambda tones, factor: tones * np.where(np.arange(40) == 7, 10 * factor, 1)[:, None],
    "one value": lambda tones, factor: tones + 100 * factor * (tones == tones[3, 70]),
    "noise": lambda tones, factor: factor * np.random.default_rng(0).normal(size=tones.shape) / 5,
}


def results(frames, background):
    return [record.result for _, record in follow([TAKE.setup(background), *frames], Chain)]


@cache
def without(lost, background):
    return results(FRAMES[:lost] + FRAMES[lost + 1 :], background)


def scaled(frames, factor):
    return [replace(frame, tones=frame.tones * factor) for frame in frames]


@settings(max_examples=20)
@given(
    wild=st.sampled_from([0, 2, 20]),
    spoiler=st.sampled_from(list(SPOILERS)),
    factor=st.sampled_from([10.0, 1e3, 1e6, 1e20]),
    background=st.booleans(),
)
def test_a_wild_frame_is_as_good_as_lost(wild, spoiler, factor, background):
    frames = list(FRAMES)
    frames[wild] = replace(frames[wild], tones=SPOILERS[spoiler](frames[wild].tones, factor))
    got = [result for result in results(frames, background) if result.seq != 0 or wild != 0]
    for ours, right in zip(got, without(wild, background), strict=True):
        np.testing.assert_array_equal([ours.raw, ours.clean], [right.raw, right.clean])
        assert (ours.seq, ours.targets) == (right.seq, right.targets)
        assert [track[1:] for track in ours.tracks] == [track[1:] for track in right.tracks]
        assert set(ours.flags) - {"gain_jump"} == set(right.flags)
    assert got[-1].tracks


def test_the_cause_is_the_level_and_not_the_room():
    chain = Chain(TAKE.setup())
    for frame in FRAMES[:5]:
        chain.process(frame)
    with pytest.raises(BadFrameError, match=r"level is \+(59|60|61) dB"):
        chain.process(*scaled(FRAMES[5:6], 1000))


@pytest.mark.parametrize("background", [True, False])
@pytest.mark.parametrize("factor", [1e-3, 3, 1e6])
def test_a_lasting_change_of_gain_is_named_and_recovered_from(factor, background):
    got = results(FRAMES[:5] + scaled(FRAMES[5:], factor), background)
    assert len(got) >= len(FRAMES) - 2
    assert {"gain_jump", "background_mismatch"} & {flag for each in got for flag in each.flags}
    assert ("background_mismatch" in got[-1].flags) == background
    strongest_m = got[-1].range_m[got[-1].profile.argmax()]
    assert strongest_m == pytest.approx(TAKE.people[-1][0].range_m, abs=0.3)
    assert background or got[-1].targets


def test_a_time_before_the_last_is_refused_and_ends_no_track():
    sensor = TAKE.hardware.sensor
    pipeline = twlive.Pipeline(sensor.pairs, sensor.time_s)
    for frame in FRAMES[:-1]:
        before = pipeline.process(to_signals(sensor, frame.tones), frame.mono_ns / 1e9)
    signals = to_signals(sensor, FRAMES[-1].tones)
    with pytest.raises(BadFrameError, match=r"0\.05 s before the last"):
        pipeline.process(signals, 2.75)
    assert [track.id for track in pipeline.process(signals, 2.9).tracks] == [before.tracks[0].id]


def test_one_pause_is_no_slow_stream():
    late = [replace(frame, mono_ns=frame.mono_ns + 8 * 10**9) for frame in FRAMES[3:6]]
    assert not any("too_slow" in each.flags for each in results(FRAMES[:3] + late, False))
