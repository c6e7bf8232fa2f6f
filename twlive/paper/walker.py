"""One stride on the spot, standing in for the paper's motion capture, which is not public.

Each part of the body is an ellipsoid, and scatters from its centre with a strength that depends on
how it is turned to the radar: the σ_b(t) of equation 24.
"""

from typing import NamedTuple

import numpy as np

from twlive.simulation.bodies import Build, Pose, skeleton_m
from twlive.simulation.motion import turn_about_y
from twlive.support.arrays import Reals

SAMPLE_HZ = 1000.0
STRIDE_SAMPLES = 800
RANGE_M = 2.5
_FEET_M = np.array([0.0, -1.0, RANGE_M])
"""From the array's centre."""

# From joint, to joint, radius in m. A part with one joint is a sphere.
_SIDE = [(0, 1, 0.045), (1, 2, 0.04), (2, 2, 0.045), (3, 4, 0.075), (4, 5, 0.055), (5, 5, 0.06)]
_PARTS = [(0, 0, 0.1), (1, 4, 0.14)] + [(a + o, b + o, r) for o in (5, 11) for a, b, r in _SIDE]


class Stride(NamedTuple):
    points_m: Reals
    """(samples, parts, 3), from the array's centre."""
    reflectivity: Reals
    """(samples, parts): the square root of the radar cross-section, in metres."""


def random_stride(walker: int, aspect_deg: float) -> Stride:
    """The walker's number fixes their build and gait. At 0° they face the radar; at 90°, +x."""
    rng = np.random.default_rng(walker)
    out_deg, forward_deg, elbow_deg, legs_deg = rng.uniform((6, -5, 5, 1), (20, 10, 45, 6))
    pose = Pose((out_deg, out_deg), (forward_deg, forward_deg), (elbow_deg, elbow_deg), legs_deg)
    build = Build(rng.uniform(1.55, 1.95), rng.uniform(0.85, 1.25))
    vigour = rng.uniform(0.7, 1.2)  # how far the limbs swing, against an ordinary walk
    cycle = np.arange(STRIDE_SAMPLES) / STRIDE_SAMPLES + rng.random()
    joints_m = skeleton_m(build, pose, vigour * np.sin(2 * np.pi * cycle))
    joints_m = turn_about_y(joints_m, np.radians(aspect_deg)) + _FEET_M

    starts, ends, radii_m = (np.array(column) for column in zip(*_PARTS, strict=True))
    points_m = (joints_m[:, starts] + joints_m[:, ends]) / 2
    half_axes_m = (joints_m[:, ends] - joints_m[:, starts]) / 2
    return Stride(points_m, ellipsoid_reflectivity(points_m, half_axes_m, build.girth * radii_m))


def ellipsoid_reflectivity(centres_m: Reals, half_axes_m: Reals, radii_m: Reals) -> Reals:
    """√σ of prolate spheroids seen from the origin, by geometric optics. Vectors are (..., 3)."""
    length_m = np.maximum(np.linalg.norm(half_axes_m, axis=-1), radii_m)
    along_m = (half_axes_m * centres_m).sum(axis=-1) / np.linalg.norm(centres_m, axis=-1)
    cos2 = (along_m / length_m) ** 2
    depth_m2 = radii_m**2 * (1 - cos2) + length_m**2 * cos2
    return np.asarray(np.sqrt(np.pi) * radii_m**2 * length_m / depth_m2)
