"""Coherent integration, for as long as each gate stays the same (method.md, equation 6).

Averaging lifts a still person out of the noise, but smears whatever changes. So each gate keeps a
short mean and a long one. When the frame differs from the short mean by more than noise can
explain, the short mean gives way to the frame; and the long mean gives way to the short one
likewise. A strong or a moving echo therefore comes through as it is, a faint still one is averaged
for seconds, and one that has gone is dropped as soon as that can be told.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.ranging.noise import noise_power
from twlive.ranging.profiles import Profiles, inner, move_toward
from twlive.stage import FrameClock
from twlive.support.arrays import Bools, Complexes, GateReals, GatesByElements, Reals
from twlive.support.jit import kernel


@dataclass(frozen=True)
class IntegrationSettings:
    short_s: float = 0.25
    short_frames: float = 3.0
    """The short mean's time constant, and the least that it may be in frames."""
    long_s: float = 1.5
    """Longer gains little, since a body sways and the background has noise of its own."""
    change_sigmas: float = 4.0
    """A difference is real from this many deviations of noise, which passes once in 5000."""
    fade_sigmas: float = 3.2
    """The same for the loss of an echo that the long mean holds: someone has left."""
    scatterers: float = 4.0
    """A change is taken to lie in this many beams, so it is weighed against their noise alone."""
    wander_rad2_s: float = 0.5
    """How fast breathing spreads a gate's phase. The means are turned to follow it."""


class _Step(NamedTuple):
    """The settings as they apply to one frame."""

    short_share: float
    long_share: float
    wander_rad2: float
    live: float
    change_energy: float
    fade_sigmas: float
    scatterers: float
    static_variance: float


class Integrator:
    def __init__(self, settings: IntegrationSettings | None = None) -> None:
        self._settings = settings or IntegrationSettings()
        self._static_variance = 0.0
        """The noise that averaging does not lower, since it is the background's own."""
        self.reset()

    def reset(self) -> None:
        self._clock = FrameClock()

    def process(self, profiles: Profiles, moving: Bools) -> Profiles:
        """The long mean, with the noise that is left in it. A first frame is returned itself."""
        settings, elapsed_s = self._settings, self._clock.tick(profiles.mono_ns)
        if elapsed_s <= 0:
            self._start(profiles)
            return profiles
        live = profiles.live_count
        if live < len(profiles.live):
            self._short[:, ~profiles.live] = self._long[:, ~profiles.live] = 0
        short_share = min(1 - math.exp(-elapsed_s / settings.short_s), 1 / settings.short_frames)
        long_share = 1 - math.exp(-elapsed_s / settings.long_s)
        step = _Step(
            max(short_share, long_share),
            long_share,
            settings.wander_rad2_s * elapsed_s,
            float(live),
            settings.change_sigmas * math.sqrt(live),
            settings.fade_sigmas,
            settings.scatterers,
            self._static_variance,
        )
        noise, self._static_variance = _integrate(
            profiles.echoes, profiles.noise, moving, self._short, self._long, self._variances, step
        )
        return profiles._replace(echoes=self._long.copy(), noise=noise)

    def _start(self, first: Profiles) -> None:
        self._short, self._long = first.echoes.copy(), first.echoes.copy()
        self._variances = np.ones((len(first.echoes), 2))
        """Of the noise in each gate's short and long mean, against one frame's."""
        self._static_variance = 0.0


@kernel
def _integrate(
    echoes: GatesByElements,
    noise: GateReals,
    moving: Bools,
    short: GatesByElements,
    long: GatesByElements,
    variances: Reals,
    step: _Step,
) -> tuple[GateReals, float]:
    """Update both means in place. Returns the long one's noise, and the static part's variance."""
    frames, shorts, longs = echoes.view(np.float32), short.view(np.float32), long.view(np.float32)
    energy = np.empty(len(echoes), np.float32)
    for gate in range(len(echoes)):
        frame, fast, slow = frames[gate], shorts[gate], longs[gate]
        fast_variance, slow_variance = variances[gate, 0], variances[gate, 1]
        unit = 1 / np.float64(noise[gate]) ** 2

        if moving[gate]:
            move_toward(fast, frame, 1.0)
            move_toward(slow, frame, 1.0)
            variances[gate], energy[gate] = 1.0, _energy(slow) * unit
            continue

        signal = _energy(slow) * unit - step.live * (slow_variance + step.static_variance)
        if signal > 1:
            _follow_phase(echoes[gate], short[gate], long[gate], 2 * signal * step.wander_rad2)

        change = _change(_distance(frame, fast) * unit, 1 + fast_variance, step)
        fast_variance = _average(fast, frame, fast_variance, max(change, step.short_share))
        slow_variance = _average(slow, frame, slow_variance, step.long_share)

        change = _change(_distance(fast, slow) * unit, fast_variance, step)
        if signal > 0.5 and _has_faded(short[gate], long[gate], unit / fast_variance, step):
            change = 1.0
        if change > 0:
            move_toward(slow, fast, change)
            deviation = (1 - change) * np.sqrt(slow_variance) + change * np.sqrt(fast_variance)
            slow_variance = deviation**2
        variances[gate, 0], variances[gate, 1] = fast_variance, slow_variance
        energy[gate] = _energy(slow) * unit

    static = max(noise_power(energy, int(step.live)) - variances[:, 1].min(), 0.0)
    left = np.empty_like(noise)
    for gate in range(len(noise)):
        left[gate] = noise[gate] * np.sqrt(min(variances[gate, 1] + static, 1.0))
    return left, static


@kernel
def _change(distance: float, variance: float, step: _Step) -> float:
    """How far to give way, from 0 to 1, to what differs by `distance` with noise of `variance`."""
    excess = distance / variance - step.live
    return excess / (excess + step.scatterers) if excess > step.change_energy else 0.0


@kernel
def _has_faded(short: Complexes, long: Complexes, unit: float, step: _Step) -> bool:
    """Whether the long mean's echo is missing from the short one, whose noise power is 1 / `unit`.

    Looking along that one wavefront is far more sensitive than comparing every element.
    """
    length = np.sqrt(_energy(long.view(np.float32)))
    lost = length - abs(inner(short, long)) / length
    return bool(lost * np.sqrt(2 * unit) > step.fade_sigmas)


@kernel
def _average(mean: Reals, frame: Reals, variance: float, least_share: float) -> float:
    """Add a frame to a mean, and return its new variance. A young mean weighs frames equally."""
    share = max(least_share, variance / (variance + 1))
    move_toward(mean, frame, share)
    return (1 - share) ** 2 * variance + share**2


@kernel
def _follow_phase(frame: Complexes, short: Complexes, long: Complexes, trust: float) -> None:
    """Turn one gate's means toward its frame. `trust` is the wander against the phase's noise."""
    match = inner(frame, long)
    angle = np.arctan2(match.imag, match.real) * trust / (trust + 1)
    turn = np.complex64(complex(np.cos(angle), np.sin(angle)))
    for element in range(len(frame)):
        short[element] *= turn
        long[element] *= turn


@kernel
def _distance(first: Reals, second: Reals) -> np.float32:
    total = np.float32(0)
    for i in range(len(first)):
        total += (first[i] - second[i]) * (first[i] - second[i])
    return total


@kernel
def _energy(values: Reals) -> np.float32:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i] * values[i]
    return total
