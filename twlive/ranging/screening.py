"""Finding what holds far more than its share of noise: tones, pairs, and the trigger's time."""

from collections import deque

import numpy as np

from twlive.ranging.profiles import inner
from twlive.support.arrays import BinsByElements, Bool1, Bools, Complex2, Complexes, PairsByTones
from twlive.support.jit import kernel, scratch

_NEIGHBOURS, _REACH_TONES = 8, 16
"""A tone is compared with every fourth one nearby, so a burst may be 16 tones (200 MHz) wide.
They lie within an eighth of the band, or the top of a sensor's taper would pass for a burst."""
_BURST = 4.0
"""A tone's power over most of its neighbours'. Two equal echoes beat by half as much."""
_BURST_BY_CHANCE = 160.0
"""Added to that, divided by the square of the number of pairs. Noise is less even over fewer, and
this keeps it from passing in more than one tone of ten million."""
_NOISY_PAIR = 5.0
"""A pair's power in the far range bins over most other pairs'. Chance gives under 2.5."""
_JITTER_RAD = 0.06
"""RMS phase, about 1.3 ps. Drift between two real captures is under 0.04."""
_FEWEST_STEPS, _MEMORY_STEPS = 4, 20


class BurstRemover:
    """Echoes give the spectrum peaks too, but those last. So a burst must also stand out in the
    change since one of the last two frames."""

    def __init__(self) -> None:
        self._earlier: deque[PairsByTones] = deque(maxlen=2)
        self._clean: PairsByTones | None = None

    def __call__(self, residual: PairsByTones) -> tuple[PairsByTones, Bools | None]:
        """The tones without their bursts, and (tones,): those that another transmitter has hit."""
        hit = _peaks(residual)
        if hit is not None and self._earlier:
            changes = (_peaks(residual - earlier) for earlier in self._earlier)
            hit &= np.any([each for each in changes if each is not None], axis=0)
        self._earlier.append(residual)
        if hit is None or not hit.any():
            self._clean = residual
            return residual, None
        # The last frame's tones stand in, since a gap would spread each echo over all ranges.
        clean, self._clean = self._clean, residual * ~hit
        return np.where(hit, 0 if clean is None else clean, residual), hit


def _peaks(tones: PairsByTones) -> Bools | None:
    hit = np.empty(tones.shape[1], bool)
    return hit if _stand_out(tones, hit) else None


@kernel
def _stand_out(residual: Complex2, hit: Bool1) -> bool:
    pairs, tones = residual.shape
    power = scratch(tones, np.float32)
    for pair in range(pairs):
        # Every pair gets the same say, or a noisy one would decide alone.
        size = np.float32(1e-30)
        for f in range(tones):
            size += abs(residual[pair, f].real) + abs(residual[pair, f].imag)
        for f in range(tones):
            power[f] += (residual[pair, f].real / size) ** 2 + (residual[pair, f].imag / size) ** 2
    limit, reach = _BURST + _BURST_BY_CHANCE / pairs**2, min(_REACH_TONES, tones // 8)
    is_any = False
    for f in range(tones):
        # Near the band's edge the neighbours are further in, where a taper makes them stronger.
        first, weaker = min(max(f - reach, 0), tones - 1 - 2 * reach), 0
        for i in range(_NEIGHBOURS + 1):
            weaker += limit * power[first + i * 2 * reach // _NEIGHBOURS] < power[f]
        hit[f] = weaker > _NEIGHBOURS // 2
        is_any |= hit[f]
    return is_any


def find_noisy(echoes: BinsByElements, live: Bools) -> Bools | None:
    """(elements,): those with too much power in the record's far half, where echoes are faint."""
    noisy = np.empty_like(live)
    return noisy if _too_loud(echoes, live, noisy) else None


@kernel
def _too_loud(echoes: Complex2, live: Bool1, noisy: Bool1) -> bool:
    power = scratch(len(live), np.float32)
    for i in range(len(echoes) // 2, len(echoes) * 15 // 16):
        for element in range(len(live)):
            power[element] += echoes[i, element].real ** 2 + echoes[i, element].imag ** 2
    is_any = False
    for element in range(len(live)):
        votes = 0
        for other in range(len(live)):
            votes += live[other] * (1 if _NOISY_PAIR * power[other] < power[element] else -1)
        noisy[element] = live[element] and votes >= 0
        is_any |= noisy[element]
    return is_any


class JitterMeter:
    """It only measures: the background's fit has already corrected the jitter."""

    def __init__(self) -> None:
        self._previous: Complexes | None = None
        self._steps, self._variance = 0, 0.0

    def measure(self, turns: Complexes) -> float:
        """From each pair's fitted phase to the jitter's RMS in radians, or 0 if it is slight."""
        if self._previous is not None:
            # For a small step s, 1 - cos(s) is s² / 2: the variance of each of its two ends.
            variance = 1 - float(inner(self._previous, turns).real) / len(turns)
            self._steps += 1
            self._variance += (variance - self._variance) / min(self._steps, _MEMORY_STEPS)
        self._previous = turns
        is_noticed = self._steps >= _FEWEST_STEPS and self._variance >= _JITTER_RAD**2
        return self._variance**0.5 if is_noticed else 0.0
