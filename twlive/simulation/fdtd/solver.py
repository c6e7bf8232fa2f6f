"""Running the FDTD with a pulse from a line source."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from twlive.sensor.antennas import LIGHT_M_S
from twlive.simulation.fdtd.kernels import E_BY_X, E_BY_Z, PLANES, advance
from twlive.simulation.fdtd.medium import Medium
from twlive.support.arrays import Complexes, Reals

T = TypeVar("T")
R = TypeVar("R")


def response(
    medium: Medium, source_m: tuple[float, float], tone_hz: Reals, travel_m: float, at: Any = ...
) -> Complexes:
    """(layers, ..., tones): the field at the grid's index `at`, of a source at x and z.

    The pulse spans the tones, and is given `travel_m` / c to die away. The field is a transfer
    function for exp(+jωt), so free space gives the plane's Green's function, -j/4 H₀⁽²⁾(kr).
    Layer 0 is the mean. With a `spread`, layer 1 is the change that one standard deviation of the
    materials makes, so its magnitude is the field's standard deviation.
    """
    grid, wavenumber = medium.grid, 2 * np.pi * tone_hz / LIGHT_M_S
    centre = (wavenumber[0] + wavenumber[-1]) / 2
    width_m, step_m = 2 / max(wavenumber[-1] - centre, centre / 4), grid.longest_step_m
    steps = int(np.pi / (centre + 6 / width_m) / step_m)  # sample the whole pulse above Nyquist
    blocks = math.ceil((travel_m + 8 * width_m) / (steps * step_m))
    time_m = (np.arange(blocks * steps) + 0.5) * step_m
    late_m = time_m - 4 * width_m
    pulse = np.exp(-((late_m / width_m) ** 2)) * np.sin(centre * late_m)

    stencil, (row, column) = medium.stencil(step_m), grid.node(*source_m)
    height_m = np.gradient(grid.z_m)[row]
    current = pulse * stencil.gain[row, column] * step_m / (height_m * grid.width_m)
    layers = np.zeros((1 if medium.spread is None else 2, len(PLANES), *grid.shape), np.float32)
    received: Any = 0
    for done, block in enumerate(current.astype(np.float32).reshape(blocks, steps), start=1):
        advance(layers, stencil, row, column, block)
        field = np.array([layer[E_BY_X][at] + layer[E_BY_Z][at] for layer in layers])
        received += field[..., None] * np.exp(-1j * wavenumber * done * steps * step_m).astype("c8")

    # One node radiates 5 % more than a true line, in cells of λ/10.
    radiated = 1j * wavenumber * (1 + wavenumber**2 * (grid.width_m**2 + height_m**2) / 16)
    sent = radiated * (pulse @ np.exp(-1j * np.outer(time_m, wavenumber)))
    return np.asarray(steps * received / sent, np.complex64)


def in_threads(run: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """`map`, with a run on each core. Whole runs never wait for each other, as shared rows do."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(run, jobs))
