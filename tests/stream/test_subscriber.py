import asyncio
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from tests.hardware.waiting import state_of
from tests.stream.rig import (
    ANY_PORT,
    DEADLINE_S,
    POINTS,
    SITTER,
    SOFA,
    TARGET,
    UNPLACED,
    hear,
    join,
    listener,
    meet,
    publisher,
    result,
    running,
    until,
)
from twlive.errors import UserError
from twlive.stream import ProfileMessage, Subscriber, TracksMessage
from twlive.stream.messages import Origin, pack_result


def wait_until_sent(witness, seq):
    """Another subscriber shows when a frame has left, so that ours need not be read."""
    while hear(witness)[1]["seq"] != seq:
        pass


def test_every_frame_comes_typed_and_gaps_are_counted():
    with publisher(lossless=True) as source, Subscriber(source.endpoint) as subscriber:
        source.publish(result(5, flags=("no_model",)))
        source.publish_status({"state": "running", "drops": 3})
        for seq in (6, 10, 5):  # a looped replay goes back
            source.publish(result(seq))
        frames = list(islice(subscriber, 4))
    assert [frame.seq for frame in frames] == [5, 6, 10, 5]
    first = frames[0]
    assert (first.sensor, first.flags, first.targets) == ("hall", ("no_model",), (TARGET,))
    np.testing.assert_array_equal(first.raw, result().raw, strict=True)
    np.testing.assert_array_equal(first.clean, result().clean, strict=True)
    assert subscriber.missed == {"hall": 3}
    assert subscriber.status["hall"].fields["drops"] == 3


@pytest.mark.slow
def test_after_a_stall_each_sensors_newest_frame_comes_next(monkeypatch):
    monkeypatch.setattr("twlive.stream.subscriber._STALL_S", 0)  # any pause is a stall
    with ExitStack() as stack:
        sources = [stack.enter_context(publisher(sensor=name)) for name in "abc"]
        subscriber = stack.enter_context(Subscriber(*(s.endpoint for s in sources), newest=True))
        witnesses = [stack.enter_context(listener(s.endpoint, b"frame")) for s in sources]
        for source, witness in zip(sources, witnesses, strict=True):
            join(source, witness)
            until(lambda s=source: meet(s, subscriber).sensor == s.origin.sensor)
        for source in sources:
            source.publish(result())
        until(lambda: len(subscriber._unread()) == 3)
        subscriber.receive()  # its poll has set the other two frames aside
        for seq in range(1, 201):  # ten seconds' worth
            for source in sources:
                source.publish(result(seq))
        for witness in witnesses:
            wait_until_sent(witness, 200)
        newest = {frame.sensor: frame.seq for frame in islice(subscriber, 3)}
    assert newest == {"a": 200, "b": 200, "c": 200}


@pytest.mark.slow
def test_a_process_that_was_suspended_skips_what_queued_for_it():
    script = (
        "import sys, twlive.stream as s\n"
        "s.subscriber._STALL_S = 0\n"
        "for f in s.Subscriber(sys.argv[1], newest=True): print(f.seq, flush=True)"
    )
    with (
        publisher(lossless=True) as source,
        running(sys.executable, "-c", script, source.endpoint) as process,
    ):
        source.publish(result())
        assert process.stdout.readline() == "0\n"
        until(lambda: state_of(process.pid) == "S")
        process.send_signal(signal.SIGSTOP)
        until(lambda: state_of(process.pid) == "T")
        with listener(source.endpoint, b"targets") as witness:
            until(lambda: source.wanted(("targets",)))
            for seq in range(1, 16):
                source.publish(result(seq))
            wait_until_sent(witness, 15)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.readline() == "15\n"


@pytest.mark.parametrize("newest", [False, True])
def test_it_waits_for_a_daemon_and_survives_its_restart(tmp_path, newest):
    endpoint = f"ipc://{tmp_path}/s"
    with Subscriber(endpoint, newest=newest) as subscriber:
        for seq in (3, 90):
            with publisher(endpoint) as source:
                while meet(source, subscriber, seq).stream != source.origin.stream:
                    pass
    assert not subscriber.missed  # a new stream's numbers are no gap


def test_a_timeout_says_what_the_sensor_last_said():
    with publisher() as source, Subscriber(source.endpoint, timeout_s=0.1) as subscriber:
        with pytest.raises(TimeoutError, match="Check that twlive runs"):
            next(iter(subscriber))
        until(lambda: source.publish_status({"state": "no_sensor"}) or subscriber.receive(0.01))
        with pytest.raises(TimeoutError, match="hall last said no_sensor"):
            next(iter(subscriber))


def test_bad_messages_are_skipped_with_one_warning(caplog):
    outlet = publisher()
    (good,) = pack_result(result(4), Origin("hall", "sim"), ["frame"])
    with Subscriber(outlet.endpoint, timeout_s=DEADLINE_S) as subscriber:
        until(lambda: outlet.wanted(("frame",)))
        for message in (good[:-1], b"frame \xc1", good + bytes(300_000), good):
            outlet.send(message)
        assert next(iter(subscriber)).seq == 4
    outlet.close()
    assert subscriber.unreadable == {outlet.endpoint: 3}
    assert len(caplog.records) == 1


@pytest.mark.parametrize("mistake", ["localhost:1", "tcp://*:1", "tcp://127.0.0.1:*"])
def test_a_mistyped_endpoint_is_explained(mistake):
    with pytest.raises(UserError, match=r"as in tcp://127\.0\.0\.1"):
        Subscriber(mistake)


def test_importing_it_loads_only_three_libraries():
    script = (
        "import sys; before = set(sys.modules); import twlive.stream\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before"
        " if 'site-packages' in (getattr(sys.modules[name], '__file__', None) or '')})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"twlive"} == {"numpy", "zmq", "msgpack"}


@pytest.mark.parametrize("newest", [False, True])
def test_tracks_and_profiles_come_typed_and_a_gap_counts_once(newest):
    people = {"tracks": (SITTER, UNPLACED), "zones": (SOFA,)}
    with (
        publisher(lossless=True) as source,
        Subscriber(source.endpoint, topics=["tracks", "profile"], newest=newest) as subscriber,
    ):
        for seq in (1, 5):
            source.publish(result(seq, **people))
            heard = {type(message): message for message in islice(subscriber, 2)}
    tracks, profile = heard[TracksMessage], heard[ProfileMessage]
    assert (tracks.seq, tracks.tracks, tracks.zones) == (5, *people.values())
    assert profile.profile.tolist() == [1, 9, 2]
    assert profile.range_m.tolist() == [0.25, 0.375, 0.5]
    assert subscriber.sensors[source.endpoint].missed == 3


@pytest.mark.parametrize("topic", ["raw", "clean", "targets", "points"])
def test_a_topic_can_be_read_alone(topic):
    nothing = replace(result(1, targets=()), points=POINTS[:0])
    with publisher(lossless=True) as source, Subscriber(source.endpoint, topics=topic) as messages:
        for sent in result(), nothing:
            source.publish(sent)
            heard = next(iter(messages))
            np.testing.assert_array_equal(getattr(heard, topic), getattr(sent, topic), strict=True)


def test_a_topic_that_does_not_exist_is_explained():
    with pytest.raises(UserError, match=r"no topic 'point'.* points"):
        Subscriber(ANY_PORT, topics="point")


@pytest.mark.parametrize("newest", [False, True])
def test_async_for_leaves_the_loop_free_and_can_be_cancelled_without_loss(newest, caplog):
    async def first(subscriber):
        async for message in subscriber:
            return message

    async def follow(source):
        async with Subscriber(source.endpoint, topics="points", newest=newest) as subscriber:
            for seq in range(3):
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(first(subscriber), 0.01)
                waiting = asyncio.create_task(first(subscriber))
                await asyncio.to_thread(source.publish, result(seq))
                assert (await asyncio.wait_for(waiting, DEADLINE_S)).seq == seq
        async with Subscriber(source.endpoint, timeout_s=0.01) as subscriber:
            with pytest.raises(TimeoutError, match="no frame from"):
                await first(subscriber)

    # In a thread, since the browser tests leave an event loop running in this one.
    with publisher(lossless=True) as source, ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, follow(source)).result()
    assert not [record for record in caplog.records if record.name == "asyncio"]


def test_two_sensors_with_one_name_stay_apart(caplog):
    with (
        publisher(lossless=True) as one,
        publisher(lossless=True) as two,
        Subscriber(one.endpoint, two.endpoint) as subscriber,
    ):
        for source, last_seq, state in ((one, 2, "running"), (two, 9, "no_sensor")):
            source.publish(result(1))
            source.publish_status({"state": state})
            source.publish(result(last_seq))
        heard = {(frame.endpoint, frame.seq) for frame in islice(subscriber, 4)}
    assert heard == {(one.endpoint, 1), (one.endpoint, 2), (two.endpoint, 1), (two.endpoint, 9)}
    sensors = [(sensor.missed, sensor.status.state) for sensor in subscriber.sensors.values()]
    assert sensors == [(0, "running"), (7, "no_sensor")]
    assert subscriber.label(two.endpoint) == f"hall at {two.endpoint}"
    assert caplog.text.count("two sensors are called 'hall'") == 1


def test_a_silent_sensor_is_lost_and_one_that_we_have_not_read_is_not(monkeypatch):
    monkeypatch.setattr("twlive.stream.subscriber.LOST_S", 0.05)
    with (
        publisher() as speaks,
        publisher() as silent,
        Subscriber(speaks.endpoint, silent.endpoint) as subscriber,
    ):
        until(lambda: len(subscriber.lost()) == 2)
        until(lambda: speaks.publish(result()) or subscriber.lost() == {silent.endpoint})
