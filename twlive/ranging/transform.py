"""The first axis of the 3D FFT: each pair's tones to range bins (method.md, equation 2)."""

import math

import numpy as np

from twlive.ranging.fft import RowFft, transform_rows
from twlive.sensor.antennas import (
    ARRAY_CENTRE_M,
    INTERNAL_DELAY_S,
    LIGHT_M_S,
    MISSING,
    gives_directions,
    lattice_order,
    path_lengths_m,
)
from twlive.sensor.description import SensorDescription
from twlive.support.arrays import (
    BinsByElements,
    Bools,
    Complex1,
    Complex2,
    Complexes,
    Float3,
    Int1,
    PairsByTones,
    Reals,
)
from twlive.support.jit import kernel, scratch

COUPLING_M = 0.15
"""The direct path between the antennas fills the bins this near to either end of the record."""

_FITTED_FROM = 0.15
"""The taper is fitted where a Hann window is above this. Further out, noise may hide it."""
_MILDEST_WINDOW = 0.2


def range_window(reference: PairsByTones) -> Reals:
    """(tones,): what turns the taper that the sensor has applied into about a Hann window.

    The taper is read off tones that hold the coupling, as a power of the Hann window.
    """
    count = reference.shape[1]
    hann = np.sin(np.pi * np.arange(1, count + 1) / (count + 1)) ** 2
    level = np.sqrt((np.abs(reference.astype(complex)) ** 2).mean(axis=0))
    fitted = (hann > _FITTED_FROM) & (level > 0)
    taper = np.polyfit(np.log(hann[fitted]), np.log(level[fitted]), 1)[0] if fitted.sum() > 4 else 0
    return np.asarray(hann ** np.clip(1 - taper, _MILDEST_WINDOW, 1.0))


def bin_spacing_m(sensor: SensorDescription) -> float:
    """One range resolution, or nearly: the FFT's size is a power of two."""
    return sensor.unambiguous_range_m / (1 << round(math.log2(sensor.tones)))


class RangeTransform:
    """Tones to range bins by elements, as `Profiles` lays them out.

    `reference` is the empty room or any whole frame: it gives the taper and the units.
    `correction` is a calibration's.
    """

    def __init__(
        self,
        sensor: SensorDescription,
        reference: PairsByTones,
        correction: PairsByTones | None = None,
    ) -> None:
        count = round(sensor.unambiguous_range_m / bin_spacing_m(sensor))
        self.range_m = np.arange(count) * bin_spacing_m(sensor)
        # The record wraps round, and the coupling comes just before the internal delay is over.
        farthest_m = self.range_m[-1] - COUPLING_M - INTERNAL_DELAY_S * LIGHT_M_S / 2
        self.usable = (self.range_m >= COUPLING_M) & (self.range_m <= farthest_m)
        """(bins,): those that are clear of the coupling."""

        order = lattice_order(sensor.pairs)
        self.on_lattice = gives_directions(order != MISSING)
        if not self.on_lattice:
            order = np.array(sorted(range(len(sensor.pairs)), key=sensor.pairs.__getitem__))
        self.filled = order != MISSING
        """(elements,): those that have a pair."""
        self.order = np.where(self.filled, order, 0)
        """(elements,): the index of each one's pair."""
        self.pairs = [sensor.pairs[i] for i in self.order]

        weights: Complexes = np.exp(2j * np.pi * sensor.tone_hz * INTERNAL_DELAY_S)
        weights *= range_window(reference)
        weights = weights * (np.ones_like(reference) if correction is None else correction)
        # Dividing by the reference's level keeps float32 powers in range at any gain.
        weights /= np.abs(reference.astype(complex)).sum(axis=1).mean() or 1.0
        self.weights = np.ascontiguousarray(
            weights[self.order] * self.filled[:, None], np.complex64
        )
        """(elements, tones): the window, the internal delay and each pair's correction."""

        # Near the board a wavefront is curved. Each range bin is focused on the axis at its own
        # range.
        foci_m = ARRAY_CENTRE_M + np.outer(self.range_m, (0, 0, 1))
        extra_path_m = path_lengths_m(self.pairs, foci_m) - 2 * self.range_m[:, None]
        to_band_centre = np.arange(count)[:, None] * (sensor.tones - 1) / (2 * count)
        cycles = extra_path_m / sensor.wavelength_m - to_band_centre
        self.focus: BinsByElements = np.exp(2j * np.pi * cycles).astype(np.complex64)
        self._fft = RowFft(count, len(order), +1)

    def __call__(self, tones: PairsByTones) -> BinsByElements:
        fft, echoes = self._fft, np.empty(self.focus.shape, np.complex64)
        tables = self.order, self.weights, fft.block, fft.twiddles, fft.rows, self.focus
        _compress(np.ascontiguousarray(tones, np.complex64), *tables, echoes)
        return echoes

    def between(self, nearest_m: float, farthest_m: float) -> Bools:
        """(bins,): the usable ones within these ranges."""
        return np.asarray(self.usable & (self.range_m >= nearest_m) & (self.range_m <= farthest_m))


@kernel
def _compress(
    tones: Complex2,
    order: Int1,
    weights: Complex2,
    block: Float3,
    twiddles: Complex1,
    rows: Int1,
    turns: Complex2,
    echoes: Complex2,
) -> None:
    """Weigh the tones, transform them, and focus each range bin."""
    size = block.shape[1]
    weighed = scratch(2 * size, np.complex64)
    folded = weighed[size:]
    for element in range(len(order)):
        pair = tones[order[element]]
        for f in range(len(pair)):
            weighed[f] = pair[f] * weights[element, f]
        # Folding the tones past the FFT's size onto its start samples the same range profile.
        for f in range(len(pair) - size):
            weighed[f] += folded[f]
        for f in range(size):
            block[0, f, element], block[1, f, element] = weighed[f].real, weighed[f].imag
    transform_rows(block, twiddles)
    for i in range(len(rows)):
        real, imag = block[0, rows[i]], block[1, rows[i]]
        for element in range(len(real)):
            echoes[i, element] = (
                np.complex64(complex(real[element], imag[element])) * turns[i, element]
            )
