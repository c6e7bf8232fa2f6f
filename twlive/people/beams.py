"""The detector's beams: a coarse fan over azimuth and elevation, for every range bin."""

import numpy as np

from twlive.room.plan import USUAL_HEIGHT_M, SensorPose
from twlive.support.arrays import Bools, Complexes, Reals

ACROSS = np.linspace(-0.825, 0.825, 12)
UP = np.linspace(-0.77, 0.77, 8)
"""The beams' direction cosines along x and y."""
ACROSS_STEP = ACROSS[1] - ACROSS[0]


class Beams:
    """Beams are (..., elevations, azimuths, range bins).

    With no directions there is one azimuth, and each element stands for an elevation.
    """

    def __init__(
        self, elements_m: Reals | None, wavelength_m: float, range_m: Reals, pose: SensorPose
    ) -> None:
        """`elements_m` is (elements, 2, 3): each one's transmitter and receiver, mounted."""
        self.range_m, self.wavelength_m, self.pose = range_m, wavelength_m, pose
        self.has_directions = elements_m is not None
        self.across = ACROSS if self.has_directions else np.zeros(1)
        self.up = (UP if self.has_directions else np.zeros(1)).astype(np.float32)[:, None, None]
        ahead = np.sqrt(np.maximum(1 - self.across[:, None] ** 2 - self.up**2, 0))
        _, by_up, by_ahead = pose.rotation[1]
        board_m = USUAL_HEIGHT_M if pose.height_m is None else pose.height_m
        self.height_m = (board_m + range_m * (by_up * self.up + by_ahead * ahead)).astype("f4")
        """Of each beam's range bins, above the floor."""
        if elements_m is None:
            return
        x_m, y_m, _ = elements_m.sum(axis=1).T
        nearer_m = (self.up * y_m + self.across[:, None] * x_m).reshape(-1, len(x_m))
        self._steering = np.exp(-2j * np.pi * nearer_m / wavelength_m).astype(np.complex64)
        self._steering /= np.float32(len(x_m) ** 0.5)
        shares_transmitter = (elements_m[:, None, 0] == elements_m[None, :, 0]).all(axis=-1)
        first, second = np.nonzero(np.triu(shares_transmitter))
        self._couples = first * len(x_m) + second
        both_ways = np.where(first == second, 1, 2).astype(np.float32)
        couples = both_ways * self._steering[:, first].conj() * self._steering[:, second]
        self._couple_steering = np.ascontiguousarray(couples).view(np.float32)

    def form(self, waves: Complexes) -> Complexes:
        """From (..., range bins, elements). Noise keeps its power."""
        waves = waves.swapaxes(-1, -2)
        if not self.has_directions:
            return waves[..., None, :]
        return np.reshape(self._steering @ waves, (*waves.shape[:-2], *self.height_m.shape))

    def span(self, azimuths: Bools) -> Complexes:
        """(n, elements): orthonormal wavefronts that make up the beams at these azimuths."""
        beams = self._steering.reshape(len(UP), len(ACROSS), -1)[:, azimuths]
        _, strengths, waves = np.linalg.svd(np.vstack(beams).conj(), full_matrices=False)
        return np.asarray(waves[strengths > strengths[0] / 4])

    def power(self, waves: Complexes) -> Reals:
        return np.asarray(np.abs(self.form(waves)) ** 2)

    def power_by_transmitter(self, waves: Complexes) -> Reals:
        """The beams' power, summed over (n, range bins, elements) waves and over transmitters.

        The transmitters take turns, so a walker's echo has a phase of its own in each. These beams
        are wider than the others, but no walker's speed bends them.
        """
        if not self.has_directions:
            return np.asarray(self.power(waves).sum(axis=0))
        covariance = waves.transpose(1, 2, 0) @ waves.transpose(1, 0, 2).conj()
        # Only the real part of the product is wanted, which is half the work.
        couples = covariance.reshape(len(covariance), -1).take(self._couples, axis=1)
        power = self._couple_steering @ couples.view(np.float32).T
        return np.asarray(np.abs(power).reshape(self.height_m.shape))

    def pool(self, power: Reals) -> Reals:
        """Over the elevations: the strongest beam, or the mean of the elements."""
        return np.asarray(power.max(axis=-3) if self.has_directions else power.mean(axis=-3))
