"""Coherent integration, for as long as each range bin stays the same (method.md, equation 6).

Averaging lifts a still person out of the noise, but smears whatever changes. So each range bin
keeps a short mean and a long one. When the frame differs from the short mean by more than noise can
explain, the short mean gives way to the frame; and the long mean gives way to the short one
likewise. A strong or a moving echo therefore comes through as it is, a faint still one is averaged
for seconds, and one that has gone is dropped as soon as that can be told.
"""

import math

import numpy as np

from twlive.ranging.faults import MOTION_ONLY, RANGE_ONLY
from twlive.ranging.noise import noise_power
from twlive.stage import Record, Stage
from twlive.support.arrays import Bool1, Float1, Float2, Float3, Reals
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

_SHORT, _LONG, _ENERGY = range(3)


class Integrator(Stage):
    def reset(self) -> None:
        self._means: Reals | None = None
        """(short and long, range bins, elements), with re and im interleaved."""

    def process(self, record: Record) -> None:
        record.integrated = shown = record.shown
        # What is left of a frame without whatever holds still averages to nothing.
        if MOTION_ONLY in record.flags or RANGE_ONLY in record.flags:
            return self.reset()
        frame, live = shown.echoes.view(np.float32), shown.live_count
        if self._means is None or not record.elapsed_s:
            self._means = np.array([frame, frame])
            self._state = np.ones((3, len(frame)), np.float32)
            """Against one frame's noise: that of each mean, and the long one's energy."""
            self._static = 0.0
            """The noise that averaging does not lower, since it is the background's own."""
            return None
        means, state = self._means, self._state
        if live < len(shown.live):
            means.view(np.complex64)[..., ~shown.live] = 0
        noise, step = np.empty_like(shown.noise), (record.elapsed_s, live, self._static)
        self._static = _integrate(frame, shown.noise, record.moving, means, state, *step, noise)
        record.integrated = shown._replace(echoes=means[1].view(np.complex64).copy(), noise=noise)
        return None


@kernel
def _integrate(
    frames: Float2,
    noise: Float1,
    moving: Bool1,
    means: Float3,
    state: Float2,
    elapsed_s: float,
    live: int,
    static: float,
    left: Float1,
) -> float:
    """Update both means, and the noise that is `left` in the long one. Returns its static part."""
    least = 1.0
    long_share = 1 - math.exp(-elapsed_s / _LONG_S)
    short_share = max(min(1 - math.exp(-elapsed_s / _SHORT_S), 1 / _SHORT_FRAMES), long_share)
    for i in range(len(frames)):
        frame, short, long = frames[i], means[_SHORT, i], means[_LONG, i]
        short_noise, long_noise = state[_SHORT, i] * 1.0, state[_LONG, i] * 1.0
        unit = 1 / np.float64(noise[i]) ** 2
        if moving[i]:
            _average(short, frame, 1.0)
            _average(long, frame, 1.0)
            short_noise = long_noise = 1.0
        else:
            signal = _inner(long, long).real * unit - live * (long_noise + static)
            if signal > 1:  # Follow the phase as far as its wander outweighs its noise.
                match, trust = _inner(frame, long), 2 * signal * _WANDER_RAD2_S * elapsed_s
                _turn(short, long, math.atan2(match.imag, match.real) * trust / (trust + 1))

            # A young mean weighs its frames equally.
            share = _give_way(frame, short, unit / (1 + short_noise), live)
            share = max(max(share, short_share), short_noise / (short_noise + 1))
            _average(short, frame, share)
            short_noise = (1 - share) ** 2 * short_noise + share**2
            share = max(long_share, long_noise / (long_noise + 1))
            _average(long, frame, share)
            long_noise = (1 - share) ** 2 * long_noise + share**2

            share = _give_way(short, long, unit / short_noise, live)
            if signal > 0.5:  # A loss shows far sooner along that one wavefront than in all.
                length, match = math.sqrt(_inner(long, long).real), _inner(short, long)
                lost = length - math.sqrt(match.real**2 + match.imag**2) / length
                share = 1.0 if lost * math.sqrt(2 * unit / short_noise) > _FADE_SIGMAS else share
            if share > 0:
                _average(long, short, share)
                long_noise = ((1 - share) * long_noise**0.5 + share * short_noise**0.5) ** 2
        state[_SHORT, i], state[_LONG, i] = short_noise, long_noise
        state[_ENERGY, i], least = _inner(long, long).real * unit, min(least, long_noise)
    static = max(noise_power(state[_ENERGY], live) - least, 0.0)
    for i in range(len(frames)):
        left[i] = noise[i] * math.sqrt(min(state[_LONG, i] + static, 1.0))
    return static


@inlined
def _give_way(new: Reals, mean: Reals, unit: float, live: int) -> float:
    """How far, from 0 to 1, to follow a difference whose noise has the power 1 / `unit`."""
    distance = np.float32(0)
    for i in range(len(new)):
        distance += (new[i] - mean[i]) * (new[i] - mean[i])
    excess = float(distance) * unit - live
    return excess / (excess + _SCATTERERS) if excess > _CHANGE_SIGMAS * math.sqrt(live) else 0.0


@inlined
def _average(mean: Reals, new: Reals, share: float) -> None:
    for i in range(len(mean)):
        mean[i] += np.float32(share) * (new[i] - mean[i])


@inlined
def _turn(short: Reals, long: Reals, angle_rad: float) -> None:
    cos, sin = np.float32(math.cos(angle_rad)), np.float32(math.sin(angle_rad))
    for mean in (short, long):
        for i in range(len(mean) // 2):
            re, im = mean[2 * i], mean[2 * i + 1]
            mean[2 * i], mean[2 * i + 1] = cos * re - sin * im, cos * im + sin * re


@inlined
def _inner(first: Reals, second: Reals) -> complex:
    """With the second conjugated."""
    re = im = np.float32(0)
    for i in range(len(first)):
        re += first[i] * second[i]
    for i in range(len(first) // 2):
        im += first[2 * i + 1] * second[2 * i] - first[2 * i] * second[2 * i + 1]
    return complex(np.float64(re), np.float64(im))
