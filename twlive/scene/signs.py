"""Signs of life in one range gate: wavefronts whose strength changes slowly, and keeps changing.

A *change* is the mean of one second of samples less the mean of the second before. It is a band
pass for 6 to 40 breaths a minute that forgets a moved chair in two seconds. The wavefronts that
carry most of a gate's changes are its principal components, which need no plane wave and so work
behind any wall and on any board. Only what is too faint for that is sought with beams.
"""

from typing import NamedTuple

import numpy as np

from twlive.scene.beams import steer, strongest_direction
from twlive.support.arrays import Bools, Complexes, Ints, Reals
from twlive.support.jit import kernel

CHANGES = 32
"""In a window. It is a constant so that the compiler can vectorise across them."""

COLUMNS = 14
GATE, POWER, NOISE, SAMPLE_NOISE, TYPICAL, LASTING, FLICKER, STATIC = range(8)
ACROSS, UP, PLANE, QUIET, HIDDEN, SIGMAS = range(8, COLUMNS)
"""The columns of a table of signs. Powers are summed over the elements.

POWER         the mean power of its changes
NOISE         what the gate's flicker alone would give
SAMPLE_NOISE  the same in one sample
TYPICAL       the mean that the median implies, which is far lower if the changes came in a burst
SIGMAS        how rarely noise has such a power, as deviations of a normal variable
LASTING       the same without its strongest four seconds
FLICKER       the power of its flicker, by the median: a machine never stops, and a fidget does
STATIC        the power of the static echoes that share its wavefront
ACROSS, UP    its phase steps between elements, in cycles
PLANE         the share of its energy that is a plane wave
QUIET         for how many of the latest changes it has been absent
HIDDEN        how many of the latest changes something quicker has spoilt, or followed too closely
"""

_INDEPENDENT = 0.7
"""Changes overlap, so each is worth this much of an independent one."""
_RECENT = 12
"""Someone who has just come is judged by this many of the latest changes."""
_BURST = 6
"""A door that opens, or a chair that is moved, shows in this many changes."""
_EDGE_MARGIN = 2.75
"""The strongest singular value of noise passes its expected edge by this about once in 10⁷."""
_POWER_STEPS = 3
_MEDIAN_OF_EXPONENTIAL = 0.693


class Window(NamedTuple):
    """The samples that one scan looks at."""

    places: Ints
    """(samples,) in the history's rings, oldest first."""
    frames: Reals
    """(samples,): how many frames each holds."""
    edges: Ints
    """(CHANGES, 3): the samples at which each change begins, is halfway and ends."""


class Search(NamedTuple):
    """The settings as the kernels need them. `LifeSettings` explains them."""

    on_lattice: bool
    live: int
    least_changes: int
    sigmas: float
    disturbed: float
    outlier: float
    depth: float
    per_gate: int


class Signs(NamedTuple):
    table: Reals
    """(n, COLUMNS)"""
    waves: Complexes
    """(n, elements): each wavefront, at unit energy."""
    series: Complexes
    """(n, samples): its amplitude in each sample, static echoes included. NaN where disturbed."""


@kernel
def find_signs(
    gates: Ints,
    rings: tuple[Complexes, Complexes, Reals, Reals],
    window: Window,
    search: Search,
    signs: Signs,
    count: int,
) -> int:
    """Add some gates' signs to the `count` that `signs` holds, and return the new count."""
    for gate in gates:
        count = _search_gate(gate, rings, window, search, signs, count)
    return count


@kernel
def _search_gate(
    gate: int,
    rings: tuple[Complexes, Complexes, Reals, Reals],
    window: Window,
    search: Search,
    signs: Signs,
    count: int,
) -> int:
    means, flickers, flicker, stir = rings[0][gate], rings[1][gate], rings[2][gate], rings[3][gate]
    calm, flicker_energy = _calm_samples(flicker, stir, window, search)
    changes, valid, variance = _changes(means, window, calm)
    valid_count = _count(valid)
    if valid_count < search.least_changes:
        return count
    _clip_outliers(changes, valid, search.outlier)
    noise = max(flicker_energy / search.live * variance, 1e-30)
    looks = _INDEPENDENT * valid_count
    beam_limit = noise * by_chance(looks, search.sigmas)
    # The strongest wavefront of mere noise lies at the edge of the Marchenko-Pastur law.
    wave_limit = noise * (1 + (np.sqrt(search.live) + _EDGE_MARGIN) / np.sqrt(looks)) ** 2

    wave = np.empty((2, means.shape[1]), np.float32)
    beam = np.empty((2, means.shape[1]), np.float32)
    amplitudes = np.empty((2, CHANGES), np.float32)
    strongest = 0.0
    for _ in range(search.per_gate):
        across = up = beam_power = 0.0
        if search.on_lattice:
            across, up = strongest_direction(changes)
            steer(across, up, beam)
            beam_power = _project(changes, beam, amplitudes) / valid_count
        else:
            _liveliest_element(changes, amplitudes)
        power = _principal_wave(changes, wave, amplitudes, wave_limit * valid_count) / valid_count
        plane = 1.0 if search.on_lattice or search.live == 1 else 0.0
        if power <= wave_limit:
            if beam_power <= beam_limit:
                break
            steer(across, up, wave)
            power = _project(changes, wave, amplitudes) / valid_count
        elif search.on_lattice:
            across, up = strongest_direction(wave.reshape(2, -1, 1))
            steer(across, up, beam)
            plane = _overlap(wave, beam) * wave.shape[1] / search.live
        if power < search.depth * strongest or count == len(signs.table):
            break
        strongest = max(strongest, power)

        row = signs.table[count]
        row[GATE], row[POWER], row[NOISE] = gate, power, noise
        row[SAMPLE_NOISE] = flicker_energy / search.live / window.frames[-1]
        row[ACROSS], row[UP], row[PLANE] = across, up, plane
        for element in range(wave.shape[1]):
            signs.waves[count, element] = complex(wave[0, element], wave[1, element])
        _persistence(amplitudes, valid, row)
        _follow(means, flickers, window, calm, signs.waves[count], signs.series[count], row)
        _take_out(changes, wave, amplitudes)
        count += 1
    return count


@kernel
def _calm_samples(
    flicker: Reals, stir: Reals, window: Window, search: Search
) -> tuple[Bools, float]:
    """The samples in which no one walked through the gate, and the mean energy of their flicker."""
    first = window.edges[0, 0]
    flickers = np.empty(len(window.places), np.float32)
    stirs = np.empty(len(window.places), np.float32)
    for n, place in enumerate(window.places):
        flickers[n], stirs[n] = flicker[place], stir[place]
    recent = window.edges[CHANGES - _RECENT, 0]
    usual = max(_lower_third(flickers[first:]), _lower_third(stirs[first:]))
    limit = search.disturbed * max(usual, _lower_third(stirs[recent:]))
    calm = np.empty(len(flickers), np.bool_)
    total = count = 0.0
    for n in range(len(flickers)):
        calm[n] = flickers[n] <= limit
        if calm[n] and n >= first:
            total += flickers[n]
            count += 1
    return calm, total / max(count, 1.0)


@kernel
def _changes(means: Complexes, window: Window, calm: Bools) -> tuple[Reals, Bools, float]:
    """(2, elements, CHANGES) planes, which are valid, and their variance for unit noise."""
    parts = means.view(np.float32)
    changes = np.zeros((2, means.shape[1], CHANGES), np.float32)
    valid = np.zeros(CHANGES, np.bool_)
    change = np.empty(parts.shape[1], np.float32)
    variance = 0.0
    for n in range(CHANGES):
        start, middle, end = window.edges[n]
        earlier = later = 0.0
        spoilt = 0
        for sample in range(start, end):
            if not calm[sample]:
                spoilt += 1
            elif sample < middle:
                earlier += window.frames[sample]
            else:
                later += window.frames[sample]
        if not (earlier and later) or 4 * spoilt > end - start:
            continue
        valid[n] = True
        variance += 1 / earlier + 1 / later
        # Taking a sample out first keeps the static echoes' rounding out of the sum.
        origin = np.uint64(window.places[middle])
        for i in range(len(change)):
            change[i] = 0
        for sample in range(start, end):
            if calm[sample]:
                weight = np.float32(
                    window.frames[sample] / (later if sample >= middle else -earlier)
                )
                place = np.uint64(window.places[sample])
                for i in range(len(change)):
                    change[i] += weight * (parts[place, i] - parts[origin, i])
        for element in range(means.shape[1]):
            changes[0, element, n] = change[2 * element]
            changes[1, element, n] = change[2 * element + 1]
    return changes, valid, variance / max(_count(valid), 1)


@kernel
def _clip_outliers(changes: Reals, valid: Bools, outlier: float) -> None:
    """Scale down any change with over `outlier` times the median's energy, such as a chair's."""
    rows = changes.reshape(-1, CHANGES)
    energy = np.zeros(CHANGES, np.float32)
    for row in range(len(rows)):
        for n in range(CHANGES):
            energy[n] += rows[row, n] * rows[row, n]
    limit = outlier * _median(energy, valid)
    for n in range(CHANGES):
        if energy[n] > limit:
            scale = np.float32(np.sqrt(limit / energy[n]))
            for row in range(len(rows)):
                rows[row, n] *= scale


@kernel
def _liveliest_element(changes: Reals, amplitudes: Reals) -> None:
    most = np.float32(-1)
    for element in range(changes.shape[1]):
        energy = np.float32(0)
        for n in range(CHANGES):
            energy += changes[0, element, n] ** 2 + changes[1, element, n] ** 2
        if energy > most:
            most = energy
            for n in range(CHANGES):
                amplitudes[0, n], amplitudes[1, n] = changes[0, element, n], changes[1, element, n]


@kernel
def _principal_wave(changes: Reals, wave: Reals, amplitudes: Reals, needed: float) -> float:
    """Power iteration from `amplitudes`. Returns the energy, early if it is far below `needed`."""
    energy = 0.0
    for _ in range(_POWER_STEPS):
        total = 0.0
        for element in range(changes.shape[1]):
            re = im = np.float32(0)
            for n in range(CHANGES):
                x_re, x_im = changes[0, element, n], changes[1, element, n]
                re += x_re * amplitudes[0, n] + x_im * amplitudes[1, n]
                im += x_im * amplitudes[0, n] - x_re * amplitudes[1, n]
            wave[0, element], wave[1, element] = re, im
            total += np.float64(re) ** 2 + np.float64(im) ** 2
        if not total > 0:
            return 0.0
        for element in range(changes.shape[1]):
            wave[0, element] /= np.sqrt(total)
            wave[1, element] /= np.sqrt(total)
        energy = _project(changes, wave, amplitudes)
        if energy < needed / 2:
            break
    return energy


@kernel
def _project(changes: Reals, wave: Reals, amplitudes: Reals) -> float:
    """Fill (2, CHANGES) with the wavefront's amplitude in each change, and return their energy."""
    for n in range(CHANGES):
        amplitudes[0, n] = amplitudes[1, n] = 0
    for element in range(changes.shape[1]):
        re, im = wave[0, element], wave[1, element]
        for n in range(CHANGES):
            amplitudes[0, n] += changes[0, element, n] * re + changes[1, element, n] * im
            amplitudes[1, n] += changes[1, element, n] * re - changes[0, element, n] * im
    energy = np.float32(0)
    for n in range(CHANGES):
        energy += amplitudes[0, n] ** 2 + amplitudes[1, n] ** 2
    return float(energy)


@kernel
def _take_out(changes: Reals, wave: Reals, amplitudes: Reals) -> None:
    for element in range(changes.shape[1]):
        re, im = wave[0, element], wave[1, element]
        for n in range(CHANGES):
            changes[0, element, n] -= amplitudes[0, n] * re - amplitudes[1, n] * im
            changes[1, element, n] -= amplitudes[0, n] * im + amplitudes[1, n] * re


@kernel
def _overlap(wave: Reals, other: Reals) -> float:
    re = im = 0.0
    for element in range(wave.shape[1]):
        re += wave[0, element] * other[0, element] + wave[1, element] * other[1, element]
        im += wave[0, element] * other[1, element] - wave[1, element] * other[0, element]
    return re * re + im * im


@kernel
def _persistence(amplitudes: Reals, valid: Bools, row: Reals) -> None:
    """Fill in TYPICAL, SIGMAS, LASTING, QUIET and HIDDEN."""
    powers = np.empty(CHANGES, np.float32)
    for n in range(CHANGES):
        powers[n] = amplitudes[0, n] ** 2 + amplitudes[1, n] ** 2
    row[TYPICAL] = _median(powers, valid) / _MEDIAN_OF_EXPONENTIAL
    burst = stretch = total = 0.0
    for n in range(CHANGES):
        total += powers[n]
        stretch += powers[n] - (powers[n - _BURST] if n >= _BURST else 0)
        burst = max(burst, stretch)
    count = _count(valid)
    row[SIGMAS] = _sigmas(total / row[NOISE], count)
    row[LASTING] = _sigmas(max(total - burst, 0.0) / row[NOISE], count - _BURST)

    # Page's test, run backward: the stretch at the end that noise explains best. Between two
    # breaths a strong echo's changes fall far below their mean, but hardly down to the noise.
    alive = min(row[POWER], 10 * row[NOISE])
    evidence, best = 0.0, 3.0
    row[QUIET] = row[HIDDEN] = 0
    for n in range(CHANGES - 1, -1, -1):
        if valid[n]:
            evidence += np.log(alive / row[NOISE]) - powers[n] * (1 / row[NOISE] - 1 / alive)
            if evidence > best:
                best, row[QUIET] = evidence, CHANGES - n
    for n in range(CHANGES - 1, 1, -1):
        if valid[n] and valid[n - 1] and valid[n - 2]:
            break
        row[HIDDEN] += 1


@kernel
def _follow(
    means: Complexes,
    flickers: Complexes,
    window: Window,
    calm: Bools,
    wave: Complexes,
    series: Complexes,
    row: Reals,
) -> None:
    """Fill in the wavefront's `series`, FLICKER and STATIC."""
    # Against interleaved parts, these two give the real and the imaginary part of a projection.
    real, imag = wave.view(np.float32), np.empty(2 * len(wave), np.float32)
    for element in range(len(wave)):
        imag[2 * element], imag[2 * element + 1] = -wave[element].imag, wave[element].real
    slow, quick = means.view(np.float32), flickers.view(np.float32)
    flicker = np.empty(len(window.places), np.float32)
    static, count = 0j, 0
    for n, place in enumerate(window.places):
        series[n] = np.nan
        if calm[n]:
            re = im = quick_re = quick_im = np.float32(0)
            for i in range(len(real)):
                re += slow[place, i] * real[i]
                im += slow[place, i] * imag[i]
                quick_re += quick[place, i] * real[i]
                quick_im += quick[place, i] * imag[i]
            series[n] = complex(re, im)
            if n >= window.edges[0, 0]:
                static += series[n]
                flicker[count] = quick_re**2 + quick_im**2
                count += 1
    # Flutter may be common to the elements, or each one's own. A wall that shakes misleads each
    # pair's drift fit differently, which gives a wavefront that is not plane.
    apart = together = 0.0
    latest = means[window.places[-1]]
    for element in range(len(wave)):
        part = latest[element] * wave[element]
        apart += part.real**2 + part.imag**2
        together += np.sqrt(part.real**2 + part.imag**2)
    row[STATIC] = max(abs(static / count) ** 2, apart, (1 - row[PLANE]) * together**2)
    row[FLICKER] = ranked(flicker[:count], count // 2) / _MEDIAN_OF_EXPONENTIAL


@kernel
def _median(powers: Reals, valid: Bools) -> float:
    """Of the valid powers, or what three quarters of the latest reach. The others are zero."""
    median = ranked(powers, CHANGES - (_count(valid) + 1) // 2)
    return max(median, ranked(powers[-_RECENT:], _RECENT // 4))


@kernel
def by_chance(looks: float, sigmas: float) -> float:
    """What a mean of unit exponentials exceeds as rarely as a normal does `sigmas`.

    This is Wilson and Hilferty's cube root, rounded up.
    """
    return float((1 + sigmas / np.sqrt(9 * looks)) ** 3)


@kernel
def _sigmas(energy: float, changes: int) -> float:
    """The inverse of `by_chance`, for the energy of some changes over that of noise in one."""
    return float(((energy / changes) ** (1 / 3) - 1) * np.sqrt(9 * _INDEPENDENT * changes))


@kernel
def _count(valid: Bools) -> int:
    count = 0
    for n in range(len(valid)):
        count += valid[n]
    return count


@kernel
def _lower_third(values: Reals) -> float:
    return ranked(values, len(values) // 3)


@kernel
def ranked(values: Reals, rank: int) -> float:
    """`sorted(values)[rank]` of values that are not negative, to a part in a hundred.

    Such floats sort as their bits do, so it is found a bit at a time by counting.
    """
    bits = values.view(np.int32)
    found = np.zeros(1, np.int32)
    for bit in range(30, 15, -1):
        trial, below = np.int32(found[0] | 1 << bit), np.int32(0)
        for i in range(len(bits)):
            below += np.int32(bits[i] < trial)
        if below <= rank:
            found[0] = trial
    found[0] |= 0xFFFF
    return float(found.view(np.float32)[0])
