"""The room as the user describes it: where the sensor is, the walls, and named zones.

A plan is the room seen from above, with x to the right and z up the page. Its origin is wherever
the user measured from. With the default pose it has the sensor's own x and z.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from twlive.support.arrays import Reals

Point: TypeAlias = tuple[float, float]
"""x and z on the plan, in metres."""
Vector: TypeAlias = tuple[float, float, float]
Outline: TypeAlias = tuple[Point, ...]
"""A polygon's corners, in order."""

USUAL_HEIGHT_M = 1.1
"""Taken for a sensor whose height is not known."""
TRUNK_HEIGHT_M = 1.0
"""Where most of a person's echo comes from, between sitting and standing."""


class Place(NamedTuple):
    """A point of the plan, and how far it is above the sensor."""

    x_m: float
    up_m: float
    z_m: float

    @property
    def plan_m(self) -> Point:
        return self.x_m, self.z_m

    def apart_m(self, other: "Place") -> float:
        """On the plan."""
        return math.hypot(self.x_m - other.x_m, self.z_m - other.z_m)


@dataclass(frozen=True)
class SensorPose:
    """Where the sensor is on the plan, and where it points.

    height_m: of the board's centre above the floor, where it is known.
    heading_deg: of the beam on the plan: 0 is along +z and 90 along +x.
    tilt_deg: of the beam above the horizontal, so a sensor that looks down has a negative tilt.
    """

    place_m: Point = (0.0, 0.0)
    height_m: float | None = None
    heading_deg: float = 0.0
    tilt_deg: float = 0.0

    @cached_property
    def rotation(self) -> Reals:
        """(3, 3): times a point in the sensor's axes, it gives the plan's x, up, and its z."""
        tilt, heading = math.radians(self.tilt_deg), math.radians(self.heading_deg)
        cos, sin = math.cos(tilt), math.sin(tilt)
        level = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
        cos, sin = math.cos(heading), math.sin(heading)
        return np.asarray(np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]) @ level)

    @cached_property
    def _rows(self) -> list[list[float]]:
        """Of `rotation`. Plain floats turn one point in a fifth of NumPy's time."""
        return list(self.rotation.tolist())

    def place_of(self, x_m: float, y_m: float, z_m: float) -> Place:
        """From the sensor's axes."""
        x_m, up_m, z_m = [a * x_m + b * y_m + c * z_m for a, b, c in self._rows]
        return Place(self.place_m[0] + x_m, up_m, self.place_m[1] + z_m)

    def seen(self, place: Place) -> Vector:
        """To the sensor's axes."""
        return self.turned((place.x_m - self.place_m[0], place.up_m, place.z_m - self.place_m[1]))

    def turned(self, vector: Vector) -> Vector:
        """A velocity or an offset, from the plan's axes to the sensor's."""
        (x, up, z), ((a, b, c), (d, e, f), (g, h, i)) = vector, self._rows
        return a * x + d * up + g * z, b * x + e * up + h * z, c * x + f * up + i * z

    def range_and_across(self, place: Place) -> tuple[float, float]:
        """Its range in metres, and its direction cosine along the sensor's x."""
        seen_m = self.seen(place)
        range_m = math.hypot(*seen_m)
        return range_m, seen_m[0] / (range_m or 1.0)

    def to_sensor(self, point_m: Point) -> Vector:
        """Where the sensor sees a trunk that is over a point of the plan."""
        up_m = 0.0 if self.height_m is None else TRUNK_HEIGHT_M - self.height_m
        return self.seen(Place(point_m[0], up_m, point_m[1]))


@dataclass(frozen=True)
class Zone:
    name: str
    outline_m: Outline
    hold_s: float | None = None
    """None for the room's."""
    above_floor: bool = False
    """Whether it is a bed or the like, and so does not hold someone who is on the floor."""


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


def overlap(one_m: Outline, other_m: Outline) -> bool:
    """Whether they share an area, and not just an edge. It is tried on a grid of points."""
    low_m = np.maximum(np.min(one_m, axis=0), np.min(other_m, axis=0))
    high_m = np.minimum(np.max(one_m, axis=0), np.max(other_m, axis=0))
    xs_m, zs_m = np.linspace(low_m, high_m, 43)[1:-1].T.tolist()
    points_m = product(xs_m, zs_m) if (low_m < high_m).all() else ()
    return any(contains(one_m, point_m) and contains(other_m, point_m) for point_m in points_m)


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
