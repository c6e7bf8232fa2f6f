"""What one frame says about the wall in front of it.

An uneven wall gives each antenna a phase error of its own, so the wavefront across the array is
rough where a body alone would leave it smooth. The image hardly shows this, but the gates do.

The features come in three runs:

    SCENE    12   how strong, far, spread and many the scatterers are
    ORDERS   40   the wavefront's power in each polynomial order, against the whole
    POOLS     8   the mean power of several sets of orders, against the noise

Each is shifted and scaled to a mean near 0 and a spread near 1 on simulated people. Those numbers
have no other meaning, and stored models depend on them, so they must not change.
"""

import numpy as np

from twlive.imaging.picture import Picture
from twlive.imaging.scatterers import AMPLITUDE, RANGE, X, Y
from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.support.arrays import Complexes, Reals
from twlive.support.jit import kernel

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

_STRONG_GATE = 0.1
"""Of the strongest gate's energy. Weaker gates show more of the noise than of the wall."""
_NOISELESS_FLOORS = 300.0
"""Past 50 dB, noise no longer changes the image."""
_LEAST_NOISE = 1e-6
"""Of the wavefront's power, since made-up signals may have no noise at all."""
_MANY_SCATTERERS = 60


def evidence(picture: Picture) -> Reals:
    """(FEATURES,) float32. The picture must have a group."""
    features = np.empty(FEATURES, np.float32)
    _describe_scene(picture.scatterers, picture.image, len(picture.groups), features[:SCENE])
    _describe_wavefront(picture.cube.gates, features[SCENE:])
    return features


@kernel
def _describe_scene(scatterers: Reals, image: Reals, groups: int, out: Reals) -> None:
    # The amplitude-weighted mean and spread of the two direction cosines and of the range.
    sums, squares = np.zeros(3), np.zeros(3)
    mass = brightest = 0.0
    for point in scatterers:
        amplitude, range_m = point[AMPLITUDE], point[RANGE]
        for i, value in enumerate((point[X] / range_m, point[Y] / range_m, range_m)):
            sums[i] += amplitude * value
            squares[i] += amplitude * value * value
        mass += amplitude
        brightest = max(brightest, amplitude)
    across, up, range_m = sums / mass
    width, height, depth_m = np.sqrt(np.maximum(squares / mass - (sums / mass) ** 2, 0))
    peak = energy = np.float32(0)
    for pixel in image.ravel():
        peak = max(peak, pixel)
        energy += pixel * pixel
    lit_pixels = energy / (peak * peak)

    out[0] = np.log(min(brightest, _NOISELESS_FLOORS) / 25)
    out[1] = 2.5 * np.log(range_m / 2.3)
    out[2], out[3], out[4] = 3 * across, 8 * up, 5 * abs(across) - 1
    out[5], out[6] = 10 * width - 1, 10 * height - 1.5
    out[7] = 1.5 * np.log((depth_m + 0.05) / 0.2)
    out[8] = np.log(min(len(scatterers), _MANY_SCATTERERS) / 15)
    out[9] = 2 * np.log(mass / brightest / 6)
    out[10] = 2 * np.log(lit_pixels / 25)
    out[11] = 2 * (groups - 1)


@kernel
def _describe_wavefront(gates: Reals, out: Reals) -> None:
    """The ORDERS and POOLS, from (n, 2, 40) gates. Each strong gate counts by its energy."""
    rows, columns = LATTICE_SHAPE
    energies = np.zeros(len(gates), np.float32)
    for gate in range(len(gates)):
        for i in range(ORDERS):
            energies[gate] += gates[gate, 0, i] ** 2 + gates[gate, 1, i] ** 2
    weights = energies / energies.max()
    power = np.zeros(LATTICE_SHAPE, np.float32)
    wave, scratch = np.empty((2, rows, columns), np.complex64)
    noise = 0.0
    for gate in range(len(gates)):
        if weights[gate] >= _STRONG_GATE:
            for i in range(ORDERS):
                wave[i // columns, i % columns] = complex(gates[gate, 0, i], gates[gate, 1, i])
            _remove_tilt(wave)
            _add_power_by_order(wave, weights[gate], scratch, power)
            noise += ORDERS * weights[gate]  # gates are scaled so that this is each order's noise

    whole = power.sum()
    for i in range(ORDERS):
        out[i] = 0.6 * np.log(power[i // columns, i % columns] / whole + 1e-4) + 3.5
    for i, (up, across) in enumerate(POOLS):
        over_noise = power[up:, across:].mean() / (noise + _LEAST_NOISE * whole)
        out[ORDERS + i] = 0.7 * np.log(over_noise + 0.3)


@kernel
def _remove_tilt(wave: Complexes) -> None:
    """Steer an (8, 5) wavefront to straight ahead, by its mean phase step between neighbours."""
    rows, columns = wave.shape
    step_up = step_across = np.complex64(1e-20)
    for row in range(rows):
        for column in range(columns):
            if row:
                step_up += wave[row - 1, column] * wave[row, column].conjugate()
            if column:
                step_across += wave[row, column - 1] * wave[row, column].conjugate()
    step_up, step_across = step_up / abs(step_up), step_across / abs(step_across)
    row_turn = np.complex64(1)
    for row in range(rows):
        turn = row_turn
        for column in range(columns):
            wave[row, column] *= turn
            turn *= step_across
        row_turn *= step_up


@kernel
def _add_power_by_order(wave: Complexes, weight: float, scratch: Complexes, power: Reals) -> None:
    """`power += weight * |UP_ORDERS @ wave @ ACROSS_ORDERS.T|²`"""
    rows, columns = wave.shape
    for row in range(rows):
        for order in range(columns):
            total = np.complex64(0)
            for column in range(columns):
                total += ACROSS_ORDERS[order, column] * wave[row, column]
            scratch[row, order] = total
    for order in range(rows):
        for column in range(columns):
            total = np.complex64(0)
            for row in range(rows):
                total += UP_ORDERS[order, row] * scratch[row, column]
            power[order, column] += weight * (total.real**2 + total.imag**2)
