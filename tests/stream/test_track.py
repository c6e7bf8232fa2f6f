import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import pytest
import zmq

from tests.stream.rig import (
    DEADLINE_S,
    SITTER,
    SOFA,
    TWLIVE,
    UNPLACED,
    hear,
    is_refused,
    listener,
    publisher,
    result,
    running,
    until,
)
from twlive.result import Event
from twlive.stream import StatusMessage, Subscriber, TracksMessage
from twlive.stream.keys import create_keys, load_client_keys, load_server_keys
from twlive.stream.outages import Outages
from twlive.stream.relay import Walls, relay


@pytest.mark.slow
def test_it_keeps_two_sensors_of_one_name_apart_and_ends_on_sigterm(tmp_path):
    for name in ("pi", "clients/laptop"):
        create_keys(tmp_path / name)
    keys = load_server_keys(tmp_path / "pi.key_secret", tmp_path / "clients")
    out = f"ipc://{tmp_path}/tracks"
    with (
        publisher(sensor="hall", keys=keys, lossless=True) as hall,
        publisher(sensor="hall", keys=keys, lossless=True) as loft,
        running(
            *(TWLIVE, "track", "--endpoint", hall.endpoint, "--endpoint", loft.endpoint),
            *("--key", "clients/laptop.key_secret", "--server-key", "pi.key"),
            *("--publish", out, "--room", "-2", "2", "5"),
            cwd=tmp_path,
        ) as process,
        listener(out, b"tracks ") as sub,
    ):
        lines = {}

        def step(seq):
            for source, x_m in ((hall, -1.0), (loft, 1.0)):
                source.publish(
                    result(seq, tracks=(SITTER._replace(x_m=x_m), SITTER._replace(id=5, x_m=3.0)))
                )
                lines[source.endpoint, seq] = json.loads(process.stdout.readline())

        until(lambda: step(len(lines) // 2) or (len(lines) > 20 and sub.poll(0)))
        topic, published = hear(sub)
        process.terminate()
        assert process.wait(DEADLINE_S) == 0
    assert (topic, published) == ("tracks", lines[published["endpoint"], published["seq"]])
    for sensor, x_m in ((hall.endpoint, -1), (loft.endpoint, 1)):
        (track,) = lines[sensor, 10]["tracks"]
        assert (track["id"], track["x_m"], track["z_m"]) == (3, x_m, 2)
        assert (track["plan_m"], track["confidence"]) == ([2.5, 1.75], 0.875)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--room", "2", "-2", "5"], "LEFT below RIGHT"),
        (["--merge", "--room", "-2", "2", "5"], "room.walls_m"),
        (["--endpoint", "ipc://own", "--publish", "ipc://own"], "its own tracks"),
        (["--key", "k"], "--server-key"),
        (["--clients", "c"], "--publish and --key"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, message):
    command = [TWLIVE, "track", f"--endpoint=ipc://{tmp_path}/s", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S)
    assert done.returncode == 1
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


def test_it_can_publish_to_listed_clients_alone(tmp_path):
    for name in ("tracker", "clients/laptop"):
        create_keys(tmp_path / name)
    keys = load_client_keys(tmp_path / "clients/laptop.key_secret", tmp_path / "tracker.key")
    curve = {"curve_secretkey": keys.secret, "curve_publickey": zmq.curve_public(keys.secret)}
    out = f"ipc://{tmp_path}/tracks"
    with (
        publisher(lossless=True) as source,
        running(
            *(TWLIVE, "track", "--endpoint", source.endpoint, "--publish", out),
            *("--key", "tracker.key_secret", "--clients", "clients"),
            cwd=tmp_path,
        ) as process,
        listener(out, b"", curve_serverkey=keys.server, **curve) as laptop,
    ):
        until(lambda: source.publish(result()) or (process.stdout.readline() and laptop.poll(10)))
        assert hear(laptop)[0] == "tracks"
        assert is_refused(out)


def test_events_are_passed_on_but_not_those_of_a_ghost():
    ghost = SITTER._replace(id=8, z_m=5.5)
    with publisher(lossless=True) as source, Subscriber(source.endpoint, topics="tracks") as sub:
        lines = relay(sub, Walls(-2, 1, 5), threading.Event())
        for kind, tracks in ("arrival", (SITTER, ghost)), ("exit", ()):
            events = Event(kind, None, 3), Event(kind, None, 8)
            source.publish(replace(result(tracks=tracks), events=events))
            assert next(lines)[1]["events"] == [{"kind": kind, "zone": None, "id": 3}]


def test_walls_drop_ghosts_from_tracks_and_zones():
    ghost, too_far = SITTER._replace(id=8, z_m=5.5), UNPLACED._replace(id=9, range_m=5.5)
    with publisher(lossless=True) as source, Subscriber(source.endpoint, topics="tracks") as sub:
        source.publish(result(tracks=(ghost, UNPLACED, too_far), zones=(SOFA,)))
        _, line = next(relay(sub, Walls(-2, 1, 5), threading.Event()))
    assert [(track["id"], track["x_m"]) for track in line["tracks"]] == [(4, None)]
    assert line["zones"] == [
        {"name": "sofa", "count": 0, "occupied": False, "occupancy": "unknown", "cause": None}
    ]
    assert line["occupancy"] == "occupied"


def test_the_daemons_decision_is_passed_on_unless_it_rests_on_ghosts_alone():
    ghost = SITTER._replace(z_m=5.5)
    steps = [
        ((), "unknown", "unknown"),
        ((SITTER,), "occupied", "occupied"),
        ((), "occupied", "occupied"),
        ((), "clear", "clear"),
        ((ghost,), "occupied", "unknown"),
        ((), "occupied", "unknown"),
        ((), "clear", "clear"),
    ]
    with publisher(lossless=True) as source, Subscriber(source.endpoint, topics="tracks") as sub:
        lines = relay(sub, Walls(-2, 1, 5), threading.Event())
        for tracks, decided, shown in steps:
            source.publish(result(tracks=tracks, occupancy=decided))
            source.publish_status({"state": "running", "occupancy": decided})
            heard = [(topic, fields["occupancy"]) for topic, fields in islice(lines, 2)]
            assert heard == [("tracks", shown), ("status", shown)]


def test_no_id_is_used_twice_across_a_restart_of_the_daemon(tmp_path):
    endpoint, ids = f"ipc://{tmp_path}/s", []
    with Subscriber(endpoint, topics="tracks") as subscriber:
        lines = relay(subscriber, Walls(), threading.Event())
        for _ in range(2):
            with publisher(endpoint, lossless=True) as source, ThreadPoolExecutor() as pool:
                two = SITTER._replace(id=1), SITTER._replace(id=2)
                pool.submit(source.publish, result(tracks=two))
                ids.append([track["id"] for track in next(lines)[1]["tracks"]])
    assert ids == [[1, 2], [3, 4]]


def test_each_kind_of_loss_is_logged_once_and_so_is_the_return(monkeypatch, caplog):
    caplog.set_level("INFO", "twlive")
    with (
        publisher(sensor="hall\x1b[2J") as source,
        Subscriber(source.endpoint, topics="tracks") as subscriber,
    ):
        outages = Outages(subscriber)
        messages = outages.listen(threading.Event())

        def repeat(act, words):
            def is_done():
                act(), next(messages)
                return words in outages.causes.get(source.endpoint, "frames come")

            until(is_done)

        repeat(lambda: source.publish_status({"state": "no_sensor", "cause": "Unplugged."}), "Unp")
        repeat(lambda: source.publish(result()), "frames come")
        monkeypatch.setattr("twlive.stream.outages.STALE_S", 0.2)
        repeat(lambda: source.publish_status({"state": "running"}), "sends no tracks")
        monkeypatch.setattr("twlive.stream.subscriber.LOST_S", 0.2)
        repeat(lambda: None, "nothing answers")
    assert [message.partition(".")[0] for message in caplog.messages] == [
        "no frames from hall\\x1b[2J: its daemon says no_sensor: Unplugged",
        "frames come from hall\\x1b[2J",
        "no frames from hall\\x1b[2J: its daemon runs but sends no tracks",
        "no frames from hall\\x1b[2J: nothing answers at tcp://127",
    ]


@pytest.mark.parametrize("period_s", [2, 10])
def test_a_slow_stream_is_no_outage_until_it_stops(monkeypatch, period_s):
    clock = SimpleNamespace(monotonic=lambda: now_s)
    now_s, envelope = 0, ("e", "hall", "walabot", "a", 0, 0)
    monkeypatch.setattr("twlive.stream.outages.time", clock)

    def receive(_):
        if now_s % period_s == 0 and now_s <= 60:
            return TracksMessage(*envelope, now_s, (), "m", (), ())
        return StatusMessage(*envelope, "running", {})

    outages = Outages(SimpleNamespace(endpoints="e", receive=receive, lost=set, label=str))
    messages, out_s = outages.listen(threading.Event()), []
    for now_s in range(1, 100):
        next(messages)
        out_s += [now_s] if outages.causes and now_s >= period_s else []
    assert out_s == list(range({2: 67, 10: 86}[period_s], 100))
