"""The parts of a status that the viewer shows. Its sender may be anything."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

Point: TypeAlias = tuple[float, float]
"""x and z in metres."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Zone(_Part):
    name: str
    outline: list[Point]


class Room(_Part):
    """In the sensor's axes. It is shown where a status has no plan."""

    walls: list[list[Point]] = []
    zones: list[Zone] = []


class Pose(_Part):
    place_m: Point
    height_m: float | None = None
    heading_deg: float = 0.0
    tilt_deg: float = 0.0


class Sensor(Pose):
    """One of a merged room's."""

    name: str | None = None
    lost: bool = False


class Area(_Part):
    name: str
    outline_m: list[Point]
    hold_s: float | None = None
    above_floor: bool = False


class Plan(_Part):
    """The room in its own coordinates."""

    sensor: Pose
    walls_m: list[Point] = []
    zones: list[Area] = []
    exclude: list[Area] = []
    hold_s: float


class Calibration(_Part):
    kind: str
    phase: Literal["countdown", "measuring", "done", "refused"]
    remaining_s: float | None = None
    message: str | None = None
    age_s: float = 0.0

    @property
    def is_over(self) -> bool:
        return self.phase in ("done", "refused")


class Status(_Part):
    """A key that is absent or malformed is None, and spoils none of the others."""

    state: str | None = None
    cause: str | None = None
    rate_hz: float | None = None
    latency_ms: float | None = None
    drops: int | None = None
    unrecorded: int | None = None
    recording: bool | None = None
    faults: list[str] | None = None
    room: Room | None = None
    plan: Plan | None = None
    plan_revision: str | None = None
    reach_m: list[Point] | None = None
    poses: list[Sensor] | None = None
    flags: list[str] | None = None
    control: str | None = None
    history: bool | None = None
    history_file: Annotated[str, Field(pattern=r"^/[^\x00]*$")] | None = None
    calibration: Calibration | None = None

    @field_validator("*", mode="wrap")
    @classmethod
    def _none_if_malformed(cls, value: object, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValidationError:
            return None
