"""The other two axes of the 3D FFT, and the peak scatterers of each gate, by CLEAN.

A gate is anything that separates scatterers which the beam cannot: a range gate here, a Doppler
bin in the paper's section III. Directions are phase steps between elements, in cycles.
"""

from typing import NamedTuple

import numpy as np

from twlive.support.arrays import Bools, Complexes, Reals
from twlive.support.jit import kernel

FINE = 16
"""A peak is placed to this fraction of a bin."""

_BETWEEN_BINS = 0.95
"""A peak that falls between bins shows at least this share of its amplitude in the nearest."""

GATE, ACROSS, UP, REAL, IMAG = range(5)
"""The columns of a table of peaks."""


class Axis(NamedTuple):
    """One axis of a uniform array, zero-padded to `bins`. Phase is about the array's centre."""

    dft: Reals
    """(2, elements, bins): the FFT's matrix, pruned to the inputs that are not padding."""
    steering: Complexes
    """(bins × FINE, elements): what a unit scatterer gives at each fine position."""
    pattern: Reals
    """(bins × FINE, bins): the same after the FFT."""


def plan_axis(elements: int, bins: int) -> Axis:
    offsets = np.arange(elements) - (elements - 1) / 2
    cycles = np.arange(bins * FINE) / (bins * FINE) - 0.5
    steering = np.exp(2j * np.pi * np.outer(cycles, offsets))
    dft = steering[::FINE].conj().T
    return Axis(
        np.ascontiguousarray([dft.real, dft.imag], np.float32),
        steering.astype(np.complex64),
        (steering @ dft).real.astype(np.float32),
    )


@kernel
def find_peaks(
    gates: Reals,
    thresholds: Reals,
    up: Axis,
    across: Axis,
    steps: int,
    depth: float,
    live: Bools | None = None,
) -> Reals:
    """(n, 5) peaks of (gates, 2, rows × columns) real and imaginary planes.

    A peak's amplitude is per element. Each gate gives at most `steps` of them, none under its
    threshold (an infinite one skips the gate) nor under `depth` times the gate's strongest.
    Elements that are not `live` must be zero.
    """
    rows, columns = up.steering.shape[1], across.steering.shape[1]
    peaks = np.empty((len(gates) * steps, 5), np.float32)
    elements = np.empty((rows, columns), np.complex64)
    partial = np.empty((2, columns, up.pattern.shape[1]), np.float32)
    beams = np.empty((3, across.pattern.shape[1], up.pattern.shape[1]), np.float32)
    filled = np.ones((rows, columns), np.float32)
    if live is not None:
        for i in range(rows * columns):
            filled[i // columns, i % columns] = live[i]
    filled_count, count = filled.sum(), 0
    for gate in range(len(gates)):
        threshold = thresholds[gate]
        if threshold == np.inf:
            continue
        for i in range(rows * columns):
            elements[i // columns, i % columns] = complex(gates[gate, 0, i], gates[gate, 1, i])
        # Most gates hold only noise, and half of the transform is enough to show it.
        bound = _transform_columns(elements, up.dft, partial)
        if bound < (_BETWEEN_BINS * threshold * filled_count) ** 2:
            continue
        _transform_rows(partial, across.dft, beams)
        for _ in range(steps):
            fine_across, fine_up = _strongest(beams)
            amplitude = _take_out(
                elements, filled, up.steering[fine_up], across.steering[fine_across]
            )
            if not abs(amplitude) > threshold:
                break
            threshold = max(threshold, np.float32(depth) * abs(amplitude))
            peaks[count, GATE] = gate
            peaks[count, ACROSS] = fine_across / len(across.steering) - 0.5
            peaks[count, UP] = fine_up / len(up.steering) - 0.5
            peaks[count, REAL], peaks[count, IMAG] = amplitude.real, amplitude.imag
            count += 1
            if filled_count < filled.size:  # The pattern is then no product of its two axes'.
                _transform_columns(elements, up.dft, partial)
                _transform_rows(partial, across.dft, beams)
                continue
            for u in range(beams.shape[1]):
                part = amplitude * across.pattern[fine_across, u]
                for v in range(beams.shape[2]):
                    beams[0, u, v] -= part.real * up.pattern[fine_up, v]
                    beams[1, u, v] -= part.imag * up.pattern[fine_up, v]
    return peaks[:count]


@kernel
def _transform_columns(elements: Complexes, up: Reals, partial: Reals) -> np.float32:
    """The FFT up each column. Returns a bound on the power of any beam that can come of them."""
    partial[:] = 0
    for column in range(elements.shape[1]):
        for row in range(elements.shape[0]):
            re, im = elements[row, column].real, elements[row, column].imag
            for v in range(partial.shape[2]):
                partial[0, column, v] += re * up[0, row, v] - im * up[1, row, v]
                partial[1, column, v] += re * up[1, row, v] + im * up[0, row, v]
    most = np.float32(0)
    for v in range(partial.shape[2]):
        power = np.float32(0)
        for column in range(elements.shape[1]):
            power += partial[0, column, v] ** 2 + partial[1, column, v] ** 2
        most = max(most, power)
    return most * np.float32(elements.shape[1])


@kernel
def _transform_rows(partial: Reals, across: Reals, beams: Reals) -> None:
    """The FFT across, which completes the beams."""
    beams[:2] = 0
    for column in range(partial.shape[1]):
        for u in range(beams.shape[1]):
            re, im = across[0, column, u], across[1, column, u]
            for v in range(beams.shape[2]):
                beams[0, u, v] += re * partial[0, column, v] - im * partial[1, column, v]
                beams[1, u, v] += re * partial[1, column, v] + im * partial[0, column, v]


@kernel
def _strongest(beams: Reals) -> tuple[int, int]:
    """The fine position of the strongest beam. The third plane is left holding the power."""
    _, wide, high = beams.shape
    flat = beams.reshape(3, wide * high)
    for i in range(wide * high):
        flat[2, i] = flat[0, i] * flat[0, i] + flat[1, i] * flat[1, i]
    # Positive floats sort as their bits do, and LLVM vectorises an integer maximum.
    bits = flat[2].view(np.int32)
    most = np.int32(0)
    for i in range(len(bits)):
        most = max(most, bits[i])
    best = np.int32(len(bits))
    for i in range(len(bits)):
        best = min(best, np.int32(i if bits[i] == most else len(bits)))
    u, v = divmod(best, high)
    power = beams[2]
    shift_u = _vertex(power[u - 1, v], power[u, v], power[(u + 1) % wide, v])
    shift_v = _vertex(power[u, v - 1], power[u, v], power[u, (v + 1) % high])
    return (u * FINE + shift_u) % (wide * FINE), (v * FINE + shift_v) % (high * FINE)


@kernel
def _vertex(before: float, peak: float, after: float) -> int:
    """How many fine steps from `peak` the parabola through three magnitudes is highest."""
    before, peak, after = np.sqrt(before), np.sqrt(peak), np.sqrt(after)
    curve = 2 * peak - before - after
    return round(FINE * (after - before) / (2 * curve)) if curve > 0 else 0


@kernel
def _take_out(elements: Complexes, filled: Reals, up: Complexes, across: Complexes) -> np.complex64:
    """Fit one scatterer of the given steering vectors, subtract it, and return its amplitude."""
    total, count = np.complex64(0), np.float32(0)
    for row in range(len(up)):
        along = np.complex64(0)
        for column in range(len(across)):
            along += elements[row, column] * across[column].conjugate()
            count += filled[row, column]
        total += along * up[row].conjugate()
    amplitude = np.complex64(total * np.float32(1 / count))
    for row in range(len(up)):
        part = amplitude * up[row]
        for column in range(len(across)):
            if filled[row, column]:
                elements[row, column] -= part * across[column]
    return amplitude
