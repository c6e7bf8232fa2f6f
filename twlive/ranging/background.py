"""Taking the empty room out of a frame.

The coupling drifts by as much as a person's echo, so plain subtraction will not do. Each pair's
background is first given the gain, phase and delay that fit this frame best. That is two complex
numbers against 137 tones, which cannot absorb a person however long they stand still.
"""

import numpy as np

from twlive.arrays import Complexes, Reals
from twlive.jit import kernel

MISMATCH = 0.25
"""Five times the drift that was measured on a real sensor: such a background is the wrong one."""


class BackgroundRemover:
    def __init__(self, background: Complexes) -> None:
        """`background` is (pairs, tones)."""
        level = background.astype(complex)
        self._norms = np.linalg.norm(level, axis=1)
        level /= np.where(self._norms > 0, self._norms, 1)[:, None]
        # To first order, a change of delay multiplies the background by a ramp over the band.
        ramp = np.linspace(-1, 1, level.shape[1])
        ramps = ramp - (np.abs(level) ** 2 @ ramp)[:, None]
        spread = np.linalg.norm(level * ramps, axis=1, keepdims=True)
        self._ramps = (ramps / np.maximum(spread, 1e-6)).astype(np.float32)
        self._level = np.stack([level.real, level.imag], axis=1).astype(np.float32)

    def __call__(self, tones: Complexes) -> tuple[Complexes, float]:
        """What is left of (pairs, tones), and the RMS relative drift: NaN for bad tones."""
        tones = np.ascontiguousarray(tones, np.complex64)
        residual = np.empty_like(tones)
        drift = _project_out(
            tones.view(np.float32), self._level, self._ramps, self._norms, residual.view(np.float32)
        )
        return residual, drift


@kernel
def _project_out(tones: Reals, level: Reals, ramps: Reals, norms: Reals, out: Reals) -> float:
    """`tones` and `out` are (pairs, 2 × tones), with real and imaginary parts interleaved."""
    moved = total = 0.0
    for pair in range(len(tones)):
        gain_re = gain_im = tilt_re = tilt_im = np.float32(0)
        for f in range(ramps.shape[1]):
            re = tones[pair, 2 * f] * level[pair, 0, f] + tones[pair, 2 * f + 1] * level[pair, 1, f]
            im = tones[pair, 2 * f + 1] * level[pair, 0, f] - tones[pair, 2 * f] * level[pair, 1, f]
            gain_re += re
            gain_im += im
            tilt_re += re * ramps[pair, f]
            tilt_im += im * ramps[pair, f]
        for f in range(ramps.shape[1]):
            re, im = gain_re + tilt_re * ramps[pair, f], gain_im + tilt_im * ramps[pair, f]
            level_re, level_im = level[pair, 0, f], level[pair, 1, f]
            out[pair, 2 * f] = tones[pair, 2 * f] - (re * level_re - im * level_im)
            out[pair, 2 * f + 1] = tones[pair, 2 * f + 1] - (re * level_im + im * level_re)
        moved += (gain_re - norms[pair]) ** 2 + np.float64(gain_im) ** 2
        moved += np.float64(tilt_re) ** 2 + np.float64(tilt_im) ** 2
        total += norms[pair] ** 2
    return float(np.sqrt(moved / max(total, 1e-300)))
