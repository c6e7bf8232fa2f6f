"""The states that the service reports. docs/protocol.md says what each means."""

from typing import Literal, TypeAlias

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

Purpose: TypeAlias = Literal["record", "calibrate"]
"""Why a client wants a copy of the frames."""
