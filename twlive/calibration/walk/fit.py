"""From the frames of a walk to a correction, and whether it is worth keeping."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.calibration.reflector import MAX_BOOST
from twlive.calibration.state import Calibration
from twlive.calibration.walk.spot import (
    StandingSpot,
    excess_range_m,
    find_stand,
    tilt_across,
    tilt_upward,
)
from twlive.calibration.walk.walker import Sightings, find_walker, noise_of
from twlive.calibration.walk.wavefront import Aperture, fit_delays, fit_receivers, fit_transmitters
from twlive.errors import UserError
from twlive.ranging.background import fit_background
from twlive.ranging.profiles import FLUTTER
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import LIGHT_M_S
from twlive.sensor.description import SensorDescription
from twlive.sensor.mounting import Mounting
from twlive.support.arrays import Complexes, PairsByTones, Reals

MIN_WALK_S = 15.0
MIN_RATE_HZ = 2.0
MIN_GAIN = 1.06
"""In held-out coherence. Through a wall that is too far off to be fixed, it stayed under this."""

_SEARCHED_M = (0.4, 6.5)
_STRETCH_S = 3.0
"""The walk is cut into stretches this long, and every other one is held out in turn."""
_MOST_STRETCHES = 0.8
"""The share of the held-out stretches that must gain."""
_WALKING_M = 0.25
"""Someone whose range varies by less than this, between its deciles, has not walked about."""
_STAND_WEIGHT = 0.2
"""The stand's weight in the transmitters' phases, against the walk's. Its speed is exact."""


@dataclass(frozen=True)
class WalkFit:
    correction: PairsByTones
    """What to use from now on: the one that was in force, unless `is_better`."""
    is_better: bool
    coherence_before: float
    """The share of the echo's energy that one plane wave explains: about 0.13 by chance."""
    coherence: float
    """The same once corrected, each stretch of the walk by a fit to other stretches."""
    walked_s: float


class _Board(NamedTuple):
    """What has been fitted, for each element that the walk has."""

    delay_s: Reals
    gain: Complexes
    turn_s: Reals


def check_sensor(sensor: SensorDescription, calibration: Calibration) -> None:
    """Refuse what no walk can fix."""
    if not RangeTransform(sensor, calibration.required_background()).on_lattice:
        raise UserError(
            "these antenna pairs give no directions, so a walk has nothing to fix. "
            "Capture every pair that GetAntennaPairs lists."
        )


def fit_walk(
    sensor: SensorDescription,
    calibration: Calibration,
    mounting: Mounting,
    spot: StandingSpot,
    tones: Complexes,
    time_s: Reals,
) -> WalkFit:
    """`tones` is (frames, pairs, tones) as the sensor gave them, and `calibration` is in force."""
    check_sensor(sensor, calibration)
    _check_length(time_s)
    walk = _Walk(sensor, calibration, mounting, tones, time_s)
    walker = walk.walker
    _check_walker(walker, time_s)

    stretch = (walker.time_s // _STRETCH_S).astype(int)
    before, after = np.zeros((2, len(stretch)))
    for held_out in (stretch % 2 == 0, stretch % 2 == 1):
        board = walk.fit(walker[~held_out])
        as_it_is = _Board(0 * board.delay_s, np.ones_like(board.gain), board.turn_s)
        before[held_out] = walk.coherence(walker[held_out], as_it_is)
        after[held_out] = walk.coherence(walker[held_out], board)
    gains = np.bincount(stretch, after - before)[np.unique(stretch)]
    is_better = bool(
        after.mean() > MIN_GAIN * before.mean() and (gains > 0).mean() >= _MOST_STRETCHES
    )

    correction = walk.in_force
    if is_better:
        correction = walk.correction(walk.aimed(spot))
    walked_s = len(stretch) * float(np.median(np.diff(time_s)))
    return WalkFit(correction, is_better, float(before.mean()), float(after.mean()), walked_s)


class _Walk:
    """The frames without the room, as the elements see them under any correction."""

    def __init__(
        self,
        sensor: SensorDescription,
        calibration: Calibration,
        mounting: Mounting,
        tones: Complexes,
        time_s: Reals,
    ) -> None:
        self._sensor = sensor
        self._background = calibration.required_background()
        self.in_force: PairsByTones = np.ones_like(self._background, np.complex64)
        if calibration.correction is not None:
            self.in_force *= calibration.correction
        self._residuals = np.stack([fit_background(x, self._background).residual for x in tones])
        # A walker's echo averages away, and whatever has been moved since the background does not.
        self._residuals -= self._residuals[len(tones) // 2 :].mean(axis=0)

        transform = RangeTransform(sensor, self._background, self.in_force)
        echoes = np.stack([transform(frame) for frame in self._residuals])
        noise = noise_of(echoes)
        self._elements = np.flatnonzero(noise > 0)
        self._rows, self._noise = transform.order[self._elements], noise[self._elements]
        pairs = [sensor.pairs[row] for row in self._rows]
        self._aperture = Aperture(pairs, sensor.wavelength_m, mounting)
        range_m = transform.range_m
        self._bins = transform.usable & (range_m > _SEARCHED_M[0]) & (range_m < _SEARCHED_M[1])
        self._range_m, self._time_s = range_m[self._bins], time_s
        self._bin_s = 2 * range_m[1] / LIGHT_M_S
        self._as_measured = echoes[:, self._bins][..., self._elements] / self._noise
        room = transform(self._background)[self._bins][:, self._elements] / self._noise
        self._drifting = FLUTTER**2 * (np.abs(room) ** 2).mean(axis=1)
        self.walker = find_walker(self._as_measured, time_s, self._range_m)

    def fit(self, walker: Sightings, standing: int = 0) -> _Board:
        """The board, but for its tilt. The first `standing` rows are of the stand."""
        delay_s = np.zeros(len(self._rows))
        for _ in range(3):  # the elements' joint profile sharpens as they come into line
            delay_s += self._bin_s * fit_delays(np.abs(self._echoes(walker, delay_s)) ** 2)
        body = self._body(walker, delay_s)
        share = 1 / (np.abs(body) ** 2).sum(axis=(1, 2))  # near and far weigh alike
        power = np.maximum(share @ (np.abs(body) ** 2 - 1).sum(axis=1), 0) * self._noise**2
        size = np.sqrt(power / np.median(power))

        snapshots = (body * np.sqrt(share, dtype=np.float32)[:, None, None])[:, 1:-1]
        weights = np.ones(len(body))
        weights[:standing] = _STAND_WEIGHT * len(body) / max(standing, 1)
        bins = snapshots.shape[1]
        snapshots = snapshots.reshape(-1, len(self._rows))
        receivers = fit_receivers(self._aperture, snapshots)
        transmitters, turn_s = fit_transmitters(
            self._aperture,
            snapshots * receivers.conj(),
            walker.speed_m_s.repeat(bins),
            weights.repeat(bins),
        )
        return _Board(delay_s, np.maximum(size, 1 / MAX_BOOST) * receivers * transmitters, turn_s)

    def aimed(self, spot: StandingSpot) -> _Board:
        """The fit to the whole walk, tilted so that the stand is on the spot."""
        stand = find_stand(spot, self._as_measured, self._time_s, self._range_m, self._drifting)
        walker = self.walker.with_stand(stand)
        board = self.fit(walker, standing=len(stand.frame))
        across = tilt_across(spot, self._aperture, self._corrected(stand, board))
        upward = tilt_upward(spot, self._aperture, walker, self._corrected(walker, board))
        gain = board.gain * self._aperture.wave(np.array([across, upward]))
        late_s = 2 * excess_range_m(spot, stand) / LIGHT_M_S
        return _Board(board.delay_s + late_s, gain, board.turn_s)

    def coherence(self, walker: Sightings, board: _Board) -> Reals:
        """(rows,), in the body's strongest bin, with the motion during the sweep taken out."""
        moved_m = np.outer(walker.speed_m_s, board.turn_s)
        unwind = np.exp(2j * self._aperture.wavenumber * moved_m).astype(np.complex64)
        return self._aperture.coherence(self._corrected(walker, board)[:, 2] * unwind)

    def correction(self, board: _Board) -> PairsByTones:
        correction = self._advanced(board.delay_s)
        correction[self._rows] /= board.gain[:, None]
        return np.asarray(correction / np.maximum(np.abs(correction) / MAX_BOOST, 1))

    def _advanced(self, delay_s: Reals) -> PairsByTones:
        detuning_hz = self._sensor.tone_hz - self._sensor.tone_hz.mean()
        correction = self.in_force.copy()
        correction[self._rows] *= np.exp(2j * np.pi * np.outer(delay_s, detuning_hz))
        return correction

    def _echoes(self, walker: Sightings, delay_s: Reals) -> Complexes:
        """(rows, range bins, elements), in multiples of each element's noise."""
        transform = RangeTransform(self._sensor, self._background, self._advanced(delay_s))
        echoes = np.stack([transform(self._residuals[i])[self._bins] for i in walker.frame])
        return np.asarray(echoes[..., self._elements] / self._noise)

    def _body(self, walker: Sightings, delay_s: Reals) -> Complexes:
        """(rows, 5, elements)"""
        return np.take_along_axis(self._echoes(walker, delay_s), walker.bins[..., None], axis=1)

    def _corrected(self, walker: Sightings, board: _Board) -> Complexes:
        """The same in phase. Each element keeps the weight that its noise gives it."""
        undo = np.exp(-1j * np.angle(board.gain)).astype(np.complex64)
        return np.asarray(self._body(walker, board.delay_s) * undo)


def _check_length(time_s: Reals) -> None:
    span_s = time_s[-1] - time_s[0]
    if span_s < MIN_WALK_S:
        raise UserError(
            f"the walk lasts {span_s:.0f} s, and {MIN_WALK_S:.0f} s or more are needed. "
            "Stand on the spot for 3 s, then walk about for a minute."
        )
    if (rate_hz := 1 / np.median(np.diff(time_s))) < MIN_RATE_HZ:
        raise UserError(
            f"{rate_hz:.1f} frames a second cannot follow a walker. "
            f"Raise the rate to {MIN_RATE_HZ:.0f} or more for the walk."
        )


def _check_walker(walker: Sightings, time_s: Reals) -> None:
    seen_s = len(walker.frame) * np.median(np.diff(time_s))
    if seen_s < 2 * MIN_WALK_S / 3 or np.ptp(np.quantile(walker.range_m, (0.1, 0.9))) < _WALKING_M:
        raise UserError(
            "no one was seen walking about for long enough, so the calibration is unchanged. "
            "Walk to and fro and from side to side, 1 to 3 m from the sensor, for the whole minute."
        )
