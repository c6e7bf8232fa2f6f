"""Equation 24: a stride's echo at each of the 10×10 elements, in free space or through a wall."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.ndimage import map_coordinates

from twlive.paper.doppler.walker import RANGE_M, Stride
from twlive.sensor.antennas import LIGHT_M_S
from twlive.simulation.fdtd.medium import Grid
from twlive.simulation.fdtd.room import ARRAY_Z_M, CARRIER_HZ, ELEMENT_M
from twlive.support.arrays import Complexes

_SPLINE_MARGIN = 8


class StrideEchoes:
    """Each element hears its own echo, so the one-way transfer function is squared.

    The 2D-to-3D scale is the spherical wave over the FDTD's own free-space field. That also takes
    out the phase error of the grid's air.
    """

    def __init__(self, stride: Stride) -> None:
        self._points_m = stride.points_m
        x_m, y_m, z_m = np.moveaxis(stride.points_m, -1, 0)[..., None, None]
        range_m = np.sqrt((x_m - ELEMENT_M) ** 2 + (y_m - ELEMENT_M[:, None]) ** 2 + z_m**2)
        wave = np.exp(-2j * np.pi * CARRIER_HZ / LIGHT_M_S * range_m) * RANGE_M / range_m
        self._parts = (stride.reflectivity[..., None, None] * wave**2).astype(np.complex64)

    def in_free_space(self) -> Complexes:
        """(samples, rows, columns), from the bottom left. 1 m² at the walker's range gives 1."""
        return np.asarray(self._parts.sum(axis=1))

    def through(self, ratio: Complexes, grid: Grid, rng: Generator) -> Iterator[Complexes]:
        """The same through one sample of a stochastic wall after another.

        `ratio` is the (2, columns, z, x) mean and deviation on `grid`, over the free-space field.
        As in III-A, each element and each point has its own Gaussian draw. The draw is held in
        time, since draws for each instant would only average away in the Fourier transform.
        """
        x_m, z_m = self._points_m[..., 0], self._points_m[..., 2] + ARRAY_Z_M
        place = np.array([z_m - grid.z_m[0], x_m - grid.x_m[0]]) / grid.width_m
        if place.min() < 0 or (place.max(axis=(1, 2)) + 1 > grid.shape).any():
            raise ValueError("the stride leaves the simulated room")
        low = (place.min(axis=(1, 2)).astype(int) - _SPLINE_MARGIN).clip(min=0)
        high = place.max(axis=(1, 2)).astype(int) + _SPLINE_MARGIN
        near, place = ratio[..., low[0] : high[0], low[1] : high[1]], place - low[:, None, None]
        mean, deviation = (
            np.stack([map_coordinates(plane, place, mode="nearest") for plane in layer], axis=-1)
            for layer in near
        )
        row, column = place.round().astype(int)
        while True:
            draws = rng.standard_normal((*near.shape[2:], len(ELEMENT_M)), np.float32)
            one_way = mean + draws[row, column] * deviation
            yield np.einsum("tbmn,tbn->tmn", self._parts, one_way**2)
