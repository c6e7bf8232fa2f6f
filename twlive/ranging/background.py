"""Taking the empty room out of a frame (method.md, equation 1).

The coupling drifts by as much as a person's echo, so plain subtraction will not do. Each pair's
background is first given the gain, phase and delay that fit this frame best. That is two complex
numbers against 137 tones, which cannot absorb a person however long they stand still.

The fitted phase also shows the trigger's jitter. It is turned back out of what remains, so that a
still echo keeps its phase from frame to frame.
"""

from typing import NamedTuple

import numpy as np

from twlive.support.arrays import Bools, Complexes, PairsByTones, Reals
from twlive.support.jit import kernel

MISMATCH = 0.25
"""Five times the drift that was measured on a real sensor: such a background is the wrong one."""

_LARGEST = np.float32(1e37)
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
    """Both must be contiguous complex64."""
    return BackgroundFit(*_fit(tones, background))


class BackgroundRemover:
    def __init__(self, background: PairsByTones) -> None:
        self._background = np.ascontiguousarray(background, np.complex64)

    def __call__(self, tones: PairsByTones) -> tuple[PairsByTones, float]:
        """The residual and the mismatch."""
        fit = fit_background(np.ascontiguousarray(tones, np.complex64), self._background)
        return fit.residual, fit.mismatch


@kernel
def _fit(
    tones: PairsByTones, background: PairsByTones
) -> tuple[PairsByTones, Complexes, Bools, float, float]:
    pairs, count = tones.shape
    # To first order, a change of delay multiplies the background by a ramp over the band.
    ramp = (np.arange(count) * (2 / count) - 1).astype(np.float32)
    residual, turns = np.empty_like(tones), np.ones(pairs, np.complex64)
    energy, room, explained, mismatch, drift = np.zeros((5, pairs))
    for pair in range(pairs):
        frame, level = tones[pair].view(np.float32), background[pair].view(np.float32)
        gain, tilt, centre, tilted, energy[pair], room[pair] = _least_squares(frame, level, ramp)
        explained[pair] = abs(gain) ** 2 * room[pair] + tilted
        mismatch[pair] = (abs(gain) - 1) ** 2 * room[pair] + tilted
        drift[pair] = abs(gain - 1) ** 2 * room[pair] + tilted
        if explained[pair] > _COUPLED * energy[pair] and abs(gain) > 0:
            turns[pair] = gain / abs(gain)
        offset, slope = np.complex64(gain - tilt * centre), np.complex64(tilt)
        _subtract(frame, level, ramp, offset, slope, turns[pair], residual[pair].view(np.float32))

    coupled = explained > _COUPLED * energy
    dead = energy == 0
    if 2 * coupled.sum() > pairs:
        dead |= ~coupled & (energy < _SILENT * (energy * coupled).sum() / coupled.sum())
    # A dead or a noisy pair says little about the drift, and its background explains little of it.
    trust = (explained / (energy + 1e-300)) ** 2 + 1e-6
    total = max((trust * room).sum(), 1e-300)
    mismatch_rms = np.sqrt((trust * mismatch).sum() / total)
    return residual, turns, dead, mismatch_rms, np.sqrt((trust * drift).sum() / total)


@kernel
def _least_squares(
    frame: Reals, level: Reals, ramp: Reals
) -> tuple[complex, complex, float, float, float, float]:
    """Fit `frame ≈ (gain + tilt × (ramp - centre)) × level`, for interleaved complex values.

    Also returns the energy that the tilt explains, the frame's energy and the background's.
    """
    # Scaling keeps float32 powers in range at any gain.
    size = np.float32(0)
    for i in range(len(level)):
        size += abs(level[i]) + abs(frame[i])
    size = min(size, _LARGEST)
    unit = np.float32(1 / size if size > 1e-30 else 1)
    energy = room = first = second = re = im = ramp_re = ramp_im = np.float32(0)
    for f in range(len(ramp)):
        x_re, x_im = frame[2 * f] * unit, frame[2 * f + 1] * unit
        b_re, b_im = level[2 * f] * unit, level[2 * f + 1] * unit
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
    back = 1 / float(np.float64(unit) ** 2)
    if not room > 0:
        return 0j, 0j, 0.0, 0.0, float(energy * back), 0.0
    centre = float(first) / float(room)
    spread = max(float(second - centre * first), 1e-6 * float(room))
    tilt = (complex(ramp_re, ramp_im) - centre * complex(re, im)) / spread
    tilted = abs(tilt) ** 2 * spread
    return (
        complex(re, im) / float(room),
        tilt,
        centre,
        tilted * back,
        float(energy * back),
        float(room * back),
    )


@kernel
def _subtract(
    frame: Reals,
    level: Reals,
    ramp: Reals,
    offset: np.complex64,
    slope: np.complex64,
    turn: np.complex64,
    out: Reals,
) -> None:
    """`out = (frame - (offset + slope × ramp) × level) / turn`, for interleaved complex values."""
    for f in range(len(ramp)):
        gain_re, gain_im = offset.real + slope.real * ramp[f], offset.imag + slope.imag * ramp[f]
        re = frame[2 * f] - (gain_re * level[2 * f] - gain_im * level[2 * f + 1])
        im = frame[2 * f + 1] - (gain_re * level[2 * f + 1] + gain_im * level[2 * f])
        out[2 * f] = re * turn.real + im * turn.imag
        out[2 * f + 1] = im * turn.real - re * turn.imag
