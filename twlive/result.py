"""What the pipeline makes of one frame, and the axes of its images."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from twlive.support.arrays import Reals

ELEVATION_DEG = np.linspace(90.0, -90.0, 91)
AZIMUTH_DEG = np.linspace(-90.0, 90.0, 37)
IMAGE_SHAPE = (len(ELEVATION_DEG), len(AZIMUTH_DEG))

Occupancy: TypeAlias = Literal["occupied", "clear", "unknown"]
"""It is clear only when a working sensor has looked long and often enough to have found someone."""


class Target(NamedTuple):
    """An echo of a person or a thing: x right, y up and z ahead of the board's centre."""

    x_m: float
    y_m: float
    z_m: float
    snr_db: float


class Track(NamedTuple):
    """A person, followed over time. Place and velocity are None where there is no direction."""

    id: int
    x_m: float | None
    y_m: float | None
    z_m: float | None
    vx_m_s: float | None
    vz_m_s: float | None
    snr_db: float
    age_s: float
    unseen_s: float
    """Above zero, the place is a prediction."""
    range_m: float
    """From the board's centre."""
    activity: Literal["moving", "still"]
    breaths_per_minute: float | None = None
    """None unless it is sure."""
    zones: tuple[str, ...] = ()
    chest_mm: float | None = None
    """The newest sample of a still person's breathing trace."""
    plan_m: tuple[float, float] | None = None
    """x and z on the room's plan."""
    confidence: float = 1.0
    """The probability that someone is there."""


class ZoneCount(NamedTuple):
    """Who is in one named part of the room."""

    name: str
    people: int
    occupied: bool
    """Held for a while, so that it does not flicker."""
    occupancy: Occupancy = "unknown"
    """`occupied` in words, which also tell a zone that is clear from one that was not watched."""


@dataclass(frozen=True, slots=True)
class Result:
    seq: int
    time_ns: int
    mono_ns: int
    raw: Reals
    """(91, 37) float32 amplitude, in multiples of the noise floor."""
    clean: Reals
    """`raw` without the wall's distortion, on the same scale."""
    targets: tuple[Target, ...]
    """Strongest first."""
    flags: tuple[str, ...]
    model: str
    """The id of the model that made `clean`, or "none"."""
    profile: Reals = field(default_factory=lambda: np.zeros(0, np.float32))
    """(gates,) float32: each range gate's amplitude in noise floors, background removed."""
    range_m: Reals = field(default_factory=lambda: np.zeros(0))
    """(gates,), evenly spaced: the axis of `profile`."""
    tracks: tuple[Track, ...] = ()
    zones: tuple[ZoneCount, ...] = ()
    occupancy: Occupancy = "unknown"
