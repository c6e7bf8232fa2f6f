"""The Walabot Pro's 18 antennas, and the 8×5 virtual array that its 40 pairs form.

Positions are from the Mophicz/Vital_Radar project. The sign of x is inferred, not confirmed:
`twlive calibrate --reflector` detects a mirrored array.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from twlive.support.arrays import Bools, Ints, Reals

Pair: TypeAlias = tuple[int, int]
"""Transmit and receive antenna ids, from 1."""

LIGHT_M_S = 299_792_458.0
INTERNAL_DELAY_S = 0.5e-9
"""What the board adds to every echo's round trip. Inferred from public traces."""

PITCH_M = 0.02
LATTICE_SHAPE = (8, 5)
ELEMENTS = LATTICE_SHAPE[0] * LATTICE_SHAPE[1]
MISSING = -1
ARRAY_CENTRE_M = np.array([0.0, 0.021, 0.0])
"""The virtual array's phase centre, which lies above the board's centre."""

_FEWEST_ELEMENTS = 6
_FAR_OFF_CYCLES = 0.25
"""A phase step between elements that turns the beam by 32°, which must be outside its main lobe."""
_GRATING_LOBE = 0.75
"""A second lobe this high, against the main one, would often be taken for it."""

ANTENNA_M: dict[int, tuple[float, float, float]] = {
    **{
        4 * row + column + 1: (x_m, y_m, 0.0)
        for row, y_m in enumerate((0.056, 0.036, 0.016, -0.004))
        for column, x_m in enumerate((-0.03, -0.01, 0.01, 0.03))
    },
    17: (-0.03, -0.024, 0.0),
    18: (0.03, -0.024, 0.0),
}

_RECEIVERS = {
    1: (2, 3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 18),
    4: (2, 3, 6, 7, 10, 11, 14, 15),
    17: (2, 3, 6, 7, 8, 10, 11, 12, 14, 15, 16),
    18: (2, 3, 6, 7, 10, 11, 14, 15),
}
PRO_PAIRS: tuple[Pair, ...] = tuple((tx, rx) for tx, all_rx in _RECEIVERS.items() for rx in all_rx)
"""PROF_SENSOR's pairs. A real sensor may list them in another order."""


def pair_positions_m(pairs: Sequence[Pair]) -> Reals:
    """(pairs, 2, 3): each pair's transmitter and receiver."""
    return np.array([(ANTENNA_M[tx], ANTENNA_M[rx]) for tx, rx in pairs])


def path_lengths_m(pairs: Sequence[Pair], points_m: Reals) -> Reals:
    """(..., pairs): the exact path from transmitter to each of (..., 3) points to receiver."""
    legs_m = points_m[..., None, None, :] - pair_positions_m(pairs)
    return np.asarray(np.linalg.norm(legs_m, axis=-1).sum(axis=-1))


def lattice_order(pairs: Sequence[Pair]) -> Ints:
    """(40,): the index in `pairs` of each virtual element, in rows from the bottom left.

    A pair acts as one element at tx + rx. Where several share a place, as in the 153-pair
    profile, PROF_SENSOR's own is taken. A place that no pair fills has `MISSING`.
    """
    corner_m = pair_positions_m(PRO_PAIRS).sum(axis=1).min(axis=0)
    steps = np.rint((pair_positions_m(pairs).sum(axis=1) - corner_m) / PITCH_M).astype(int)
    own_first = sorted(
        range(len(pairs)),
        key=lambda i: (pairs[i] not in PRO_PAIRS, pairs[i][::-1] not in PRO_PAIRS, pairs[i]),
    )
    order = np.full(LATTICE_SHAPE, MISSING)
    for i in reversed(own_first):
        column, row, _ = steps[i]
        if 0 <= row < LATTICE_SHAPE[0] and 0 <= column < LATTICE_SHAPE[1]:
            order[row, column] = i
    return order.ravel()


def gives_directions(filled: Bools) -> bool:
    """Whether these of the (40,) virtual elements tell every direction from every other.

    A line of elements cannot, and nor can a sparse set whose beam has a twin: a grating lobe.
    """
    if filled.sum() < _FEWEST_ELEMENTS:
        return False
    beam = np.abs(np.fft.fft2(filled.reshape(LATTICE_SHAPE), (32, 32))) / filled.sum()
    cycles = np.abs(np.fft.fftfreq(32))
    far_off = np.maximum(cycles[:, None], cycles) >= _FAR_OFF_CYCLES
    return bool(beam[far_off].max() < _GRATING_LOBE)
