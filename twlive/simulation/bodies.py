"""People as point scatterers on a jointed skeleton, and plain reflectors."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from twlive.result import Posture
from twlive.room.plan import USUAL_HEIGHT_M
from twlive.simulation.motion import (
    Breathing,
    Course,
    Spot,
    Stance,
    Step,
    Times,
    turn_about_y,
    wander,
)
from twlive.support.arrays import Complexes, Reals

FLOOR_Y_M = -USUAL_HEIGHT_M
"""A scene's y is counted from the usual height of a sensor."""


class Scatterers(NamedTuple):
    points_m: Reals
    """(..., n, 3), for the times that were asked for."""
    reflectivity: Complexes
    """(n,) or (..., n): the square root of the radar cross-section, in metres, with its phase."""


class Body(Protocol):
    def scatterers(self, time_s: Times) -> Scatterers: ...


@dataclass(frozen=True)
class Reflector:
    position_m: tuple[float, float, float]
    reflectivity: complex = 1.0

    def scatterers(self, time_s: Times) -> Scatterers:
        points_m = np.broadcast_to(np.array(self.position_m, float), (*np.shape(time_s), 1, 3))
        return Scatterers(points_m, np.array([complex(self.reflectivity)]))


@dataclass(frozen=True)
class Build:
    """A person's size and scatterers.

    girth: width and depth, against an average adult's.
    seed: fixes where on each part the scatterers sit, and their strength and phase.
    contrast: the deviation of the log of a scatterer's strength. Much of it leaves only a few
        glints.
    """

    height_m: float = 1.75
    girth: float = 1.0
    points_per_limb: int = 2
    seed: int = 0
    contrast: float = 0.25


@dataclass(frozen=True)
class Pose:
    """Angles in degrees, for the side at -x and the side at +x of someone facing the sensor.

    crouch: 0 is standing and 1 is sitting.
    recline: 0 is upright and 1 is lying on the back, on a bed, with the feet toward the heading.
    """

    arms_out_deg: tuple[float, float] = (10.0, 10.0)
    arms_forward_deg: tuple[float, float] = (0.0, 0.0)
    elbows_deg: tuple[float, float] = (10.0, 10.0)
    legs_out_deg: float = 3.0
    crouch: float = 0.0
    recline: float = 0.0


SITTING = Pose(arms_forward_deg=(15.0, 15.0), elbows_deg=(60.0, 60.0), crouch=1.0)
LYING = Pose(recline=1.0)


class Truth(NamedTuple):
    """Where a simulated person's chest really is, and what they are doing.

    person: their place among the scene's people.
    moving: walking, turning, sitting down or getting up.
    """

    person: int
    x_m: float
    y_m: float
    z_m: float
    moving: bool
    breaths_per_minute: float
    posture: Posture = "standing"

    @property
    def range_m(self) -> float:
        return float(np.linalg.norm((self.x_m, self.y_m, self.z_m)))


# Joints: 0 head, 1 neck, 2 chest, 3 belly, 4 pelvis, then for each side in turn the shoulder,
# elbow, hand, hip, knee and foot. A part is (from joint, to joint, radius in m, reflectivity).
_TRUNK = [(0, 0, 0.07, 0.2), (1, 2, 0.11, 0.3), (2, 2, 0.06, 0.5), (2, 3, 0.11, 0.35)]
_TRUNK += [(3, 4, 0.11, 0.3)]
_SIDE = [(0, 0, 0.04, 0.12), (0, 1, 0.04, 0.12), (1, 2, 0.03, 0.1), (2, 2, 0.02, 0.06)]
_SIDE += [(3, 4, 0.06, 0.22), (4, 5, 0.04, 0.18), (5, 5, 0.04, 0.08)]
_PARTS = np.array(_TRUNK + [(a + o, b + o, r, s) for o in (5, 11) for a, b, r, s in _SIDE])
_CHEST, _PELVIS, _HANDS, _FEET = 2, 4, [7, 13], [10, 16]
_SPINE_HEIGHTS = np.array([0.93, 0.84, 0.73, 0.62, 0.53])
"""Of joints 0 to 4, as shares of the person's height."""
_SIDES = np.array([-1.0, 1.0])
_HAND_REFLECTOR = 0.6
_STRIDE_M = 1.3
_LOWEST_BED_M = 0.3
"""Someone whose spine lies lower is on the floor."""

# How far each joint moves, against the front of the chest: it and the belly swell forward, and
# the neck and shoulders rise a little. The flanks swell sideways.
_BREATH = np.zeros((17, 3))
_BREATH[[2, 3], 2], _BREATH[[1, 5, 11], 1] = -1.0, 0.2
_FLANKS = 0.3

_SWAY_HZ = 0.1
"""Half of the power of a standing person's sway lies below this."""
_SWAY_AXES = np.array([[0.6, 0, 0], [0, 0, 1.0]])
"""People sway less from side to side than to and fro."""
_FIDGET_M = 0.001
"""The amplitude by which each joint of a standing person wanders on its own."""
_BEARING = Stance._fields.index("present")
"""The fields of a stance before this one change only when the whole body moves."""
_ELBOWS, _KNEES = [6, 12], [9, 15]
_ABOVE_THE_HIPS = np.array([1.3, 1.0, 0.7, 0.35, 0, *[0.9, 0.6, 0.4, 0, 0, 0] * 2])


def _limb(out_deg: Times, forward_deg: Reals) -> Reals:
    """(..., 2, 3): unit vectors along a limb of each side, from (..., 2) angles."""
    out, forward = np.radians(out_deg), np.radians(forward_deg)
    limb = np.empty((*forward.shape, 3))
    limb[..., 0] = _SIDES * np.sin(out)
    limb[..., 1], limb[..., 2] = -np.cos(out) * np.cos(forward), -np.cos(out) * np.sin(forward)
    return limb


def skeleton_m(build: Build, pose: Pose, swing: Times = 0.0, crouch: Times | None = None) -> Reals:
    """(..., 17, 3) joints of someone upright at the origin, facing -z.

    `swing` is the stride's phase, from -1 to 1. `crouch` replaces the pose's.
    """
    height_m, arms_out_deg = build.height_m, np.array(pose.arms_out_deg)
    stride = np.multiply.outer(swing, _SIDES)
    arm_deg = np.array(pose.arms_forward_deg) - 20 * stride
    thigh_deg = 85 * np.asarray(pose.crouch if crouch is None else crouch)[..., None] + 22 * stride
    shin_deg = 22 * stride - 12 * np.abs(stride)

    joints = np.zeros((*np.shape(swing), 17, 3))
    joints[..., :5, 1] = _SPINE_HEIGHTS * height_m
    shoulder, elbow, hand, hip, knee, foot = (joints[..., first::6, :] for first in range(5, 11))
    shoulder[..., 0], shoulder[..., 1] = 0.19 * build.girth * _SIDES, 0.82 * height_m
    elbow[:] = shoulder + 0.19 * height_m * _limb(arms_out_deg, arm_deg)
    hand[:] = elbow + 0.2 * height_m * _limb(arms_out_deg, arm_deg + pose.elbows_deg)
    hip[..., 0], hip[..., 1] = 0.09 * build.girth * _SIDES, 0.52 * height_m
    knee[:] = hip + 0.245 * height_m * _limb(pose.legs_out_deg, thigh_deg)
    foot[:] = knee + 0.25 * height_m * _limb(pose.legs_out_deg, shin_deg)
    joints[..., 1] -= joints[..., _FEET, 1].min(axis=-1, keepdims=True) - 0.025 * height_m
    return joints


@dataclass(frozen=True)
class Person:
    """Someone in a scene.

    route_m: (x, z) in plan. One place is where they stay, or begin a plan; more are walked in a
        loop.
    heading_deg: of someone still: 0 faces -z, toward the sensor's plane. A walker faces the route.
    sidesteps: a walker who keeps `heading_deg`.
    reflectors: the paper's corner reflector in each hand.
    sway_m: RMS of the chest's sway to and fro when standing. It is 30 % seated and 10 % lying.
    plan: what they do from time 0, step by step. They then stay as the last step left them.
    repeats: whether the plan starts again. It should then end as it began, or with `Away`.
    """

    route_m: tuple[Spot, ...] = ((0.0, 2.0),)
    build: Build = field(default_factory=Build)
    pose: Pose = field(default_factory=Pose)
    heading_deg: float = 0.0
    speed_m_s: float = 1.0
    sidesteps: bool = False
    floor_y_m: float = FLOOR_Y_M
    reflectors: bool = False
    breathing: Breathing = field(default_factory=Breathing)
    sway_m: float = 0.003
    plan: tuple[Step, ...] = ()
    repeats: bool = False

    def place_m(self, time_s: float) -> Reals:
        """The (x, z) under the pelvis."""
        return np.array(self._course(time_s)[:2])

    def truths(self, times_s: Reals, person: int = 0) -> list[Truth | None]:
        """One for each time, or None while they are away."""
        stance, later = self._course(times_s), self._course(times_s + 1e-3)
        joints_m = self._joints_m(times_s, stance)
        chest_m = self._into_room(joints_m[:, [_CHEST]], joints_m, stance)[:, 0]
        moving = (np.array(stance[:_BEARING]) != np.array(later[:_BEARING])).any(axis=0)
        rates = self.breathing.rate(times_s, self.build.seed)
        lying = np.where(stance.spine_m < _LOWEST_BED_M, "on_floor", "lying")
        upright = np.where(stance.crouch > 0.5, "sitting", "standing")
        columns = *chest_m.T, moving, rates, np.where(stance.recline > 0.5, lying, upright)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        here = stance.present > 0.5
        return [Truth(person, *row) if seen else None for row, seen in zip(rows, here, strict=True)]

    def scatterers(self, time_s: Times) -> Scatterers:
        blend, offsets_m, reflectivity = self._skin
        stance = self._course(time_s)
        joints_m = self._joints_m(time_s, stance)
        chest_m = self.breathing.chest_m(time_s, self.build.seed)[..., None, None]
        # Nobody is quite still. The body leans about the feet, and less so the more it is held up.
        unsteady = ((1 - 0.7 * stance.crouch) * (1 - 0.9 * stance.recline))[..., None, None]
        lean = joints_m[..., 1:2] / joints_m[..., [_CHEST], 1:2]
        sway = wander(time_s, (self.build.seed, 2), 2, _SWAY_HZ) @ _SWAY_AXES
        sway_m = self.sway_m * sway[..., None, :] * lean
        speeds, starts = self._fidgets
        fidget_m = _FIDGET_M * np.sin(np.multiply.outer(time_s, speeds) + starts)
        points_m = blend @ (joints_m + chest_m * _BREATH + unsteady * (sway_m + fidget_m))
        flank = _FLANKS * (blend @ -_BREATH[:, 2]) * np.sign(offsets_m[:, 0])
        points_m[..., 0] += chest_m[..., 0] * flank
        points_m = self._into_room(points_m + offsets_m, joints_m, stance)
        if self.plan:
            reflectivity = reflectivity * stance.present[..., None]
        return Scatterers(points_m, reflectivity)

    def _joints_m(self, time_s: Times, stance: Stance) -> Reals:
        swing = stance.gait * np.sin(2 * np.pi * time_s * self.speed_m_s / _STRIDE_M)
        joints_m = skeleton_m(self.build, self.pose, swing, stance.crouch)
        if stance.hands_m.any() or stance.reach_m.any() or stance.shift_m.any():
            self._keep_busy(joints_m, time_s, stance)
        return joints_m

    def _keep_busy(self, joints_m: Reals, time_s: Times, stance: Stance) -> None:
        """A wander that is squashed to ±1 holds still at either end, and switches quickly."""
        quick = wander(time_s, (self.build.seed, 3), 6, corner_hz=1.0)
        reaches = np.tanh(3 * wander(time_s, (self.build.seed, 4), 7, corner_hz=0.06))
        shifts = np.tanh(5 * wander(time_s, (self.build.seed, 5), 4, corner_hz=0.015))
        sides = (*np.shape(time_s), 2, 3)
        hands_m = stance.hands_m[..., None] * quick * (1 + reaches[..., 6:]) / 2
        hands_m = (hands_m + stance.reach_m[..., None] * reaches[..., :6] / 2).reshape(sides)
        joints_m[..., _HANDS, :] += hands_m
        joints_m[..., _ELBOWS, :] += hands_m / 3
        shifts_m = stance.shift_m[..., None] * shifts / 2
        joints_m[..., ::2] += shifts_m[..., None, :2] * _ABOVE_THE_HIPS[:, None]
        joints_m[..., _FEET, 2] += shifts_m[..., 2:]
        joints_m[..., _KNEES, 0] += shifts_m[..., 2:] / 2

    def _into_room(self, points_m: Reals, joints_m: Reals, stance: Stance) -> Reals:
        """Tip (..., n, 3) points of the upright body back about its pelvis, turn and place them."""
        if stance.recline.any():
            recline, pelvis_m = stance.recline[..., None], joints_m[..., [_PELVIS], 1]
            cos, sin = np.cos(np.pi / 2 * recline), np.sin(np.pi / 2 * recline)
            points_m = turn_about_y(points_m, stance.roll_rad)
            up_m, back_m = points_m[..., 1] - pelvis_m, points_m[..., 2]
            sunk_m = recline * (pelvis_m - stance.spine_m[..., None])
            height_m = pelvis_m - sunk_m + cos * up_m - sin * back_m
            points_m = np.stack([points_m[..., 0], height_m, sin * up_m + cos * back_m], axis=-1)
        return stance.placed(points_m, self.floor_y_m)

    @cached_property
    def _course(self) -> Course:
        posture = np.radians(self.heading_deg), self.pose.crouch, self.pose.recline
        turns = not self.sidesteps
        return Course(self.route_m, self.plan, self.speed_m_s, self.repeats, turns, posture)

    @cached_property
    def _fidgets(self) -> Reals:
        """(2, 17, 3): each joint's radians a second along each axis, and where it starts."""
        return np.random.default_rng([self.build.seed, 1]).uniform(0.5, 6.5, (2, 17, 3))

    @cached_property
    def _skin(self) -> tuple[Reals, Reals, Complexes]:
        """Each scatterer as a blend of two joints, its offset from the bone, and its strength."""
        rng = np.random.default_rng(self.build.seed)
        counts = np.where(_PARTS[:, 0] == _PARTS[:, 1], 1, self.build.points_per_limb)
        start, end, radius_m, strength = np.repeat(_PARTS, counts, axis=0).T
        along = np.concatenate([(np.arange(n) + rng.uniform(0.2, 0.8, n)) / n for n in counts])
        joint = np.eye(17)
        blend = joint[start.astype(int)] * (1 - along[:, None])
        blend += joint[end.astype(int)] * along[:, None]
        offsets_m = rng.uniform(-1, 1, (len(along), 3)) * (1.0, 0.3, 0.7)
        offsets_m *= radius_m[:, None] * self.build.girth
        strength = strength * self.build.girth / np.sqrt(np.repeat(counts, counts))
        strength *= rng.lognormal(-(self.build.contrast**2) / 2, self.build.contrast, len(along))
        reflectivity = strength * np.exp(2j * np.pi * rng.random(len(along)))
        if self.reflectors:
            blend = np.vstack([blend, joint[_HANDS]])
            offsets_m = np.vstack([offsets_m, np.zeros((2, 3))])
            reflectivity = np.append(
                reflectivity, [_HAND_REFLECTOR * rng.lognormal(0, self.build.contrast)] * 2
            )
        return blend, offsets_m, reflectivity
