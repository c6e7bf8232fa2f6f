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
from pathlib import Path
from typing import Literal, TypeAlias

from twlive.errors import UserError
from twlive.files.recording import messages as packing
from twlive.files.recording.recorder import MAX_BACKLOG
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.service.control import wire
from twlive.service.control.client import converse
from twlive.sources.protocol import Outage
from twlive.support.closing import Closing

log = logging.getLogger(__name__)

Purpose: TypeAlias = Literal["record", "calibrate"]
"""Why a client wants a copy of the frames."""
_HEARTBEAT_S = 0.2
_HELD_UP_S = 1.0
"""A daemon takes less than this from its last frame to its exit."""
_LAST_FRAMES_S = 0.5
"""How long a daemon that is ending waits for a client to take what is left."""


class Feed:
    """The daemon's end: a tap for the loop's thread, and replies for the client's.

    Every reply carries the feed's age `at_s` and the frames `lost`, as they were when the event
    happened. So a client that has been held up still knows what belongs to its take.
    """

    error = None

    def __init__(self, purpose: Purpose) -> None:
        self.purpose = purpose
        self.lost = 0
        """Frames left out because the client was `MAX_BACKLOG` behind."""
        self._queued = self._delivered = 0
        self._began_s = time.monotonic()
        self._backlog: queue.SimpleQueue[tuple[wire.Header, Setup | Frame | Outage]]
        self._backlog = queue.SimpleQueue()

    def write(self, event: Setup | Frame | Outage) -> None:
        if isinstance(event, Frame) and self._backlog.qsize() >= MAX_BACKLOG:
            if not self.lost:
                log.error("`twlive %s` does not keep up: it is losing frames", self.purpose)
            self.lost += 1
        else:
            self._queued += isinstance(event, Frame)
            self._backlog.put((self._stamp(), event))

    def replies(self) -> wire.Replies:
        while True:
            try:
                stamp, event = self._backlog.get(timeout=_HEARTBEAT_S)
            except queue.Empty:
                # Only a write shows that the client has gone, and it lets the client look up too.
                yield self._stamp() | {"event": "idle"}, b""
                continue
            if isinstance(event, Outage):
                yield stamp | {"event": "outage", "cause": event.cause}, b""
            elif isinstance(event, Setup):
                yield stamp | {"event": "setup"}, (setup := packing.pack_setup(event))
            else:
                yield stamp | {"event": "frame"}, packing.pack_frame(event, setup)
                self._delivered += 1

    def _stamp(self) -> wire.Header:
        return {"at_s": time.monotonic() - self._began_s, "lost": self.lost}

    def abandon(self) -> None:
        """The daemon is ending, and the frames that still wait end with it."""
        end_s = time.monotonic() + _LAST_FRAMES_S
        while self._delivered < self._queued and time.monotonic() < end_s:
            time.sleep(0.01)
        if waiting := self._queued - self._delivered:
            self.lost += waiting
            log.error("`twlive %s` was held up, and has lost %d frames", self.purpose, self.lost)


class Subscription(Closing):
    """The client's end."""

    def __init__(self, replies: wire.Replies) -> None:
        greeting, _ = next(replies)
        self.sensor_name: str = greeting["sensor"]
        self._replies = replies
        self.lost = 0
        """Frames that the daemon left out because this client was too far behind."""
        self.events = self._events()
        """None comes several times a second while nothing else does."""
        self._began_s = time.monotonic()
        self._end_s = math.inf

    def end_in(self, seconds: float) -> None:
        """Have `events` end with what has happened by then, however late that is read."""
        self._end_s = min(self._end_s, time.monotonic() - self._began_s + seconds)

    def close(self) -> None:
        self._replies.close()

    def _events(self) -> Iterator[Setup | Frame | Outage | None]:
        at_s, frames = 0.0, 0
        try:
            for header, body in self._replies:
                if header["at_s"] >= self._end_s:
                    # Of a loss that outlasts the take, only the share before its end is missing.
                    share = max(self._end_s - at_s, 0) / (header["at_s"] - at_s)
                    self.lost += math.ceil(share * (header["lost"] - self.lost))
                    return
                at_s, self.lost = header["at_s"], header["lost"]
                match header["event"]:
                    case "setup":
                        yield (setup := packing.unpack_setup(body))
                    case "frame":
                        frames += 1
                        yield packing.unpack_frame(body).frame(setup.sensor)
                    case "outage":
                        yield Outage(header["cause"])
                    case _:
                        yield None
        except UserError as error:  # The frames that waited in the daemon have ended with it.
            if (lag_s := time.monotonic() - self._began_s - at_s) < _HELD_UP_S or not frames:
                raise
            raise UserError(
                f"this command was {lag_s:.1f} s behind, so up to about "
                f"{frames * lag_s / at_s:.0f} frames were lost at the end: {error}"
            ) from error


def subscribe(control: Path, purpose: Purpose) -> Subscription:
    return Subscription(converse(control, {"command": "feed", "purpose": purpose}))
