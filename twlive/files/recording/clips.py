"""`[recording] on`: the daemon records only the time round the chosen events.

A replay must find the event's person afresh. It finds a walker within seconds, but someone still
only by half a minute of breathing, and an exit or a fall is decided well after the move. So if that
person is no longer moving, the clip reaches back beyond `before_s`, to when they last did.
"""

import math
import secrets
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from twlive.config.recording import RecordingConfig
from twlive.files.recording.recorder import Recorder
from twlive.files.recording.retention import Series
from twlive.result import Event, Result
from twlive.sensor.frame import Frame
from twlive.setup import Setup

LOOK_BACK_S = 40.0
"""The furthest that a clip reaches back for a move. Someone who made none gets all of it."""
LAST_MOVE_S = 10.0
"""How much of that move it holds. A track goes on moving for some seconds after its person."""
MAX_RECENT_FRAMES = 3200
"""140 MB: the longest `before_s`, from the quickest sensor."""


class Clips(Recorder):
    """A recorder that holds the recent frames in memory, and writes them only for an event."""

    def __init__(
        self, path: Path, series: Series, limits: RecordingConfig, earlier: Sequence[Path] = ()
    ) -> None:
        super().__init__(path, series, limits, earlier)
        self._folder = path.parent.absolute()
        self._recent: deque[tuple[Setup, Frame]] = deque(maxlen=MAX_RECENT_FRAMES)
        self._moved_s: dict[int, float] = {}
        """When each person was last seen to move, by their id."""
        self._clip: Path | None = None
        self._from_ns, self._until_s = 0, -math.inf
        """The stretch that the clip still lacks."""
        self._max_backlog += MAX_RECENT_FRAMES
        self._backlog.put(self._finish)

    def _add(self, setup: Setup, frame: Frame) -> None:
        now_s, before_s = frame.mono_ns / 1e9, self._limits.before_s
        self._recent.append((setup, frame))
        while self._recent[0][1].mono_ns / 1e9 < now_s - max(before_s, LOOK_BACK_S):
            self._recent.popleft()
        if now_s <= self._until_s:
            self._keep(setup, frame)
        elif self._clip and now_s - before_s > self._until_s:  # no event can overlap it any more
            self._clip = None
            self._backlog.put(self._finish)

    def note(self, result: Result) -> Path | None:
        """Begin or lengthen a clip for this result's events, and return the clip that holds it."""
        now_s = result.mono_ns / 1e9
        for track in result.tracks:
            if track.activity == "moving":
                self._moved_s[track.id] = now_s - track.unseen_s
        if events := [event for event in result.events if event.kind in self._limits.on]:
            if not self._clip:
                self._begin_clip(result, events)
            self._until_s = now_s + self._limits.after_s
            for setup, frame in self._recent:
                if frame.mono_ns >= self._from_ns:
                    self._keep(setup, frame)
        if result.events:
            oldest_s = now_s - LOOK_BACK_S
            self._moved_s = {id_: at_s for id_, at_s in self._moved_s.items() if at_s > oldest_s}
        return self._clip if now_s <= self._until_s and not self.error else None

    def _begin_clip(self, result: Result, events: list[Event]) -> None:
        now_s = result.mono_ns / 1e9
        rest_s = max(now_s - self._moved_s.get(event.id, -math.inf) for event in events)
        reach_s = min(rest_s + LAST_MOVE_S, LOOK_BACK_S) if rest_s else 0
        self._from_ns = result.mono_ns - round(1e9 * max(self._limits.before_s, reach_s))
        # The name is needed at once, and another daemon may share the folder.
        at, unique = datetime.fromtimestamp(result.time_ns / 1e9), secrets.token_hex(3)
        self._clip = self._folder / f"twlive-{at:%Y%m%d-%H%M%S}_{events[0].kind}_{unique}.mcap"
        self._backlog.put(partial(self._begin, self._clip))

    def _keep(self, setup: Setup, frame: Frame) -> None:
        super()._add(setup, frame)
        self._from_ns = frame.mono_ns + 1
