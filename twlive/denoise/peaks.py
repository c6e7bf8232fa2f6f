"""Finding and restoring an image's peak. Every image here is float32 and contiguous."""

import numpy as np

from twlive.support.arrays import Float1
from twlive.support.jit import inlined, kernel


@kernel
def restore_peak(pixels: Float1, peak: float) -> None:
    """Bring a flat image that a network has corrected back to `peak`, in place.

    Least squares answers with the mean of the images that the wall may have hidden. Their peaks
    are in different places, so the mean is flatter than any of them. Scaling it up would brighten
    the whole body, so only the likeliest place for the peak is raised.
    """
    for i in range(len(pixels)):
        pixels[i] = pixels[i] if pixels[i] > 0 else np.float32(0)
    found = np.float64(highest(pixels)) + 1e-30
    keep, lift = np.float32(min(peak / found, 1.0)), np.float32(max(peak - found, 0.0))
    for i in range(len(pixels)):
        pixels[i] = keep * pixels[i] + lift * (pixels[i] * np.float32(1 / found)) ** 8


@inlined
def highest(pixels: Float1) -> np.float32:
    """The maximum of values that are not negative. They sort as their bits do, which vectorises."""
    most = np.int32(0)
    for i in range(len(pixels)):
        bits = np.float32(pixels[i]).view(np.int32)
        most = bits if bits > most else most
    return np.int32(most).view(np.float32)
