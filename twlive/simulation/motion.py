"""How the living move: breathing, idle wandering, and a plan of where to go and what to do."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from twlive.support.arrays import Reals

Spot: TypeAlias = tuple[float, float]
"""(x, z) in plan, in metres."""
Times: TypeAlias = float | Reals
"""One time in seconds, or an array of any shape, which the result then begins with."""

_WAVES = 24
_BREATHING_CYCLES = 2 * np.pi / np.array([23.0, 71.0])
"""Radians a second of the two slow cycles by which breathing changes."""


def wander(time_s: Times, seed: tuple[int, int], axes: int, corner_hz: float) -> Reals:
    """(..., axes): smooth random motion of unit RMS, whose power falls as 1/f² above the corner."""
    ratio, start, weight = _waves(seed, axes)
    turns = np.multiply.outer(time_s, corner_hz * ratio) + start
    waves = np.sin((2 * np.pi * (turns - np.rint(turns))).astype(np.float32))
    return np.asarray((waves * weight).sum(axis=-1))


@lru_cache(maxsize=256)
def _waves(seed: tuple[int, int], axes: int) -> tuple[Reals, Reals, Reals]:
    rng = np.random.default_rng(seed)
    steps = (np.arange(_WAVES) + rng.random((axes, _WAVES))) / _WAVES
    ratio = 0.1 * 100**steps  # from a tenth of the corner to ten times it
    weight = np.sqrt(ratio / (1 + ratio**2))
    weight *= np.sqrt(2 / (weight**2).sum(axis=1, keepdims=True))
    return ratio, rng.random(ratio.shape), weight


@dataclass(frozen=True)
class Breathing:
    """How someone breathes.

    per_minute: the long-run mean. `rate` gives it at an instant.
    depth_m: how far the front of the chest travels in one breath.
    inhale: the share of a breath spent breathing in. With 0.5 and no pause it is a sinusoid.
    pause: the share spent at rest after breathing out.
    variation: RMS of the rate's slow changes, as a share of it. The depth changes three times as
        much.
    """

    per_minute: float = 15.0
    depth_m: float = 0.005
    inhale: float = 0.4
    pause: float = 0.15
    variation: float = 0.04

    def chest_m(self, time_s: Times, seed: int = 0) -> Reals:
        """How far the chest stands out from its place at rest."""
        angles = self._angles(time_s, seed)
        ahead_s = (self.variation * np.sin(angles) / _BREATHING_CYCLES).sum(axis=-1)
        share = (self.per_minute / 60 * (time_s + ahead_s) + seed / np.pi) % 1
        angle = np.interp(share, (0, self.inhale, 1 - self.pause), (0, np.pi, 2 * np.pi))
        depth_m = self.depth_m * (1 + 3 * self.variation * np.sin(angles).sum(axis=-1))
        return np.asarray(depth_m * (1 - np.cos(angle)) / 2)

    def rate(self, time_s: Times, seed: int = 0) -> Reals:
        """The true breaths a minute."""
        angles = self._angles(time_s, seed)
        return np.asarray(self.per_minute * (1 + self.variation * np.cos(angles).sum(axis=-1)))

    @staticmethod
    def _angles(time_s: Times, seed: int) -> Reals:
        return np.asarray(np.multiply.outer(time_s, _BREATHING_CYCLES) + seed * np.array([1, 2]))


class Walk(NamedTuple):
    """Get up if need be, and walk straight to a spot."""

    to_m: Spot


class Busy(NamedTuple):
    """How someone moves while they stay in one place.

    hands_m: RMS of the hands' quick motion, which comes in bursts.
    reach_m: how far a hand goes, every few seconds.
    shift_m: how far the trunk leans and the feet move, a few times a minute.
    """

    hands_m: float = 0.0
    reach_m: float = 0.0
    shift_m: float = 0.0


RESTING = Busy()
TYPING = Busy(0.012, 0.04, 0.01)
EATING = Busy(0.006, 0.2, 0.04)
FIDGETING = Busy(0.004, 0.08, 0.06)


class Stand(NamedTuple):
    """Stay on the spot.

    heading_deg: 0 faces the sensor's plane, and 90 faces +x. None is the way that they faced
        already.
    """

    seconds: float
    heading_deg: float | None = None
    busy: Busy = RESTING


class Sit(Stand):
    """Sitting down takes another 1.5 s."""


BED_M, FLOOR_M = 0.6, 0.13
"""The height of the spine of someone who lies on a usual bed, and on the floor."""


class Lie(NamedTuple):
    """With the feet toward the heading. Lying down takes another 3 s.

    height_m: of the spine. `FLOOR_M` is the floor.
    roll_deg: 0 is on the back, ±90 on a side, and 180 face down.
    """

    seconds: float
    heading_deg: float | None = None
    busy: Busy = RESTING
    height_m: float = BED_M
    roll_deg: float = 0.0


class Fall(NamedTuple):
    """Go down on the floor in 1.2 s, from standing, a seat or a bed, and stay there.

    by_m: how far along x and z from where they were.
    """

    seconds: float
    by_m: Spot = (0.0, 0.0)
    busy: Busy = RESTING
    roll_deg: float = 0.0


class Away(NamedTuple):
    """Out of the radar's sight altogether. They come back at the spot where they left."""

    seconds: float


Step: TypeAlias = Walk | Stand | Lie | Fall | Away


class Stance(NamedTuple):
    """Where someone is and how they hold themselves. Each field is a number, or one per time."""

    x_m: Reals
    z_m: Reals
    heading_rad: Reals
    crouch: Reals
    recline: Reals
    spine_m: Reals
    roll_rad: Reals
    """These two are those of `Lie`, and count as far as they recline."""
    gait: Reals
    """From 0, at rest, to 1, in full stride."""
    present: Reals
    hands_m: Reals
    reach_m: Reals
    shift_m: Reals
    """These three are those of `Busy`."""

    def placed(self, points_m: Reals, floor_y_m: float) -> Reals:
        """(..., n, 3) points of a body that stood at the origin and faced -z, once it is here."""
        place_m = np.stack([self.x_m, np.full_like(self.x_m, floor_y_m), self.z_m], axis=-1)
        return turn_about_y(points_m, self.heading_rad) + place_m[..., None, :]


_TURN_S, _SIT_S, _LIE_S, _FALL_S = 0.6, 1.5, 3.0, 1.2
_SPEED_UP_S = 0.5
_KEY_S = 0.01
"""Keys this close make a curve of straight pieces that strays by under 0.05 mm."""
_AT_ONCE_S = 1e-9


class Course:
    """Stances at key times, with straight lines between them."""

    def __init__(
        self,
        route_m: tuple[Spot, ...],
        plan: tuple[Step, ...],
        speed_m_s: float,
        repeats: bool,
        turns: bool = True,
        posture: tuple[float, float, float] = (0.0, 0.0, 0.0),
    ) -> None:
        """`posture` is the first heading in radians, crouch and recline. See `Person`."""
        if plan and len(route_m) > 1:
            raise ValueError("give a route of several places or a plan, not both")
        self._speed_m_s, self._turns = speed_m_s, turns
        self._repeats = repeats or len(route_m) > 1
        self._times_s = np.zeros(1)
        first = *route_m[0], *posture, BED_M, 0, len(route_m) > 1, 1, *RESTING
        self._keys = np.array([first], float)
        if len(route_m) > 1:
            self._circle(route_m)
        for step in plan:
            self._follow(step)
        self._keys = np.asfortranarray(self._keys)  # Each field is interpolated alone.

    def __call__(self, time_s: Times) -> Stance:
        if self._repeats and self._times_s[-1] > 0:
            time_s = time_s % self._times_s[-1]
        return Stance(*(np.asarray(np.interp(time_s, self._times_s, k)) for k in self._keys.T))

    def _circle(self, route_m: tuple[Spot, ...]) -> None:
        """Go round and round at an even pace, turning on the spot at each corner."""
        for to_m in (*route_m[1:], route_m[0]):
            length_m, heading = self._way(to_m)
            if self._turns:
                self._add(np.array([_AT_ONCE_S]), heading_rad=heading)
            self._add(np.array([length_m / self._speed_m_s]), x_m=to_m[0], z_m=to_m[1])
        if self._turns:
            self._keys[0] = self._keys[1]

    def _follow(self, step: Step) -> None:
        if isinstance(step, Away):
            self._add(np.array([_AT_ONCE_S, step.seconds]), present=0)
            if len(self._keys) == 3:  # whoever begins by being away was never there before
                self._keys[0] = self._keys[1]
            return
        self._add(np.array([_AT_ONCE_S]), present=1)
        if isinstance(step, Walk):
            self._get_busy(RESTING)
            self._settle(0, 0, None)
            self._walk(step.to_m)
            return
        if isinstance(step, Fall):
            x_m, z_m = self._last.x_m + step.by_m[0], self._last.z_m + step.by_m[1]
            lying = {"spine_m": FLOOR_M, "roll_rad": np.radians(step.roll_deg)}
            self._ease_to(_FALL_S, x_m=x_m, z_m=z_m, crouch=0, recline=1, **lying)
        elif isinstance(step, Lie):
            self._settle(0, 1, step.heading_deg, step.height_m, np.radians(step.roll_deg))
        else:
            self._settle(isinstance(step, Sit), 0, step.heading_deg)
        self._get_busy(step.busy)
        self._add(np.array([step.seconds]))

    def _get_busy(self, busy: Busy) -> None:
        if (self._keys[-1, -len(busy) :] != busy).any():
            self._add(np.array([_SPEED_UP_S]), **busy._asdict())

    @property
    def _last(self) -> Stance:
        return Stance(*self._keys[-1])

    def _way(self, to_m: Spot) -> tuple[float, float]:
        """The distance and heading to a spot."""
        across_m, ahead_m = to_m[0] - self._last.x_m, to_m[1] - self._last.z_m
        return float(np.hypot(across_m, ahead_m)), float(np.arctan2(across_m, -ahead_m))

    def _settle(
        self,
        crouch: float,
        recline: float,
        heading_deg: float | None,
        spine_m: float | None = None,
        roll_rad: float = 0.0,
    ) -> None:
        last = self._last
        spine_m = float(last.spine_m) if spine_m is None else spine_m
        turn = 0.0 if heading_deg is None else self._turn_to(np.radians(heading_deg))
        seconds = max(
            _SIT_S * abs(crouch - float(last.crouch)),
            _LIE_S * abs(recline - float(last.recline)),
            _LIE_S * abs(spine_m - float(last.spine_m)),
            _TURN_S * max(abs(turn), 2 * abs(roll_rad - float(last.roll_rad))),
        )
        if seconds:
            turned = {"heading_rad": float(last.heading_rad) + turn, "roll_rad": roll_rad}
            self._ease_to(seconds, crouch=crouch, recline=recline, spine_m=spine_m, **turned)

    def _ease_to(self, seconds: float, **ends: Times) -> None:
        last, after_s = self._last._asdict(), _key_times_s(seconds)
        share = ease(after_s, 0, seconds)
        self._add(after_s, **{key: last[key] + share * (ends[key] - last[key]) for key in ends})

    def _walk(self, to_m: Spot) -> None:
        last, (length_m, heading) = self._last, self._way(to_m)
        seconds = length_m / self._speed_m_s + _SPEED_UP_S
        after_s = _key_times_s(seconds)
        gait = ease(after_s, 0, _SPEED_UP_S) * ease(seconds - after_s, 0, _SPEED_UP_S)
        share = np.cumsum(gait) / gait.sum()
        turn = self._turn_to(heading) if self._turns else 0.0
        self._add(
            after_s,
            x_m=last.x_m + share * (to_m[0] - last.x_m),
            z_m=last.z_m + share * (to_m[1] - last.z_m),
            heading_rad=last.heading_rad + ease(after_s, 0, _TURN_S) * turn,
            gait=gait,
        )

    def _turn_to(self, heading_rad: float) -> float:
        return float((heading_rad - self._last.heading_rad + np.pi) % (2 * np.pi) - np.pi)

    def _add(self, after_s: Reals, **changes: Times) -> None:
        keys = np.tile(self._keys[-1], (len(after_s), 1))
        for name, values in changes.items():
            keys[:, Stance._fields.index(name)] = values
        self._times_s = np.append(self._times_s, self._times_s[-1] + after_s)
        self._keys = np.vstack([self._keys, keys])


def _key_times_s(seconds: float) -> Reals:
    return np.linspace(0, seconds, int(seconds / _KEY_S) + 2)[1:]


def ease(time_s: Times, start_s: float, seconds: float) -> Reals:
    """How much is done, from 0 to 1, of a move that has no jolt at either end."""
    return np.asarray((1 - np.cos(np.pi * np.clip((time_s - start_s) / seconds, 0, 1))) / 2)


def turn_about_y(points_m: Reals, heading_rad: Times) -> Reals:
    """(..., n, 3) points of something that faced -z, once it faces the heading."""
    cos, sin = np.cos(heading_rad)[..., None], np.sin(heading_rad)[..., None]
    x_m, y_m, z_m = np.moveaxis(points_m, -1, 0)
    turned_m = np.broadcast_arrays(cos * x_m - sin * z_m, y_m, sin * x_m + cos * z_m)
    return np.stack(turned_m, axis=-1)
