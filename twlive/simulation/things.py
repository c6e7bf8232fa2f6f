"""What moves in a room and is not a person. Sizes are typical; echo strengths are estimates."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from twlive.simulation.bodies import FLOOR_Y_M, Scatterers
from twlive.simulation.motion import (
    Breathing,
    Course,
    Spot,
    Step,
    Times,
    Walk,
    ease,
    turn_about_y,
    wander,
)
from twlive.support.arrays import Complexes, Reals


def _glints(seed: int, strengths: list[float]) -> Complexes:
    """Reflectivities of these sizes, with random phases."""
    turns = np.random.default_rng(seed).random(len(strengths))
    return np.asarray(strengths * np.exp(2j * np.pi * turns))


def _panel_m(width_m: float, height_m: float, seed: int) -> Reals:
    """(9, 3) points scattered over a rectangle that rises from the origin and runs along +x."""
    across, up = (np.mgrid[:3, :3].reshape(2, -1) + np.random.default_rng(seed).random((2, 9))) / 3
    return np.stack([across * width_m, up * height_m, np.zeros(9)], axis=1)


@dataclass(frozen=True)
class Fan:
    """Three blades in a cage. Together they echo about a third as strongly as a person does.

    position_m: of the hub.
    heading_deg: where it blows: 0 is toward the sensor's plane, and 90 is toward +x.
    oscillation_deg: how far the head turns to each side. A usual one turns 40.
    """

    position_m: tuple[float, float, float] = (1.0, -0.1, 2.5)
    heading_deg: float = 30.0
    turns_per_s: float = 18.7
    oscillation_deg: float = 0.0
    oscillation_s: float = 12.0
    radius_m: float = 0.18
    seed: int = 0

    def scatterers(self, time_s: Times) -> Scatterers:
        # The motor's speed wanders by a few parts in a thousand, and the head's gear by more.
        lead_s = wander(time_s, (self.seed, 1), 2, corner_hz=0.02) * (0.01, 0.25)
        blades_s, head_s = np.moveaxis(lead_s, -1, 0)
        turns = self.turns_per_s * (time_s + blades_s)
        angles = 2 * np.pi * np.add.outer(turns, np.arange(3) / 3)
        tips = np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=-1)
        # The motor and two glints on the cage, which stand ahead of the pivot as the blades do.
        head_m = np.array([[0, 0, 0.04], [0.1, 0.05, -0.15], [-0.08, -0.1, -0.15]])
        parts_m = [self.radius_m * share * tips - (0, 0, 0.1) for share in (0.5, 0.9)]
        points_m = np.concatenate([*parts_m, np.broadcast_to(head_m, tips.shape)], axis=-2)
        swing = np.sin(2 * np.pi * (time_s + head_s) / self.oscillation_s)
        heading = np.radians(self.heading_deg + self.oscillation_deg * swing)
        strengths = _glints(self.seed, [0.08] * 6 + [0.2, 0.1, 0.1])
        return Scatterers(turn_about_y(points_m, heading) + self.position_m, strengths)


@dataclass(frozen=True)
class Door:
    """A door that swings to and fro in a draught, or is opened once.

    shut_deg: at 0 it runs from the hinge along +x. It opens away from the sensor.
    opens_at_s: if given, it opens once, in 2 s, and stays so.
    """

    hinge_m: Spot = (-1.2, 3.0)
    shut_deg: float = 0.0
    open_deg: float = 25.0
    period_s: float = 7.0
    opens_at_s: float | None = None
    seed: int = 0

    def scatterers(self, time_s: Times) -> Scatterers:
        if self.opens_at_s is None:
            late_s, gust = np.moveaxis(wander(time_s, (self.seed, 1), 2, corner_hz=0.02), -1, 0)
            share = np.sin(np.pi * (time_s + late_s) / self.period_s) ** 2 * (1 + gust / 4)
        else:
            share = ease(time_s, self.opens_at_s, 2.0)
        angle = np.radians(self.shut_deg + self.open_deg * share)
        points_m = turn_about_y(_panel_m(0.8, 2.0, self.seed), angle)
        hinge_m = self.hinge_m[0], FLOOR_Y_M, self.hinge_m[1]
        return Scatterers(points_m + hinge_m, _glints(self.seed, [0.25] * 9))


@dataclass(frozen=True)
class Curtain:
    """Cloth that hangs parallel to the wall and stirs in a draught, most at its hem.

    stir_m: RMS at the hem.
    """

    centre_m: Spot = (0.8, 3.5)
    stir_m: float = 0.02
    seed: int = 0

    def scatterers(self, time_s: Times) -> Scatterers:
        width_m, height_m = 1.2, 2.2
        cloth_m = _panel_m(width_m, height_m, self.seed)
        gusts = wander(time_s, (self.seed, 3), 10, corner_hz=0.25)  # the cloth's, then each fold's
        stir_m = self.stir_m * (1 - cloth_m[:, 1] / height_m) * (gusts[..., :1] + gusts[..., 1:])
        corner_m = self.centre_m[0] - width_m / 2, FLOOR_Y_M, self.centre_m[1]
        points_m = cloth_m + corner_m + np.multiply.outer(stir_m, (0, 0, np.sqrt(0.5)))
        return Scatterers(points_m, _glints(self.seed, [0.04] * 9))


@dataclass(frozen=True)
class Chair:
    """Furniture that may be moved once. It echoes about half as strongly as a person does."""

    from_m: Spot = (0.5, 2.5)
    to_m: Spot | None = None
    moved_at_s: float = 5.0
    moved_in_s: float = 2.0
    seed: int = 0

    def scatterers(self, time_s: Times) -> Scatterers:
        frame_m = np.random.default_rng(self.seed).uniform(
            (-0.2, 0.2, -0.2), (0.2, 0.9, 0.2), (5, 3)
        )
        start_m, end_m = (
            np.array([x_m, FLOOR_Y_M, z_m]) for x_m, z_m in (self.from_m, self.to_m or self.from_m)
        )
        share = ease(time_s, self.moved_at_s, self.moved_in_s)[..., None, None]
        points_m = frame_m + start_m + share * (end_m - start_m)
        return Scatterers(points_m, _glints(self.seed, [0.22] * 5))


@dataclass(frozen=True)
class Pet:
    """A four-legged animal, which goes by a route or a plan as a `Person` does.

    height_m: at the shoulder: 0.25 for a cat, 0.6 for a large dog. Its echo grows with it.
    """

    route_m: tuple[Spot, ...] = ((0.5, 2.5),)
    height_m: float = 0.3
    speed_m_s: float = 0.6
    breathing: Breathing = field(default_factory=lambda: Breathing(26.0, 0.003))
    plan: tuple[Step, ...] = ()
    repeats: bool = False
    seed: int = 0

    def scatterers(self, time_s: Times) -> Scatterers:
        # Head, chest, rump and four legs, in shoulder heights. Diagonal legs step together.
        trunk = [[0, 1.1, -0.8], [0.1, 0.75, -0.3], [-0.1, 0.75, 0.4]]
        legs = [[x, 0.3, z] for z in (-0.45, 0.55) for x in (-0.15, 0.15)]
        step, swell = np.zeros((2, 7, 3))
        step[3:, 2], swell[1:3] = (0.2, -0.2, -0.2, 0.2), ((0.7, 0.5, -0.5), (-0.4, 0.3, 0))
        stance = self._course(time_s)
        stride = stance.gait * np.sin(np.pi * time_s * self.speed_m_s / self.height_m)
        points_m = self.height_m * (np.array(trunk + legs) + np.multiply.outer(stride, step))
        points_m += np.multiply.outer(self.breathing.chest_m(time_s, self.seed), swell)
        strengths = self.height_m * _glints(self.seed, [0.3, 0.55, 0.45] + [0.12] * 4)
        return Scatterers(stance.placed(points_m, FLOOR_Y_M), strengths * stance.present[..., None])

    @cached_property
    def _course(self) -> Course:
        return Course(self.route_m, self.plan, self.speed_m_s, self.repeats)


@dataclass(frozen=True)
class Robot:
    """A floor robot that goes round a route, and turns on the spot at each corner."""

    route_m: tuple[Spot, ...] = ((-1.0, 2.0), (1.0, 2.5), (0.0, 3.5))
    speed_m_s: float = 0.3
    seed: int = 0

    def scatterers(self, time_s: Times) -> Scatterers:
        shell_m = np.array([[0, 0.06, -0.16], [0.14, 0.05, 0.08], [-0.14, 0.05, 0.08], [0, 0.1, 0]])
        points_m = self._course(time_s).placed(shell_m, FLOOR_Y_M)
        return Scatterers(points_m, _glints(self.seed, [0.18, 0.12, 0.12, 0.1]))

    @cached_property
    def _course(self) -> Course:
        plan = tuple(map(Walk, (*self.route_m[1:], self.route_m[0])))
        return Course(self.route_m[:1], plan, self.speed_m_s, repeats=True)
