"""Undoing a walker's motion during the sweep (method.md, equation 5).

The transmitters take turns. At 7 GHz someone walking at 1 m/s turns their echo's phase by 17° in
each millisecond, so each transmitter's pairs see it with a phase of their own, and the array reads
those steps as a direction. The receivers of one transmitter do listen together. So in a range bin
that moves, the direction is taken from within each transmitter's elements, and each transmitter is
then turned into step with it. That needs neither the sweep's length nor its order, and a range bin
that holds still keeps its whole aperture untouched.
"""

import math

import numpy as np

from twlive.ranging.profiles import inner, power_of
from twlive.sensor.antennas import LATTICE_SHAPE
from twlive.slowtime.motion import BODY
from twlive.stage import Record, Stage
from twlive.support.arrays import Bool1, Complex2, Complexes, Float1, Float3, Int1
from twlive.support.jit import inlined, kernel

_WORTH_SIGMAS = 2.0
"""A range bin with less energy than this over its noise has no wavefront to correct."""
_SETTLE_S, _MOST_PER_FRAME = 0.4, 0.25
"""What holds still in a range bin is a mean this slow, so that a passing limb is not in it."""
_STILL_S = 4.0
"""For how long after a range bin begins to move its earlier wavefront is taken to be there."""

_ROWS, _COLUMNS = LATTICE_SHAPE
_BEAMS = 64
_STEPS_RAD = np.outer(np.arange(_ROWS), 2 * np.pi * (np.arange(_BEAMS) / _BEAMS - 0.5))
_COS, _SIN = np.cos(_STEPS_RAD).astype(np.float32), -np.sin(_STEPS_RAD).astype(np.float32)
"""(rows, beams): what takes each elevation's phase step out."""


class SweepCorrector(Stage):
    def prepare(self) -> None:
        transmitters = [tx for tx, _ in self.transform.pairs]
        self._transmitter = np.unique(transmitters, return_inverse=True)[1]
        """(elements,): each one's transmitter, counted from 0."""
        self._beams = np.empty((len(set(transmitters)), 3, _BEAMS), np.float32)
        """Each transmitter's real part, imaginary part and magnitude at each elevation."""

    def reset(self) -> None:
        self._still = np.zeros(self.transform.focus.shape, np.complex64)
        """Each range bin's mean when it last held still, and `_moved_s` how long ago that was."""
        self._moved_s = np.zeros(len(self._still), np.float32)

    def process(self, record: Record) -> None:
        if not self.transform.on_lattice:
            return
        shown, moving, elapsed_s = record.shown, record.moving, record.elapsed_s
        _remember(shown.echoes, moving, elapsed_s, self._still, self._moved_s)
        if record.is_in_step or not record.has_motion:
            return
        corrected, lags = shown.echoes.copy(), np.zeros((len(moving), _COLUMNS + 1), np.complex64)
        _correct(
            *(corrected, shown.noise, shown.live_count, moving, self._still, self._moved_s),
            *(self._transmitter, lags, self._beams),
        )
        record.shown = shown._replace(echoes=corrected)


@kernel
def _remember(
    echoes: Complex2, moving: Bool1, elapsed_s: float, still: Complex2, moved_s: Float1
) -> None:
    share = np.float32(min(elapsed_s / _SETTLE_S, _MOST_PER_FRAME))
    for i in range(len(echoes)):
        moved_s[i] = moved_s[i] + elapsed_s if moving[i] else 0
        if not moving[i]:
            for element in range(echoes.shape[1]):
                still[i, element] += share * (echoes[i, element] - still[i, element])


@kernel
def _correct(
    waves: Complex2,
    noise: Float1,
    live: int,
    moving: Bool1,
    still: Complex2,
    moved_s: Float1,
    transmitter: Int1,
    lags: Complex2,
    beams: Float3,
) -> None:
    """Someone who stands at a walker's range is taken out first, and put back untouched.

    `lags` gets the sums of the products of elements in one row and of one transmitter, by their
    distance. Lag 0 is the energy, and it stays 0 in a range bin that is left alone. The last
    column is how much of the earlier wavefront was taken out.
    """
    for i in range(len(waves)):
        if moving[i]:
            least = (live + _WORTH_SIGMAS * math.sqrt(live)) * noise[i] ** 2
            wave, standing = waves[i], power_of(still[i])
            if moved_s[i] < _STILL_S and standing > least:
                lags[i, -1] = inner(wave, still[i]) * (1 / standing)
                for element in range(len(wave)):
                    wave[element] -= lags[i, -1] * still[i, element]
            energy = power_of(wave)
            if energy > least:
                lags[i, 0] = energy
                for left in range(len(wave)):
                    for right in range(left + 1, left - left % _COLUMNS + _COLUMNS):
                        if transmitter[left] == transmitter[right]:
                            lags[i, right - left] += wave[right] * wave[left].conjugate()
    for i in range(len(waves)):
        if lags[i, 0].real > 0:
            _align(waves[i], _azimuth_step_rad(lags, i), transmitter, beams)
        if moving[i]:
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
def _align(wave: Complexes, step_rad: float, transmitter: Int1, beams: Float3) -> None:
    """Give every transmitter's beam the same phase, at the elevation where they are strongest."""
    for tx in range(len(beams)):
        for beam in range(_BEAMS):
            beams[tx, 0, beam] = beams[tx, 1, beam] = 0
    unturn = np.complex64(complex(math.cos(step_rad), -math.sin(step_rad)))
    for row in range(_ROWS):
        turn, total = np.complex64(1), np.complex64(0)
        for element in range(row * _COLUMNS, (row + 1) * _COLUMNS):
            tx = transmitter[element]
            total += wave[element] * turn
            turn *= unturn
            if element % _COLUMNS == _COLUMNS - 1 or transmitter[element + 1] != tx:
                for beam in range(_BEAMS):
                    beams[tx, 0, beam] += (
                        total.real * _COS[row, beam] - total.imag * _SIN[row, beam]
                    )
                    beams[tx, 1, beam] += (
                        total.real * _SIN[row, beam] + total.imag * _COS[row, beam]
                    )
                total = np.complex64(0)
    for tx in range(len(beams)):
        for beam in range(_BEAMS):
            beams[tx, 2, beam] = math.sqrt(beams[tx, 0, beam] ** 2 + beams[tx, 1, beam] ** 2)
    best, most = np.int64(0), np.float32(0)
    for beam in range(_BEAMS):
        strength = np.float32(0)
        for tx in range(len(beams)):
            strength += beams[tx, 2, beam]
        if strength > most:
            best, most = np.int64(beam), strength
    for element in range(len(wave)):
        tx = transmitter[element]
        size = beams[tx, 2, best]
        if size > 0:
            wave[element] *= complex(beams[tx, 0, best] / size, -beams[tx, 1, best] / size)
