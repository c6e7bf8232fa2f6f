"""The FDTD's speed beside the same update in plain NumPy: `python -m tools.benchmarks.fdtd`."""

import os
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from twlive.simulation.fdtd.kernels import E_BY_X, E_BY_Z, PLANES, Stencil, advance
from twlive.simulation.fdtd.room import ARRAY_Z_M, WALLS, Domain
from twlive.simulation.fdtd.solver import in_threads
from twlive.support.arrays import Reals

STEPS = 400


def numpy_run(s: Stencil, row: int, column: int, current: Reals) -> Reals:
    """E after a step for each of `current`: float32, and in place."""
    e_by_x, e_by_z, hx, hz = np.zeros((4, *s.keep.shape), np.float32)
    (fade_x, courant_x), (fade_z, courant_z) = s.along_x, s.along_z[..., None]
    keep_x, keep_z = s.keep * fade_x[0], s.keep * fade_z[0]
    gain_x, gain_z = s.gain * courant_x[0], s.gain * courant_z[0]
    gain_x[-1] = gain_z[-1] = gain_z[:, 0] = 0
    for amperes in current:
        e = e_by_x + e_by_z
        hx *= fade_z[1]
        hx[:-1] += courant_z[1, :-1] * np.diff(e, axis=0)
        hz *= fade_x[1]
        hz[:, :-1] += courant_x[1, :-1] * np.diff(e)
        e_by_x *= keep_x
        e_by_x[:, 1:] += gain_x[:, 1:] * np.diff(hz)
        e_by_z *= keep_z
        e_by_z[1:] += gain_z[1:] * np.diff(hx, axis=0)
        e_by_x[row, column] += amperes
    return np.asarray(e_by_x + e_by_z)


def numba_run(s: Stencil, row: int, column: int, current: Reals) -> Reals:
    layers = np.zeros((1, len(PLANES), *s.keep.shape), np.float32)
    for block in current.reshape(-1, 8):
        advance(layers, s, row, column, block)
    return np.asarray(layers[0, E_BY_X] + layers[0, E_BY_Z])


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
