"""The pipeline's input, copied to a client.

The client does the recording or the calibrating itself. So a take belongs to the user who asked
for it, in a folder that the hardened service could never write to, and the sums of a calibration
take nothing from the stream.
"""

import logging
import math
import queue
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from twlive.files.recording import messages as packing
from twlive.files.recording.recorder import MAX_BACKLOG
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.service.control import wire
from twlive.service.control.client import converse
from twlive.service.control.server import Replies
from twlive.sources.protocol import Outage

log = logging.getLogger(__name__)

Purpose: TypeAlias = Literal["record", "calibrate"]
"""Why a client wants a copy of the frames."""
_HEARTBEAT_S = 0.2
_LAST_FRAMES_S = 0.5
"""How long a daemon that is ending waits for a client to take what is left."""


@dataclass
class _Loss:
    """A run of frames that found the backlog full. It takes one place there, however long."""

    frames: int
    until_s: float


class Feed:
    """The daemon's end: a tap for the loop's thread, and replies for the client's.

    Every reply carries `at_s`, the feed's age when the event happened. So a client that has been
    held up still knows which frames belong to its take.
    """

    error = None

    def __init__(self, purpose: Purpose) -> None:
        self.purpose = purpose
        self.lost = 0
        """Frames left out because the client was `MAX_BACKLOG` behind."""
        self._queued = self._delivered = 0
        self._began_s = time.monotonic()
        self._setup: Setup | None = None
        self._loss: _Loss | None = None
        self._backlog: queue.SimpleQueue[tuple[float, Setup | None, Frame | Outage | _Loss]] = (
            queue.SimpleQueue()
        )

    def write(self, event: Setup | Frame | Outage) -> None:
        at_s = time.monotonic() - self._began_s
        if isinstance(event, Setup):
            self._setup = event
        elif self._backlog.qsize() < MAX_BACKLOG:
            self._loss = None
            self._queued += isinstance(event, Frame)
            self._backlog.put((at_s, self._setup, event))
        elif isinstance(event, Frame):
            if self._loss is None:
                if not self.lost:
                    log.error("`twlive %s` does not keep up: it is losing frames", self.purpose)
                self._loss = _Loss(0, at_s)
                self._backlog.put((at_s, None, self._loss))
            self._loss.frames += 1
            self._loss.until_s = at_s
            self.lost += 1

    def replies(self) -> Replies:
        sent, packed = None, b""
        while True:
            try:
                at_s, setup, event = self._backlog.get(timeout=_HEARTBEAT_S)
            except queue.Empty:
                # Only a write shows that the client has gone, and it lets the client look up too.
                yield {"event": "idle", "at_s": time.monotonic() - self._began_s}, b""
                continue
            if isinstance(event, Outage):
                yield {"event": "outage", "at_s": at_s, "cause": event.cause}, b""
            elif isinstance(event, _Loss):
                yield {"event": "loss", "at_s": at_s, **vars(event)}, b""
            else:
                if setup is not None and setup is not sent:
                    sent, packed = setup, packing.pack_setup(setup)
                    yield {"event": "setup", "at_s": at_s}, packed
                yield {"event": "frame", "at_s": at_s}, packing.pack_frame(event, packed)
                self._delivered += 1

    def abandon(self) -> None:
        """The daemon is ending, and the frames that still wait end with it."""
        end_s = time.monotonic() + _LAST_FRAMES_S
        while self._delivered < self._queued and time.monotonic() < end_s:
            time.sleep(0.01)
        if waiting := self._queued - self._delivered:
            self.lost += waiting
            log.error("`twlive %s` was held up, and has lost %d frames", self.purpose, self.lost)


class Subscription:
    """The client's end."""

    def __init__(self, replies: Iterator[tuple[wire.Header, bytes]]) -> None:
        greeting, _ = next(replies)
        self.sensor_name: str = greeting["sensor"]
        self.lost = 0
        """Frames that the daemon left out because this client was too far behind."""
        self.events = self._events(replies)
        """None comes several times a second while nothing else does."""
        self._began_s = time.monotonic()
        self._end_s = math.inf

    def end_in(self, seconds: float) -> None:
        """Have `events` end with what has happened by then, however late that is read."""
        self._end_s = min(self._end_s, time.monotonic() - self._began_s + seconds)

    def _events(
        self, replies: Iterator[tuple[wire.Header, bytes]]
    ) -> Iterator[Setup | Frame | Outage | None]:
        for header, body in replies:
            if header["at_s"] >= self._end_s:
                return
            match header["event"]:
                case "setup":
                    setup = packing.unpack_setup(body)
                    yield setup
                case "frame":
                    yield packing.unpack_frame(body).frame(setup.sensor)
                case "outage":
                    yield Outage(header["cause"])
                case "loss":
                    self._count(header["frames"], header["at_s"], header["until_s"])
                case _:
                    yield None

    def _count(self, frames: int, from_s: float, until_s: float) -> None:
        """Of a run that outlasts the take, only the share before its end is missing from it."""
        share = 1.0 if until_s < self._end_s else (self._end_s - from_s) / (until_s - from_s)
        self.lost += math.ceil(frames * share)


@contextmanager
def subscribe(control: Path, purpose: Purpose) -> Iterator[Subscription]:
    with converse(control, {"command": "feed", "purpose": purpose}) as replies:
        yield Subscription(replies)
