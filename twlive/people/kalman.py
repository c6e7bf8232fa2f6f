"""A Kalman filter of place and velocity on the plan, in plain floats since it runs every frame."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from twlive.room.plan import Point

MANOEUVRE_M2_S3 = 1.5
"""The power spectral density of a walker's acceleration."""
TURN_S = 1.5
"""Indoors nobody keeps a course, so a walker's velocity is forgotten over this long."""
AT_REST = 0.2
"""Even someone at rest is taken to be moving with this probability."""

Error: TypeAlias = tuple[float, float, float]
"""A measured place's covariance in square metres: xx, xz and zz."""


class Filter:
    """Its state is x, z and their velocities."""

    def __init__(self, place_m: Point, error: Error, now_s: float) -> None:
        """From a first measurement, with the velocity of any walker."""
        (xx, xz, zz), speed = error, MANOEUVRE_M2_S3 * TURN_S / 2
        self.state, self._at_s = [*place_m, 0.0, 0.0], now_s
        self.covariance = [[xx, xz, 0, 0], [xz, zz, 0, 0], [0, 0, speed, 0], [0, 0, 0, speed]]

    def predict(self, now_s: float, moving: float) -> None:
        """`moving` is the probability that they move. The less it is, the weaker their
        acceleration is, and the sooner their velocity is forgotten."""
        step_s, self._at_s, moving = now_s - self._at_s, now_s, max(moving, AT_REST)
        memory_s = TURN_S * moving
        kept = math.exp(-step_s / memory_s)
        carried_s = memory_s * (1 - kept)

        def step(rows: Iterable[Sequence[float]]) -> list[list[float]]:
            return [
                [x + carried_s * vx, z + carried_s * vz, kept * vx, kept * vz]
                for x, z, vx, vz in rows
            ]

        *half, self.state = step([*self.covariance, self.state])
        self.covariance = step(zip(*half, strict=True))
        # The exact noise of an integrated Ornstein-Uhlenbeck process.
        speed = MANOEUVRE_M2_S3 * moving * memory_s / 2
        for axis in 0, 1:
            place, velocity = self.covariance[axis], self.covariance[axis + 2]
            place[axis] += speed * (2 * memory_s * (step_s - carried_s) - carried_s**2)
            place[axis + 2] = velocity[axis] = velocity[axis] + speed * carried_s * (1 - kept)
            velocity[axis + 2] += speed * (1 - kept**2)

    def distance(self, place_m: Point, error: Error) -> float:
        """The square of Mahalanobis's, from the prediction to a measurement."""
        (xx, xz, zz), x_m, z_m = self._innovation(place_m, error)
        return xx * x_m**2 + 2 * xz * x_m * z_m + zz * z_m**2

    def correct(self, place_m: Point, error: Error) -> None:
        (xx, xz, zz), x_m, z_m = self._innovation(place_m, error)
        with_x, with_z, _, _ = self.covariance
        for index, row in enumerate(self.covariance):
            by_x, by_z = row[0] * xx + row[1] * xz, row[0] * xz + row[1] * zz
            self.state[index] += by_x * x_m + by_z * z_m
            self.covariance[index] = [
                row[i] - by_x * with_x[i] - by_z * with_z[i] for i in range(4)
            ]

    def _innovation(self, place_m: Point, error: Error) -> tuple[Error, float, float]:
        """The inverse of its covariance, and its x and z."""
        with_x, with_z, _, _ = self.covariance
        xx, xz, zz = with_x[0] + error[0], with_x[1] + error[1], with_z[1] + error[2]
        determinant = xx * zz - xz**2
        inverse = zz / determinant, -xz / determinant, xx / determinant
        return inverse, place_m[0] - self.state[0], place_m[1] - self.state[1]
