"""What the denoiser remembers of each target from one frame to the next.

A wall bends each body part's echo by a different amount, and a walker is seen through another part
of it at each step. So a target's smoothed bearing is nearer the truth than one frame's, and its
smoothed features say more about the wall. Unlike a track, a smoothed target is there from its first
frame, and need not be a person.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from twlive.denoise.canvas import Chip, side
from twlive.support.arrays import Reals

# Stored models were trained with these, so they must not change.
_BEARING_S = 0.6
"""The bearing is a straight line fitted to about this long: a walker soon turns."""
_HEIGHT_S, _FEATURES_S = 1.0, 0.4
_FORGET_S = 1.0
"""A target that has not been seen for this long is dropped."""
_ACROSS_M, _ACROSS_RAD, _ALONG_M, _SPEED_M_S = 0.6, 0.12, 0.55, 1.2
"""A group is an earlier target if it is within these of it: across the beam by a length plus an
angle, and along it by a length plus a walk."""
TRAITS = 10


@dataclass(slots=True, eq=False)
class SmoothedTarget:
    across: float
    """The direction cosine, x over range."""
    y_m: float
    range_m: float
    seen_s: float
    sightings: int = 1
    age_s: float = 0.0
    across_per_s: float = 0.0
    range_m_s: float = 0.0
    jitter: float = 0.0
    """The mean miss of `across`'s predictions."""
    reviews: int = 0
    reviewed_s: float = -math.inf
    features: Reals = field(default_factory=lambda: np.zeros(0))
    """The frame's, smoothed over the reviews."""
    covariances: Reals = field(default_factory=lambda: np.zeros(0))
    """(2, COVARIANCES): the last review's, and smoothed."""
    ghost_score: float | None = None
    chip: Chip | None = None
    """These two are what the networks have made of it since the last review."""

    @property
    def up(self) -> float:
        """The direction cosine, y over range."""
        return min(max(self.y_m / self.range_m, -0.9), 0.9)

    @property
    def speed_m_s(self) -> float:
        return math.hypot(self.range_m_s, self.across_per_s * self.range_m)

    def mirrored_covariances(self) -> Reals:
        """Mirrored if its canvas is."""
        return self.covariances[:, :: side(self.across)]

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

    def traits_beside(self, other: "SmoothedTarget", mass_ratio: float) -> tuple[float, ...]:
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

    def miss(self, across: float, range_m: float, now_s: float) -> float:
        """How far a group is from where this target should be by now, with 1 as the limit."""
        elapsed_s = now_s - self.seen_s
        aside = self.across + self.across_per_s * elapsed_s - across
        return math.hypot(
            aside / (_ACROSS_M / range_m + _ACROSS_RAD),
            (self.range_m - range_m) / (_ALONG_M + _SPEED_M_S * elapsed_s),
        )

    def move(self, across: float, y_m: float, range_m: float, now_s: float) -> None:
        elapsed_s = now_s - self.seen_s
        self.sightings += 1
        # An alpha-beta filter, with the gains of a least-squares line through the last n frames.
        n = max(min(self.sightings, _BEARING_S / elapsed_s), 2)
        predicted = self.across + self.across_per_s * elapsed_s
        miss = across - predicted
        self.across = predicted + 2 * (2 * n - 1) / (n * (n + 1)) * miss
        if self.sightings > 2:  # two noisy bearings give a wild rate
            self.across_per_s += 6 / (n * (n + 1)) * miss / elapsed_s
        share = newest_share(self.sightings, elapsed_s, _FEATURES_S)
        self.jitter += share * (abs(miss) - self.jitter)
        self.range_m_s += share * ((range_m - self.range_m) / elapsed_s - self.range_m_s)
        self.y_m += newest_share(self.sightings, elapsed_s, _HEIGHT_S) * (y_m - self.y_m)
        self.range_m, self.seen_s, self.age_s = range_m, now_s, self.age_s + elapsed_s

    def needs_review(self, every_s: float) -> bool:
        """Sooner while it is young, since each frame then tells much that is new."""
        return self.seen_s - self.reviewed_s >= min(every_s, self.age_s / 3)

    def review(self, features: Reals, covariances: Reals) -> None:
        """Take in this frame's features, which puts the networks' answers out of date."""
        self.reviews += 1
        smoothed = covariances
        if self.reviews > 1:
            share = newest_share(self.reviews, self.seen_s - self.reviewed_s, _FEATURES_S)
            features = self.features + share * (features - self.features)
            smoothed = share * covariances + (1 - share) * self.covariances[1]
        self.features, self.covariances = features, np.array([covariances, smoothed])
        self.reviewed_s, self.ghost_score, self.chip = self.seen_s, None, None


def newest_share(count: int, elapsed_s: float, memory_s: float) -> float:
    """The newest value's weight in a running mean. A young mean weighs its values equally."""
    return max(1 / count, 1 - math.exp(-elapsed_s / memory_s))


class Smoother:
    def __init__(self) -> None:
        self._targets: list[SmoothedTarget] = []

    def process(self, groups: Reals, now_s: float) -> list[SmoothedTarget]:
        """Each group's target, brought up to date. The strongest group chooses first."""
        free = [target for target in self._targets if 0 < now_s - target.seen_s < _FORGET_S]
        taken = []
        for x_m, y_m, z_m, *_ in groups.tolist():
            range_m = math.hypot(x_m, y_m, z_m)
            misses = [target.miss(x_m / range_m, range_m, now_s) for target in free]
            if misses and min(misses) < 1:
                taken.append(free.pop(misses.index(min(misses))))
                taken[-1].move(x_m / range_m, y_m, range_m, now_s)
            else:
                taken.append(SmoothedTarget(x_m / range_m, y_m, range_m, now_s))
        self._targets = taken + free
        return taken
