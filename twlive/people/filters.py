"""A bank of recursive filters along slow time, which one matrix advances by two steps."""

from functools import cache

import numpy as np

from twlive.people.history import STEP_S
from twlive.support.arrays import Complexes, Reals

BREATHS_HZ, _QUALITY = (0.13, 0.25, 0.45), 1.5
"""The middle of each band of breathing, and its ratio to the band's width."""
MEANS_S = (1.0, 8.0)
_STATES = 2 * len(BREATHS_HZ) + len(MEANS_S) + 2


class FilterBank:
    """Its six outputs are the change from the last two steps to these two, three bands of
    breathing, the short mean less the long one, and the short mean less the newest step.
    All but the last leave white noise at its own power.

    It is fed with first differences, so a jump across a gap can be left out.
    """

    def __init__(self, bins: int, elements: int) -> None:
        self._inputs = np.zeros((_STATES + 2, bins, elements), np.complex64)

    def __call__(self, changes: Complexes) -> Complexes:
        """From (2, range bins, elements) to (6, range bins, elements)."""
        inputs = self._inputs
        inputs[_STATES:] = changes
        parts = _matrix() @ inputs.reshape(len(inputs), -1).view(np.float32)
        after = parts.view(np.complex64).reshape(-1, *changes.shape[1:])
        inputs[:_STATES] = after[:_STATES]
        return after[_STATES:]


@cache
def _matrix() -> Reals:
    """From the state and two first differences to the next state and the outputs."""
    basis = np.eye(_STATES + 2)
    delays, means, (level, before) = basis[:6].reshape(2, 3, -1), basis[6:8], basis[8:10]
    # Each band is a resonator, (1 - r)(1 - z⁻²) / (1 - 2r cos ω z⁻¹ + (2r - 1) z⁻²).
    omega = 2 * np.pi * STEP_S * np.c_[list(BREATHS_HZ)]
    r = 1 / (1 + np.tan(omega / _QUALITY / 2))
    shares = 1 - np.exp(-STEP_S / np.c_[list(MEANS_S)])
    steps = level + np.cumsum(basis[_STATES:], axis=0)
    for step in steps:
        bands = (1 - r) * step + delays[0]
        delays = np.array(
            [delays[1] + 2 * r * np.cos(omega) * bands, (r - 1) * step - (2 * r - 1) * bands]
        )
        means = means + shares * (step - means)
    total = steps.sum(axis=0)
    # The power that each filter passes of white noise has a closed form.
    both = shares * shares.T / (1 - (1 - shares) * (1 - shares.T))
    passed = np.c_[[4, *(1 - r[:, 0]), both.trace() - 2 * both[0, 1], 1]]
    outputs = np.vstack([total - before, bands, means[0] - means[1], means[0] - steps[1]])
    return np.vstack([*delays, means, steps[1], total, outputs / passed**0.5]).astype(np.float32)
