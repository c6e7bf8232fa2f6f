"""Results to publish, and ways to hear them that do not go through our own subscriber."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import msgpack
import numpy as np
import zmq
from zmq.utils.monitor import recv_monitor_message

from twlive.result import IMAGE_SHAPE, Result, Target, Track, ZoneCount
from twlive.stream.publisher import Publisher

ANY_PORT = "tcp://127.0.0.1:*"
DEADLINE_S = 120
TWLIVE = str(Path(sys.executable).with_name("twlive"))
TARGET = Target(0.5, -0.25, 2.0, 30.0)
SITTER = Track(
    3, 0.5, -0.25, 2.0, 0.0, 0.125, 30.0, 50.0, 0.0, 2.125, "still", 14.5, ("sofa",), 1.5
)._replace(plan_m=(2.5, 1.75), confidence=0.875)
UNPLACED = Track(4, None, None, None, None, None, 20.0, 2.0, 0.25, 3.0, "moving")
POINTS = np.float32([[0.5, -0.25, 2, 30], [0.75, 0, 2.25, 9]])
SOFA = ZoneCount("sofa", 1, True, "occupied")


def result(seq=0, targets=(TARGET,), flags=(), tracks=(), zones=(), occupancy=None):
    """Raw has a spot of 60 at +30° azimuth and +20° elevation; clean has 40 at -45° and -20°."""
    raw, clean = np.zeros((2, *IMAGE_SHAPE), np.float32)
    raw[35, 24], clean[55, 9] = 60, 40
    stamps = seq, 17 * 10**17 + seq, 50_000_000 * seq
    profile, range_m = np.float32([1, 9, 2]), np.array([0.25, 0.375, 0.5])
    people = tracks, zones, occupancy or ("occupied" if tracks else "clear")
    return Result(*stamps, raw, clean, targets, flags, "m1", profile, range_m, *people, (), POINTS)


def publisher(endpoint=ANY_PORT, sensor="hall", source="sim", **options):
    """A lossless one gives up at the deadline, so that a failing test ends."""
    stop = threading.Event()
    timer = threading.Timer(DEADLINE_S, stop.set)
    timer.daemon = True
    if options.get("lossless"):
        timer.start()
    return Publisher(endpoint, sensor=sensor, source=source, **{"stop": stop, **options})


@contextmanager
def listener(endpoint, *topics, **options):
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        for name, value in {"linger": 0, "rcvtimeo": DEADLINE_S * 1000, **options}.items():
            setattr(socket, name, value)
        for topic in topics:
            socket.subscribe(topic)
        socket.connect(endpoint)
        yield socket


def is_refused(endpoint, keys=None):
    """Whether the publisher hangs up on this client before their handshake is done."""
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.linger = 0
        if keys:
            socket.curve_secretkey, socket.curve_serverkey = keys.secret, keys.server
            socket.curve_publickey = zmq.curve_public(keys.secret)
        outcomes = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        with socket.get_monitor_socket(outcomes) as monitor:
            socket.connect(endpoint)
            assert monitor.poll(DEADLINE_S * 1000)
            event = recv_monitor_message(monitor)["event"]
            socket.disable_monitor()
    return event == zmq.EVENT_DISCONNECTED


def hear(socket):
    (message,) = socket.recv_multipart()
    topic, _, body = message.partition(b" ")
    return topic.decode(), msgpack.unpackb(body)


def until(condition):
    deadline_s = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.005)
    return value


def join(source, socket):
    """Publish frame 0 until `socket` hears it, then read up to a frame 1."""
    until(lambda: source.publish(result()) or socket.poll(10))
    source.publish(result(1))
    while hear(socket)[1]["seq"] != 1:
        pass


def meet(source, subscriber, seq=0):
    """Publish one frame again and again until `subscriber`, one of ours, gives something."""
    return until(lambda: source.publish(result(seq)) or subscriber.receive(0.01))


@contextmanager
def running(*command, limit_s=5 * DEADLINE_S, **options):
    """It is killed at `limit_s`, so that a test which waits for its output cannot hang."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        timer = threading.Timer(limit_s, process.kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            process.kill()
