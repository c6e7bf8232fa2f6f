"""What one sensor's tracks say about its room and each zone, and when they say nothing yet."""

from collections.abc import Sequence
from typing import NamedTuple

from twlive.result import Track
from twlive.stream import TracksMessage

SEARCH_S = 30.0
"""Finding a still person by their breathing can take this long. Till then, no track is no proof."""
GAP_S = 5.0
"""After a longer gap in the frames, the daemon has forgotten everyone and searches again."""
HOLD_S = 5.0
"""The room stays occupied for this long after its last track, so that it does not flicker."""

_NO_DIRECTION = {"range_only", "uncalibrated"}


class Reading(NamedTuple):
    """Of the whole room or of one zone. None is unknown."""

    occupied: bool | None = None
    people: int | None = None
    breaths_per_minute: float | None = None


class Presence:
    """Its clock is the stream's own, so a replay at any speed gives the same readings."""

    def __init__(self) -> None:
        self.room = Reading()
        self.zones: dict[str, Reading] | None = None
        """None while the sensor gives no directions, and so cannot say who is where."""
        self._stream: str | None = None
        self._began_s = self._last_s = 0.0
        self._held_until_s = 0.0

    def search_again(self) -> None:
        """The daemon's stages are about to start afresh, as they do after a calibration."""
        self._stream = None

    def update(self, message: TracksMessage) -> None:
        now_s = message.mono_ns / 1e9
        if message.stream != self._stream or now_s - self._last_s > GAP_S:
            self._stream, self._began_s, self._held_until_s = message.stream, now_s, now_s
        self._last_s = now_s
        searched = now_s - self._began_s >= SEARCH_S
        tracks = message.tracks
        if tracks:
            self._held_until_s = now_s + HOLD_S
        self.room = _reading(now_s < self._held_until_s, len(tracks), tracks, searched)
        zones = {
            name: _reading(occupied, people, [t for t in tracks if name in t.zones], searched)
            for name, people, occupied, _ in message.zones
        }
        self.zones = None if _NO_DIRECTION & set(message.flags) else zones


def _reading(occupied: bool, people: int, tracks: Sequence[Track], searched: bool) -> Reading:
    # Always the nearest still person's rate, so that it does not hop to whoever is sure just now.
    still = [track for track in tracks if track.activity == "still"]
    nearest = min(still, key=lambda track: track.range_m, default=None)
    return Reading(
        occupied if occupied or searched else None,
        people if people or searched else None,
        nearest.breaths_per_minute if nearest else None,
    )
