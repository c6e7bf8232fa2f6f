"""The detector's beams: a coarse fan over azimuth and elevation, for every range bin."""

import numpy as np

from twlive.room.plan import USUAL_HEIGHT_M, SensorPose
from twlive.support.arrays import Complexes, Reals

ACROSS = np.linspace(-0.825, 0.825, 12)
UP = np.linspace(-0.77, 0.77, 8)
"""The beams' direction cosines along x and y."""
ACROSS_STEP = float(ACROSS[1] - ACROSS[0])
BIN_M = 0.0937
RANGE_M = BIN_M * np.r_[4:52, 53:85:2]
"""The detector's range bins are a Walabot's, from 0.37 to 7.8 m. Beyond 4.8 m it has every second
one, which saves a fifth of its work. Another radar's nearest bins stand in."""
CELLS_M = RANGE_M.reshape(-1, 2).mean(axis=1)
"""The network takes the range bins in twos."""
_HEIGHTS_M = np.array([0.1, 0.6, 1.1, 1.6])
"""Above the floor: someone on it, in bed, seated and standing."""


class Beams:
    """Beams are (elevations, azimuths, ..., range bins). With no directions there is one."""

    def __init__(
        self, elements_m: Reals | None, wavelength_m: float, measured_m: Reals, pose: SensorPose
    ) -> None:
        """`elements_m` is (elements, 2, 3): each one's transmitter and receiver, mounted.
        `measured_m` is the range of each of the radar's own bins."""
        self.wavelength_m = wavelength_m
        self.has_directions = elements_m is not None
        self.nearest = np.abs(measured_m - RANGE_M[:, None]).argmin(axis=1)
        """For each of `RANGE_M`, the radar's own bin."""
        half_m = max(measured_m[1] - measured_m[0], BIN_M) / 2
        self.is_measured = np.abs(measured_m[self.nearest] - RANGE_M) < 1.01 * half_m
        self.across = ACROSS if self.has_directions else np.zeros(1)
        self.up = (UP if self.has_directions else np.zeros(1)).astype(np.float32)[:, None, None]
        self.mount(pose)
        if elements_m is None:
            return
        self._x_m, self._y_m, _ = elements_m.sum(axis=1).T
        self.is_sideways = bool(np.ptp(self._x_m) > np.ptp(self._y_m))
        steering = self.wavefronts(ACROSS).conj()
        self._steering = _as_real(steering)
        transmitter = np.unique(elements_m[:, 0], axis=0, return_inverse=True)[1].ravel()
        turns = [np.flatnonzero(transmitter == each) for each in range(transmitter.max() + 1)]
        self._turns = [(own, _as_real(steering[:, own])) for own in turns]

    def mount(self, pose: SensorPose) -> None:
        ahead = np.sqrt(np.maximum(1 - self.across[:, None] ** 2 - self.up**2, 0))
        self.pose, (_, by_up, by_ahead) = pose, pose.rotation[1]
        board_m = USUAL_HEIGHT_M if pose.height_m is None else pose.height_m
        height_m = board_m + RANGE_M * (by_up * self.up + by_ahead * ahead)
        self.above_1_m = (height_m.clip(-0.5, 2.5) - 1).astype(np.float32)
        off = (height_m - _HEIGHTS_M[:, None, None, None]) / (0.25 + 0.08 * RANGE_M)
        self._bands = np.exp(-np.minimum(off**2, 20)).astype(np.float32)
        """Each beam's weight in each band of height. The bands widen as the beams do."""

    def wavefronts(self, across: Reals) -> Complexes:
        """(elevations × azimuths, elements): plane waves of unit power from these azimuths."""
        nearer_m = (self.up * self._y_m + across[:, None] * self._x_m).reshape(-1, len(self._x_m))
        return np.asarray(np.exp(2j * np.pi * nearer_m / self.wavelength_m) / len(self._x_m) ** 0.5)

    def power(self, waves: Complexes) -> Reals:
        """From (n, range bins, elements). Noise keeps its power."""
        if not self.has_directions:
            return np.asarray(np.vecdot(waves, waves).real[None, None] / waves.shape[-1])
        return _power(self._steering, waves)

    def power_by_transmitter(self, waves: Complexes) -> Reals:
        """The sum of the power of each transmitter's own beams.

        The transmitters take turns, so a walker's echo has a phase of its own in each. These beams
        are wider than the others, but no walker's speed bends them.
        """
        if not self.has_directions:
            return self.power(waves)
        powers = (_power(steering, waves.take(own, axis=-1)) for own, steering in self._turns)
        return np.asarray(sum(powers))

    def by_height(self, power: Reals) -> Reals:
        """(heights, azimuths, range bins): the level of the strongest beam in each band."""
        return np.asarray(np.log1p((self._bands * power).max(axis=1)))


def centroid(values: Reals, power: Reals) -> Reals:
    """(azimuths, range bins): the mean of each beam's value, over the strongest elevations."""
    weights = power**2 + np.float32(1e-3)
    return np.asarray((weights * values).sum(axis=0) / weights.sum(axis=0))


def _as_real(matrix: Complexes) -> Reals:
    """It takes interleaved parts to all the real parts of the product, then the imaginary ones."""
    return np.vstack([matrix.conj(), 1j * matrix.conj()]).astype(np.complex64, "C").view(np.float32)


def _power(steering: Reals, waves: Complexes) -> Reals:
    parts = steering @ waves.view(np.float32).reshape(-1, steering.shape[1]).T
    real, imaginary = np.square(parts, out=parts).reshape(2, len(UP), len(ACROSS), len(waves), -1)
    return np.asarray(np.add(real, imaginary, out=real))
