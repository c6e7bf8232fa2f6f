"""The recent range profiles, in even steps of slow time, whatever the frame rate."""

import numpy as np

from twlive.support.arrays import Bools, Complexes, Reals

STEP_S = 0.25
"""A step is the mean of its frames. One with no frame repeats the step before."""
SCAN_S = 2 * STEP_S
"""The detector scans the room after every second step."""
STEPS = 200
"""As many as a breathing rate is read from. It is even, so no scan straddles the ring's end."""
_LONGEST_CHANGE_S = 2.5
"""A change over a longer time is a jump across a gap in the frames, and counts as not seen."""
_BURST = 6.0
"""A change with this many times the usual power is someone who passes by or shifts."""


class SlowTime:
    """Each array is a ring over the steps, which `last` reads in order."""

    def __init__(self, bins: int, elements: int) -> None:
        self.waves: Complexes = np.zeros((STEPS, bins, elements), np.complex64)
        """All that was received, the static echoes too."""
        self.is_seen: Bools = np.zeros(STEPS, bool)
        """Whether the step has a first difference."""
        self.steps = 0
        """How many are complete."""
        self._sum, self._frames = np.zeros_like(self.waves[0]), 0
        self._filled_step = -STEPS
        self._first_s: float | None = None
        self._recent_frames, self._recent_s = 0.0, 0.0

    @property
    def rate_hz(self) -> float:
        """Of the frames, without their gaps."""
        return self._recent_frames / max(self._recent_s, STEP_S)

    def add(self, wave: Complexes, time_s: float) -> bool:
        """Take in a frame's (range bins, elements). Returns whether it completed a step."""
        if self._first_s is None:
            self._first_s = time_s - STEP_S / 50  # so that even frames do not fall on the edges
        step = int((time_s - self._first_s) / STEP_S)
        if is_complete := step > self.steps:
            self._complete()
            for empty in range(self.steps + 1, step):
                self.waves[empty % STEPS] = self.waves[self.steps % STEPS]
                self.is_seen[empty % STEPS] = False
            self.steps = step
        self._sum += wave
        self._frames += 1
        return is_complete

    def last(self, steps: int, bins: slice) -> tuple[Complexes, Bools]:
        """`waves` and `is_seen`, oldest first. There are fewer where the history is shorter."""
        ring = np.arange(max(self.steps - steps, 0), self.steps) % STEPS
        return self.waves[ring, bins], self.is_seen[ring]

    def _complete(self) -> None:
        now, elapsed_s = self.steps % STEPS, (self.steps - self._filled_step) * STEP_S
        np.multiply(self._sum, np.float32(1 / self._frames), out=self.waves[now])
        self.is_seen[now] = elapsed_s <= _LONGEST_CHANGE_S
        if self.is_seen[now]:
            kept = 1 - elapsed_s / (STEPS * STEP_S)
            self._recent_frames = kept * self._recent_frames + self._frames
            self._recent_s = kept * self._recent_s + elapsed_s
        self._sum[:], self._frames, self._filled_step = 0, 0, self.steps


def burst_weights(energy: Reals, is_seen: Bools) -> Reals:
    """Weights for a series of changes with this energy, which quieten the bursts among them."""
    usual = np.sort(energy[is_seen], axis=0)[is_seen.sum() // 2] if is_seen.any() else 0
    most = _BURST * usual + 1e-30
    return np.asarray(most / np.maximum(energy, most))
