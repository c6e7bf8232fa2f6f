"""Finding the tones and the pairs that hold far more than their share of noise."""

from dataclasses import dataclass

import numpy as np

from twlive.support.arrays import Bools, GatesByElements, PairsByTones, Reals
from twlive.support.jit import kernel

_NEIGHBOURS, _STRIDE = 8, 4
"""A tone is compared with every fourth one nearby, so a burst may be 16 tones (200 MHz) wide."""


@dataclass(frozen=True)
class ScreeningSettings:
    burst: float = 4.0
    """A tone's power over most of its neighbours'. Two equal echoes beat by half as much."""
    burst_by_chance: float = 160.0
    """Added to that, divided by the square of the number of pairs. Noise is less even over fewer,
    and this keeps it from passing in more than one tone of ten million."""
    noisy_pair: float = 5.0
    """A pair's power in the far gates over most other pairs'. Chance gives under 2.5."""


@kernel
def is_finite(tones: PairsByTones) -> bool:
    parts, total = tones.reshape(-1).view(np.float32), 0.0
    for i in range(len(parts)):
        total += parts[i]
    return bool(np.isfinite(total))


def find_bursts(residual: PairsByTones, settings: ScreeningSettings) -> Bools:
    """(tones,): those that another transmitter has hit."""
    return _stand_out(residual, settings.burst + settings.burst_by_chance / len(residual) ** 2)


@kernel
def _stand_out(residual: PairsByTones, limit: float) -> Bools:
    pairs, count = residual.shape
    parts = residual.view(np.float32)
    squares = np.zeros(2 * count, np.float32)
    for pair in range(pairs):
        # Every pair gets the same say, or a noisy one would decide alone.
        size = np.float32(1e-30)
        for i in range(2 * count):
            size += abs(parts[pair, i])
        unit = np.float32(1) / size
        for i in range(2 * count):
            squares[i] += (parts[pair, i] * unit) * (parts[pair, i] * unit)
    power = squares[::2] + squares[1::2]
    hit = np.zeros(count, np.bool_)
    reach = min(_NEIGHBOURS // 2 * _STRIDE, count // 4)
    for tone in range(count):
        # Near the band's edge the neighbours are further in, where a taper makes them stronger.
        first = min(max(tone - reach, 0), count - 1 - 2 * reach)
        weaker = 0
        for i in range(_NEIGHBOURS + 1):
            weaker += limit * power[first + i * 2 * reach // _NEIGHBOURS] < power[tone]
        hit[tone] = weaker > _NEIGHBOURS // 2
    return hit


@kernel
def find_noisy(echoes: GatesByElements, live: Bools, limit: float) -> Bools:
    """(elements,): those with too much power in the record's far half, where echoes are faint."""
    parts = echoes[len(echoes) // 2 : len(echoes) * 15 // 16].view(np.float32)
    squares: Reals = np.zeros(parts.shape[1], np.float32)
    for gate in range(len(parts)):
        for i in range(len(squares)):
            squares[i] += parts[gate, i] * parts[gate, i]
    power = squares[::2] + squares[1::2]
    noisy, count = np.zeros(len(live), np.bool_), live.sum()
    for element in range(len(live)):
        quieter = 0
        for other in range(len(live)):
            quieter += live[other] & (limit * power[other] < power[element])
        noisy[element] = live[element] and 2 * quieter >= count
    return noisy
