"""Fitting the pairs to an echo that comes from a direction which nobody has measured.

In one range bin of one frame, a walker's echo is nearly one plane wave. Element e should hold

    a · g[e] · exp(jk (u x[e] + v y[e])) · exp(-2jk s t[e])

where a is the echo's strength, (u, v) are its direction cosines, k is the wavenumber, s is the
walker's speed away from the sensor and t[e] is when e's transmitter has its turn in the sweep.
The last factor is the same for all of a transmitter's receivers, so g is first fitted within each
transmitter, and the transmitters are then joined.

Adding the same angle to every direction, and taking it out of g, changes nothing here. That tilt
is left for the known spot to settle.
"""

from itertools import combinations

import numpy as np

from twlive.sensor.antennas import PITCH_M, Pair, pair_positions_m
from twlive.sensor.mounting import Mounting
from twlive.support.arrays import Complexes, Ints, Reals

_STEPS = 32
"""Directions searched along each axis: a sixth of the beam's width apart."""
_ROUNDS = 6
"""Of directions from gains and gains from directions. The fourth hardly changes them."""
_TURNS_S = np.linspace(-0.15, 0.15, 601)
"""From one transmitter's turn to another's, which is within a frame even at 7 frames a second."""


class Aperture:
    """The virtual array, with x and y as they lie in the room."""

    def __init__(self, pairs: list[Pair], wavelength_m: float, mounting: Mounting) -> None:
        self.wavenumber = 2 * np.pi / wavelength_m
        places_m = (pair_positions_m(pairs).sum(axis=1) @ mounting.board_to_room.T)[:, :2]
        self.places_m = places_m - places_m.mean(axis=0)
        transmitters = np.array([tx for tx, _ in pairs])
        self.groups: list[Ints] = [
            np.flatnonzero(transmitters == tx) for tx in np.unique(transmitters)
        ]
        """The elements of each transmitter."""
        # Beyond this span the directions repeat. While the tilt is unknown, any of them may occur.
        self.span = wavelength_m / PITCH_M
        axis = self.span * (np.arange(_STEPS) / _STEPS - 0.5)
        self._grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
        self._beams = self.wave(self._grid).conj().T

    def wave(self, directions: Reals) -> Complexes:
        """(..., elements): the plane wave from each of (..., 2) direction cosines."""
        return np.asarray(np.exp(1j * self.wavenumber * directions @ self.places_m.T), np.complex64)

    def directions(self, snapshots: Complexes) -> Reals:
        """(n, 2) for (n, elements). Adding the transmitters' powers ignores their phases."""
        power = sum(
            np.abs(snapshots[:, group] @ self._beams[group]) ** 2 / len(group)
            for group in self.groups
        )
        return np.asarray(self._grid[np.argmax(power, axis=1)])

    def coherence(self, snapshots: Complexes) -> Reals:
        """(n,): the share of each snapshot's energy that one plane wave explains."""
        peak = np.abs(snapshots @ self._beams).max(axis=1) ** 2
        return np.asarray(peak / (np.abs(snapshots) ** 2).sum(axis=1) / snapshots.shape[1])


def fit_delays(power: Reals) -> Reals:
    """(elements,): how many range bins late each one's echoes are, against the median element's.

    `power` is (frames, range bins, elements). All elements see the same walker at the same range,
    so each one's profiles are cross-correlated with those of all together.
    """
    spectra = np.fft.rfft(power / power.sum(axis=(1, 2), keepdims=True), axis=1)
    others = spectra.sum(axis=2, keepdims=True) - spectra
    cross = (spectra * others.conj()).sum(axis=0)
    fine = 32
    lags = np.fft.fftfreq(fine * power.shape[1], 1 / power.shape[1])
    late = lags[np.fft.irfft(cross, len(lags), axis=0).argmax(axis=0)]
    return np.asarray(late - np.median(late))


def fit_receivers(aperture: Aperture, snapshots: Complexes) -> Complexes:
    """(elements,): unit phasors for g, each transmitter's with an arbitrary phase of its own."""
    phasors = np.zeros(snapshots.shape[1], np.complex64)
    # One transmitter goes first. Alone, each would settle on a tilt of its own.
    first = max(aperture.groups, key=len)
    phasors[first] = _shared_phasors(snapshots[:, first])
    for _ in range(_ROUNDS):
        steered = snapshots * aperture.wave(aperture.directions(snapshots * phasors.conj())).conj()
        for group in aperture.groups:
            phasors[group] = _shared_phasors(steered[:, group])
    return phasors


def fit_transmitters(
    aperture: Aperture, snapshots: Complexes, speed_m_s: Reals, weights: Reals
) -> tuple[Complexes, Reals]:
    """(elements,) each: the phase of its transmitter, and the time of that one's turn.

    The receivers must have been corrected. The phase between two transmitters is then a straight
    line against the walker's speed, whose slope is the time between their turns and whose value at
    rest is the board's own.
    """
    steered = snapshots * aperture.wave(aperture.directions(snapshots)).conj()
    beams = [steered[:, group].mean(axis=1) for group in aperture.groups]
    unwind = np.exp(2j * aperture.wavenumber * np.outer(_TURNS_S, speed_m_s))
    links = np.zeros((len(beams), len(beams)), complex)
    apart_s = np.zeros(links.shape)
    for a, b in combinations(range(len(beams)), 2):
        at_rest = unwind @ (weights * beams[a] * beams[b].conj())
        best = np.abs(at_rest).argmax()
        links[a, b], apart_s[a, b] = at_rest[best], _TURNS_S[best]
    links, apart_s = links + links.conj().T, apart_s - apart_s.T
    # A link's phase has a variance that goes as its magnitude to the power of -2.
    trust = np.abs(links) ** 2
    phases = np.angle(np.linalg.eigh(links * np.abs(links)).eigenvectors[:, -1])
    turns_s = np.linalg.lstsq(np.diag(trust.sum(axis=1)) - trust, (trust * apart_s).sum(axis=1))[0]

    phasors, turn_s = np.ones(snapshots.shape[1], np.complex64), np.zeros(snapshots.shape[1])
    for group, phase, when_s in zip(aperture.groups, phases, turns_s, strict=True):
        phasors[group], turn_s[group] = np.exp(1j * phase), when_s
    return phasors, turn_s


def _shared_phasors(snapshots: Complexes) -> Complexes:
    """The phases of the best rank-one fit to (n, elements)."""
    covariance = snapshots.T @ snapshots.conj()
    return np.asarray(np.exp(1j * np.angle(np.linalg.eigh(covariance).eigenvectors[:, -1])))
