"""What every readable file offers, whatever its format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

from twlive.files.timeline import Timeline
from twlive.pipeline import Setup
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame

Events: TypeAlias = Generator[Setup | Frame, None, None]


@dataclass(frozen=True, slots=True)
class RecordedFrame(Frame):
    model: str = ""
    """The id of the model that the live run processed it with."""

    @classmethod
    def of(cls, frame: Frame, model: str) -> Self:
        return cls(frame.seq, frame.time_ns, frame.mono_ns, frame.tones, frame.flags, model)


@dataclass(frozen=True)
class Part:
    """Every `stride`-th frame from `start_s` up to, but not including, `end_s`.

    Both count from the file's first frame, by the clock that never goes back.
    """

    start_s: float = 0.0
    end_s: float = math.inf
    stride: int = 1

    def __str__(self) -> str:
        end = "the end" if self.end_s == math.inf else f"{self.end_s:g} s"
        return f"from {self.start_s:g} s to {end}"


WHOLE = Part()


class TakeFile(ABC):
    path: Path
    kind: str
    """The format's name, for people."""
    sensor: SensorDescription
    """The description in force at the first frame."""
    sensor_name = ""
    """The name under which it was recorded, if the file says."""

    @property
    @abstractmethod
    def timeline(self) -> Timeline:
        """A recording is walked once to tell. It may list a frame that turns out to be bad."""

    @abstractmethod
    def events(self, part: Part = WHOLE) -> Events:
        """The frames, one in memory at a time, each change of setup before its first frame.

        A bad frame is logged and left out. No good frame at all is a `UserError`.
        """

    @property
    def frames(self) -> int:
        return len(self.timeline.seq)

    @property
    def duration_s(self) -> float:
        """From the first frame to the last."""
        return float(self.timeline.age_ns[-1] / 1e9)

    def indices(self, part: Part) -> range:
        return self.timeline.between(part.start_s, part.end_s)[:: part.stride]
