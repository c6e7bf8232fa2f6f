"""How much noise there is, and where (method.md, equation 3).

The floor is an order statistic over all gates, as in an OS-CFAR detector. Where the noise is
higher over a stretch of range, a running median finds that too. Neither a still person nor a
walker raises the median much: the first is the same in two frames running, and the second fills
under half of its window.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.arrays import GateReals, GatesByElements, Reals
from twlive.errors import BadFrameError
from twlive.jit import kernel
from twlive.ranging.profiles import gate_change, gate_energy

_QUARTILE_SIGMAS = 0.6745
_MOST_ENERGY = 1e30
"""The background has about 1. Much more than this would overflow float32 in a later stage."""
_ROUNDING = 1e-6
"""float32 leaves this share of the strongest echo in every gate, even with no noise at all."""


@dataclass(frozen=True)
class NoiseSettings:
    window_gates: int = 7
    """The median reaches this far each way: 0.66 m, more than a body is deep."""
    raised_sigmas: float = 2.0
    """A median counts as raised from this many deviations of one gate's noise above the floor.
    In a first frame, where a still person counts toward it too, it must reach `plateau`."""
    most_raised: float = 30.0
    """In power: 15 dB. A crowd of walkers can then never hide anyone stronger than 28 dB."""
    plateau: float = 2.0
    plateau_gates: int = 6
    """So many gates in a row, evenly raised by `plateau` in power, are noise and no walker."""


class Noise(NamedTuple):
    floor: float
    by_gate: GateReals
    plateau_gate: int
    """The last gate of a stretch of raised noise, or 0 if there is none."""


class NoiseEstimator:
    def __init__(self, settings: NoiseSettings) -> None:
        self._settings = settings
        self.reset()

    def reset(self) -> None:
        self._previous: GatesByElements | None = None

    def process(self, echoes: GatesByElements, live: int, strongest: float) -> Noise:
        """`live` counts the elements, and `strongest` is the clutter's greatest amplitude."""
        settings = self._settings
        energy = gate_energy(echoes)
        power = _floor_power(energy, live, strongest)
        if not energy.sum() < _MOST_ENERGY:
            raise BadFrameError("the frame's values are far too large beside its background's")
        changing, raised = energy, settings.plateau
        if self._previous is not None:
            changing = np.minimum(energy, gate_change(echoes, self._previous) / 2)
            raised = 1 + settings.raised_sigmas / live**0.5
        self._previous = echoes
        by_gate, plateau_gate = _by_gate(
            changing / np.float32(live * power),
            settings.window_gates,
            raised,
            settings.most_raised,
            settings.plateau,
            settings.plateau_gates,
        )
        floor = power**0.5
        return Noise(floor, by_gate * np.float32(floor), plateau_gate)


@kernel
def _floor_power(energy: GateReals, live: int, strongest: float) -> float:
    rounding = _ROUNDING**2 * max(strongest**2, energy.max() / live)
    return max(noise_power(energy, live), rounding, 1e-30)


@kernel
def noise_power(energy: Reals, live: int) -> float:
    """The power in one element, from the energies of gates of which most hold only noise.

    Such an energy is a sum of `live` exponentials. Wilson and Hilferty give its lower quartile.
    """
    expected = live * (1 - 1 / (9 * live) - _QUARTILE_SIGMAS / np.sqrt(9 * live)) ** 3
    return float(_ranked(energy, len(energy) // 4) / expected)


@kernel
def _ranked(values: Reals, rank: int) -> float:
    """`sorted(values)[rank]`, by counting, which vectorises and compiles quickly."""
    best = np.float32(0)
    for value in values:
        below = np.int32(0)
        for i in range(len(values)):
            below += np.int32(values[i] < value)
        if below <= rank and value > best:
            best = value
    return float(best)


@kernel
def _by_gate(
    power: GateReals, reach: int, raised: float, most: float, plateau: float, plateau_gates: int
) -> tuple[GateReals, int]:
    """From each gate's power over the floor to its noise amplitude over the floor."""
    count = len(power)
    levels = np.ones(count, np.float32)
    run = plateau_gate = 0
    for gate in range(count):
        # A window that stays centred follows a slope right up to the end of the record.
        half = min(reach, gate, count - 1 - gate)
        window = power[gate - half : gate + half + 1]
        above = 0
        for value in window:
            above += value > raised
        median = _ranked(window, half) if above > half else 1.0
        for near in range(max(gate - 1, 0), min(gate + 2, count)):
            levels[near] = max(levels[near], min(median, most))
        is_even = plateau < median < most and median / 1.5 < power[gate] < 1.5 * median
        run = run + 1 if is_even else 0
        if run >= plateau_gates:
            plateau_gate = gate
    return np.sqrt(levels), plateau_gate
