"""A constant-velocity Kalman filter in plan view, in plain floats since it runs in every frame."""

from dataclasses import dataclass


@dataclass(slots=True)
class Filter:
    """Both axes have the same noise, so they share one covariance of place and speed."""

    x_m: float
    z_m: float
    place_m2: float
    speed_m2_s2: float
    vx_m_s: float = 0.0
    vz_m_s: float = 0.0
    cross_m2_s: float = 0.0

    def predict(self, step_s: float, manoeuvre_m2_s3: float) -> None:
        """`manoeuvre_m2_s3` is the power spectral density of the acceleration."""
        self.x_m += step_s * self.vx_m_s
        self.z_m += step_s * self.vz_m_s
        kick = manoeuvre_m2_s3 * step_s
        self.place_m2 += step_s * (2 * self.cross_m2_s + step_s * (self.speed_m2_s2 + kick / 3))
        self.cross_m2_s += step_s * (self.speed_m2_s2 + kick / 2)
        self.speed_m2_s2 += kick

    def correct(self, x_m: float, z_m: float, error_m2: float) -> None:
        """`error_m2` is the variance of the measured place along each axis."""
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
