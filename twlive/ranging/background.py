"""Taking the empty room out of a frame (method.md, equation 1).

The coupling drifts by as much as a person's echo, so plain subtraction will not do. Each pair's
background is first given the gain, phase and delay that fit this frame best. That is two complex
numbers against 137 tones, which cannot absorb a person however long they stand still.

The fitted phase also shows the trigger's jitter. It is turned back out of what remains, so that a
still echo keeps its phase from frame to frame.
"""

import math
from typing import NamedTuple

import numpy as np

from twlive.support.arrays import Bool1, Bools, Complex1, Complex2, Complexes, PairsByTones
from twlive.support.jit import kernel, scratch

MISMATCH = 0.25
"""Five times the drift that was measured on a real sensor: such a background is the wrong one."""

_LARGEST = 1e37
_COUPLED = 0.25
"""A working pair's background explains more than this share of its energy. It is nearly all."""
_SILENT = 0.25
"""A dead pair has lost its coupling, and so has under this share of the others' mean energy."""


class BackgroundFit(NamedTuple):
    residual: PairsByTones
    turns: Complexes
    """(pairs,): each pair's phase against the background's, as a unit phasor."""
    dead: Bools
    """(pairs,): those that hold noise alone, or nothing."""
    mismatch: float
    """The RMS relative change in gain and delay, which jitter hardly moves."""
    drift: float
    """The same with the change in phase."""


def fit_background(tones: PairsByTones, background: PairsByTones) -> BackgroundFit:
    tones = np.ascontiguousarray(tones, np.complex64)
    background, pairs = np.ascontiguousarray(background, np.complex64), len(tones)
    made = np.empty_like(tones), np.empty(pairs, np.complex64), np.empty(pairs, bool)
    return BackgroundFit(*made, *_fit(tones, background, *made))


@kernel
def _fit(
    frames: Complex2, levels: Complex2, out: Complex2, turns: Complex1, dead: Bool1
) -> tuple[float, float]:
    """Fit `x ≈ (gain + tilt × (ramp - centre)) × b`, and subtract it.

    To first order, a change of delay multiplies the background by a ramp over the band.
    """
    ramp, energies = scratch(frames.shape[1], np.float32), scratch(len(frames), np.float64)
    for f in range(len(ramp)):
        ramp[f] = 2 * f / len(ramp) - 1
    total, mismatch, drift, coupled, coupled_energy = 1e-300, 0.0, 0.0, 0, 0.0
    for pair in range(len(frames)):
        x, b, left = frames[pair], levels[pair], out[pair]
        size = np.float32(1e-30)
        for i in range(len(x)):
            size += abs(x[i].real) + abs(x[i].imag) + abs(b[i].real) + abs(b[i].imag)
        scale = size if size < _LARGEST else _LARGEST
        unit = np.float32(1 / scale)  # It keeps float32 powers in range at any gain.

        energy = room = first = second = re = im = ramp_re = ramp_im = np.float32(0)
        for f in range(len(ramp)):
            x_re, x_im = x[f].real * unit, x[f].imag * unit
            b_re, b_im = b[f].real * unit, b[f].imag * unit
            power = b_re * b_re + b_im * b_im
            cross_re, cross_im = x_re * b_re + x_im * b_im, x_im * b_re - x_re * b_im
            energy += x_re * x_re + x_im * x_im
            room += power
            first += power * ramp[f]
            second += power * ramp[f] * ramp[f]
            re += cross_re
            im += cross_im
            ramp_re += cross_re * ramp[f]
            ramp_im += cross_im * ramp[f]
        per_room = 1 / (room + 1e-300)
        centre = first * per_room
        spread = max(second - centre * first, 1e-6 * room + 1e-300)
        gain = complex(re * per_room, im * per_room)
        tilt = complex((ramp_re - centre * re) / spread, (ramp_im - centre * im) / spread)

        magnitude = math.sqrt(gain.real**2 + gain.imag**2)
        tilted = (tilt.real**2 + tilt.imag**2) * spread
        explained = (magnitude**2 * room + tilted) / (energy + 1e-300)
        # A dead or a noisy pair says little about the drift, and its background explains little.
        trust = (explained**2 + 1e-6) * scale**2
        total += np.float64(trust * room)
        mismatch += np.float64(trust * ((magnitude - 1) ** 2 * room + tilted))
        drift += np.float64(trust * (((gain.real - 1) ** 2 + gain.imag**2) * room + tilted))
        is_coupled = explained > _COUPLED and magnitude > 0
        energies[pair], dead[pair] = energy * scale**2, not is_coupled
        coupled += 1 if is_coupled else 0
        coupled_energy += is_coupled * energies[pair]
        turns[pair] = gain * (1 / magnitude) if is_coupled else 1 + 0j

        offset, slope, turn = np.complex64(gain - tilt * centre), np.complex64(tilt), turns[pair]
        for f in range(len(ramp)):
            fitted = complex(offset.real + slope.real * ramp[f], offset.imag + slope.imag * ramp[f])
            left[f] = (x[f] - np.complex64(fitted) * b[f]) * turn.conjugate()

    silent = _SILENT * coupled_energy / coupled if 2 * coupled > len(frames) else 0.0
    for pair in range(len(frames)):
        dead[pair] &= energies[pair] <= silent
    return math.sqrt(mismatch / total), math.sqrt(drift / total)
