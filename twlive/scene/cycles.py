"""Telling a machine's slow cycle from breathing, by when a movement repeats itself.

The head of a fan turns as slowly as a chest moves, and behind a lossy wall its blades are lost in
the noise. But it makes the very same movement every 10 to 20 s, and at no shorter interval. A
person's movement is most like itself after one breath, and sway then makes it ever less so.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.arrays import Complexes, Reals


@dataclass(frozen=True)
class CycleSettings:
    breath_s: tuple[float, float] = (1.4, 10.4)
    """From the quickest breath to the slowest."""
    cycle_s: tuple[float, float] = (10.6, 21.0)
    """The longest is what half a minute of samples can show."""
    overlap_s: float = 5.0
    """A movement must be compared with itself over this long, since less often agrees by chance."""
    repeats: float = 0.7
    """The correlation, without the noise, from which a movement counts as repeated."""
    lead: float = 0.28
    """A machine's cycle has a correlation this much higher than any breath's interval has."""


class Repetition(NamedTuple):
    """The highest autocorrelation of a movement, as it would be with no noise."""

    breath: float
    """After the time of any breath."""
    cycle: float
    """After any longer time. Either is 0 until there are samples enough to tell."""

    def is_breathing(self, settings: CycleSettings) -> bool:
        return self.breath > settings.repeats

    def is_machine(self, settings: CycleSettings) -> bool:
        return self.cycle > max(settings.repeats, self.breath + settings.lead)


def find_repetition(
    changes: Complexes, noise_energy: float, step_s: float, settings: CycleSettings
) -> Repetition:
    """`changes` is (signs, samples) with no mean, and `noise_energy` is noise's part in them."""
    count = changes.shape[1]
    lags = np.arange(1, count - round(settings.overlap_s / step_s))
    power = (np.abs(np.fft.fft(changes, 2 * count)) ** 2).sum(axis=0)
    products = np.fft.ifft(power).real[lags]
    # Each lag compares the start of the samples with their end, so it has energies of its own.
    energies = (np.abs(changes) ** 2).sum(axis=0).cumsum()
    whole = max(energies[-1], 1e-60)
    start, end = energies[count - 1 - lags], whole - energies[lags - 1]
    signal_share = max(1 - noise_energy / whole, 0.1)
    correlations: Reals = products / np.sqrt(np.maximum(start * end, 1e-120)) / signal_share

    def highest(shortest_s: float, longest_s: float) -> float:
        within = (lags * step_s > shortest_s) & (lags * step_s <= longest_s)
        return min(float(correlations[within].max(initial=0)), 1.0)

    return Repetition(highest(*settings.breath_s), highest(*settings.cycle_s))
