"""`[room]`: the sensor's pose, the walls, the zones and the excluded areas."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, StrictFloat, model_validator

from twlive.config.sensor import FARTHEST_M
from twlive.config.table import Table
from twlive.room.plan import (
    Outline,
    Room,
    SensorPose,
    Zone,
    area_m2,
    crosses_itself,
    outside_m,
    overlap,
    rectangle,
)

MIN_AREA_M2 = 0.01
MAX_CORNERS = MAX_ZONES = 32


def _outline(corners_m: Outline) -> Outline:
    if not 2 <= len(corners_m) <= MAX_CORNERS:
        raise ValueError(
            f"it should be two opposite corners of a rectangle, or 3 to {MAX_CORNERS} corners "
            "in order, each as [x, z]"
        )
    outline_m = rectangle(*corners_m) if len(corners_m) == 2 else corners_m
    if crosses_itself(outline_m):
        raise ValueError("its sides cross. List the corners in order round the edge")
    if area_m2(outline_m) < MIN_AREA_M2:
        raise ValueError("it encloses nothing. Give corners that differ in both x and z")
    return outline_m


def _metres(value: float) -> float:
    if abs(value) >= 100:
        raise ValueError("it should be in metres, and under 100")
    return value


Metres = Annotated[StrictFloat, AfterValidator(_metres)]
Corners = Annotated[tuple[tuple[Metres, Metres], ...], AfterValidator(_outline)]
ZoneName = Annotated[str, Field(min_length=1, max_length=64)]


HoldSeconds = Annotated[StrictFloat, Field(ge=0, le=86_400)]


class ZoneConfig(Table):
    outline_m: Corners
    hold_s: HoldSeconds | None = None
    above_floor: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_outline(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"outline_m": given}


class RoomConfig(Table):
    sensor_m: tuple[Metres, Metres] = SensorPose.place_m
    height_m: StrictFloat | None = Field(default=None, ge=0, le=FARTHEST_M)
    heading_deg: StrictFloat = Field(default=SensorPose.heading_deg, ge=-360, le=360)
    tilt_deg: StrictFloat = Field(default=SensorPose.tilt_deg, ge=-90, le=90)
    walls_m: Corners = ()
    zones: dict[ZoneName, ZoneConfig] = Field(default_factory=dict, max_length=MAX_ZONES)
    exclude: dict[ZoneName, Corners] = Field(default_factory=dict, max_length=MAX_ZONES)
    hold_s: HoldSeconds = Room.hold_s

    def room(self) -> Room:
        pose = SensorPose(self.sensor_m, self.height_m, self.heading_deg, self.tilt_deg)
        zones = tuple(Zone(name, **dict(zone)) for name, zone in self.zones.items())
        exclude = tuple(Zone(name, outline_m) for name, outline_m in self.exclude.items())
        return Room(pose, self.walls_m, zones, self.hold_s, exclude)

    def check_within(self, range_m: float, fix: str) -> None:
        """Raises ValueError for a part of the room that is wholly beyond this range."""
        for what, outline_m in self._outlines().items():
            if outside_m(outline_m, self.sensor_m) > range_m:
                raise ValueError(
                    f"{what} is over {range_m:g} m from the sensor, so no one would be found "
                    f"there. {fix}"
                )

    @model_validator(mode="after")
    def _within_sight(self) -> Self:
        self.check_within(FARTHEST_M, "Give its corners and sensor_m in metres")
        pose = self.room().sensor
        for what, outline_m in self._outlines().items():
            if all(pose.to_sensor(corner_m)[2] <= 0 for corner_m in outline_m):
                raise ValueError(
                    f"{what} is behind the sensor, so no one would be found there. "
                    "Check sensor_m and heading_deg"
                )
            if self.walls_m and not overlap(outline_m, self.walls_m):
                raise ValueError(
                    f"{what} is outside the walls, so no one would be counted there. "
                    "Give it and walls_m on the same plan"
                )
        return self

    def _outlines(self) -> dict[str, Outline]:
        zones = {f"the zone {name!r}": zone.outline_m for name, zone in self.zones.items()}
        return ({"the room": self.walls_m} if self.walls_m else {}) | zones
