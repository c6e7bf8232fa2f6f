"""What the change since the last frame tells: where noise is higher, and where something moves.

A running median over range follows the noise (method.md, equation 3). People hardly raise it:
noise is what differs from one frame to the next and from one element to the next, and a body
seldom fills half of the window. Whatever changes by more than that noise and a breath, moves.
"""

import math

import numpy as np

from twlive.ranging.profiles import distance, power_of, ranked
from twlive.sensor.antennas import ELEMENTS, LATTICE_SHAPE
from twlive.support.arrays import Bool1, Complex1, Complex2, Float1
from twlive.support.jit import inlined, kernel, scratch

_COUPLING_BINS = 3
_MEDIAN_BINS = 7
"""The median reaches this far each way: 0.66 m, more than a body is deep."""
_EDGE_BINS = 2
"""A median finds the edge of a raised stretch only this closely, so it is widened by as much."""
_RAISED_SIGMAS = 2.0
"""A median counts as raised from this many deviations of one bin's noise above the floor. In a
first frame, where a still person counts toward it too, it must reach `_UNEVEN`."""
_MOST_RAISED = 30.0
"""In power: 15 dB. A crowd of walkers can then never hide anyone stronger than 28 dB."""
_UNEVEN, _NEAR_MEDIAN = 2.0, 1.5
"""Noise is reported if the median is doubled in three bins in a row, each within 1.5 times it."""
_WAVEFRONT = 0.4
"""Neighbouring elements that correlate by more than this hold an echo. Noise gives 0.16."""

BODY = np.array([1, 2, 3, 3, 3, 2, 1], np.float32) / 3
"""A body is this many range bins deep, and they are pooled with these weights."""
_BREATHING_RAD_S = 6.0
"""An echo moves if its phase turns faster than this, which is a chest at 2 cm/s."""
_LEAST_TURN_RAD, _MOST_TURN_RAD = 0.15, 1.0
"""The limits of that turn over one frame, at high rates and at low ones."""
_BY_CHANCE = 4.5 * 2 * float(np.sqrt(2 * BODY @ BODY))
"""The change must also pass 4.5 deviations of one element's pooled noise. A difference doubles
that noise's power, and the range window, which makes neighbours alike, doubles the variance."""

_ROWS, _COLUMNS = LATTICE_SHAPE
_HALF_BODY = len(BODY) // 2


@kernel
def measure_change(
    echoes: Complex2, previous: Complex2, live: int, elapsed_s: float, noise: Float1, moving: Bool1
) -> tuple[bool, int]:
    """Raises `noise` where it is higher, and fills in `moving`. A first frame has no `previous`.

    Returns whether anything moves, and the last range bin of clearly uneven noise, or 0.
    """
    energy, change = scratch(len(echoes), np.float32), scratch(len(echoes), np.float32)
    level = scratch(len(echoes), np.float32)
    raised = 1 + _RAISED_SIGMAS / math.sqrt(live) if len(previous) else _UNEVEN
    for i in range(len(echoes)):
        energy[i], moving[i] = power_of(echoes[i]), False
        change[i] = distance(echoes[i], previous[i]) if len(previous) else 2 * energy[i]
        level[i] = min(energy[i] * 1.0, change[i] / 2) / (live * np.float64(noise[i]) ** 2)
        if level[i] > raised and _is_wavefront(echoes[i], energy[i]):
            level[i] = 1
    raised_to_bin, is_any = _follow_noise(level, raised, noise), False
    if not (len(previous) and elapsed_s):
        return False, raised_to_bin

    # A turn of the phase by a small angle changes an echo by that angle times its amplitude.
    turn_rad = min(max(_BREATHING_RAD_S * elapsed_s, _LEAST_TURN_RAD), _MOST_TURN_RAD)
    for i in range(len(echoes)):
        energy[i] -= live * noise[i] ** 2
        change[i] -= 2 * live * noise[i] ** 2
    for i in range(_HALF_BODY, len(echoes) - _HALF_BODY):
        signal = changed = np.float32(0)
        for near in range(len(BODY)):
            signal += BODY[near] * energy[np.uint64(i - _HALF_BODY + near)]
            changed += BODY[near] * change[np.uint64(i - _HALF_BODY + near)]
        by_chance = _BY_CHANCE * math.sqrt(live) * noise[i] ** 2
        moving[i] = changed > max(turn_rad**2 * signal, by_chance)
        is_any |= moving[i]
    return is_any, raised_to_bin


@inlined
def _is_wavefront(wave: Complex1, energy: np.float32) -> bool:
    common = np.complex64(0)
    for row in range(_ROWS if len(wave) == ELEMENTS else 0):
        for element in range(row * _COLUMNS + 1, (row + 1) * _COLUMNS):
            common += wave[element] * wave[element - 1].conjugate()
    return bool(math.hypot(common.real, common.imag) > _WAVEFRONT * (1 - 1 / _COLUMNS) * energy)


@inlined
def _follow_noise(level: Float1, raised: float, noise: Float1) -> int:
    """`level` is the power that may be noise in each range bin, over the floor's."""
    bins, run, raised_to_bin, floor = len(level), 0, 0, np.float64(noise[-1])
    # The drift's fit takes the noise out of the coupling's bins, so the next one stands in.
    for i in range(min(_COUPLING_BINS, bins - 1)):
        level[i] = level[min(_COUPLING_BINS, bins - 1)]
    for i in range(bins):
        # A window that stays centred follows a slope right up to the end of the record.
        half, above, median = min(_MEDIAN_BINS, min(i, bins - 1 - i)), 0, 1.0
        for near in range(i - half, i + half + 1):
            above += level[np.uint64(near)] > raised
        if above > half:
            median = ranked(level[i - half : i + half + 1], half)
            rms = floor * math.sqrt(min(median, _MOST_RAISED))
            for near in range(max(i - _EDGE_BINS, 0), min(i + _EDGE_BINS + 1, bins)):
                noise[near] = max(np.float64(noise[near]), rms)
        is_uneven = median > _UNEVEN and 1 / _NEAR_MEDIAN < level[i] / median < _NEAR_MEDIAN
        run = run + 1 if is_uneven and i >= _COUPLING_BINS else 0
        raised_to_bin = i if run >= 3 else raised_to_bin
    return raised_to_bin
