"""Scripted daemons and takes for the page to show, and ways to read the page."""

import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np

from tests.stream.rig import DEADLINE_S, SITTER, publisher, result
from twlive.files.timeline import Timeline
from twlive.room.events import EventFinder
from twlive.sensor.frame import Frame
from twlive.viewer.colours import PALETTE
from twlive.viewer.listener import Proxy, listen
from twlive.viewer.live import LiveSensors
from twlive.viewer.review.take import Review
from twlive.viewer.server import Page

RUNNING = {"state": "running", "rate_hz": 19.5, "latency_ms": 0.4, "drops": 2}
UNPLANNED = {"plan": None, "faults": (), "reach_m": None}
RANGE_M = 0.1 * np.arange(80)
PHONE = {"width": 320, "height": 568}


def scene(seq, echo_m=2.0, **changes):
    """The stream rig's result, 20 to a second, with an echo of 30 dB at `echo_m` in its profile."""
    profile = np.float32(1 + 30 * np.exp(-(((RANGE_M - echo_m) / 0.1) ** 2)))
    return replace(
        result(seq, tracks=changes.get("tracks", ())), profile=profile, range_m=RANGE_M, **changes
    )


def person(id=3, x_m=0.5, z_m=2.0, **changes):
    range_m = float(np.hypot(x_m, z_m))
    return SITTER._replace(id=id, x_m=x_m, z_m=z_m, range_m=range_m, **changes)


@contextmanager
def daemon(endpoint, frames=scene, status=RUNNING, period_s=0.05, **origin):
    """Publishes `frames(seq)`, unless that is None. It gives its status, to be changed at will."""
    stop, fields = threading.Event(), dict(status)

    def publish():
        seqs, due_s = itertools.count(), 0
        with publisher(endpoint, **origin) as source:
            while not stop.wait(min(period_s, 0.05)):
                if frames and time.monotonic() >= due_s:
                    due_s = time.monotonic() + period_s - 0.01
                    if frame := frames(next(seqs)):
                        source.publish(frame)
                source.publish_status(dict(fields))

    with ThreadPoolExecutor() as pool:
        publishing = pool.submit(publish)
        try:
            yield fields
        finally:
            stop.set()
        publishing.result()


@contextmanager
def serving(subject, port=0, url=None, **options):
    """Gives the `Page`, and closes `subject` at the end."""
    stop = threading.Event()
    with subject, listen(port) as listener, ThreadPoolExecutor() as pool:
        site = Page(subject, listener, url and Proxy.at(url), **options)
        server = pool.submit(site.serve, stop)
        try:
            yield site
        finally:
            stop.set()
        server.result()


@contextmanager
def viewer(*endpoints, port=0, url=None, **options):
    with serving(LiveSensors(endpoints), port, url, **options) as site:
        yield site.address


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def status_of(url, **headers):
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=DEADLINE_S)) as connection:
        connection.request("GET", f"{parts.path}?{parts.query}", headers=headers)
        return connection.getresponse().status


def file_of(results, losses=()):
    """What a review asks of a take's file."""
    results = list(results)
    return SimpleNamespace(
        path=Path("take.mcap"),
        events=lambda: iter([Frame(0, 0, 0, results[0].profile)]),
        timeline=Timeline(*np.array([(each.seq, each.mono_ns) for each in results]).T),
        losses=losses,
    )


@contextmanager
def review(results, planned=None, port=0, losses=(), **about):
    """`planned` is what the file's index promises, where `results` cannot be run ahead."""
    if planned is None:
        planned = results = list(results)
    finder, file = EventFinder(), file_of(planned, losses)
    frames = ((replace(r, events=finder.process(r.tracks)), UNPLANNED | about) for r in results)
    with serving(Review(file, frames), port) as site:
        yield site.address


def painted(page, name):
    """A plot's picture as levels of the palette, with -1 where nothing is painted."""
    width, pixels = page.locator(f"#{name} canvas").evaluate(
        "c => [c.width, new Uint32Array("
        "c.getContext('2d').getImageData(0, 0, c.width, c.height).data.buffer).join()]"
    )
    opaque = np.c_[PALETTE, np.full(256, 255, np.uint8)].view("<u4").ravel().tolist()
    level_of = {0: -1} | {colour: level for level, colour in enumerate(opaque)}
    return np.array([level_of[int(pixel)] for pixel in pixels.split(",")]).reshape(-1, width)


def place_of(page, plot, selector):
    """Where the first `selector` stands in `plot`, read off the axes' labels as a person would."""
    x, y, across, down = page.locator(f"#{plot}").evaluate(
        """(plot, selector) => {
            const middle = (node) => {
                const box = node.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            };
            const axis = (name, i) => [...plot.querySelectorAll(`.${name}-labels span`)].map(
                (label) => [middle(label)[i], parseFloat(label.textContent.replace("−", "-")) || 0]
            );
            return [...middle(plot.querySelector(selector)), axis("x", 0), axis("y", 1)];
        }""",
        selector,
    )
    return tuple(
        np.polyval(np.polyfit(*np.transpose(labels), 1), pixel)
        for pixel, labels in ((x, across), (y, down))
    )


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
