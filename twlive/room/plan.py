"""The room as the user describes it: where the sensor is, the walls, and named zones.

A plan is the room seen from above, with x to the right and z up the page. Its origin is wherever
the user measured from. With the default pose it has the sensor's own x and z.
"""

import math
from dataclasses import dataclass, field
from typing import TypeAlias

Point: TypeAlias = tuple[float, float]
"""x and z on the plan, in metres."""
Outline: TypeAlias = tuple[Point, ...]
"""A polygon's corners, in order."""

TRUNK_HEIGHT_M = 1.0
"""Where most of a person's echo comes from, between sitting and standing."""


@dataclass(frozen=True)
class SensorPose:
    place_m: Point = (0.0, 0.0)
    height_m: float | None = None
    """Of the board's centre above the floor, where it is known."""
    heading_deg: float = 0.0
    """Of the beam on the plan: 0 is along +z and 90 along +x."""
    tilt_deg: float = 0.0
    """Of the beam above the horizontal, so a sensor that looks down has a negative tilt."""

    def to_plan(self, x_m: float, y_m: float, z_m: float) -> Point:
        """From the sensor's axes."""
        tilt, heading = math.radians(self.tilt_deg), math.radians(self.heading_deg)
        ahead_m = z_m * math.cos(tilt) - y_m * math.sin(tilt)
        return (
            self.place_m[0] + x_m * math.cos(heading) + ahead_m * math.sin(heading),
            self.place_m[1] - x_m * math.sin(heading) + ahead_m * math.cos(heading),
        )

    def to_sensor(self, point_m: Point) -> tuple[float, float, float]:
        """The x, y and z, in the sensor's axes, of a trunk that is over a point of the plan."""
        tilt, heading = math.radians(self.tilt_deg), math.radians(self.heading_deg)
        x_m, z_m = point_m[0] - self.place_m[0], point_m[1] - self.place_m[1]
        ahead_m = x_m * math.sin(heading) + z_m * math.cos(heading)
        up_m = 0.0 if self.height_m is None else TRUNK_HEIGHT_M - self.height_m
        return (
            x_m * math.cos(heading) - z_m * math.sin(heading),
            up_m * math.cos(tilt) - ahead_m * math.sin(tilt),
            up_m * math.sin(tilt) + ahead_m * math.cos(tilt),
        )

    def above_floor_m(self, y_m: float, z_m: float) -> float:
        """How high a point in the sensor's axes is. Infinite if the floor is not known."""
        if self.height_m is None:
            return math.inf
        tilt = math.radians(self.tilt_deg)
        return self.height_m + y_m * math.cos(tilt) + z_m * math.sin(tilt)


@dataclass(frozen=True)
class Zone:
    name: str
    outline_m: Outline
    hold_s: float | None = None
    """None for the room's."""


@dataclass(frozen=True)
class Room:
    sensor: SensorPose = field(default_factory=SensorPose)
    walls_m: Outline = ()
    """Empty where the walls are not known. The sensor may be outside them."""
    zones: tuple[Zone, ...] = ()
    hold_s: float = 5.0
    """How long the room, or a zone, stays occupied after its last person."""
    exclude: tuple[Zone, ...] = ()
    """No one is found in these, though someone who is known may cross them."""

    def admits(self, x_m: float, y_m: float, z_m: float, margin_m: float) -> bool:
        """False beyond a wall or under the floor, where an echo can only be a reflection."""
        # Elevation is the coarser guide, and a person may lie on the floor.
        if self.sensor.above_floor_m(y_m, z_m) < -2 * margin_m:
            return False
        place_m = self.sensor.to_plan(x_m, y_m, z_m)
        return not self.walls_m or outside_m(self.walls_m, place_m) <= margin_m

    def describe(self) -> dict[str, object]:
        """The walls and zones in the sensor's x and z, as plain lists and maps for the status."""

        def seen(outline_m: Outline) -> list[list[float]]:
            places_m = map(self.sensor.to_sensor, outline_m)
            return [[round(x_m, 3), round(z_m, 3)] for x_m, _, z_m in places_m]

        corners = seen(self.walls_m)
        return {
            "walls": [list(ends) for ends in zip(corners, corners[1:] + corners[:1], strict=True)],
            "zones": [{"name": zone.name, "outline": seen(zone.outline_m)} for zone in self.zones],
        }


def rectangle(corner_m: Point, opposite_m: Point) -> Outline:
    return corner_m, (opposite_m[0], corner_m[1]), opposite_m, (corner_m[0], opposite_m[1])


def area_m2(outline_m: Outline) -> float:
    """By the shoelace formula, in which the halves of an outline that crosses itself cancel."""
    sides = zip(outline_m, outline_m[1:] + outline_m[:1], strict=True)
    return abs(sum(x0 * z1 - x1 * z0 for (x0, z0), (x1, z1) in sides)) / 2


def crosses_itself(outline_m: Outline) -> bool:
    def side(a: Point, b: Point, c: Point) -> float:
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    sides = list(zip(outline_m, outline_m[1:] + outline_m[:1], strict=True))
    return any(
        side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
        for i, (a, b) in enumerate(sides)
        for c, d in sides[:i]
    )


def contains(outline_m: Outline, point_m: Point) -> bool:
    """A ray from a point inside crosses an odd number of sides."""
    (x, z), (x0, z0) = point_m, outline_m[-1]
    inside = False
    for x1, z1 in outline_m:
        if (z0 > z) != (z1 > z) and x < x0 + (z - z0) * (x1 - x0) / (z1 - z0):
            inside = not inside
        x0, z0 = x1, z1
    return inside


def outside_m(outline_m: Outline, point_m: Point) -> float:
    """The distance from a point to a polygon, which is zero inside it."""
    if contains(outline_m, point_m):
        return 0.0
    (x, z), (x0, z0) = point_m, outline_m[-1]
    nearest_m = math.inf
    for x1, z1 in outline_m:
        dx, dz = x1 - x0, z1 - z0
        along = ((x - x0) * dx + (z - z0) * dz) / (dx * dx + dz * dz or 1.0)
        along = min(max(along, 0.0), 1.0)
        nearest_m = min(nearest_m, math.hypot(x - x0 - along * dx, z - z0 - along * dz))
        x0, z0 = x1, z1
    return nearest_m
