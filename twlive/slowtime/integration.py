"""Coherent integration, for as long as each range bin stays the same (method.md, equation 6).

Averaging lifts a still person out of the noise, but smears whatever changes. So each range bin
keeps a short mean and a long one. When the frame differs from the short mean by more than noise can
explain, the frame replaces most of that mean; and the short mean replaces the long one likewise.
A strong echo therefore comes through as it is, a faint still one is averaged for seconds, and one
that has gone is dropped as soon as that can be told. A range bin that moves starts afresh, unless
its means hold someone who stands there.
"""

import math

import numpy as np

from twlive.ranging.profiles import Profiles, count_of, distance, inner, noise_power, power_of
from twlive.support.arrays import Bool1, Bools, Complex1, Complex2, Complex3, Float1, Float2
from twlive.support.jit import inlined, kernel

_SHORT_S, _SHORT_FRAMES = 0.25, 3.0
"""The short mean's time constant, and the least that it may be in frames."""
_LONG_S = 1.5
"""Longer gains little, since a body sways and the background has noise of its own."""
_CHANGE_SIGMAS = 4.0
"""A difference is real from this many deviations of noise, which passes once in 5000."""
_FADE_SIGMAS = 3.2
"""The same for the loss of an echo that the long mean holds: someone has left."""
_SCATTERERS = 4.0
"""A change is taken to lie in this many beams, so it is weighed against their noise alone."""
_WANDER_RAD2_S = 0.5
"""How fast breathing spreads an echo's phase. The means are turned to follow it."""
_SETTLE_S, _TRUSTED_S = 0.3, 4.0
"""An echo that has kept still for 0.3 s is taken to be there for 4 s while someone passes it."""
_HELD_S, _YOUNG_S = 0.11, 1.5
"""While nothing moves, one answer serves for the first of these times, and so does its picture.
Until the means are as old as the second, each frame changes them too much for that."""


class Integrator:
    def __init__(self, first: Profiles) -> None:
        self._means = np.stack([first.echoes, first.echoes])
        self.long = self._means[1]
        """What each range bin held when it last kept still."""
        self._state = np.ones((4, len(self.long)), np.float32)
        """Each range bin's noise power in the short mean and in the long, and the long one's
        energy, all over one frame's noise. The last row is `trusted_s`."""
        self.trusted_s = self._state[3]
        """For how much longer the long mean's echo is taken to be there, if this is positive."""
        self._state[2], self._state[3] = first.energy / first.noise**2, -_TRUSTED_S
        self._static = 0.0
        """The noise that averaging does not lower, since it is the background's own."""
        self._answer, self._answered_s, self._age_s = first, 0.0, 0.0

    def __call__(self, shown: Profiles, moving: Bools, elapsed_s: float) -> Profiles:
        """The long mean and its noise, or the frame's own in the range bins that move."""
        if (live := shown.live_count) < len(shown.live):
            self._means[..., ~shown.live] = 0
        echoes, noise = shown.echoes.copy(), shown.noise.copy()
        self._static = _integrate(
            echoes, noise, moving, self._means, self._state, elapsed_s, live, self._static
        )
        self._age_s += elapsed_s
        is_calm = self._age_s > _YOUNG_S and not count_of(moving)
        if not is_calm or self._age_s >= self._answered_s + _HELD_S:
            self._answered_s = self._age_s
            self._answer = Profiles(echoes, shown.clutter, shown.range_m, noise, *shown[4:])
        return self._answer


@kernel
def _integrate(
    frames: Complex2,
    noise: Float1,
    moving: Bool1,
    means: Complex3,
    state: Float2,
    elapsed_s: float,
    live: int,
    static: float,
) -> float:
    """Each range bin that keeps still becomes its long mean."""
    short_noise, long_noise, energy, trusted_s = state[0], state[1], state[2], state[3]
    shorts, longs, least = means[0], means[1], 1.0
    long_share = 1 - math.exp(-elapsed_s / _LONG_S)
    short_share = max(min(1 - math.exp(-elapsed_s / _SHORT_S), 1 / _SHORT_FRAMES), long_share)
    for i in range(len(frames)):
        gained_s = elapsed_s * (-1 if moving[i] else _TRUSTED_S / _SETTLE_S)
        trusted_s[i] = min(max(trusted_s[i] + gained_s, -_TRUSTED_S), _TRUSTED_S)
        trusted_s[i] = trusted_s[i] if energy[i] > live else -_TRUSTED_S
        if moving[i]:
            if trusted_s[i] <= 0:
                _average(shorts[i], frames[i], 1.0)
                _average(longs[i], frames[i], 1.0)
                short_noise[i], long_noise[i], energy[i] = 1, 1, live
            continue
        frame, short, long, unit = frames[i], shorts[i], longs[i], 1 / np.float64(noise[i]) ** 2
        signal = energy[i] - live * (long_noise[i] + static)
        if signal > 1:  # Follow the phase as far as its wander outweighs its noise.
            match, trust = inner(frame, long), 2 * signal * _WANDER_RAD2_S * elapsed_s
            _turn(short, long, math.atan2(match.imag, match.real) * trust / (trust + 1))

        # A young mean weighs its frames equally.
        share = _share_of_change(frame, short, unit / (1 + short_noise[i]), live)
        share = max(max(share, short_share), short_noise[i] / (short_noise[i] + 1.0))
        _average(short, frame, share)
        short_noise[i] = (1 - share) ** 2 * short_noise[i] + share**2
        share = max(long_share, long_noise[i] / (long_noise[i] + 1.0))
        _average(long, frame, share)
        long_noise[i] = (1 - share) ** 2 * long_noise[i] + share**2

        share = _share_of_change(short, long, unit / short_noise[i], live)
        if signal > 0.5:  # A loss shows far sooner along that one wavefront than in all.
            length, match = math.sqrt(power_of(long)), inner(short, long)
            lost = length - math.sqrt(match.real**2 + match.imag**2) / length
            share = 1.0 if lost * math.sqrt(2 * unit / short_noise[i]) > _FADE_SIGMAS else share
        if share > 0:
            _average(long, short, share)
            long_noise[i] = (
                (1 - share) * long_noise[i] ** 0.5 + share * short_noise[i] ** 0.5
            ) ** 2
        _average(frame, long, 1.0)
        energy[i], least = power_of(long) * unit, min(least, long_noise[i] * 1.0)
    static = max(noise_power(energy, live) - least, 0.0)
    for i in range(len(frames)):
        noise[i] *= 1.0 if moving[i] else math.sqrt(min(long_noise[i] + static, 1.0))
    return static


@inlined
def _share_of_change(new: Complex1, mean: Complex1, unit: float, live: int) -> float:
    """How far, from 0 to 1, to follow a difference whose noise has the power 1 / `unit`."""
    excess = float(distance(new, mean)) * unit - live
    return excess / (excess + _SCATTERERS) if excess > _CHANGE_SIGMAS * math.sqrt(live) else 0.0


@inlined
def _average(mean: Complex1, new: Complex1, share: float) -> None:
    for i in range(len(mean)):
        step = new[i] - mean[i]
        mean[i] += complex(np.float32(share) * step.real, np.float32(share) * step.imag)


@inlined
def _turn(short: Complex1, long: Complex1, angle_rad: float) -> None:
    turn = np.complex64(complex(math.cos(angle_rad), math.sin(angle_rad)))
    for i in range(len(short)):
        short[i], long[i] = turn * short[i], turn * long[i]
