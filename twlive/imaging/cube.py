"""The range bins that hold something, each with its CFAR threshold (method.md, equation 7)."""

import math
from typing import NamedTuple

import numpy as np

from twlive.ranging.profiles import power_of
from twlive.sensor.antennas import ELEMENTS
from twlive.support.arrays import Bool1, Bools, Complex2, Complexes, Double1, Float1, Reals
from twlive.support.jit import kernel, scratch

THRESHOLD = 4.0
"""Times the RMS of noise in one beam of one range bin. Noise passes it in one frame of 300."""
_MAIN_LOBE_BINS = 2
"""An echo fills this many range bins to each side of its own."""
_FIRST_SIDELOBE = 0.042
"""A bound on the window's sidelobes just past that, as an amplitude. It is generous, since the
sensor's taper is only estimated, and falls with the square of the distance."""


class Cube(NamedTuple):
    waves: Complexes
    """(n, 40) complex64: each range bin's wavefront, in noise floors: the RMS of one frame's noise
    in one beam."""
    range_m: Reals
    """(n,), from the array's centre."""
    thresholds: Reals
    """(n,): the weakest amplitude that counts as a scatterer."""
    sine_per_cycle: float
    """From a phase step between elements to a direction cosine."""
    board_to_room: Reals
    live: Bools = np.ones(ELEMENTS, bool)
    """(40,): the elements that are not missing."""


def sidelobe_power(bins: int) -> Reals:
    """The share of a bin's power that may show 0, 1, 2... bins away, twice round the record."""
    apart = np.minimum(np.arange(2 * bins) % bins, -np.arange(2 * bins) % bins)
    sidelobes = _FIRST_SIDELOBE * ((_MAIN_LOBE_BINS + 1) / np.maximum(apart, 1)) ** 2
    return np.where(apart > _MAIN_LOBE_BINS, sidelobes**2, 0).astype(np.float32)


@kernel
def select_bins(
    echoes: Complex2,
    range_m: Double1,
    noise: Float1,
    residue: Float1,
    live: int,
    floor: float,
    searched: Bool1,
    sidelobes: Float1,
    waves: Complex2,
    kept_m: Double1,
    thresholds: Float1,
) -> int:
    """An echo must stand above noise, other range bins' sidelobes and the clutter residue."""
    bins, kept, per_floor = len(echoes), 0, np.float32(math.sqrt(live) / floor)
    power = scratch(bins, np.float32)
    for i in range(bins):
        power[i] = power_of(echoes[i]) / live
    for i in range(bins):
        # Within one deviation of noise, nothing reaches the threshold save by luck.
        if searched[i] and power[i] > (1 + 1 / math.sqrt(live)) * noise[i] ** 2:
            leaked = np.float32(0)
            for other in range(bins):
                leaked += power[other] * sidelobes[np.uint64(bins - i + other)]
            limit = (THRESHOLD * noise[i]) ** 2 / live + leaked + residue[i] ** 2
            if limit < power[i]:
                kept_m[kept], thresholds[kept] = range_m[i], math.sqrt(limit) * per_floor
                for element in range(echoes.shape[1]):
                    echo = echoes[i, element]
                    waves[kept, element] = complex(echo.real * per_floor, echo.imag * per_floor)
                kept += 1
    return kept
