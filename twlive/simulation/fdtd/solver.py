"""Running the FDTD from a line source, with a tone or a pulse.

Results are transfer functions for exp(+jωt), scaled so that free space gives the two-dimensional
Green's function, -j/4 H₀⁽²⁾(kr).
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import numpy as np
from scipy.special import erf

from twlive.sensor.antennas import LIGHT_M_S
from twlive.simulation.fdtd.kernels import PSI_EX, E, advance
from twlive.simulation.fdtd.medium import Grid, Medium
from twlive.support.arrays import Complexes, Reals

Place: TypeAlias = tuple[float, float]
"""x and z, in metres."""

T = TypeVar("T")
R = TypeVar("R")

_RAMP_PERIODS = 3


def march(medium: Medium, source: Place, step_m: float, current: Reals) -> Iterator[Reals]:
    """E after each row of `current` (blocks, steps), as a live (layers, rows, columns) view."""
    grid, stencil = medium.grid, medium.stencil(step_m)
    row, column = grid.node(*source)
    layers = np.zeros((1 if medium.spread is None else 2, PSI_EX + 1, *grid.shape), np.float32)
    per_ampere = stencil.gain[row, column] * stencil.courant_z[0, row] / grid.width_m
    for block in (per_ampere * current).astype(np.float32):
        advance(layers, stencil, row, column, block)
        yield layers[:, E]


def steady_state(medium: Medium, source: Place, tone_hz: float, travel_m: float) -> Complexes:
    """(layers, rows, columns): the field of a tone that has had `travel_m` / c to settle.

    Layer 0 is the mean. With a `spread`, layer 1 is the change that one standard deviation of the
    materials makes, so its magnitude is the field's standard deviation.
    """
    wavelength_m = LIGHT_M_S / tone_hz
    wavenumber = 2 * np.pi / wavelength_m
    steps = math.ceil(wavelength_m / 4 / medium.grid.longest_step_m)
    step_m = wavelength_m / 4 / steps
    quarters = 4 * (math.ceil(travel_m / wavelength_m) + 2 * _RAMP_PERIODS)
    time_m = (np.arange(quarters * steps).reshape(quarters, steps) + 0.5) * step_m
    ramp = (1 + erf(3 * (time_m / (_RAMP_PERIODS * wavelength_m) - 1))) / 2

    # Four samples of the last period are its Fourier transform, free of any static field.
    phasor = np.zeros((1 if medium.spread is None else 2, *medium.grid.shape), np.complex64)
    fields = march(medium, source, step_m, ramp * np.cos(wavenumber * time_m))
    for quarter, field in enumerate(fields, start=1):
        if quarter > quarters - 4:
            phasor += (-1j) ** (quarter % 4) / 2 * field
    return phasor / _strength(medium.grid, source, np.array(wavenumber)).astype(np.complex64)


def pulse_response(
    medium: Medium, source: Place, z_m: float, tone_hz: Reals, travel_m: float
) -> Complexes:
    """(columns, tones): the field along the row at `z_m`, from one pulse that spans the tones."""
    wavenumber = 2 * np.pi * tone_hz / LIGHT_M_S
    centre = (wavenumber[0] + wavenumber[-1]) / 2
    width_m = 2 / max(wavenumber[-1] - centre, centre / 4)
    step_m = medium.grid.longest_step_m
    steps = int(np.pi / (centre + 6 / width_m) / step_m)  # sample the whole pulse above Nyquist
    blocks = math.ceil((travel_m + 8 * width_m) / (steps * step_m))
    time_m = (np.arange(blocks * steps) + 0.5) * step_m
    late_m = time_m - 4 * width_m
    pulse = np.exp(-((late_m / width_m) ** 2)) * np.sin(centre * late_m)

    row, _ = medium.grid.node(0.0, z_m)
    fields = march(medium, source, step_m, pulse.reshape(blocks, steps))
    record = np.array([field[0, row].copy() for field in fields])
    sampled_m = np.arange(1, blocks + 1) * steps * step_m
    received = steps * record.T @ np.exp(-1j * np.outer(sampled_m, wavenumber))
    sent = pulse @ np.exp(-1j * np.outer(time_m, wavenumber))
    return np.asarray(received / (sent * _strength(medium.grid, source, wavenumber)), np.complex64)


def _strength(grid: Grid, source: Place, wavenumber: Reals) -> Complexes:
    """What a unit current radiates. One node gives 5 % more than a true line, in cells of λ/10."""
    height_m = np.gradient(grid.z_m)[grid.node(*source)[0]]
    return np.asarray(1j * wavenumber * (1 + wavenumber**2 * (grid.width_m**2 + height_m**2) / 16))


def in_threads(run: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """`map`, with a run on each core. Whole runs never wait for each other, as shared rows do."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(run, jobs))
