"""Aiming the array: across by the spot where the walker stood, and upward by the walk."""

import math
from dataclasses import dataclass

import numpy as np

from twlive.arrays import Bools, Complexes, Reals
from twlive.calibration.walk.walker import Walker
from twlive.calibration.walk.wavefront import Aperture
from twlive.errors import UserError

STAND_S = 3.0

_RANGE_M = (0.7, 5.0)
_WIDEST_DEG = 60.0
_WINDOW_S = 2.4
"""Of the stand is used, which leaves some slack at its end."""
_LATEST_S = 20.0
"""The stand must begin by then. A later pause may be anywhere."""
_NEARER_M, _FARTHER_M = 0.45, 0.75
"""How far the echo may be from the spot: a chest is ahead of the feet, and a wall adds range."""
_STEADY_M = np.array([0.3, 0.12])
"""How far someone standing may seem to move, across and in range."""
_BODY_SPREAD_M = 0.3
"""The RMS height of a body's echo about its middle, which puts that echo a little further off."""
_RANGE_DOUBT_M = 0.1
"""How far a tape measure and a body's shape can put the echo from where it is expected."""
_HEIGHT_RIDGE = 0.01
"""(0.03 / 0.3 m)²: the error of elevations that go with one height, over the spread of heights."""


@dataclass(frozen=True)
class Spot:
    """Where the walker stands first: to the right of the board's centre, and ahead on the level."""

    x_m: float
    z_m: float
    trunk_m: float = 0.0
    """How far above the board the trunk is expected to be."""
    tilt_deg: float = 0.0
    """Of the beam above the horizontal."""

    def __post_init__(self) -> None:
        range_m = math.hypot(self.x_m, self.z_m)
        aside_deg = abs(math.degrees(math.atan2(self.x_m, self.z_m)))
        if not (_RANGE_M[0] <= range_m <= _RANGE_M[1] and aside_deg <= _WIDEST_DEG):
            raise UserError(
                f"the spot must be {_RANGE_M[0]:g} to {_RANGE_M[1]:g} m from the board and within "
                f"{_WIDEST_DEG:g}° of its beam. Give metres, x right and z ahead, as in --walk 0,2."
            )

    @property
    def range_m(self) -> float:
        return math.hypot(self.x_m, self.z_m, self.trunk_m)


def find_stand(spot: Spot, walker: Walker, directions: Reals) -> Bools:
    """(rows,): the first stretch in which the walker keeps one place at the spot's range."""
    across_m = walker.range_m * (directions[:, 0] - np.median(directions[:, 0]))
    places_m = np.stack([across_m, walker.range_m], axis=1)
    fewest = max(_WINDOW_S / np.median(np.diff(walker.time_s)) / 2, 3)
    elsewhere_m = None
    for start_s in walker.time_s[walker.time_s < _LATEST_S]:
        rows = (walker.time_s >= start_s) & (walker.time_s <= start_s + _WINDOW_S)
        middle_m = np.median(places_m[rows], axis=0)
        if rows.sum() < fewest or (_wander_m(places_m[rows]) > _STEADY_M).any():
            continue
        if -_NEARER_M < middle_m[1] - spot.range_m < _FARTHER_M:
            return np.asarray(rows & (np.abs(places_m - middle_m) <= _STEADY_M).all(axis=1))
        elsewhere_m = elsewhere_m or middle_m[1]
    if elsewhere_m:
        raise UserError(
            f"someone stood {elsewhere_m:.1f} m from the sensor, but the spot is "
            f"{spot.range_m:.1f} m from it. Measure X,Z from the board's centre, in metres."
        )
    raise UserError(
        "no one was seen standing still before the walk, so the calibration is unchanged. "
        f"Be on the spot when the measuring begins, and stay there for {STAND_S:.0f} s or more."
    )


def _wander_m(places_m: Reals) -> Reals:
    """Between the middles of a stretch's thirds. One frame's place is too rough to judge by."""
    thirds = np.array([np.median(part, axis=0) for part in np.array_split(places_m, 3)])
    return np.asarray(np.ptp(thirds, axis=0))


def excess_range_m(spot: Spot, walker: Walker, standing: Bools) -> float:
    """What a thick wall adds to every range. It is shrunk to nothing where it is in doubt."""
    excess_m = float(np.median(walker.range_m[standing])) - math.hypot(spot.range_m, _BODY_SPREAD_M)
    return excess_m - _RANGE_DOUBT_M**2 / excess_m if excess_m > _RANGE_DOUBT_M else 0.0


def fit_tilt(
    spot: Spot, aperture: Aperture, walker: Walker, standing: Bools, body: Complexes
) -> Reals:
    """(2,): what the array, as fitted so far, adds to every direction's cosines.

    `body` is the corrected (rows, gates, elements).
    """
    across = _across(aperture, body[standing]) - spot.x_m / spot.range_m
    return np.array([across, _upward(spot, aperture, walker, body)])


def _across(aperture: Aperture, body: Complexes) -> float:
    """The direction cosine in x of someone standing.

    One gate shows only where the body glints, so each gate has a say, and every height.
    """
    cosines = aperture.span * np.linspace(-0.5, 0.5, 400, endpoint=False)
    heights = aperture.span * np.linspace(-0.5, 0.5, 16, endpoint=False)
    beams = aperture.wave(np.stack(np.meshgrid(cosines, heights), axis=-1)).conj()
    power = (np.abs(np.tensordot(body, beams, (2, 2))) ** 2).mean(axis=0)
    # The root of a spot's power keeps one bright hand from outvoting the trunk.
    votes = power / np.sqrt(power.max(axis=2, keepdims=True))
    return float(cosines[votes.sum(axis=(0, 1)).argmax()])


def _upward(spot: Spot, aperture: Aperture, walker: Walker, body: Complexes) -> float:
    """A trunk keeps its height y, so it is seen at a cosine of tilt + y / range."""
    upward = aperture.directions(body[:, body.shape[1] // 2])[:, 1]
    nearness = 1 / walker.range_m
    (spread, joint), _ = np.cov(nearness, upward)
    height_m = (joint + _HEIGHT_RIDGE * spot.trunk_m) / (spread + _HEIGHT_RIDGE)
    return float(np.median(upward - height_m * nearness) + math.sin(math.radians(spot.tilt_deg)))
