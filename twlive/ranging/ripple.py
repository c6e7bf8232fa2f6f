"""Noticing a ripple that the sensor has gained since its background was recorded.

A reflection inside the receiver or its cable adds a late, faint copy of everything. The copy of the
coupling looks like an echo at half a metre or so. But it has the coupling's own pattern across the
pairs, which nothing in the room has. The thresholds then allow for a copy of all the clutter.
"""

import numpy as np

from twlive.ranging.clutter import Clutter
from twlive.ranging.profiles import bin_energy, inner, power_of
from twlive.support.arrays import BinReals, BinsByElements, Complex1, Complex2, Float1
from twlive.support.jit import kernel

_FARTHEST_M = 1.5
"""10 ns, which is longer than any path on the board."""
_FEWEST_ELEMENTS = 20
_ALIKE = 0.8
"""In a copy, this share of a range bin's energy has the coupling's pattern."""
_SMOOTHEST = 0.7
"""If more of that pattern is a plane wave, an echo could pass for a copy, so none is looked for."""
_IN_FRAME, _IN_MEAN, _MEAN_FRAMES = 25.0, 4.0, 40
"""The energy over one element's noise from which a copy counts, in a frame and in a mean."""
_MARGIN = 2.0
"""On the copy's amplitude, since its delay is known only to a range bin."""


class RippleMeter:
    def __init__(self, clutter: Clutter) -> None:
        transform, self._coupling_bin = clutter.transform, bin_energy(clutter.echoes[:4]).argmax()
        pattern = (clutter.echoes / transform.focus)[self._coupling_bin]
        size = float(np.linalg.norm(pattern)) or 1.0
        smoothness = len(pattern) * (clutter.strongest_beam[self._coupling_bin] / size) ** 2
        is_distinct = smoothness < _SMOOTHEST and transform.filled.sum() >= _FEWEST_ELEMENTS
        near = transform.focus[(transform.range_m <= _FARTHEST_M) & is_distinct]
        self._patterns = (near * pattern / size).astype(np.complex64)
        self._patterns[: self._coupling_bin + 3] = 0  # The background's fit leaves nothing here.
        beam = clutter.strongest_beam * (_MARGIN / size)
        self._copy = np.max([np.roll(beam, bins) for bins in (-1, 0, 1)], axis=0)
        along = np.abs(np.vecdot(self._patterns, clutter.echoes[: len(near)]))
        self._drift_gains = along / (clutter.strongest_beam[: len(near)] + np.float32(1e-30))
        """From the clutter's residue in a beam to its residue in the pattern."""
        self._means, self._frames = np.zeros(len(near), np.complex64), 0

    def __call__(
        self, echoes: BinsByElements, floor: float, residue: BinReals
    ) -> tuple[int, BinReals]:
        """The range bin of the coupling's copy, or 0, and `residue` with the whole copy added."""
        self._frames = min(self._frames + 1, _MEAN_FRAMES)
        at, energy = _find_copy(
            echoes, floor, residue, self._drift_gains, self._patterns, self._means, self._frames
        )
        if at:
            residue = residue + energy**0.5 * np.roll(self._copy, at - self._coupling_bin)
        return at, residue


@kernel
def _find_copy(
    echoes: Complex2,
    floor: float,
    residue: Float1,
    drift_gains: Float1,
    patterns: Complex2,
    means: Complex1,
    frames: int,
) -> tuple[int, float]:
    """The range bin and the energy of the strongest. It must be more than drift leaves."""
    best, most, elements = 0, 0.0, echoes.shape[1]
    for i in range(len(patterns)):
        along = inner(echoes[i], patterns[i])
        copy = np.float64(along.real**2 + along.imag**2)
        # Three deviations more than noise has are left out of the range bin's energy.
        if copy > _ALIKE * (power_of(echoes[i]) - (elements + 3 * elements**0.5) * floor**2):
            means[i] += (along - means[i]) * (1 / frames)
        else:
            copy = np.float64(0)
        mean = means[i].real ** 2 + means[i].imag ** 2
        drifted = (drift_gains[i] * residue[i]) ** 2
        is_in_mean = mean > (_IN_MEAN + _IN_FRAME / frames) * floor**2 + drifted
        if (is_in_mean or copy > _IN_FRAME * floor**2 + drifted) and max(copy, mean) > most:
            best, most = i, max(copy, mean)
    return best, most
