"""The FDTD's speed beside the same update in plain NumPy: `python -m tools.benchmarks.fdtd`."""

import os
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from twlive.simulation.fdtd.kernels import PML_CELLS, E, Stencil, advance
from twlive.simulation.fdtd.room import ARRAY_Z_M, WALLS, Domain
from twlive.simulation.fdtd.solver import in_threads
from twlive.support.arrays import Reals

STEPS = 400


def numpy_run(s: Stencil, row: int, column: int, current: Reals) -> Reals:
    """E after a step for each of `current`: float32, in place, with the PML on its strips only."""
    e, hx, hz, psi_hx, psi_hz, psi_ez, psi_ex = np.zeros((7, *s.keep.shape), np.float32)

    def stretch(slope: Reals, psi: Reals, fade: Reals) -> Reals:
        for strip in (slice(PML_CELLS), slice(-PML_CELLS, None)):
            psi[strip] = fade[strip, None] * (psi[strip] + slope[strip]) - slope[strip]
            slope[strip] += psi[strip]
        return slope

    inner = slice(1, -1)
    for amperes in current:
        hx[:-1] += stretch(s.courant_z[1, :-1, None] * np.diff(e, axis=0), psi_hx, s.fade_z[1, :-1])
        hz[:, :-1] += stretch(s.courant_x * np.diff(e).T, psi_hz.T, s.fade_x[1, :-1]).T
        along_z = s.courant_z[0, inner, None] * np.diff(hx[:-1, inner], axis=0)
        curl = stretch(along_z, psi_ez[:, inner], s.fade_z[0, inner])
        along_x = s.courant_x * np.diff(hz[inner, :-1])
        curl += stretch(along_x.T, psi_ex[inner].T, s.fade_x[0, inner]).T
        curl *= s.gain[inner, inner]
        e *= s.keep
        e[inner, inner] += curl
        e[row, column] += amperes
    return np.asarray(e)


def numba_run(s: Stencil, row: int, column: int, current: Reals) -> Reals:
    layers = np.zeros((1, 7, *s.keep.shape), np.float32)
    for block in current.reshape(-1, 8):
        advance(layers, s, row, column, block)
    return np.asarray(layers[0, E])


def main() -> None:
    medium = Domain().medium(replace(WALLS["reinforced"], spread=None))
    stencil, source = medium.stencil(medium.grid.longest_step_m), medium.grid.node(0, ARRAY_Z_M)
    current = np.sin(0.22 * np.arange(STEPS, dtype=np.float32))
    numba_run(stencil, *source, current[:8])
    print(f"{STEPS} steps of the paper's room, {medium.grid.shape} cells; best of 3")

    def timed(run: Callable[..., Reals], threads: int) -> tuple[float, Reals]:
        start = time.perf_counter()
        field = in_threads(lambda _: run(stencil, *source, current), range(threads))[0]
        return threads * STEPS * field.size / (time.perf_counter() - start), field

    baseline, expected = max((timed(numpy_run, 1) for _ in range(3)), key=lambda run: run[0])
    print(f"NumPy, 1 thread: {baseline / 1e6:.0f} million cells a second")
    for threads in (1, os.cpu_count() or 1):
        rate, field = max((timed(numba_run, threads) for _ in range(3)), key=lambda run: run[0])
        np.testing.assert_allclose(field, expected, atol=1e-4 * np.abs(expected).max())
        print(
            f"numba, {threads} at once: {rate / 1e6:.0f} million, {rate / baseline:.1f} times NumPy"
        )


if __name__ == "__main__":
    main()
