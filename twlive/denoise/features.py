"""What one frame says about the wall in front of it.

An uneven wall gives each antenna a phase error of its own, so the wavefront across the array is
rough where a body alone would leave it smooth. The image hardly shows this, but the range bins do.

The features come in three runs:

    SCENE    12   how strong, far, spread and many the scatterers are
    ORDERS   40   the wavefront's power in each polynomial order, against the whole
    POOLS     8   the mean power of several sets of orders, against the noise

Each is shifted and scaled to a mean near 0 and a spread near 1 on simulated people. Those numbers
have no other meaning, and stored models depend on them, so they must not change.
"""

import math

import numpy as np

from twlive.denoise.peaks import highest
from twlive.imaging.picture import Picture
from twlive.imaging.scatterers import AMPLITUDE, RANGE, X, Y
from twlive.ranging.profiles import power_of
from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.support.arrays import Complex2, Float1, Float2, Reals
from twlive.support.jit import kernel, scratch

# Orthonormal polynomials over each axis of the array, lowest order first.
UP_ORDERS, ACROSS_ORDERS = (
    np.linalg.qr(np.vander(np.linspace(-1, 1, size), increasing=True))[0].T.astype(np.float32)
    for size in LATTICE_SHAPE
)
POOLS = np.array([(0, 0), (1, 1), (2, 2), (4, 3), (5, 0), (6, 0), (0, 3), (0, 4)])
"""Each pool's lowest order upward and across. The higher, the less a body alone reaches it."""

SCENE = 12
ORDERS = LATTICE_SHAPE[0] * LATTICE_SHAPE[1]
FEATURES = SCENE + ORDERS + len(POOLS)
ACROSS = 2
"""The one feature that changes its sign in a mirror."""

_STRONG_BIN = 0.1
"""Of the strongest range bin's energy. Weaker ones show more of the noise than of the wall."""
_NOISELESS_FLOORS = 300.0
"""Past 50 dB, noise no longer changes the image."""
_LEAST_NOISE = 1e-6
"""Of the wavefront's power, since made-up signals may have no noise at all."""
_MANY_SCATTERERS = 60


_COLUMNS = LATTICE_SHAPE[1]
_POOLED = (POOLS[:, :, None] <= np.divmod(np.arange(ORDERS), _COLUMNS)).all(axis=1)
_POOL_MEANS = _POOLED / _POOLED.sum(axis=1, keepdims=True)


def frame_features(picture: Picture) -> Reals:
    """(FEATURES,) float32. The picture must have a group."""
    features = np.zeros(FEATURES, np.float32)
    _describe_scene(picture.scatterers, picture.image.ravel(), len(picture.groups), features)
    _describe_wavefront(picture.cube.waves, features[SCENE:])
    return features


@kernel
def _describe_scene(points: Float2, image: Float1, groups: int, out: Float1) -> None:
    # The amplitude-weighted mean and spread of the two direction cosines and of the range.
    mass = top = across = up = range_m = across2 = up2 = range_m2 = 0.0
    for i in range(len(points)):
        size, r = np.float64(points[i, AMPLITUDE]), np.float64(points[i, RANGE])
        u, v, mass, top = points[i, X] / r, points[i, Y] / r, mass + size, max(top, size)
        across, up, range_m = across + size * u, up + size * v, range_m + size * r
        across2, up2, range_m2 = across2 + size * u * u, up2 + size * v * v, range_m2 + size * r * r
    across, up, range_m = across / mass, up / mass, range_m / mass
    energy = np.float32(0)
    for i in range(len(image)):
        energy += image[i] * image[i]

    out[0] = math.log(min(top, _NOISELESS_FLOORS) / 25)
    out[1] = 2.5 * math.log(range_m / 2.3)
    out[2], out[3], out[4] = 3 * across, 8 * up, 5 * abs(across) - 1
    out[5] = 10 * math.sqrt(abs(across2 / mass - across**2)) - 1
    out[6] = 10 * math.sqrt(abs(up2 / mass - up**2)) - 1.5
    out[7] = 1.5 * math.log((math.sqrt(abs(range_m2 / mass - range_m**2)) + 0.05) / 0.2)
    out[8] = math.log(min(len(points), _MANY_SCATTERERS) / 15)
    out[9] = 2 * math.log(mass / top / 6)
    out[10] = 2 * math.log(energy / highest(image) ** 2 / 25)
    out[11] = 2 * (groups - 1)


@kernel
def _describe_wavefront(waves: Complex2, out: Float1) -> None:
    """The ORDERS and POOLS, into zeros. Each strong wavefront counts by its energy."""
    most, noise, whole, across = 0.0, 0.0, 0.0, scratch(LATTICE_SHAPE, np.complex64)
    for i in range(len(waves)):
        most = max(most, np.float64(power_of(waves[i])))
    for i in range(len(waves)):
        wave, weight = waves[i], np.float64(power_of(waves[i])) / most
        if weight < _STRONG_BIN:
            continue
        noise += ORDERS * weight  # Waves are scaled so that this is each order's noise.
        # It is steered to straight ahead, by its mean phase steps between neighbours.
        rise = step = 1e-20 + 0j
        for element in range(1, ORDERS):
            if element >= _COLUMNS:
                rise += wave[element - _COLUMNS] * wave[element].conjugate()
            if element % _COLUMNS:
                step += wave[element - 1] * wave[element].conjugate()
        rise *= 1 / math.hypot(rise.real, rise.imag)
        step *= 1 / math.hypot(step.real, step.imag)
        # |UP_ORDERS @ wave @ ACROSS_ORDERS.T|², each sum by Horner's rule in its phase step
        for row in range(len(across)):
            for order in range(across.shape[1]):
                total = 0j
                for column in range(across.shape[1] - 1, -1, -1):
                    element = row * _COLUMNS + column
                    total = total * step + ACROSS_ORDERS[order, column] * wave[element]
                across[row, order] = total
        for order in range(len(across)):
            for column in range(across.shape[1]):
                total = 0j
                for row in range(len(across) - 1, -1, -1):
                    total = total * rise + UP_ORDERS[order, row] * across[row, column]
                out[order * _COLUMNS + column] += weight * (total.real**2 + total.imag**2)
                whole += weight * (total.real**2 + total.imag**2)
    for pool in range(len(POOLS)):
        mean = 0.0
        for order in range(ORDERS):
            mean += _POOL_MEANS[pool, order] * out[order]
        out[ORDERS + pool] = 0.7 * math.log(mean / (noise + _LEAST_NOISE * whole) + 0.3)
    for order in range(ORDERS):
        out[order] = 0.6 * math.log(out[order] / whole + 1e-4) + 3.5
