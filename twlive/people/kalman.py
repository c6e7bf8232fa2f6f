"""A Kalman filter of place and velocity on the plan."""

import math
from typing import TypeAlias

import numpy as np

from twlive.room.plan import Point

MANOEUVRE_M2_S3 = 2.5
"""The power spectral density of a walker's acceleration."""
TURN_S = 1.5
"""Indoors nobody keeps a course, so a walker's velocity is forgotten over this long."""
AT_REST = 0.1
"""Even someone at rest is taken to be moving with this probability."""

Error: TypeAlias = tuple[float, float, float]
"""A measured place's covariance in square metres: xx, xz and zz."""

_ON_EACH_AXIS = np.kron(np.eye(4).reshape(4, 2, 2), np.eye(2)).transpose(1, 2, 0).copy()
"""Times the four entries of a matrix over place and velocity, it gives that for both x and z."""


class Filter:
    """Its `state` is x, z and their velocities, at the time `at_s`."""

    def __init__(self, place_m: Point, error: Error, now_s: float) -> None:
        """From a first measurement, with the velocity of any walker."""
        self.state, self.at_s = [*place_m, 0.0, 0.0], now_s
        self.covariance = np.eye(4) * MANOEUVRE_M2_S3 * TURN_S / 2
        self.covariance[:2, :2] = error[:2], error[1:]

    def predict(self, now_s: float, moving: float) -> None:
        """`moving` is the probability that they move. The less it is, the weaker their
        acceleration is, and the sooner their velocity is forgotten."""
        step_s, self.at_s, moving = now_s - self.at_s, now_s, max(moving, AT_REST)
        memory_s = TURN_S * moving
        kept = math.exp(-step_s / memory_s)
        carried_s = memory_s * (1 - kept)
        step = _ON_EACH_AXIS.dot((1, carried_s, 0, kept))
        # The exact noise of an integrated Ornstein-Uhlenbeck process.
        of_place, of_both = (
            2 * memory_s * (step_s - carried_s) - carried_s**2,
            carried_s * (1 - kept),
        )
        noise = _ON_EACH_AXIS.dot((of_place, of_both, of_both, 1 - kept**2))
        noise *= MANOEUVRE_M2_S3 * moving * memory_s / 2
        self.state = step.dot(self.state).tolist()
        self.covariance = step.dot(self.covariance).dot(step.T) + noise

    def distance(self, place_m: Point, error: Error) -> float:
        """The square of Mahalanobis's, from the prediction to a measurement."""
        (xx, xz, zz), x_m, z_m = self._innovation(place_m, error)
        return xx * x_m**2 + 2 * xz * x_m * z_m + zz * z_m**2

    def correct(self, place_m: Point, error: Error) -> None:
        inverse, *miss_m = self._innovation(place_m, error)
        gain = self.covariance[:, :2].dot((inverse[:2], inverse[1:]))
        self.state = (gain.dot(miss_m) + self.state).tolist()
        self.covariance -= gain.dot(self.covariance[:2])

    def _innovation(self, place_m: Point, error: Error) -> tuple[Error, float, float]:
        """The inverse of its covariance, and its x and z."""
        own = self.covariance.item
        xx, xz, zz = own(0, 0) + error[0], own(0, 1) + error[1], own(1, 1) + error[2]
        determinant = xx * zz - xz**2
        inverse = zz / determinant, -xz / determinant, xx / determinant
        return inverse, place_m[0] - self.state[0], place_m[1] - self.state[1]
