"""Scores of (n, rows, columns) images, each scaled to a peak of 1, and a mean score's interval."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from twlive.support.arrays import Ints, Reals

_WINDOW = 11
"""The pixels that SSIM's Gaussian spans, unless the image is smaller."""


def to_peak(images: Reals) -> Reals:
    """A black image stays black."""
    peaks = images.max(axis=(-2, -1), keepdims=True)
    return np.asarray(images / np.where(peaks > 0, peaks, 1))


def as_rows(images: Reals) -> Reals:
    """(n, pixels), as a network is given them."""
    return to_peak(images).reshape(len(images), -1)


def nmse(images: Reals, truth: Reals) -> Reals:
    """(n,): the paper's equation 16, by which a black image scores 1. No truth may be black."""
    truth = to_peak(truth)
    error = ((to_peak(images) - truth) ** 2).sum(axis=(-2, -1))
    return np.asarray(error / (truth**2).sum(axis=(-2, -1)))


def ssim(images: Reals, truth: Reals) -> Reals:
    """(n,): structural similarity, with a Gaussian window and a range of 1."""
    from skimage.metrics import structural_similarity  # Slow to import, and `fit` does without.

    options = {"data_range": 1.0, "gaussian_weights": True, "use_sample_covariance": False}
    side = min(_WINDOW, *truth.shape[1:])
    options["win_size"] = side if side % 2 else side - 1
    scaled = zip(to_peak(images), to_peak(truth), strict=True)
    return np.array([structural_similarity(image, true, **options) for image, true in scaled])


METRICS = {"nmse": nmse, "ssim": ssim}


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
