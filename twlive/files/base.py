"""What every readable file offers, whatever its format."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self, TypeAlias

from twlive.pipeline import Setup
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame

Events: TypeAlias = Generator[Setup | Frame, None, None]

ASSUMED_PERIOD_NS = 50_000_000
"""The time between triggers where a file does not give it: 20 frames a second."""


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


class Take(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def kind(self) -> str:
        """The format's name, for people."""

    @property
    def sensor_name(self) -> str:
        """The name under which it was recorded, or "" if the file does not say."""

    @property
    def sensor(self) -> SensorDescription:
        """The description in force at the first frame."""

    @property
    def frames(self) -> int:
        """How many frames the file holds, bad ones included. A recording is walked to tell."""

    @property
    def duration_s(self) -> float:
        """From the first frame to the last."""

    def events(self, part: Part = WHOLE) -> Events:
        """The frames in constant memory, each change of setup coming before its first frame.

        A bad frame is logged and left out. No good frame at all is a `UserError`.
        """
