"""Finding and restoring an image's peak. Every image here is float32 and contiguous."""

import numpy as np

from twlive.support.arrays import Reals
from twlive.support.jit import kernel


@kernel
def brightest(pixels: Reals) -> np.float32:
    """The maximum of values that are not negative, which sort as their bits do."""
    bits = pixels.reshape(-1).view(np.int32)
    most = np.zeros(1, np.int32)
    for i in range(len(bits)):
        most[0] = max(most[0], bits[i])
    return np.float32(most.view(np.float32)[0])


@kernel
def restore_peak(estimate: Reals) -> None:
    """Bring an image that a network has corrected back to a peak of 1, in place.

    Least squares answers with the mean of the images that the wall may have hidden. Their peaks
    are in different places, so the mean is flatter than any of them. Scaling it up would brighten
    the whole body, so only the likeliest place for the peak is raised.
    """
    flat = estimate.reshape(-1)
    for i in range(len(flat)):
        flat[i] = flat[i] if flat[i] > 0 else 0
    peak = brightest(estimate)
    scale = np.float32(1 / peak if peak > 0 else 0)
    keep, lift = np.float32(1 if peak < 1 else scale), np.float32(1 - peak if peak < 1 else 0)
    for i in range(len(flat)):
        flat[i] = keep * flat[i] + lift * (flat[i] * scale) ** 8


@kernel
def restore_to(image: Reals, peak: float) -> None:
    """`restore_peak`, for an image whose peak should be `peak`."""
    flat = image.reshape(-1)
    for i in range(len(flat)):
        flat[i] *= np.float32(1 / peak)
    restore_peak(image)
    for i in range(len(flat)):
        flat[i] *= np.float32(peak)
