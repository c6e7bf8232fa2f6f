"""Telling a machine's slow cycle from breathing, by when a movement repeats itself.

The head of a fan turns as slowly as a chest moves, and behind a lossy wall its blades are lost in
the noise. But it makes the very same movement every 10 to 20 s, and at no shorter interval. A
person's movement is most like itself after one breath, and sway then makes it ever less so.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.support.arrays import Complexes, Ints, Reals

_GAP_STEPS = 3
"""Samples that are further apart than this many usual steps have a gap between them."""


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


def even_slots(times_s: Reals) -> Ints:
    """Each sample's index on an even time axis, which has empty slots where frames were lost."""
    steps = np.diff(times_s)
    steps /= np.median(steps)
    return np.append(0, np.where(steps > _GAP_STEPS, steps.round(), 1).cumsum()).astype(int)


def find_repetition(
    changes: Complexes, slots: Ints, noise_energy: float, step_s: float, settings: CycleSettings
) -> Repetition:
    """`changes` is (signs, samples) with no mean, and `noise_energy` is noise's part in them.

    `slots` are the samples' times, in steps. Outages that recur must not pass for a cycle, so each
    lag is judged only by the samples that have a partner at that lag.
    """
    count = slots.max(initial=0) + 1
    spread, present = np.zeros((len(changes), count), complex), np.zeros(count)
    spread[:, slots], present[slots] = changes, 1
    energies = (np.abs(spread) ** 2).sum(axis=0)

    def by_lag(later: Reals, earlier: Reals) -> Reals:
        return np.correlate(later, earlier, "full")[count - 1 :]

    power = (np.abs(np.fft.fft(spread, 2 * count)) ** 2).sum(axis=0)
    products = np.fft.ifft(power).real[:count]
    scales = np.sqrt(np.maximum(by_lag(present, energies) * by_lag(energies, present), 1e-120))
    signal_share = max(1 - noise_energy / max(energies.sum(), 1e-60), 0.1)
    correlations = products / scales / signal_share
    is_known = by_lag(present, present) > round(settings.overlap_s / step_s)

    lags_s = np.arange(count) * step_s
    breaths, cycles = (
        (lags_s > shortest_s) & (lags_s <= longest_s)
        for shortest_s, longest_s in (settings.breath_s, settings.cycle_s)
    )
    cycles &= is_known[breaths].all()  # Otherwise the cycle may be several breaths.
    breath, cycle = (correlations[lags & is_known].max(initial=0) for lags in (breaths, cycles))
    return Repetition(min(float(breath), 1.0), min(float(cycle), 1.0))
