"""Yee's update for Ey, Hx and Hz, with Bérenger's perfectly matched layer (PML).

Time is in metres of light travel and H is in units of E, so Maxwell's equations read

    ∂Hx/∂t = ∂E/∂z      ∂Hz/∂t = ∂E/∂x      ε ∂E/∂t + η₀σ E = ∂Hx/∂z + ∂Hz/∂x + J

with Hz's sign turned. E is kept in two parts, one for each derivative, and the PML damps whatever
a derivative across it drives. Arrays are (rows along z, columns along x). Hx lies half a cell above
its E, and Hz half a cell to the right. The outermost E stays zero.
"""

from typing import NamedTuple

from twlive.support.arrays import Bools, Reals
from twlive.support.jit import kernel

E_BY_X, E_BY_Z, HX, HZ = PLANES = range(4)


class Stencil(NamedTuple):
    """The update's float32 coefficients."""

    keep: Reals
    """(rows, columns): the share of E that survives a step in the material."""
    gain: Reals
    """(rows, columns): what turns the step times H's curl into a change of E."""
    along_x: Reals
    along_z: Reals
    """(2, 2, nodes): the share that survives a step in the PML, and the step over the cell's size.
    Each is at E, and at H."""
    drive: Reals
    """(2, rows, columns): how the mean E before and after a step drives its deviation."""
    uncertain: Bools
    """(rows,): where `drive` is not zero."""


@kernel
def _update_row(f: Reals, s: Stencil, j: int) -> None:
    x, (fade, courant) = s.along_x, s.along_z[:, 1, j]
    for i in range(f.shape[2] - 1):
        e = f[E_BY_X, j, i] + f[E_BY_Z, j, i]
        above = f[E_BY_X, j + 1, i] + f[E_BY_Z, j + 1, i]
        right = f[E_BY_X, j, i + 1] + f[E_BY_Z, j, i + 1]
        f[HX, j, i] = fade * f[HX, j, i] + courant * (above - e)
        f[HZ, j, i] = x[0, 1, i] * f[HZ, j, i] + x[1, 1, i] * (right - e)
    fade, courant = s.along_z[:, 0, j]
    for left in range(f.shape[2] - 1):
        i = left + 1
        by_x = x[1, 0, i] * (f[HZ, j, i] - f[HZ, j, left])
        by_z = courant * (f[HX, j, i] - f[HX, j - 1, i])
        f[E_BY_X, j, i] = s.keep[j, i] * x[0, 0, i] * f[E_BY_X, j, i] + s.gain[j, i] * by_x
        f[E_BY_Z, j, i] = s.keep[j, i] * fade * f[E_BY_Z, j, i] + s.gain[j, i] * by_z


@kernel
def _drive_deviation(layers: Reals, s: Stencil, j: int, when: int) -> None:
    if s.uncertain[j]:
        for part in (E_BY_X, E_BY_Z):
            for i in range(layers.shape[3]):
                layers[1, part, j, i] += s.drive[when, j, i] * layers[0, part, j, i]


@kernel
def advance(layers: Reals, s: Stencil, row: int, column: int, current: Reals) -> None:
    """Take one step for each value of `current`, which is added to E at (`row`, `column`).

    `layers` is (1 or 2, 4, rows, columns): the mean field and, in a stochastic run, its deviation.
    The steps sweep the grid together, each a row behind the one before, so a row is fetched from
    memory once for all of them.
    """
    rows = layers.shape[2]
    for front in range(rows + len(current)):
        for step in range(max(0, front - rows + 2), min(len(current), front + 1)):
            j = front - step
            if len(layers) > 1:
                _update_row(layers[1], s, j)
            _drive_deviation(layers, s, j, 0)
            _update_row(layers[0], s, j)
            if j == row:
                layers[0, E_BY_X, j, column] += current[step]
            _drive_deviation(layers, s, j, 1)
