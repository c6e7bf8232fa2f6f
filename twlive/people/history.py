"""The last minute of range profiles, in even steps of slow time, whatever the frame rate."""

from typing import TypeVar

import numpy as np

from twlive.people.beams import Beams
from twlive.support.arrays import Bools, Complexes, Reals

STEP_S = 0.25
"""A step is the mean of its frames. One with no frame repeats the step before."""
STEPS = 256
_LONGEST_CHANGE_S = 2.5
"""A change over a longer time is a jump across a gap in the frames, and counts as not seen."""
_BURST = 6.0
"""A change with this many times the usual power of its range bin is part of a burst."""

Ring = TypeVar("Ring", Reals, Complexes, Bools)


class SlowTime:
    """Each array is a ring over the steps, which `last` reads in order."""

    def __init__(self, beams: Beams, elements: int) -> None:
        self.beams = beams
        bins = len(beams.range_m)
        self.waves: Complexes = np.zeros((STEPS, bins, elements), np.complex64)
        """All that was received, the static echoes too."""
        self.is_seen: Bools = np.zeros(STEPS, bool)
        """Whether the step has a first difference."""
        self.energy: Reals = np.zeros((STEPS, bins), np.float32)
        """The first difference's power in one element."""
        self.activity: Reals = np.zeros((STEPS, len(beams.across), bins), np.float32)
        """Its power in the beams, pooled over elevation."""
        self.steps = 0
        """How many are complete."""
        self.frames_per_step = 1.0
        self._sum = np.zeros_like(self.waves[0])
        self._frames = 0
        self._first_s: float | None = None
        self._filled_step = -STEPS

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

    def last(self, ring: Ring, steps: int) -> Ring:
        """Oldest first. There are fewer where the history is shorter."""
        first = self.steps - min(steps, self.steps)
        return ring.take(np.arange(first, self.steps), axis=0, mode="wrap")

    def _complete(self) -> None:
        now = self.steps % STEPS
        self.waves[now] = self._sum * np.float32(1 / self._frames)
        change = self.waves[now] - self.waves[now - 1]
        self.is_seen[now] = (self.steps - self._filled_step) * STEP_S <= _LONGEST_CHANGE_S
        self.energy[now] = np.vecdot(change, change).real / change.shape[1]
        self.activity[now] = self.beams.pool(self.beams.power(change))
        self.frames_per_step += (self._frames - self.frames_per_step) / min(self.steps + 1, STEPS)
        self._sum[:], self._frames, self._filled_step = 0, 0, self.steps


def without_bursts(changes: Complexes) -> Complexes:
    """(steps, range bins, elements) changes, with those turned down in which someone passed by or
    shifted. What goes on all the time, as breathing does, is left as it is."""
    energy = np.vecdot(changes, changes).real
    seen = energy[energy.any(axis=1)]
    usual = np.median(seen, axis=0) if len(seen) else 0
    return np.asarray(changes * np.minimum(_BURST * usual / (energy + 1e-30), 1)[..., None])
