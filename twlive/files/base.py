"""What every readable file offers, whatever its format."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from twlive.errors import UserError
from twlive.files.timeline import Timeline
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame
from twlive.setup import Events, Setup

log = logging.getLogger(__name__)

Files: TypeAlias = Path | Sequence[Path]
"""A file, a folder, or the files of one take in any order."""

_LOGGED_SINGLY = 10


class NoGoodFrameError(UserError):
    pass


def under_setups(events: Iterable[Setup | Frame]) -> Iterator[tuple[Setup, Frame]]:
    for event in events:
        if isinstance(event, Setup):
            setup = event
        else:
            yield setup, event


@dataclass(frozen=True)
class Stretch:
    """Every `stride`-th frame from `start_s` up to, but not including, `end_s`.

    Both count from the file's first frame, by the clock that never goes back.
    """

    start_s: float = 0.0
    end_s: float = math.inf
    stride: int = 1


WHOLE = Stretch()


class TakeFile(ABC):
    kind: str
    """The format's name, for people."""
    sensor: SensorDescription
    """The description in force at the first frame."""
    sensor_name = ""
    """The name under which it was recorded, if the file says."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.losses: list[str] = []
        """The first few things that had to be left out. It grows while the take is read."""
        self._lost: set[str] = set()
        self._summed_up = _LOGGED_SINGLY

    @property
    @abstractmethod
    def timeline(self) -> Timeline:
        """It takes one pass over a recording, and may list a frame that turns out to be bad."""

    @abstractmethod
    def events(self, stretch: Stretch = WHOLE) -> Events:
        """One frame is in memory at a time. A bad one is logged and left out."""

    @property
    def frames(self) -> int:
        return len(self.timeline.seq)

    @property
    def duration_s(self) -> float:
        """From the first frame to the last."""
        return float(self.timeline.age_ns[-1] / 1e9)

    def indices(self, stretch: Stretch) -> range:
        first, end = self.timeline.age_s.searchsorted((stretch.start_s, stretch.end_s))
        return range(first, end, stretch.stride)

    def _lose(self, line: str, file: Path | None = None) -> None:
        """Say it once, since a take may be read many times over."""
        if file and file != self.path:
            line = f"in {file.name}, {line}"
        if line not in self._lost and len(self._lost) < _LOGGED_SINGLY:
            log.warning("%s: %s", self.path, line)
            self.losses.append(line)
        self._lost.add(line)

    def _finish(self, good: int, stretch: Stretch) -> None:
        """Sum up a pass over `stretch`, which must have given a good frame."""
        if len(self._lost) > self._summed_up:
            self._summed_up = len(self._lost)
            log.warning("%s: %d bad frames or places were left out", self.path, self._summed_up)
        if not good:
            end = "the end" if stretch.end_s == math.inf else f"{stretch.end_s:g} s"
            raise NoGoodFrameError(
                f"{self.path} has no good frame from {stretch.start_s:g} s to {end}. "
                "`twlive info` tells how long the file is."
            )
