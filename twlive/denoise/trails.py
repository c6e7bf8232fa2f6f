"""What the denoiser remembers of each target from one frame to the next.

A wall bends each body part's echo by a different amount, and a walker is seen through another part
of it at each step. So a target's smoothed bearing is nearer the truth than one frame's, and its
smoothed features say more about the wall. Unlike a track, a trail is there from its first frame,
and need not be a person.
"""

import math
from dataclasses import dataclass

import numpy as np

from twlive.denoise.canvas import side
from twlive.support.arrays import Reals

# Stored models were trained with these, so they must not change.
_BEARING_S = 0.6
"""The bearing is a straight line fitted to about this long: a walker soon turns."""
_HEIGHT_S, _FEATURES_S = 1.0, 0.4
_FORGET_S = 1.0
"""A trail that has had no target for this long is dropped."""
_ACROSS_M, _ACROSS_RAD, _ALONG_M, _SPEED_M_S = 0.6, 0.12, 0.55, 1.2
"""A target continues a trail if it is within these of it: across the beam by a length plus an
angle, and along it by a length plus a walk."""
TRAITS = 10


@dataclass(slots=True)
class Trail:
    across: float
    """The smoothed direction cosine, x over range."""
    y_m: float
    range_m: float
    features: Reals
    """The frame's, smoothed."""
    covariances: Reals
    """(2, COVARIANCES): this frame's, and smoothed."""
    seen_s: float
    sightings: int = 1
    age_s: float = 0.0
    across_per_s: float = 0.0
    range_m_s: float = 0.0
    jitter: float = 0.0
    """The mean miss of `across`'s predictions."""
    ghost_score: float = 0.0
    judged_s: float = -math.inf
    """When the ghost network gave that."""

    @property
    def up(self) -> float:
        """The direction cosine, y over range."""
        return min(max(self.y_m / self.range_m, -0.9), 0.9)

    def mirrored_covariances(self) -> Reals:
        """As its canvas is."""
        return self.covariances[:, :: int(side(self.across))]

    def traits(self) -> tuple[float, ...]:
        """Where it is, how long it has been seen and how it moves, each with a spread near 1."""
        return (
            5 * abs(self.across) - 1,
            4 * self.up,
            2.5 * math.log(self.range_m / 2.3),
            2 / self.range_m,
            math.log(min(self.sightings, 30)) / 1.5,
            min(self.age_s, 1.5),
            2 * min(abs(self.range_m_s), 1.5),
            2 * min(abs(self.across_per_s) * self.range_m, 1.5),
            20 * min(self.jitter, 0.2),
            2.0 * (self.sightings > 1),
        )

    def traits_beside(self, other: "Trail", mass_ratio: float) -> tuple[float, ...]:
        """A wall's sidelobe is at the range of its source, to one side of it, and weaker."""
        if other is self:
            return (0.0,) * 6
        return (
            2.0 * (mass_ratio < 1),
            0.7 * math.log(mass_ratio),
            min(math.log(mass_ratio), 0.0),
            2 * math.exp(-abs(other.range_m - self.range_m) / 0.25),
            3 * min(abs(other.across - self.across), 1.0),
            math.log(min(other.sightings, 8) / min(self.sightings, 8)),
        )


class Trails:
    def __init__(self) -> None:
        self._trails: list[Trail] = []

    def process(
        self, groups: Reals, features: Reals, covariances: Reals, now_s: float
    ) -> list[Trail]:
        """Each group's trail, brought up to date. The strongest group chooses first."""
        free = [t for t in self._trails if 0 < now_s - t.seen_s < _FORGET_S]
        taken = []
        for (x_m, y_m, z_m), own in zip(groups[:, :3].tolist(), covariances, strict=True):
            range_m = math.hypot(x_m, y_m, z_m)
            sighting = Trail(
                x_m / range_m, y_m, range_m, features.copy(), np.array([own, own]), now_s
            )
            misses = [self._miss(trail, sighting) for trail in free]
            if misses and min(misses) < 1:
                sighting = self._extend(free.pop(misses.index(min(misses))), sighting)
            taken.append(sighting)
        self._trails = taken + free
        return taken

    def _miss(self, trail: Trail, new: Trail) -> float:
        """How far a sighting is from where a trail should be now, with 1 as the limit."""
        elapsed_s = new.seen_s - trail.seen_s
        across = trail.across + trail.across_per_s * elapsed_s - new.across
        return math.hypot(
            across / (_ACROSS_M / new.range_m + _ACROSS_RAD),
            (trail.range_m - new.range_m) / (_ALONG_M + _SPEED_M_S * elapsed_s),
        )

    def _extend(self, trail: Trail, new: Trail) -> Trail:
        elapsed_s = new.seen_s - trail.seen_s
        trail.sightings += 1

        def share(memory_s: float) -> float:
            """The newest frame's weight in a mean. A young mean weighs its frames equally."""
            return max(1 / trail.sightings, 1 - math.exp(-elapsed_s / memory_s))

        # An alpha-beta filter, with the gains of a least-squares line through the last n frames.
        n = max(min(trail.sightings, _BEARING_S / elapsed_s), 2)
        predicted = trail.across + trail.across_per_s * elapsed_s
        miss = new.across - predicted
        trail.across = predicted + 2 * (2 * n - 1) / (n * (n + 1)) * miss
        if trail.sightings > 2:  # two noisy bearings give a wild rate
            trail.across_per_s += 6 / (n * (n + 1)) * miss / elapsed_s

        recent = share(_FEATURES_S)
        trail.jitter += recent * (abs(miss) - trail.jitter)
        trail.range_m_s += recent * ((new.range_m - trail.range_m) / elapsed_s - trail.range_m_s)
        trail.features += recent * (new.features - trail.features)
        new.covariances[1] = recent * new.covariances[0] + (1 - recent) * trail.covariances[1]
        trail.covariances = new.covariances
        trail.y_m += share(_HEIGHT_S) * (new.y_m - trail.y_m)
        trail.range_m, trail.seen_s = new.range_m, new.seen_s
        trail.age_s += elapsed_s
        return trail
