"""Cancelling a ripple that the sensor has gained since its background was recorded.

A reflection inside the receiver or its cable adds a late, faint copy of everything: each pair's
tones are multiplied by the same ripple. The copy of the coupling looks like an echo at half a
metre or so. But it has the coupling's own pattern across the pairs, which nothing in the room has,
and that tells the two apart (method.md, equation 4).
"""

import numpy as np

from twlive.ranging.noise import noise_power
from twlive.ranging.profiles import Profiles, bin_energy, inner, power_of
from twlive.ranging.transform import RangeTransform
from twlive.support.arrays import (
    BinsByElements,
    Complex1,
    Complex2,
    Float1,
    PairsByTones,
)
from twlive.support.jit import kernel

_TRIED_BINS = np.arange(-1.5, 1.6, 0.5)
"""The delays that are fitted, about the range bin where the copy is strongest."""
_WORTH_FITTING = 0.4
"""The share of a range bin's energy with the coupling's pattern. By chance it is one in 40."""
_FEWEST_ELEMENTS = 20
_FARTHEST_M = 1.5
"""10 ns, which is longer than any path on the board."""
_SIGNIFICANCE = 25.0
"""The copy's energy, in units of one element's noise. An image shows it from about there."""
_UNEXPLAINED = 0.08
"""The share of its energy that the fit may leave, beside noise. A person leaves far more."""
_REPORTED = 0.005
"""A ripple is named from this depth, -46 dB, so that one that has gone again is not."""
_PERIOD_S = 2.0
"""A ripple too faint for one frame is looked for in the mean of up to this long."""


class RippleCanceller:
    """Keeps `background` up to date with the ripple."""

    def __init__(self, background: PairsByTones, transform: RangeTransform) -> None:
        self._recorded, self._transform = background, transform
        clutter = transform(background)
        self._coupling_bin = int(bin_energy(clutter[:4]).argmax())
        pattern = (clutter / transform.focus)[self._coupling_bin]
        bins = np.count_nonzero(transform.range_m <= _FARTHEST_M)
        patterns = transform.focus[:bins] * pattern / (np.linalg.norm(pattern) or 1)
        patterns[: self._coupling_bin + 3] = 0  # The drift's fit has taken these.
        # With few elements, or a coupling as smooth as a plane wave, an echo could pass for it.
        smoothness = np.abs(np.fft.fft(pattern, 512)).max() ** 2 / len(pattern)
        is_distinct = smoothness < 0.8 * np.linalg.norm(pattern) ** 2
        enough = np.count_nonzero(transform.filled) >= _FEWEST_ELEMENTS
        self._patterns = (patterns * (is_distinct and enough)).astype(np.complex64)
        self._may_fit = True
        self.reset()

    def reset(self) -> None:
        self.background = self._recorded
        self.range_m: float | None = None
        """Where the cancelled copy would have shown."""
        self._ripple = np.ones(self._recorded.shape[1], complex)
        self._start_sums()

    def follow(self, residual: PairsByTones, profiles: Profiles, elapsed_s: float) -> bool:
        """True if `background` has changed, so that this frame must be done again."""
        self._summed_s += elapsed_s
        if self._summed_s > _PERIOD_S:
            self._start_sums()
        self._sum += residual
        self._frames += 1
        if not self._may_fit:
            return False
        range_bin, is_in_frame = _strongest_copy(
            profiles.echoes,
            profiles.noise,
            profiles.leftover,
            self._patterns,
            self._copies,
            self._frames,
        )
        if not range_bin:
            return False
        echoes = profiles.echoes
        if not is_in_frame:
            echoes = self._transform(self._sum / np.float32(self._frames)) * profiles.live
        power = noise_power(bin_energy(echoes), profiles.live_count)
        if self._cancel(
            echoes, range_bin, power * (profiles.noise[range_bin] / profiles.floor) ** 2
        ):
            self._start_sums()
            return True
        self._may_fit = False  # Someone who only resembles a ripple is not tried in every frame.
        return False

    def _start_sums(self) -> None:
        self._sum = np.zeros_like(self._recorded)
        self._copies = np.zeros(len(self._patterns), np.complex64)
        """Each range bin's amplitude in the coupling's pattern, summed over the same frames."""
        self._frames, self._summed_s, self._may_fit = 0, 0.0, True

    def _cancel(self, echoes: BinsByElements, range_bin: int, noise_power: float) -> bool:
        """Fit a ripple to the range bins round this one, and keep it if it explains them."""
        tones = len(self._ripple)
        delays = (range_bin - self._coupling_bin + _TRIED_BINS) / len(echoes)
        waves = np.exp(-2j * np.pi * np.outer(delays, np.arange(tones)))
        near, live = slice(range_bin - 2, range_bin + 3), echoes[range_bin] != 0
        copies = [self._transform(self._recorded * wave)[near, live].ravel() for wave in waves]
        seen = echoes[near, live].ravel()
        weights = np.linalg.lstsq(np.transpose(copies), seen, rcond=1e-2)[0]
        left = np.sum(np.abs(seen - weights @ copies) ** 2)
        explained = np.sum(np.abs(seen) ** 2) - left
        if left > 1.2 * len(seen) * noise_power + _UNEXPLAINED * explained:
            return False
        self._ripple = self._ripple + weights @ waves
        self.background = (self._recorded * self._ripple).astype(np.complex64)
        depth = np.average(np.abs(self._ripple - 1), weights=np.hanning(tones))
        is_there = depth > _REPORTED
        self.range_m = float(self._transform.range_m[range_bin]) if is_there else None
        return True


@kernel
def _strongest_copy(
    echoes: Complex2,
    noise: Float1,
    residue: Float1,
    patterns: Complex2,
    sums: Complex1,
    frames: int,
) -> tuple[int, bool]:
    """Its range bin or 0, and whether this frame shows it without the help of `sums`."""
    in_frame, in_mean, most_in_frame, most_in_mean = 0, 0, 0.0, 0.0
    for i in range(len(patterns)):
        along = inner(echoes[i], patterns[i])
        sums[i] += along
        copy = np.float64(along.real**2 + along.imag**2)
        mean_copy = (sums[i].real ** 2 + sums[i].imag ** 2) / frames**2
        chance, clutter = _SIGNIFICANCE * noise[i] ** 2, echoes.shape[1] * residue[i] ** 2
        if copy > _WORTH_FITTING * (power_of(echoes[i]) - echoes.shape[1] * noise[i] ** 2):
            if copy > max(most_in_frame, chance + clutter):
                in_frame, most_in_frame = i, copy
            if mean_copy > max(most_in_mean, chance / frames + clutter):
                in_mean, most_in_mean = i, mean_copy
    return in_frame if in_frame else in_mean, in_frame > 0
