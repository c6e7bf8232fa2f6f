"""A status, as the viewer and the merge read it. Its sender may be anything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from twlive.room.plan import Outline, Room, SensorPose
from twlive.service.progress import Report


@dataclass(frozen=True)
class NamedPose(SensorPose):
    """Of one of a merged room's sensors."""

    name: str | None = None
    lost: bool = False


class Status(BaseModel, frozen=True, allow_inf_nan=False):
    """A key that is absent or malformed is None, and spoils none of the others."""

    state: str | None = None
    cause: str | None = None
    rate_hz: float | None = None
    latency_ms: float | None = None
    drops: int | None = None
    unrecorded: int | None = None
    recording: bool | None = None
    faults: list[str] | None = None
    plan: Room | None = None
    plan_revision: str | None = None
    reach_m: Outline | None = None
    poses: list[NamedPose] | None = None
    flags: list[str] | None = None
    control: str | None = None
    history: bool | None = None
    history_file: Annotated[str, Field(pattern=r"^/[^\x00]*$")] | None = None
    calibration: Report | None = None

    @field_validator("*", mode="wrap")
    @classmethod
    def _none_if_malformed(cls, value: object, check: Callable[[object], Any]) -> Any:
        try:
            return check(value)
        except ValidationError:
            return None
