"""The last half minute of range profiles, thinned to about five samples a second."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.ranging.profiles import Profiles
from twlive.support.arrays import BinReals, BinsByElements, Complexes, Ints, Reals
from twlive.support.jit import kernel

_FADE = 0.9
"""For each sample: by half in 1.3 s, so that a peak outlasts the pause between two breaths."""


@dataclass(frozen=True)
class HistorySettings:
    sample_s: float = 0.18
    """Frames within this time are averaged into one sample. Five samples a second hold the third
    harmonic of the quickest breathing."""
    samples: int = 192
    """What is kept: 32 s to judge, and room for those that arrive while it is being judged."""
    stir_samples: int = 5
    """A chest moves through a good part of its travel in this many samples, about a second."""


class Samples(NamedTuple):
    """Rings, in which sample n has the place n modulo their length."""

    means: Complexes
    """(gates, samples, elements): the mean of a sample's frames, static echoes included."""
    flickers: Complexes
    """(gates, samples, elements): how far a sample's first frame is from the straight line between
    the samples before and after. Breathing leaves little of it, and white noise its own power."""
    flicker: Reals
    """(gates, samples): the energy of `flickers`."""
    stir: Reals
    """(gates, samples): half the energy of the change in `means` over about a second."""
    times_s: Reals
    frames: Ints
    recent_stir: BinReals
    """The peak of `stir`, fading over a few seconds."""


class History:
    def __init__(self, gates: slice, elements: int, settings: HistorySettings) -> None:
        self._gates, self._settings = gates, settings
        shape = gates.stop - gates.start, settings.samples, elements
        self.samples = Samples(
            np.zeros(shape, np.complex64),
            np.zeros(shape, np.complex64),
            np.zeros(shape[:2], np.float32),
            np.zeros(shape[:2], np.float32),
            np.zeros(settings.samples),
            np.zeros(settings.samples, np.int64),
            np.zeros(shape[0], np.float32),
        )
        self._sum, self._first, self._first_before = np.zeros((3, *shape[::2]), np.complex64)
        self.noise: BinReals = np.zeros(shape[0], np.float32)
        """The power of noise in one element of one frame, averaged over the ring's length."""
        self.reset()

    def reset(self) -> None:
        self._sum[:] = self.samples.recent_stir[:] = 0
        self._began_s = self._began_before_s = self._sum_s = 0.0
        self._frames = self._stored = 0

    @property
    def count(self) -> int:
        """How many samples have been completed. A flicker needs the sample after it too."""
        return max(self._stored - 1, 0)

    def add(self, profiles: Profiles, noise: BinReals, now_s: float) -> None:
        if self._frames and now_s - self._began_s >= self._settings.sample_s:
            self._store()
            share = 1 / min(self._stored, self._settings.samples)
            self.noise += share * (noise - self.noise)
        _accumulate(profiles.echoes, profiles.clutter, self._gates.start, self._sum)
        if not self._frames:
            self._first[:], self._began_s = self._sum, now_s
        self._frames += 1
        self._sum_s += now_s

    def latest(self, seconds: float, most: int) -> Ints:
        """The places in the rings of the completed samples of the last `seconds`, oldest first."""
        places = np.arange(max(self.count - most, 1), self.count) % self._settings.samples
        times_s = self.samples.times_s[places]
        return places[times_s >= times_s[-1] - seconds] if len(places) else places

    def _store(self) -> None:
        place = self._stored % self._settings.samples
        self.samples.times_s[place] = self._sum_s / self._frames
        self.samples.frames[place] = self._frames
        lag = min(self._settings.stir_samples, self._stored)
        _store(*self.samples, place, lag, self._sum, self._first_before, self._began_before_s)
        self._first, self._first_before = self._first_before, self._first
        self._began_before_s = self._began_s
        self._stored += 1
        self._frames, self._sum_s = 0, 0.0


@kernel
def _accumulate(
    echoes: BinsByElements, clutter: BinsByElements, first_gate: int, total: BinsByElements
) -> None:
    """The clutter is put back, since its running mean would leave a long trail of any change."""
    gates = slice(first_gate, first_gate + len(total))
    moving = echoes[gates].reshape(-1).view(np.float32)
    static = clutter[gates].reshape(-1).view(np.float32)
    out = total.reshape(-1).view(np.float32)
    for i in range(len(out)):
        out[i] += moving[i] + static[i]


@kernel
def _store(
    means: Complexes,
    flickers: Complexes,
    flicker: Reals,
    stir: Reals,
    times_s: Reals,
    frames: Ints,
    recent_stir: BinReals,
    place: int,
    lag: int,
    total: BinsByElements,
    first_before: BinsByElements,
    first_before_s: float,
) -> None:
    """Store a sample and empty `total`. Then work out the flicker of the sample before."""
    size = len(times_s)
    middle, before, earlier = (place - 1) % size, (place - 2) % size, (place - lag) % size
    late = np.float32(0.5)
    scale, share = np.float32(0), np.float32(1 / frames[place])
    if lag >= 2:
        late = np.float32((first_before_s - times_s[before]) / (times_s[place] - times_s[before]))
        scale = np.float32((1 + late**2 / frames[place] + (1 - late) ** 2 / frames[before]) ** -0.5)
    for gate in range(len(means)):
        summed, frame = total[gate].view(np.float32), first_before[gate].view(np.float32)
        ring, out = means[gate].view(np.float32), flickers[gate, middle].view(np.float32)
        new, old, older = ring[place], ring[before], ring[earlier]
        for i in range(len(new)):
            new[i] = summed[i] * share
            summed[i] = 0
        flickered = stirred = np.float32(0)
        for i in range(len(new)):
            out[i] = scale * (frame[i] - old[i] - late * (new[i] - old[i]))
            flickered += out[i] * out[i]
            stirred += (new[i] - older[i]) * (new[i] - older[i])
        flicker[gate, middle], stir[gate, place] = flickered, stirred / 2
        recent_stir[gate] = max(_FADE * recent_stir[gate], stirred / 2)
