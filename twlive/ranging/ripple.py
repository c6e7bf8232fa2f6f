"""Cancelling a ripple that the sensor has gained since its background was recorded.

A reflection inside the receiver or its cable adds a late, faint copy of everything: each pair's
tones are multiplied by the same ripple. The copy of the coupling looks like an echo at half a
metre or so. But it has the coupling's own pattern across the pairs, which nothing in the room has,
and that tells the two apart (method.md, equation 4).
"""

from dataclasses import dataclass

import numpy as np

from twlive.ranging.noise import noise_power
from twlive.ranging.profiles import Profiles, gate_energy
from twlive.ranging.transform import RangeTransform
from twlive.support.arrays import Complexes, GateReals, GatesByElements, PairsByTones
from twlive.support.jit import kernel

_TRIED_GATES = np.arange(-1.5, 1.6, 0.5)
"""The delays that are fitted, about the gate where the copy is strongest."""
_WORTH_FITTING = 0.4
"""The share of a gate's energy with the coupling's pattern. By chance it is one in 40."""
_FEWEST_ELEMENTS = 20


@dataclass(frozen=True)
class RippleSettings:
    max_range_m: float = 1.5
    """10 ns, which is longer than any path on the board."""
    significance: float = 25.0
    """The copy's energy, in units of one element's noise. An image shows it from about there."""
    unexplained: float = 0.08
    """The share of its energy that the fit may leave, beside noise. A person leaves far more."""
    reported: float = 0.005
    """A ripple is named from this depth, -46 dB, so that one that has gone again is not."""
    period_s: float = 2.0
    """A ripple too faint for one frame is looked for in the mean of up to this long."""


class RippleCanceller:
    """Keeps `background` up to date with the ripple."""

    def __init__(
        self, background: PairsByTones, transform: RangeTransform, settings: RippleSettings
    ) -> None:
        self._recorded, self._transform, self._settings = background, transform, settings
        clutter = transform(background)
        self._coupling_gate = int(gate_energy(clutter[:4]).argmax())
        pattern = (clutter / transform.focus)[self._coupling_gate]
        gates = np.count_nonzero(transform.range_m <= settings.max_range_m)
        patterns = transform.focus[:gates] * pattern / (np.linalg.norm(pattern) or 1)
        patterns[: self._coupling_gate + 3] = 0  # The drift's fit has taken these.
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

    def process(self, residual: PairsByTones, profiles: Profiles, elapsed_s: float) -> bool:
        """True if `background` has changed, so that this frame must be done again."""
        self._summed_s += elapsed_s
        if self._summed_s > self._settings.period_s:
            self._start_sums()
        self._sum += residual
        self._frames += 1
        if not self._may_fit:
            return False
        significance = self._settings.significance
        gate, is_in_frame = _copy_gate(
            profiles.echoes,
            self._patterns,
            profiles.noise,
            profiles.leftover,
            significance,
            self._copies,
            self._frames,
        )
        if not gate:
            return False
        echoes = profiles.echoes
        if not is_in_frame:
            echoes = self._transform(self._sum / np.float32(self._frames)) * profiles.live
        power = noise_power(gate_energy(echoes), profiles.live_count)
        if self._cancel(echoes, gate, power * (profiles.noise[gate] / profiles.floor) ** 2):
            self._start_sums()
            return True
        self._may_fit = False  # Someone who only resembles a ripple is not tried in every frame.
        return False

    def _start_sums(self) -> None:
        self._sum = np.zeros_like(self._recorded)
        self._copies = np.zeros(len(self._patterns), np.complex64)
        """Each gate's amplitude in the coupling's pattern, summed over the same frames."""
        self._frames, self._summed_s, self._may_fit = 0, 0.0, True

    def _cancel(self, echoes: GatesByElements, gate: int, noise_power: float) -> bool:
        """Fit a ripple to the gates round `gate`, and keep it if it explains them."""
        tones = len(self._ripple)
        delays = (gate - self._coupling_gate + _TRIED_GATES) / len(echoes)
        waves = np.exp(-2j * np.pi * np.outer(delays, np.arange(tones)))
        near, live = slice(gate - 2, gate + 3), echoes[gate] != 0
        copies = [self._transform(self._recorded * wave)[near, live].ravel() for wave in waves]
        seen = echoes[near, live].ravel()
        weights = np.linalg.lstsq(np.transpose(copies), seen, rcond=1e-2)[0]
        left = np.sum(np.abs(seen - weights @ copies) ** 2)
        explained = np.sum(np.abs(seen) ** 2) - left
        if left > 1.2 * len(seen) * noise_power + self._settings.unexplained * explained:
            return False
        self._ripple = self._ripple + weights @ waves
        self.background = (self._recorded * self._ripple).astype(np.complex64)
        depth = np.average(np.abs(self._ripple - 1), weights=np.hanning(tones))
        is_there = depth > self._settings.reported
        self.range_m = float(self._transform.range_m[gate]) if is_there else None
        return True


@kernel
def _copy_gate(
    echoes: GatesByElements,
    patterns: Complexes,
    noise: GateReals,
    leftover: GateReals,
    significance: float,
    sums: Complexes,
    frames: int,
) -> tuple[int, bool]:
    """The gate with the strongest copy, or 0, and whether this frame shows it without `sums`."""
    elements = echoes.shape[1]
    in_frame, in_sum, most_in_frame, most_in_sum = 0, 0, 0.0, 0.0
    for gate in range(len(patterns)):
        along, energy = np.complex64(0), np.float32(0)
        for element in range(elements):
            echo = echoes[gate, element]
            along += echo * patterns[gate, element].conjugate()
            energy += echo.real**2 + echo.imag**2
        sums[gate] += along
        chance, clutter = significance * noise[gate] ** 2, elements * leftover[gate] ** 2
        rest = _WORTH_FITTING * (energy - elements * noise[gate] ** 2)
        copy, mean_copy = float(abs(along)) ** 2, abs(sums[gate] / frames) ** 2
        if copy > max(most_in_frame, rest, chance + clutter):
            in_frame, most_in_frame = gate, copy
        if mean_copy > max(most_in_sum, chance / frames + clutter) and copy > rest:
            in_sum, most_in_sum = gate, mean_copy
    return in_frame or in_sum, in_frame > 0
