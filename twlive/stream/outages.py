"""Which sensors give no frames now, and why, so that silence is not read as an empty room."""

import logging
import time
from collections.abc import Iterator
from functools import cache
from threading import Event

from twlive.stream.endpoints import silence_advice
from twlive.stream.reader import StatusMessage, TracksMessage
from twlive.stream.subscriber import Subscriber
from twlive.support.text import printable

log = logging.getLogger(__name__)

STALE_S = 6.0
STALE_PERIODS = 2.5
"""No frame for the longer of these is an outage. So a slow stream may miss one frame."""
IDLE_STATES = ("starting", "no_sensor", "stopped")
_NEEDS_FIXING = ("room_changed", "uncalibrated")
"""Of the states in which frames come. With no background, people are found all the same."""
_NO_TRACKS = "its daemon runs but sends no tracks. An older twlive needs upgrading"
_WAKE_S = 0.1


class Outages:
    """Reads a subscriber to `tracks`, and logs each sensor's loss and return."""

    def __init__(self, subscriber: Subscriber[TracksMessage]) -> None:
        self.causes: dict[str, str] = {}
        """For each endpoint whose frames have stopped, or have been awaited too long, why."""
        self._subscriber = subscriber
        self._frame_s = dict.fromkeys(subscriber.endpoints, time.monotonic())
        self._period_s = dict.fromkeys(subscriber.endpoints, 0.0)
        self._advice = cache(silence_advice)

    def listen(self, stop: Event) -> Iterator[TracksMessage | StatusMessage | None]:
        """Each message until `stop`, and None ten times a second while there is none."""
        while not stop.is_set():
            if message := self._subscriber.receive(_WAKE_S):
                self._note(message)
            self._review()
            yield message

    def _note(self, message: TracksMessage | StatusMessage) -> None:
        endpoint, now_s = message.endpoint, time.monotonic()
        if isinstance(message, TracksMessage):
            self._period_s[endpoint] = now_s - self._frame_s[endpoint]
            self._frame_s[endpoint] = now_s
            self._set_cause(endpoint, None)
        elif message.state in IDLE_STATES:
            self._frame_s[endpoint] = now_s
            cause = message.fields.get("cause")
            said = f"{message.state}: {cause}" if cause else message.state
            self._set_cause(endpoint, f"its daemon says {said}")

    def _review(self) -> None:
        lost, now_s = self._subscriber.lost(), time.monotonic()
        for endpoint, frame_s in self._frame_s.items():
            if endpoint in lost:
                self._frame_s[endpoint] = now_s
                advice = self._advice(endpoint)
                self._set_cause(endpoint, f"nothing answers at {endpoint}. {advice}")
            elif now_s - frame_s > max(STALE_S, STALE_PERIODS * self._period_s[endpoint]):
                self._set_cause(endpoint, _NO_TRACKS)

    def _set_cause(self, endpoint: str, cause: str | None) -> None:
        """It holds until another takes its place or a frame comes, not just a status."""
        if cause == self.causes.get(endpoint):
            return
        label = printable(self._subscriber.label(endpoint))
        if cause:
            self.causes[endpoint] = cause
            log.warning("no frames from %s: %s.", label, printable(cause.rstrip(".")))
        else:
            del self.causes[endpoint]
            log.info("frames come from %s.", label)


def troubles(outage: str | None, status: StatusMessage | None) -> list[str]:
    """What a sensor's owner has to fix."""
    causes: list[object] = [outage]
    if status and not outage:
        faults = status.fields.get("faults")
        causes = [status.fields.get("cause")] if status.state in _NEEDS_FIXING else []
        causes += faults if isinstance(faults, list) else []
    return list(dict.fromkeys(cause for cause in causes if isinstance(cause, str)))
