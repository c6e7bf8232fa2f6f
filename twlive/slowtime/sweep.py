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
        """Fading sums over the frames with motion. The half keeps a few frames from deciding."""

    def __call__(
        self, shown: Profiles, moving: Bools, elapsed_s: float, means: Integrator
    ) -> Profiles:
        waves, lags = shown.echoes.copy(), np.zeros((len(moving), _COLUMNS + 1), np.complex64)
        cosine = _correlate(
            *(waves, shown.noise, shown.live_count, moving, means.long, means.trusted_s),
            *(self._transmitter, lags),
        )
        kept = math.exp(-elapsed_s / _SEAMS_MEMORY_S)
        self._cosines, self._frames = kept * self._cosines + cosine, kept * self._frames + 1
        if cosine > _SEAMLESS and self._cosines > _USUALLY_SEAMLESS * self._frames:
            return shown
        _correct(waves, means.long, lags, self._transmitter, UP_DFT)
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
    lags: Complex2,
) -> float:
    """Takes whoever stands at a walker's range out of `waves`. Returns the cosine at the seams.

    `lags` gets the sums of the products of elements in one row and of one transmitter, by their
    distance. Lag 0 is the energy, and it stays 0 in a range bin that is left alone. The last
    column is how much of `still` was taken out.
    """
    within = between = np.complex128(0)
    for i in range(len(waves)):
        wave, least = waves[i], (live + _WORTH_SIGMAS * math.sqrt(live)) * noise[i] ** 2
        if moving[i] and trusted_s[i] > 0:
            lags[i, -1] = share = np.complex64(inner(wave, still[i]) * (1 / power_of(still[i])))
            for element in range(len(wave)):
                wave[element] -= share * still[i, element]
        if moving[i] and power_of(wave) > least:
            lags[i, 0] = power_of(wave)
            for lag in range(1, _COLUMNS):
                total = np.complex64(0)
                for row in range(_ROWS):
                    for left in range(row * _COLUMNS, (row + 1) * _COLUMNS - lag):
                        product = wave[left + lag] * wave[left].conjugate()
                        if transmitter[left] == transmitter[left + lag]:
                            total += product
                        elif lag == 1:
                            between += product
                lags[i, lag] = total
            within += lags[i, 1]
    step = between * within.conjugate()
    return step.real / (math.hypot(step.real, step.imag) + 1e-300)


@kernel
def _correct(
    waves: Complex2, still: Complex2, lags: Complex2, transmitter: Int1, dft: Float2
) -> None:
    """Aligns each range bin that moves, and puts back whoever stands there."""
    for i in range(len(waves)):
        if lags[i, 0].real > 0:
            _align(waves[i], _azimuth_step_rad(lags, i), transmitter, dft)
        if lags[i, -1] != 0:
            for element in range(waves.shape[1]):
                waves[i, element] += lags[i, -1] * still[i, element]


@inlined
def _azimuth_step_rad(lags: Complex2, middle: int) -> float:
    """Where the transmitters' beams, added in power over a body's depth, are strongest.

    The first lag gives the phase step from column to column, and one Newton step refines it.
    """
    step_rad, slope, curve = 0.0, 0.0, 1e-300
    for lag in range(1, _COLUMNS):
        re = im = 0.0
        for i in range(len(BODY)):
            re += BODY[i] * lags[middle - len(BODY) // 2 + i, lag].real
            im += BODY[i] * lags[middle - len(BODY) // 2 + i, lag].imag
        step_rad = math.atan2(im, re) if lag == 1 else step_rad
        slope += lag * (im * math.cos(lag * step_rad) - re * math.sin(lag * step_rad))
        curve += lag * lag * math.sqrt(re * re + im * im)
    return step_rad + slope / curve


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
