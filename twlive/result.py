"""What the pipeline makes of one frame, and the axes of its images."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from twlive.support.arrays import Reals

ELEVATION_DEG = np.linspace(90.0, -90.0, 91)
AZIMUTH_DEG = np.linspace(-90.0, 90.0, 37)
IMAGE_SHAPE = (len(ELEVATION_DEG), len(AZIMUTH_DEG))
NOT_FORMED = np.zeros((0, 4), np.float32)
"""An empty array, in place of the images and the points while they have no subscriber."""

Occupancy: TypeAlias = Literal["occupied", "clear", "unknown"]
"""It is clear only when a working sensor has looked long and often enough to have found someone."""
Posture: TypeAlias = Literal["standing", "sitting", "lying", "on_floor"]
"""Someone is `lying` on a bed or a sofa."""
EventKind: TypeAlias = Literal["arrival", "exit", "on_floor"]


class Target(NamedTuple):
    """An echo of a person or a thing: x right, y up and z ahead of the board's centre."""

    x_m: float
    y_m: float
    z_m: float
    snr_db: float


class Track(NamedTuple):
    """A person, followed over time. Place and velocity are None where there is no direction.

    unseen_s: how long the detector has missed them. Above zero, the place is a prediction.
    range_m: from the board's centre.
    breaths_per_minute: none unless it is sure.
    chest_mm: the newest sample of a still person's breathing trace.
    plan_m: x and z on the room's plan.
    confidence: the probability that someone is there.
    posture: none unless it is sure.
    still_s: the time since they last moved.
    covariance: 16 numbers, row by row, over the plan's x and z and their velocities.
    """

    id: int
    x_m: float | None
    y_m: float | None
    z_m: float | None
    vx_m_s: float | None
    vz_m_s: float | None
    snr_db: float
    age_s: float
    unseen_s: float
    range_m: float
    activity: Literal["moving", "still"]
    breaths_per_minute: float | None = None
    zones: tuple[str, ...] = ()
    chest_mm: float | None = None
    plan_m: tuple[float, float] | None = None
    confidence: float = 1.0
    posture: Posture | None = None
    still_s: float = 0.0
    covariance: tuple[float, ...] | None = None


class ZoneCount(NamedTuple):
    """Who is in one named part of the room.

    occupied: held for a while, so that it does not flicker.
    occupancy: `occupied` in words, which also tell a zone that is clear from one that was not
        watched.
    cause: why it is unknown, if that is because it lies beyond the sensor's reach.
    """

    name: str
    people: int
    occupied: bool
    occupancy: Occupancy = "unknown"
    cause: str | None = None


class Event(NamedTuple):
    """Something that the person with this track's `id` has just done. No zone means the room."""

    kind: EventKind
    zone: str | None
    id: int


@dataclass(frozen=True, slots=True)
class Result:
    """What the chain makes of one frame.

    raw: (91, 37) float32 amplitude, in multiples of the noise floor.
    clean: `raw` without the wall's distortion, on the same scale.
    targets: strongest first.
    model: the id of the model that made `clean`, or "none".
    profile: (bins,) float32: each range bin's amplitude in noise floors, background removed.
    range_m: (bins,), evenly spaced: the axis of `profile`.
    points: (n, 4) float32: each scatterer's x, y and z, and its amplitude in noise floors.
    """

    seq: int
    time_ns: int
    mono_ns: int
    raw: Reals
    clean: Reals
    targets: tuple[Target, ...]
    flags: tuple[str, ...]
    model: str
    profile: Reals = field(default_factory=lambda: np.zeros(0, np.float32))
    range_m: Reals = field(default_factory=lambda: np.zeros(0))
    tracks: tuple[Track, ...] = ()
    zones: tuple[ZoneCount, ...] = ()
    occupancy: Occupancy = "unknown"
    events: tuple[Event, ...] = ()
    points: Reals = field(default_factory=lambda: np.zeros((0, 4), np.float32))
