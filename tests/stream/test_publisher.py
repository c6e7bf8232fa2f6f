import os
import socket
import stat
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.stream.rig import (
    ANY_PORT,
    DEADLINE_S,
    POINTS,
    SITTER,
    SOFA,
    hear,
    join,
    listener,
    publisher,
    result,
    until,
)
from twlive.errors import UserError


@pytest.fixture(params=["tcp", "ipc"])
def endpoint(request, tmp_path):
    return ANY_PORT if request.param == "tcp" else f"ipc://{tmp_path}/s"


def test_each_topic_has_exactly_its_fields():
    sent = result(
        7, flags=("no_model",), tracks=(SITTER._replace(x_m=np.float32(0.5)),), zones=(SOFA,)
    )
    with publisher(lossless=True) as source, listener(source.endpoint, b"") as sub:
        source.publish(replace(sent, raw=np.asfortranarray(sent.raw, float)))
        source.publish_status({"state": "running"})
        heard = dict(hear(sub) for _ in range(8))
    envelope = {"v": 1, "sensor": "hall", "source": "sim", "stream": source.origin.stream}
    envelope["mono_ns"] = sent.mono_ns
    head = {**envelope, "time_ns": sent.time_ns, "seq": 7, "flags": ["no_model"], "model": "m1"}
    layout = {"shape": [91, 37], "dtype": "<f4"}
    raw, clean = sent.raw.tobytes(), sent.clean.tobytes()
    targets = [{"x_m": 0.5, "y_m": -0.25, "z_m": 2.0, "snr_db": 30.0}]
    track = {"id": 3, "x_m": 0.5, "y_m": -0.25, "z_m": 2.0, "vx_m_s": 0.0, "vz_m_s": 0.125}
    track |= {"snr_db": 30.0, "age_s": 50.0, "unseen_s": 0.0, "range_m": 2.125, "zones": ["sofa"]}
    track |= {"activity": "still", "breaths_per_minute": 14.5, "chest_mm": 1.5}
    track |= {"plan_m": [2.5, 1.75], "confidence": 0.875}
    track |= {"posture": None, "still_s": 0.0, "covariance": None}
    zone = {"name": "sofa", "count": 1, "occupied": True, "occupancy": "occupied", "cause": None}
    profile = {"shape": [3], "dtype": "<f4", "data": struct.pack("<3f", 1, 9, 2)}
    assert heard == {
        "profile": {**head, **profile, "first_m": 0.25, "step_m": 0.125},
        "tracks": {
            **head,
            "tracks": [track],
            "zones": [zone],
            "occupancy": "occupied",
            "events": [],
        },
        "points": {**head, "shape": [2, 4], "dtype": "<f4", "data": POINTS.tobytes()},
        "raw": {**head, **layout, "data": raw},
        "clean": {**head, **layout, "data": clean},
        "targets": {**head, "targets": targets},
        "frame": {**head, **layout, "raw": raw, "clean": clean, "targets": targets},
        "status": {**envelope, "state": "running", "time_ns": pytest.approx(time.time_ns())},
    }


@pytest.mark.parametrize(
    ("prefix", "wanted"),
    [(b"", ["raw", "frame"]), (b"fr", ["frame"]), (b"raw ", ["raw"]), (b"frame \x8e", ["frame"])],
)
def test_a_topic_is_wanted_only_while_somebody_subscribes_to_it(prefix, wanted):
    outlet, topics = publisher(), ("raw", "frame")
    assert outlet.wanted(topics) == []
    with listener(outlet.endpoint, prefix):
        assert until(lambda: outlet.wanted(topics)) == wanted
    until(lambda: not outlet.wanted(topics))
    outlet.close()


def test_a_topic_that_nobody_reads_is_never_packed():
    with publisher(lossless=True) as source, listener(source.endpoint, b"tracks ") as sub:
        source.publish(replace(result(), points=None, raw=None), {"mine:Stage": object()})
        assert hear(sub)[0] == "tracks"


def test_one_subscriber_leaving_does_not_silence_another():
    with publisher() as source, listener(source.endpoint, b"frame") as stays:
        with listener(source.endpoint, b"frame") as leaves:
            join(source, leaves)
            join(source, stays)
        for seq in range(2, 40):
            source.publish(result(seq))
            while hear(stays)[1]["seq"] != seq:
                pass


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


@pytest.mark.slow
def test_a_stalled_subscriber_costs_bounded_memory_and_holds_nobody_up(endpoint):
    with (
        publisher(endpoint) as source,
        listener(source.endpoint, b"frame", rcvhwm=1) as stalled,
        listener(source.endpoint, b"targets") as prompt,
    ):
        join(source, stalled)
        until(lambda: source.publish(result()) or prompt.poll(10))
        before_mb = resident_mb()
        for seq in range(2, 4000):  # 108 MB of frames
            source.publish(result(seq))
            while hear(prompt)[1]["seq"] != seq:
                pass
        assert resident_mb() - before_mb < 40


def test_a_stalled_subscriber_to_every_topic_is_held_about_a_hundred_whole_frames(tmp_path):
    with (
        publisher(f"ipc://{tmp_path}/s") as source,
        listener(source.endpoint, b"", rcvhwm=1) as sub,
    ):
        until(lambda: source.publish_status({"state": "starting"}) or sub.poll(10))
        for seq in range(95):  # the statuses have taken a little of the room
            source.publish(result(seq))
        frames = (fields for topic, fields in iter(lambda: hear(sub), None) if topic == "tracks")
        assert [next(frames)["seq"] for _ in range(95)] == list(range(95))


def test_closing_delivers_a_short_run(endpoint):
    source = publisher(endpoint)
    with listener(source.endpoint, b"frame") as sub:
        join(source, sub)
        with source:
            for seq in range(2, 100):
                source.publish(result(seq))
        assert [hear(sub)[1]["seq"] for _ in range(98)] == list(range(2, 100))


def play(source, frames):
    with source:
        for seq in range(frames):
            source.publish(result(seq))


class Watched(threading.Event):
    """A publisher looks at its stop event once in each round of any wait."""

    looks = 0

    def is_set(self):
        self.looks += 1
        return super().is_set()

    def wait(self, timeout=None):
        self.looks += 1
        return super().wait(timeout)


def test_lossless_loses_nothing_to_a_late_slow_subscriber_who_pauses_at_the_end(
    endpoint, monkeypatch
):
    def keep_it_waiting(rounds):
        enough = stop.looks + rounds
        until(lambda: stop.looks >= enough or playing.done())

    monkeypatch.setattr("twlive.stream.publisher.LINGER_MS", 10)
    stop, frames = Watched(), 150
    source = publisher(endpoint, lossless=True, stop=stop)
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        playing = pool.submit(play, source, frames)
        stack.callback(stop.set)
        with listener(source.endpoint, b"status", rcvhwm=1) as sub:
            keep_it_waiting(15)  # a subscriber to the status alone must not start the stream
            for topic in (b"raw", b"clean"):
                sub.subscribe(topic)
                keep_it_waiting(1)
            heard = []
            for count in range(2 * frames):
                if count in (1, 2 * frames - 20):
                    keep_it_waiting(6)
                topic, fields = hear(sub)
                heard.append((fields["seq"], topic))
        playing.result(DEADLINE_S)
    assert heard == [(seq, topic) for seq in range(frames) for topic in ("raw", "clean")]


@pytest.mark.slow
@pytest.mark.parametrize("topics", [(), (b"frame",)], ids=["absent", "stalled"])
def test_lossless_waits_until_stopped(endpoint, topics, caplog):
    caplog.set_level("INFO", "twlive")
    stop = threading.Event()
    source = publisher(endpoint, lossless=True, stop=stop)

    def play_until_stopped():
        with source:
            count = 0
            while not stop.is_set():
                source.publish(result(count := count + 1))
            return count

    with ThreadPoolExecutor() as pool, listener(source.endpoint, *topics, rcvhwm=1) as sub:
        playing = pool.submit(play_until_stopped)
        until(lambda: "waiting for a subscriber" in caplog.text)
        if topics:
            assert sub.poll(DEADLINE_S * 1000)
        with pytest.raises(TimeoutError):
            playing.result(0.3)
        stop.set()
        assert playing.result(DEADLINE_S) <= (1000 if topics else 1)


def test_a_replays_status_keeps_to_the_replays_clock():
    with (
        publisher(source="replay", lossless=True) as source,
        listener(source.endpoint, b"status", b"targets") as sub,
    ):
        source.publish(result())
        for seq in (1, 2):
            source.publish_status({"state": "running"})
            source.publish_status({"state": "running"})
            source.publish(result(seq))
        times_ms = [hear(sub)[1]["mono_ns"] // 10**6 for _ in range(7)]
    assert times_ms == [0, 0, 0, 50, 50, 50, 100]


def test_a_held_endpoint_is_refused_and_its_holder_goes_on(endpoint):
    with publisher(endpoint) as holder:
        with pytest.raises(UserError, match="already in use"):
            publisher(holder.endpoint)
        with listener(holder.endpoint, b"frame") as sub:
            until(lambda: holder.publish(result()) or sub.poll(10))
            assert hear(sub)[1]["stream"] == holder.origin.stream


def test_an_ipc_socket_replaces_a_dead_one_is_private_and_is_removed(tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with publisher(f"ipc://{path}"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert not path.exists()


def test_an_ipc_path_never_replaces_a_file(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(UserError, match="not a socket"):
        publisher(f"ipc://{path}")
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    "mistake", ["", "5556", "tcp://127.0.0.1", "tcp://127.0.0.1:70000", "ipc://", "ipc://@hidden"]
)
def test_a_mistyped_endpoint_is_explained(mistake):
    with pytest.raises(UserError, match="tcp://HOST:PORT"):
        publisher(mistake)


@pytest.mark.parametrize("name", ["absent/s", "s" * 200, "s" * 300])
def test_an_impossible_ipc_path_is_explained(tmp_path, name):
    with pytest.raises(UserError, match="cannot listen"):
        publisher(f"ipc://{tmp_path}/{name}")
