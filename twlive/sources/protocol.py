"""What the service needs from anything that gives frames."""

import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from twlive.sensor.frame import Frame
from twlive.setup import Setup

SourceKind: TypeAlias = Literal["walabot", "sim", "replay"]


@dataclass(frozen=True)
class Outage:
    """No frames come for now. The source keeps trying; its next frame ends the outage."""

    cause: str
    """One sentence that names the cause and the fix."""


@dataclass(frozen=True)
class End:
    """The source has no more frames."""


Reading: TypeAlias = Setup | Frame | Outage | End
Readings: TypeAlias = Generator[Reading | None, None, None]


class Source:
    """Gives a `Setup` before its first frame, and again whenever that changes."""

    kind: SourceKind
    _readings: Readings
    """A subclass's whole run. It yields None whenever the caller's time has run out."""

    def read(self, timeout_s: float) -> Reading | None:
        """The next event once it is due, or None after `timeout_s`."""
        self._timeout_at_s = time.monotonic() + timeout_s
        return next(self._readings, End())

    def status(self) -> dict[str, float]:
        """The source's own figures for the `status` message, such as `trigger_ms`."""
        return {}

    def close(self) -> None:
        self._readings.close()

    def _left_s(self) -> float:
        return max(self._timeout_at_s - time.monotonic(), 0)

    def _wait_until(self, due_s: float) -> Readings:
        while (wait_s := due_s - time.monotonic()) > self._left_s():
            time.sleep(self._left_s())
            yield None
        if wait_s > 0:
            time.sleep(wait_s)
