"""A Kalman filter of place and velocity on the plan."""

import math

from twlive.room.plan import Point

MANOEUVRE_M2_S3 = 2.5
"""The power spectral density of a walker's acceleration."""
TURN_S = 1.5
"""Indoors nobody keeps a course, so a walker's velocity is forgotten over this long."""
AT_REST = 0.1
"""Even someone at rest is taken to be moving with this probability."""

Error = tuple[float, float, float]
"""A measured place's covariance in square metres: xx, xz and zz."""


class Filter:
    """Its `state` is x, z and their velocities, at the time `at_s`. With so few numbers, lists are
    several times as quick as NumPy."""

    def __init__(self, place_m: Point, error: Error, now_s: float) -> None:
        """From a first measurement, with the velocity of any walker."""
        self.state, self.at_s = [*place_m, 0.0, 0.0], now_s
        (xx, xz, zz), walking = error, MANOEUVRE_M2_S3 * TURN_S / 2
        self.covariance = [[xx, xz, 0, 0], [xz, zz, 0, 0], [0, 0, walking, 0], [0, 0, 0, walking]]

    def predict(self, now_s: float, moving: float) -> None:
        """`moving` is the probability that they move. The less it is, the weaker their
        acceleration is, and the sooner their velocity is forgotten."""
        step_s, self.at_s, moving = now_s - self.at_s, now_s, max(moving, AT_REST)
        memory_s = TURN_S * moving
        kept = math.exp(-step_s / memory_s)
        carried_s, variance = memory_s * (1 - kept), MANOEUVRE_M2_S3 * moving * memory_s / 2

        def step(x: float, z: float, vx: float, vz: float) -> list[float]:
            return [x + carried_s * vx, z + carried_s * vz, kept * vx, kept * vz]

        self.state = step(*self.state)
        self.covariance = rows = [*map(step, *map(step, *self.covariance))]  # F P Fᵀ
        for place, speed in (0, 2), (1, 3):  # The noise of an integrated Ornstein-Uhlenbeck process
            rows[place][place] += variance * (2 * memory_s * (step_s - carried_s) - carried_s**2)
            rows[place][speed] += variance * carried_s * (1 - kept)
            rows[speed][place] += variance * carried_s * (1 - kept)
            rows[speed][speed] += variance * (1 - kept**2)

    def distance(self, place_m: Point, error: Error) -> float:
        """The square of Mahalanobis's, from the prediction to a measurement."""
        (xx, xz, zz), x_m, z_m = self._innovation(place_m, error)
        return xx * x_m**2 + 2 * xz * x_m * z_m + zz * z_m**2

    def correct(self, place_m: Point, error: Error) -> None:
        (xx, xz, zz), x_m, z_m = self._innovation(place_m, error)
        with_x, with_z, _, _ = rows = self.covariance.copy()
        for i, row in enumerate(rows):
            by_x, by_z = xx * row[0] + xz * row[1], xz * row[0] + zz * row[1]  # the gain's row
            self.state[i] += by_x * x_m + by_z * z_m
            self.covariance[i] = [row[j] - by_x * with_x[j] - by_z * with_z[j] for j in range(4)]

    def _innovation(self, place_m: Point, error: Error) -> tuple[Error, float, float]:
        """The inverse of its covariance, and its x and z."""
        with_x, with_z, _, _ = self.covariance
        xx, xz, zz = with_x[0] + error[0], with_x[1] + error[1], with_z[1] + error[2]
        determinant = xx * zz - xz**2
        inverse = zz / determinant, -xz / determinant, xx / determinant
        return inverse, place_m[0] - self.state[0], place_m[1] - self.state[1]
