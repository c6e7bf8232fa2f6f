"""What the range bins round each target hold, and its image has lost.

Studs, bars and the webs of blocks give each of the array's five columns a gain and a delay of its
own. The image shows only the result, a shifted or doubled body. The columns' covariance shows why.
"""

import math

import numpy as np

from twlive.imaging.cube import Cube
from twlive.imaging.scatterers import X, Y, Z
from twlive.ranging.profiles import power_of
from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.support.arrays import Complex2, Double1, Float2, Reals
from twlive.support.jit import kernel, scratch

_ROWS, _COLUMNS = LATTICE_SHAPE
COVARIANCES = _COLUMNS**2
_DEPTH_M = 0.55
"""A target's range bins lie within this of it."""


def column_covariances(cube: Cube, groups: Reals) -> Reals:
    """(groups, COVARIANCES) float32 with a spread near 1, of the columns steered at each group.

    A covariance is Hermitian, so the sum of its real and imaginary parts loses nothing.
    """
    sums = np.empty((len(groups), COVARIANCES), np.float32)
    rightward = 1 if cube.board_to_room[0, 0] > 0 else -1
    _sum_products(cube.waves, cube.range_m, groups, rightward / cube.sine_per_cycle, sums)
    return sums[:, ::rightward]


@kernel
def _sum_products(
    waves: Complex2, bins_m: Double1, groups: Float2, cycles_per_sine: float, sums: Float2
) -> None:
    products = scratch(COVARIANCES, np.complex64)
    for g in range(len(groups)):
        range_m = math.sqrt(groups[g, X] ** 2 + groups[g, Y] ** 2 + groups[g, Z] ** 2)
        step_rad, power = 2 * math.pi * cycles_per_sine * groups[g, X] / range_m, 1e-9
        for pair in range(COVARIANCES):
            products[pair] = 0
        for i in range(len(waves)):
            window = 1 - ((bins_m[i] - range_m) / _DEPTH_M) ** 4
            if window <= 0:
                continue
            # Scatterers add by amplitude in the image, so a range bin counts by its amplitude here.
            amplitude = math.sqrt(power_of(waves[i]))
            power += window**2 * amplitude
            for one in range(_ROWS * _COLUMNS):
                value, column = waves[i, one] * np.float32(window**2 / amplitude), one % _COLUMNS
                for other in range(_COLUMNS):
                    beside = waves[i, one - column + other]
                    products[column * _COLUMNS + other] += value * beside.conjugate()
        for pair in range(COVARIANCES):
            turn_rad = step_rad * (pair % _COLUMNS - pair // _COLUMNS)
            product = products[pair] * complex(math.cos(turn_rad), math.sin(turn_rad))
            sums[g, pair] = 3 * _COLUMNS * (product.real + product.imag) / power - 2
