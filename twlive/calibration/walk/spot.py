"""Aiming the array: across by the spot where the walker stood, and upward by the walk."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from twlive.calibration.walk.walker import Sightings, body_bins, middle_m
from twlive.calibration.walk.wavefront import Aperture
from twlive.errors import UserError
from twlive.support.arrays import Complexes, Reals

STAND_S = 3.0

_RANGE_M = (0.7, 5.0)
_WIDEST_DEG = 60.0
_WINDOW_S = 2.4
"""How much of the stand is used. The rest is slack at its end."""
_LATEST_S = 20.0
"""The stand must begin by then. A later pause may be anywhere."""
_NEARER_M, _FARTHER_M = 0.45, 0.75
"""How far the echo may be from the spot: a chest is ahead of the feet, and a wall adds range."""
_MOMENT_S, _STILL = 0.2, 0.5
"""After this long, someone who stands leaves an echo that correlates by this much or more."""
_STAND_SIGMAS = 4.0
_BODY_SPREAD_M = 0.3
"""The RMS height of a body's echo about its middle, which puts that echo a little further off."""
_RANGE_DOUBT_M = 0.1
"""How far a tape measure and a body's shape can put the echo from where it is expected."""
_HEIGHT_RIDGE = 0.01
"""(0.03 / 0.3 m)²: the error of elevations that go with one height, over the spread of heights."""


@dataclass(frozen=True)
class StandingSpot:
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


def find_stand(
    spot: StandingSpot, echoes: Complexes, time_s: Reals, bin_m: Reals, drifting: Reals
) -> Sightings:
    """The first stretch in which someone keeps still at the spot's range.

    `echoes` is (frames, range bins, elements), in multiples of the noise. A still body's echo is
    the same a moment later, in phase too. That of a walker, a fan or noise is not. What drift
    leaves of the furniture is too, but has no more than the (bins,) power `drifting`.
    """
    step_s = np.median(np.diff(time_s))
    lag, span = max(round(_MOMENT_S / step_s), 1), round(_WINDOW_S / step_s)
    alike = (echoes[lag:] * echoes[:-lag].conj()).real.mean(axis=2)
    power = (np.abs(echoes[lag:]) ** 2 + np.abs(echoes[:-lag]) ** 2).mean(axis=2) / 2 - 1
    # Average over a window of time from each frame, and over a body's three range bins.
    alike, power = (
        uniform_filter1d(sliding_window_view(each, span - lag, axis=0).mean(axis=2), 3, axis=1)
        for each in (alike, power)
    )
    by_chance = _STAND_SIGMAS / np.sqrt(4 * (span - lag) * echoes.shape[2])
    lifeless = np.maximum(3 * np.median(abs(alike), axis=0), uniform_filter1d(drifting, 3))
    is_still = alike > np.maximum(_STILL * power, by_chance + lifeless)
    is_still &= time_s[: len(alike), None] < _LATEST_S
    alike *= is_still & (alike == maximum_filter1d(alike, 5, axis=1))

    beyond_m = bin_m - spot.range_m
    on_spot = alike * ((beyond_m > -_NEARER_M) & (beyond_m < _FARTHER_M))
    if not on_spot.any():
        raise _no_stand(spot, bin_m[alike.max(axis=0).argmax()] if alike.any() else None)
    # The first window that passes may hold the walker's arrival, so the best one near it is taken.
    earliest = on_spot.any(axis=1).argmax()
    soon = on_spot[earliest : earliest + span // 2 + 1]
    later, range_bin = np.unravel_index(soon.argmax(), soon.shape)
    frame = earliest + later + np.arange(span)
    bins = np.tile(body_bins(range_bin, len(bin_m)), (span, 1))
    body = (np.abs(echoes[frame[:, None], bins]) ** 2).mean(axis=(0, 2))
    range_m = np.full(span, middle_m(body, bin_m[bins[0]]))
    return Sightings(frame, time_s[frame], bins, range_m, np.zeros(span))


def _no_stand(spot: StandingSpot, elsewhere_m: float | None) -> UserError:
    if elsewhere_m:
        return UserError(
            f"someone stood {elsewhere_m:.1f} m from the sensor, but the spot is "
            f"{spot.range_m:.1f} m from it. Measure X,Z from the board's centre, in metres."
        )
    return UserError(
        "no one was seen standing still before the walk, so the calibration is unchanged. Be on "
        f"the spot when the measuring begins, and stay for {STAND_S:.0f} s or more. Behind a thick "
        "wall, choose a nearer spot."
    )


def excess_range_m(spot: StandingSpot, stand: Sightings) -> float:
    """What a thick wall adds to every range. It is shrunk to nothing where it is in doubt."""
    excess_m = float(stand.range_m[0]) - math.hypot(spot.range_m, _BODY_SPREAD_M)
    return excess_m - _RANGE_DOUBT_M**2 / excess_m if excess_m > _RANGE_DOUBT_M else 0.0


def tilt_across(spot: StandingSpot, aperture: Aperture, body: Complexes) -> float:
    """What the array adds to every direction cosine in x, from the stand's corrected `body`.

    One range bin shows only where the body glints, so all range bins and heights vote.
    """
    cosines = aperture.span * np.linspace(-0.5, 0.5, 400, endpoint=False)
    heights = aperture.span * np.linspace(-0.5, 0.5, 16, endpoint=False)
    beams = aperture.wave(np.stack(np.meshgrid(cosines, heights), axis=-1)).conj()
    power = (np.abs(np.tensordot(body, beams, (2, 2))) ** 2).mean(axis=0)
    # The root of a spot's power keeps one bright hand from outvoting the trunk.
    votes = power / np.sqrt(power.max(axis=2, keepdims=True))
    return float(cosines[votes.sum(axis=(0, 1)).argmax()]) - spot.x_m / spot.range_m


def tilt_upward(
    spot: StandingSpot, aperture: Aperture, walker: Sightings, body: Complexes
) -> float:
    """The same in y. A trunk keeps its height, so it is seen at tilt + height / range."""
    upward = aperture.directions(body[:, body.shape[1] // 2])[:, 1]
    nearness = 1 / walker.range_m
    (spread, joint), _ = np.cov(nearness, upward)
    height_m = (joint + _HEIGHT_RIDGE * spot.trunk_m) / (spread + _HEIGHT_RIDGE)
    return float(np.median(upward - height_m * nearness) + math.sin(math.radians(spot.tilt_deg)))
