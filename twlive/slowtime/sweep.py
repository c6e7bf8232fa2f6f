"""Undoing a walker's motion during the sweep (method.md, equation 5).

The transmitters take turns. At 7 GHz someone walking at 1 m/s turns their echo's phase by 17° in
each millisecond, so each transmitter's pairs see it with a phase of their own, and the array reads
those steps as a direction. The receivers of one transmitter do listen together. So in a gate that
moves, the direction is taken from within each transmitter's elements, and each transmitter is then
turned into step with it. That needs neither the sweep's length nor its order, and a gate that
holds still keeps its whole aperture untouched.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twlive.ranging.profiles import Profiles, inner, move_toward
from twlive.sensor.antennas import LATTICE_SHAPE, Pair
from twlive.slowtime.motion import BODY
from twlive.stage import FrameClock
from twlive.support.arrays import Bools, Complexes, GateReals, GatesByElements, Ints, Reals
from twlive.support.jit import kernel

_ROWS, _COLUMNS = LATTICE_SHAPE
_BEAMS = 64
_STEPS_RAD = 2 * np.pi * (np.arange(_BEAMS) / _BEAMS - 0.5)
_UNTURN = np.exp(-1j * np.outer(np.arange(_ROWS), _STEPS_RAD)).astype(np.complex64)
"""(distance in elements, beams): what takes each beam's phase step out."""
_UNTURN_PLANES = np.ascontiguousarray([_UNTURN.real, _UNTURN.imag])


@dataclass(frozen=True)
class SweepSettings:
    worth_sigmas: float = 2.0
    """A gate with less energy than this over its noise has no wavefront to mend."""
    settle_s: float = 0.4
    most_per_frame: float = 0.25
    """What holds still in a gate is a mean this slow, so that a passing limb is not in it."""
    still_s: float = 4.0
    """For how long after a gate begins to move its earlier wavefront is taken to be still there."""


class SweepCorrector:
    def __init__(self, pairs: Sequence[Pair], settings: SweepSettings | None = None) -> None:
        """`pairs` are those of the lattice's elements."""
        self._settings = settings or SweepSettings()
        self._transmitter = np.unique([tx for tx, _ in pairs], return_inverse=True)[1]
        """(elements,): each one's transmitter, counted from 0."""
        self.reset()

    def reset(self) -> None:
        self._still: GatesByElements | None = None
        """Each gate's mean when it last held still, and `_still_ns` when that was."""
        self._clock = FrameClock()

    def process(self, profiles: Profiles, moving: Bools, is_in_step: bool) -> Profiles:
        if self._still is None:
            self._still = np.zeros_like(profiles.echoes)
            self._still_ns = np.zeros(len(moving), np.int64)
        settings, mono_ns = self._settings, profiles.mono_ns
        share = min(self._clock.tick(mono_ns) / settings.settle_s, settings.most_per_frame)
        _remember(profiles.echoes, moving, share, mono_ns, self._still, self._still_ns)
        if is_in_step or not np.count_nonzero(moving):
            return profiles
        live = profiles.live_count
        mended = _mend(
            profiles.echoes,
            profiles.noise,
            live + settings.worth_sigmas * live**0.5,
            moving,
            self._transmitter,
            self._still,
            self._still_ns,
            mono_ns - round(settings.still_s * 1e9),
        )
        return profiles._replace(echoes=mended)


@kernel
def _remember(
    echoes: GatesByElements,
    moving: Bools,
    share: float,
    mono_ns: int,
    still: GatesByElements,
    still_ns: Ints,
) -> None:
    for gate in range(len(echoes)):
        if not moving[gate]:
            still_ns[gate] = mono_ns
            move_toward(still[gate].view(np.float32), echoes[gate].view(np.float32), share)


@kernel
def _mend(
    echoes: GatesByElements,
    noise: GateReals,
    least_energy: float,
    moving: Bools,
    transmitter: Ints,
    still: GatesByElements,
    still_ns: Ints,
    oldest_ns: int,
) -> GatesByElements:
    """Someone who stands at a walker's range is taken out first, and put back untouched."""
    mended = echoes.copy()
    reach = len(BODY) // 2
    lags = np.zeros((len(echoes), _COLUMNS), np.complex64)
    shares, chosen = np.zeros(len(echoes), np.complex64), np.zeros_like(moving)
    for gate in range(len(echoes)):
        if moving[gate]:
            wave, least = mended[gate], least_energy * noise[gate] ** 2
            standing = inner(still[gate], still[gate]).real
            if still_ns[gate] > oldest_ns and standing > least:
                shares[gate] = inner(wave, still[gate]) / standing
                _add(wave, still[gate], -shares[gate])
            chosen[gate] = inner(wave, wave).real > least
            if chosen[gate]:
                _across_lags(wave, transmitter, lags[gate])
    pooled = np.empty(_COLUMNS, np.complex64)
    for gate in range(len(echoes)):
        if chosen[gate]:
            pooled[:] = 0
            for i in range(len(BODY)):
                for lag in range(_COLUMNS):
                    pooled[lag] += BODY[i] * lags[gate - reach + i, lag]
            _align(mended[gate], _across_step(pooled), transmitter)
        if moving[gate]:
            _add(mended[gate], still[gate], shares[gate])
    return mended


@kernel
def _add(wave: Complexes, other: Complexes, share: np.complex64) -> None:
    for element in range(len(wave)):
        wave[element] += share * other[element]


@kernel
def _across_lags(wave: Complexes, transmitter: Ints, lags: Complexes) -> None:
    """Sum the products of elements in one row and of one transmitter, by their distance."""
    for row in range(_ROWS):
        for left in range(row * _COLUMNS, (row + 1) * _COLUMNS):
            for right in range(left + 1, (row + 1) * _COLUMNS):
                if transmitter[left] == transmitter[right]:
                    lags[right - left] += wave[right] * wave[left].conjugate()


@kernel
def _across_step(lags: Complexes) -> float:
    """The phase step across at which the transmitters' beams, added in power, are strongest."""
    step = np.arctan2(lags[1].imag, lags[1].real)
    slope = curve = 0.0
    for lag in range(1, len(lags)):
        turned = lags[lag] * np.exp(-1j * lag * step)
        slope += lag * turned.imag
        curve += lag * lag * abs(turned)
    return float(step + slope / curve) if curve > 0 else 0.0


@kernel
def _align(wave: Complexes, across_rad: float, transmitter: Ints) -> None:
    """Give every transmitter's beam the same phase, at the elevation where they are strongest."""
    transmitters = transmitter.max() + 1
    rows = np.zeros((transmitters, _ROWS), np.complex64)
    for column in range(_COLUMNS):
        unturn = np.complex64(np.exp(-1j * column * across_rad))
        for row in range(_ROWS):
            element = row * _COLUMNS + column
            rows[transmitter[element], row] += wave[element] * unturn
    beams = np.zeros((transmitters, 2, _BEAMS), np.float32)
    strength: Reals = np.zeros(_BEAMS, np.float32)
    cos, sin = _UNTURN_PLANES[0], _UNTURN_PLANES[1]
    for tx in range(transmitters):
        for row in range(_ROWS):
            re, im = rows[tx, row].real, rows[tx, row].imag
            if re != 0 or im != 0:
                for beam in range(_BEAMS):
                    beams[tx, 0, beam] += re * cos[row, beam] - im * sin[row, beam]
                    beams[tx, 1, beam] += re * sin[row, beam] + im * cos[row, beam]
        for beam in range(_BEAMS):
            strength[beam] += np.sqrt(beams[tx, 0, beam] ** 2 + beams[tx, 1, beam] ** 2)
    best = strength.argmax()
    turns = np.ones(transmitters, np.complex64)
    for tx in range(transmitters):
        own = complex(beams[tx, 0, best], beams[tx, 1, best])
        if own != 0:
            turns[tx] = own.conjugate() / abs(own)
    for element in range(len(wave)):
        wave[element] *= turns[transmitter[element]]
