"""What the service needs from anything that gives frames."""

import time
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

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


class Source(Protocol):
    """Gives a `Setup` before its first frame, and again whenever that changes."""

    kind: SourceKind

    def read(self, timeout_s: float) -> Reading | None:
        """The next event once it is due, or None after `timeout_s`."""

    def status(self) -> dict[str, float]:
        """The source's own figures for the `status` message, such as `trigger_ms`."""
        return {}

    def close(self) -> None:
        return


def wait_until(due_s: float, timeout_s: float) -> bool:
    """Whether this time on the monotonic clock has come within `timeout_s`."""
    if (wait_s := due_s - time.monotonic()) > 0:
        time.sleep(min(wait_s, timeout_s))
    return wait_s <= timeout_s
