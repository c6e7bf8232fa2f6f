"""A Kalman filter of place and velocity on the plan, in plain floats since it runs every frame."""

import math
from dataclasses import dataclass

MANOEUVRE_M2_S3 = 3.0
"""The power spectral density of a walker's acceleration."""
TURN_S = 4.0
"""Indoors nobody keeps a course, so a velocity is forgotten over this long."""
DRIFT_M2_S = 0.01
"""How fast the place of someone who keeps still grows doubtful."""
SETTING_OFF_M2_S2 = 2.0
"""The variance of the velocity with which they may set off."""


@dataclass(slots=True)
class Filter:
    """Both axes have the same noise, so they share one covariance of place and speed."""

    x_m: float
    z_m: float
    place_m2: float
    speed_m2_s2: float = SETTING_OFF_M2_S2
    vx_m_s: float = 0.0
    vz_m_s: float = 0.0
    cross_m2_s: float = 0.0

    def walk(self, step_s: float) -> None:
        """Predict for someone who moves."""
        self.x_m += step_s * self.vx_m_s
        self.z_m += step_s * self.vz_m_s
        kick, kept = MANOEUVRE_M2_S3 * step_s, math.exp(-step_s / TURN_S)
        self.vx_m_s *= kept
        self.vz_m_s *= kept
        self.place_m2 += step_s * (2 * self.cross_m2_s + step_s * (self.speed_m2_s2 + kick / 3))
        self.cross_m2_s = kept * (self.cross_m2_s + step_s * self.speed_m2_s2) + step_s * kick / 2
        self.speed_m2_s2 = kept**2 * self.speed_m2_s2 + kick

    def rest(self, step_s: float) -> None:
        """Predict for someone who keeps still."""
        self.place_m2 += step_s * DRIFT_M2_S
        self.vx_m_s = self.vz_m_s = self.cross_m2_s = 0.0
        self.speed_m2_s2 = SETTING_OFF_M2_S2

    def correct(self, x_m: float, z_m: float, error_m2: float) -> float:
        """`error_m2` is the variance of the measured place along each axis. Returns the gain."""
        place_gain = self.place_m2 / (self.place_m2 + error_m2)
        speed_gain = self.cross_m2_s / (self.place_m2 + error_m2)
        miss_x_m, miss_z_m = x_m - self.x_m, z_m - self.z_m
        self.x_m += place_gain * miss_x_m
        self.z_m += place_gain * miss_z_m
        self.vx_m_s += speed_gain * miss_x_m
        self.vz_m_s += speed_gain * miss_z_m
        self.speed_m2_s2 -= speed_gain * self.cross_m2_s
        self.cross_m2_s *= 1 - place_gain
        self.place_m2 *= 1 - place_gain
        return place_gain
