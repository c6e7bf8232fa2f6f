"""Undoing a walker's motion during the sweep (method.md, equation 5).

The transmitters take turns. At 7 GHz someone walking at 1 m/s turns their echo's phase by 17° in
each millisecond, so each transmitter's pairs see it with a phase of their own, and the array reads
those steps as a direction. The receivers of one transmitter do listen together. So in a range bin
that moves, the direction is taken from within each transmitter's elements, and each transmitter is
then turned into step with it. That needs neither the sweep's length nor its order, and a range bin
that holds still keeps its whole aperture untouched.

The SDK does not say that they take turns. If walkers show no step in phase at the seams between the
transmitters' elements, the sweep is short or all pairs listen at once, and nothing is corrected.
"""

import math
from collections.abc import Sequence

import numpy as np

from twlive.ranging.profiles import Profiles, inner, power_of
from twlive.sensor.antennas import LATTICE_SHAPE, Pair
from twlive.sensor.steering import BEAMS, UP, UP_DFT, fine_elevation, form_column_beams, strongest
from twlive.slowtime.change import BODY
from twlive.slowtime.integration import Integrator
from twlive.support.arrays import Bool1, Bools, Complex1, Complex2, Float1, Float2, Int1
from twlive.support.jit import inlined, kernel, scratch

_WORTH_SIGMAS = 2.0
"""A range bin with less energy than this over its noise has no wavefront to correct."""
_SEAMLESS, _USUALLY_SEAMLESS = 0.85, 0.95
"""Above these cosines of the step at the seams, in a frame and on average, it moves a walker less
than correcting it does. Someone who crosses the beam shows no step under any sweep."""
_SEAMS_MEMORY_S = 20.0

_ROWS, _COLUMNS = LATTICE_SHAPE


class SweepCorrector:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._transmitter = np.unique([tx for tx, _ in pairs], return_inverse=True)[1]
        """(elements,): each one's transmitter, counted from 0."""
        self._cosines, self._frames = 0.0, 0.5
        """Fading sums over the frames with motion. They start with half a frame of cosine 0, so
        that it takes ten seamless frames to stop correcting."""

    def __call__(
        self, shown: Profiles, moving: Bools, elapsed_s: float, means: Integrator
    ) -> Profiles:
        waves, parts = shown.echoes.copy(), np.zeros((2, len(moving)), np.complex64)
        cosine = _correlate(
            waves,
            shown.noise,
            shown.live_count,
            moving,
            means.long,
            means.trusted_s,
            self._transmitter,
            parts,
        )
        kept = math.exp(-elapsed_s / _SEAMS_MEMORY_S)
        self._cosines, self._frames = kept * self._cosines + cosine, kept * self._frames + 1
        if cosine > _SEAMLESS and self._cosines > _USUALLY_SEAMLESS * self._frames:
            return shown
        _correct(waves, means.long, parts, self._transmitter, UP_DFT)
        return Profiles(waves, *shown[1:])


@kernel
def _correlate(
    waves: Complex2,
    noise: Float1,
    live: int,
    moving: Bool1,
    still: Complex2,
    trusted_s: Float1,
    transmitter: Int1,
    parts: Complex2,
) -> float:
    """Takes whoever stands at a walker's range out of `waves`. Returns the cosine at the seams.

    The first row of `parts` gets how much of `still` was taken out. The second gets the products of
    one transmitter's neighbours in a row, summed, and stays 0 in a range bin that is left alone.
    """
    shares, steps = parts[0], parts[1]
    within = between = np.complex128(0)
    for i in range(len(waves)):
        wave, least = waves[i], (live + _WORTH_SIGMAS * math.sqrt(live)) * noise[i] ** 2
        if moving[i] and trusted_s[i] > 0:
            shares[i] = inner(wave, still[i]) * (1 / power_of(still[i]))
            for element in range(len(wave)):
                wave[element] -= shares[i] * still[i, element]
        if moving[i] and power_of(wave) > least:
            for row in range(_ROWS):
                for right in range(row * _COLUMNS + 1, (row + 1) * _COLUMNS):
                    product = wave[right] * wave[right - 1].conjugate()
                    if transmitter[right] == transmitter[right - 1]:
                        steps[i] += product
                    else:
                        between += product
            within += steps[i]
    step = between * within.conjugate()
    return step.real / (math.hypot(step.real, step.imag) + 1e-300)


@kernel
def _correct(
    waves: Complex2, still: Complex2, parts: Complex2, transmitter: Int1, dft: Float2
) -> None:
    """Aligns each range bin that moves, and puts back whoever stands there."""
    shares, steps = parts[0], parts[1]
    for i in range(len(waves)):
        if steps[i] != 0:
            step = np.complex64(0)  # from column to column, pooled over a body's depth
            for near in range(len(BODY)):
                step += BODY[near] * steps[i - len(BODY) // 2 + near]
            _align(waves[i], math.atan2(step.imag, step.real), transmitter, dft)
        if shares[i] != 0:
            for element in range(waves.shape[1]):
                waves[i, element] += shares[i] * still[i, element]


@inlined
def _align(wave: Complex1, step_rad: float, transmitter: Int1, dft: Float2) -> None:
    """Give every transmitter's beam the same phase, at the elevation where they are strongest.

    Steered to the azimuth, each transmitter's elements add up to one column of `rows`.
    """
    count, turn = 0, np.complex64(1)
    for element in range(len(wave)):
        count = max(count, transmitter[element] + 1)
    rows, beams = scratch(_ROWS * count, np.complex64), scratch((count + 1, 2 * BEAMS), np.float32)
    for column in range(_COLUMNS):
        for row in range(_ROWS):
            element = row * _COLUMNS + column
            rows[row * count + transmitter[element]] += wave[element] * turn
        turn *= np.complex64(complex(math.cos(step_rad), -math.sin(step_rad)))
    form_column_beams(rows, dft, beams)
    power = beams[count, :BEAMS]
    up = UP[fine_elevation(power, strongest(power))]
    for tx in range(count):
        total = np.complex64(0)
        for row in range(_ROWS):
            total += rows[row * count + tx].conjugate() * up[row]
        size = math.sqrt(total.real**2 + total.imag**2)
        rows[tx] = total * (1 / size) if size > 0 else np.complex128(1)
    for element in range(len(wave)):
        wave[element] *= rows[transmitter[element]]
