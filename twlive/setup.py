"""What a chain is built from."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from twlive.calibration.state import Calibration
from twlive.imaging.settings import ImagingSettings, WallSetting
from twlive.room.plan import Room
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting

StagePlace: TypeAlias = Literal["frame", "profiles", "result"]
"""Each is the name of the record's field that a user's stage is given, and replaces."""


class NamedStage(Protocol):
    """A user's stage as the config names it. Each chain builds one of its own."""

    name: str
    on: StagePlace

    def build(self) -> Any: ...


@dataclass(frozen=True)
class Setup:
    """Everything besides the frames and the model that decides the results."""

    sensor: SensorDescription
    calibration: Calibration = field(default_factory=Calibration)
    mounting: Mounting = field(default_factory=Mounting)
    imaging: ImagingSettings = field(default_factory=ImagingSettings)
    room: Room | None = None
    stages: tuple[NamedStage, ...] = ()
    """The user's own. No file stores them, so a recording never names code to run."""
    wall: WallSetting = "auto"
    is_redrawn: bool = False
    """Whether only the room is new since the last setup, so that the chain carries on."""

    def differs_only_in_room(self, other: "Setup") -> bool:
        arrays = zip(vars(self.calibration).values(), vars(other.calibration).values(), strict=True)
        return (
            self.room != other.room
            and replace(self, room=other.room, calibration=other.calibration) == other
            and all(np.array_equal(*pair) for pair in arrays)
        )


Events: TypeAlias = Generator[Setup | Frame, None, None]
"""Frames, with each change of setup before its first frame."""
