"""What a room does to a body's echo: mirror images, dense multipath, and shadows.

A room's small things each pass a little of a body's echo on to the sensor. So in real takes a
walker is followed by metres of echoes that move as they do, 10 to 20 dB under their own.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from twlive.room.plan import SensorPose
from twlive.simulation.bodies import FLOOR_Y_M, Scatterers
from twlive.simulation.scenes import Room
from twlive.support.arrays import Complexes, Reals

_DETOURS = 32
_DETOURS_PER_BODY_DEPTH = 2.5
"""So many overlap in range, and they share the tail's level."""
_RELAYS_WITHIN_M = (-3.0, -1.2, 0.5), (3.0, 1.4, 6.0)
_LEAST_DETOUR_M = 0.4
_MOST_STRETCH = 1.8
"""A relay stands for a chain of bounces, whose detour is up to so many times its own."""
_SHADOW_M = np.array([0.25, 0.7, 0.25])
"""How far a body's shadow reaches from its middle, along each axis."""


class EchoPaths(NamedTuple):
    """Ways from the board and back. Each field begins with the axes (frames, paths)."""

    amplitude: Complexes
    length_m: Reals
    out: Reals
    """(..., 3): the unit vector along which it leaves."""
    back: Reals
    """(..., 3): the unit vector toward where it comes back from."""


def in_sensor_axes(points_m: Reals, pose: SensorPose) -> Reals:
    """From a scene's axes, which are the plan's, with the floor at `FLOOR_Y_M`."""
    y_m = 0.0 if pose.height_m is None else FLOOR_Y_M + pose.height_m
    return np.asarray((points_m - (pose.place_m[0], y_m, pose.place_m[1])) @ pose.rotation)


def with_images(points_m: Reals, room: Room) -> tuple[Reals, Reals]:
    """(..., images, points, 3): the points, then their mirror image in each side wall and in the
    floor. And (images,): what the bounce does to each one's amplitude."""
    images = [(points_m, 1.0)]
    for x_m in room.side_walls_x_m:
        images.append((points_m * (-1, 1, 1) + (2 * x_m, 0, 0), -room.side_reflection))
    if room.floor_reflection:
        images.append((points_m * (1, -1, 1) + (0, 2 * FLOOR_Y_M, 0), -room.floor_reflection))
    images_m, bounces = zip(*images, strict=True)
    return np.stack(images_m, axis=-3), np.array(bounces)


def shadow(lit_m: Reals, casters: list[Scatterers], depth: float) -> Reals:
    """(frames, n): the share of their echoes that (frames or 1, n, 3) points keep, behind bodies
    that are given for each frame. All is in the sensor's axes."""
    kept = np.ones(lit_m.shape[:-1])
    for points_m, reflectivity in casters:
        middle_m = points_m.mean(axis=-2, keepdims=True)
        along = (middle_m * lit_m).sum(axis=-1) / (lit_m**2).sum(axis=-1)
        miss = (((middle_m - along[..., None] * lit_m) / _SHADOW_M) ** 2).sum(axis=-1)
        is_there = reflectivity.any(axis=-1, keepdims=True)
        in_front = np.clip(10 * (0.95 - along), 0, 1) * (along > 0)
        kept = kept * (1 - depth * is_there * in_front * np.exp(-miss / 2))
    return kept.astype(np.float32)


class DenseMultipath:
    """Detours from a body by way of fixed relays, such as shelves, lamps and corners."""

    def __init__(self, room: Room, wavelength_m: float, rng: Generator) -> None:
        assert room.multipath_db is not None
        self._level_db, self._db_per_m = room.multipath_db, room.multipath_db_per_m
        self._wavenumber = 2 * np.pi / wavelength_m
        self._relays_m = rng.uniform(*_RELAYS_WITHIN_M, (_DETOURS, 3))
        self._stretch = _MOST_STRETCH * (np.arange(_DETOURS) + rng.random(_DETOURS)) / _DETOURS
        parts = rng.normal(0, (4 * _DETOURS_PER_BODY_DEPTH) ** -0.5, (2, _DETOURS))
        self._strength = parts[0] + 1j * parts[1]

    def paths(self, body: Scatterers) -> EchoPaths:
        """Out to the body and back by each relay, and the reverse. Amplitudes are reflectivities.

        Each relay sees the body from its own side, and so sees its own blend of the body's motions.
        """
        middle_m = body.points_m.mean(axis=1, keepdims=True)
        range_m, to_body = length_and_direction(middle_m)
        relay_m, to_relay = length_and_direction(self._relays_m)
        leg_m, from_relay = length_and_direction(middle_m - self._relays_m)
        length_m = 2 * range_m + _LEAST_DETOUR_M + self._stretch * (leg_m + relay_m - range_m)
        bisector = (self._wavenumber * (to_body + from_relay)).astype(np.float32)
        phase = bisector @ (body.points_m - middle_m).astype(np.float32).swapaxes(1, 2)
        reflectivity = body.reflectivity.astype(np.complex64)[..., None]
        amplitude = (unit_phasors(-phase) @ reflectivity)[..., 0] * self._strength
        behind_m = length_m / 2 - range_m
        amplitude *= 10 ** ((self._level_db - self._db_per_m * behind_m) / 20)
        ends = np.broadcast_arrays(to_body, to_relay)
        return EchoPaths(
            np.tile(amplitude, 2),
            np.tile(length_m, 2),
            np.concatenate(ends, axis=1),
            np.concatenate(ends[::-1], axis=1),
        )


def length_and_direction(vectors_m: Reals) -> tuple[Reals, Reals]:
    length_m = np.sqrt(np.einsum("...i,...i", vectors_m, vectors_m))
    return length_m, vectors_m / length_m[..., None]


def unit_phasors(phase_rad: Reals) -> Complexes:
    """`exp(j phase)` in complex64, ten times as fast as `np.exp` makes it."""
    phase_rad = phase_rad.astype(np.float32, copy=False)
    return np.asarray(np.stack([np.cos(phase_rad), np.sin(phase_rad)], -1).view("c8")[..., 0])
