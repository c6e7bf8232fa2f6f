"""A mean, and how far to trust it when the frames of one take are alike."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from twlive.support.arrays import Ints, Reals


class Estimate(NamedTuple):
    mean: float
    interval: float | None
    """Half the width of Student's 95 % interval. None with only one take."""

    def __str__(self) -> str:
        return f"{self.mean:.4f}" + (f" ±{self.interval:.4f}" if self.interval else "")


def estimates(parts: Sequence[Mapping[str, Reals]], takes: Ints) -> dict[str, Estimate]:
    """Of each name's values in all the parts, unless they are all NaN."""
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {name: estimate(own, takes) for name, own in joined.items() if not np.isnan(own).all()}


def estimate(values: Reals, takes: Ints) -> Estimate:
    """Each take is one observation, however many frames it has. NaNs are left out."""
    known = ~np.isnan(values)
    _, take = np.unique(takes[known], return_inverse=True)
    means = np.bincount(take, values[known]) / np.bincount(take)
    if len(means) == 1:
        return Estimate(float(means[0]), None)
    interval = stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means))
    return Estimate(float(means.mean()), float(interval))
