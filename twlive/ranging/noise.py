"""How much noise there is, and where (method.md, equation 3).

The floor is an order statistic over all gates, as in an OS-CFAR detector. Where the noise is
higher over a stretch of range, a running median finds that too. People hardly raise the median:
noise is what differs from one frame to the next and from one element to the next, and a body
seldom fills half of the window.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging.profiles import gate_change, gate_energy
from twlive.sensor.antennas import ELEMENTS, LATTICE_SHAPE
from twlive.support.arrays import Complexes, GateReals, GatesByElements, Reals
from twlive.support.jit import kernel

_QUARTILE_SIGMAS = 0.6745
_COUPLING_GATES = 3
_EDGE_GATES = 2
"""A median finds the edge of a raised stretch only this closely, so it is widened by as much."""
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
    plateau_gates: int = 3
    plateau_frames: int = 10
    """Noise is named as uneven when so many gates in a row are evenly raised by `plateau` in power,
    in most of so many frames."""
    wavefront: float = 0.4
    """Neighbouring elements that correlate by more than this hold an echo. Noise gives 0.16."""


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
        self._plateaus: deque[int] = deque(maxlen=self._settings.plateau_frames)
        self._previous: GatesByElements | None = None

    def process(self, echoes: GatesByElements, live: int, strongest: float) -> Noise:
        """`live` counts the elements, and `strongest` is the clutter's greatest amplitude."""
        settings = self._settings
        previous = self._previous
        relative, power, total = _relative_noise(
            echoes,
            echoes if previous is None else previous,
            previous is None,
            live,
            strongest,
            settings.wavefront,
        )
        if not total < _MOST_ENERGY:
            raise BadFrameError("the frame's values are far too large beside its background's")
        # With no background, a first frame leaves nothing to compare the second with.
        self._previous = echoes if total else None
        raised = settings.plateau if previous is None else 1 + settings.raised_sigmas / live**0.5
        by_gate, plateau_gate = _by_gate(
            relative,
            power,
            settings.window_gates,
            raised,
            settings.most_raised,
            settings.plateau,
            settings.plateau_gates,
        )
        self._plateaus.append(plateau_gate)
        has_lasted = 2 * (len(self._plateaus) - self._plateaus.count(0)) > settings.plateau_frames
        return Noise(power**0.5, by_gate, max(self._plateaus) * has_lasted)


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
def _relative_noise(
    echoes: GatesByElements,
    previous: GatesByElements,
    is_first: bool,
    live: int,
    strongest: float,
    wavefront: float,
) -> tuple[GateReals, float, float]:
    """What may be noise in each gate, over the floor; the floor's power; and the frame's energy."""
    energy, change = gate_energy(echoes), gate_change(echoes, previous)
    total = 0.0
    for gate in range(len(energy)):
        total += energy[gate]
    floor = max(noise_power(energy, live), _ROUNDING**2 * max(strongest**2, total / live), 1e-30)
    relative = np.empty_like(energy)
    for gate in range(len(energy)):
        changing = energy[gate] if is_first else min(energy[gate], change[gate] / 2)
        relative[gate] = changing / (live * floor)
        if relative[gate] > 1 and _neighbourly(echoes[gate]) > wavefront * energy[gate]:
            relative[gate] = 1
    # The drift's fit takes the noise out of the coupling's gates, so the next one stands in.
    relative[:_COUPLING_GATES] = relative[min(_COUPLING_GATES, len(relative) - 1)]
    return relative, floor, total


@kernel
def _neighbourly(wave: Complexes) -> float:
    """The energy that each element of the lattice has in common with the one beside it."""
    if len(wave) != ELEMENTS:
        return 0.0
    rows, columns = LATTICE_SHAPE
    common = np.complex64(0)
    for row in range(rows):
        for element in range(row * columns + 1, (row + 1) * columns):
            common += wave[element] * wave[element - 1].conjugate()
    return float(abs(common)) * columns / (columns - 1)


@kernel
def _by_gate(
    power: GateReals,
    floor: float,
    reach: int,
    raised: float,
    most: float,
    plateau: float,
    plateau_gates: int,
) -> tuple[GateReals, int]:
    """From each gate's power over the floor to the RMS of its noise."""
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
        for near in range(max(gate - _EDGE_GATES, 0), min(gate + _EDGE_GATES + 1, count)):
            levels[near] = max(levels[near], min(median, most))
        is_even = plateau < median and median / 1.5 < power[gate] < 1.5 * median
        is_even &= gate >= _COUPLING_GATES
        run = run + 1 if is_even else 0
        if run >= plateau_gates:
            plateau_gate = gate
    for gate in range(count):
        levels[gate] = np.sqrt(levels[gate] * floor)
    return levels, plateau_gate
