"""How the stream is doing: the figures of the `status` message, and the journal's lines."""

import logging
import re
import statistics
import time
from typing import Literal, TypeAlias

from twlive.result import Occupancy, Result

log = logging.getLogger(__name__)

State: TypeAlias = Literal[
    "starting",
    "no_sensor",
    "calibrating",
    "no_background",
    "room_changed",
    "uncalibrated",
    "running",
    "stopped",
]
_FIRST_QUIET_S = 10.0
_LONGEST_QUIET_S = 3600.0


class Journal:
    """Logs a line, then holds its repeats back for twice as long each time, up to an hour."""

    def __init__(self) -> None:
        self._quiet: dict[str, tuple[float, float]] = {}

    def say(self, level: int, line: str, now_s: float) -> bool:
        """Whether the line was logged. Lines that differ only in their numbers are repeats."""
        self._quiet = {k: v for k, v in self._quiet.items() if now_s < v[0] + _LONGEST_QUIET_S}
        key = re.sub(r"\d+", "", line)
        until_s, quiet_s = self._quiet.get(key, (now_s, _FIRST_QUIET_S / 2))
        if now_s < until_s:
            return False
        quiet_s = min(2 * quiet_s, _LONGEST_QUIET_S)
        self._quiet[key] = (now_s + quiet_s, quiet_s)
        log.log(level, "%s", line)
        return True


class Health:
    """The loop's thread writes it. Any thread may read `figures`."""

    def __init__(self) -> None:
        self.frames = 0
        self.flags: tuple[str, ...] = ()
        self.occupancy: Occupancy = "unknown"
        self._drops = 0
        self._seq: int | None = None
        self._started_s = self._window_s = time.monotonic()
        self._latencies_s: list[float] = []
        self._rate_hz = 0.0
        self._latency_ms: float | None = None
        self._error: tuple[str, float] | None = None
        self._journal = Journal()
        self._announced = "starting"

    def published(self, result: Result, latency_s: float) -> None:
        self._triggered(result.seq)
        self.frames += 1
        self.flags, self.occupancy = result.flags, result.occupancy
        self._latencies_s.append(latency_s)

    def dropped(self, seq: int) -> None:
        self._triggered(seq)
        self._drops += 1

    def _triggered(self, seq: int) -> None:
        if self._seq is not None and seq > self._seq:
            self._drops += seq - self._seq - 1
        self._seq = seq

    def remember(self, error: str) -> None:
        """Keep as the last error what the journal gets to hear of in another way."""
        self._error = (error, time.monotonic())

    def complain(self, error: str) -> None:
        self.remember(error)
        self._journal.say(logging.WARNING, error, time.monotonic())

    def announce(self, state: State, cause: str | None) -> None:
        """Log a change of state. One held back as a repeat is logged later, if it still holds."""
        line = f"{state}: {cause}" if cause else state
        level = logging.WARNING if cause else logging.INFO
        if line != self._announced and self._journal.say(level, line, time.monotonic()):
            self._announced = line

    def close_window(self, now_s: float) -> None:
        """Work out the rate and latency of the frames since the last call."""
        latencies_s, self._latencies_s = self._latencies_s, []
        self._rate_hz = round(len(latencies_s) / max(now_s - self._window_s, 1e-3), 1)
        self._latency_ms = round(1e3 * statistics.median(latencies_s), 3) if latencies_s else None
        self._window_s = now_s

    def figures(self) -> dict[str, object]:
        now_s, error = time.monotonic(), self._error
        return {
            "rate_hz": self._rate_hz,
            "frames": self.frames,
            "drops": self._drops,
            "latency_ms": self._latency_ms,
            "occupancy": self.occupancy,
            "flags": list(self.flags),
            "last_error": error[0] if error else None,
            "last_error_age_s": round(now_s - error[1], 1) if error else None,
            "uptime_s": round(now_s - self._started_s, 1),
        }
