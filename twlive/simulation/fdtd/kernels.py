"""Yee's update for Ey, Hx and Hz, with a convolutional PML.

Time is in metres of light travel and H is in units of E, so Maxwell's equations read

    ∂Hx/∂t = ∂E/∂z      ∂Hz/∂t = ∂E/∂x      ε ∂E/∂t + η₀σ E = ∂Hx/∂z + ∂Hz/∂x + J

with Hz's sign turned. Arrays are (rows along z, columns along x). Hx lies half a cell above its E,
and Hz half a cell to the right. The outermost E stays zero.
"""

from typing import NamedTuple

from twlive.support.arrays import Bools, Reals
from twlive.support.jit import kernel

PML_CELLS = 12

E, HX, HZ, PSI_HX, PSI_HZ, PSI_EZ, PSI_EX = range(7)
"""A layer's planes: the fields, then the PML's memory of each derivative."""


class Stencil(NamedTuple):
    """The update's float32 coefficients."""

    keep: Reals
    """(rows, columns): the share of E that survives a step."""
    gain: Reals
    """(rows, columns): what turns the step times H's curl into a change of E."""
    courant_x: float
    """The step over the cell's width."""
    courant_z: Reals
    """(2, rows): the step over the cell's height, at E and at Hx."""
    fade_x: Reals
    """(2, columns): the share of the PML's memory that survives a step, at E and at Hz."""
    fade_z: Reals
    """(2, rows): the same, at E and at Hx."""
    drive: Reals
    """(2, rows, columns): how the mean E before and after a step drives its deviation."""
    uncertain: Bools
    """(rows,): where `drive` is not zero."""


@kernel
def _update_h(f: Reals, s: Stencil, j: int) -> None:
    columns = f.shape[2]
    along_x, along_z = s.courant_x, s.courant_z[1, j]
    for i in range(columns):
        f[HX, j, i] += along_z * (f[E, j + 1, i] - f[E, j, i])
    for i in range(columns - 1):
        f[HZ, j, i] += along_x * (f[E, j, i + 1] - f[E, j, i])

    fade = s.fade_z[1, j]
    if fade < 1:
        for i in range(columns):
            slope = along_z * (f[E, j + 1, i] - f[E, j, i])
            f[PSI_HX, j, i] = fade * (f[PSI_HX, j, i] + slope) - slope
            f[HX, j, i] += f[PSI_HX, j, i]
    for depth in range(PML_CELLS):
        for i in (depth, columns - 2 - depth):
            slope = along_x * (f[E, j, i + 1] - f[E, j, i])
            f[PSI_HZ, j, i] = s.fade_x[1, i] * (f[PSI_HZ, j, i] + slope) - slope
            f[HZ, j, i] += f[PSI_HZ, j, i]


@kernel
def _update_e(f: Reals, s: Stencil, j: int) -> None:
    columns = f.shape[2]
    along_x, along_z = s.courant_x, s.courant_z[0, j]
    for i in range(columns - 2):
        curl = along_z * (f[HX, j, i + 1] - f[HX, j - 1, i + 1])
        curl += along_x * (f[HZ, j, i + 1] - f[HZ, j, i])
        f[E, j, i + 1] = s.keep[j, i + 1] * f[E, j, i + 1] + s.gain[j, i + 1] * curl

    fade = s.fade_z[0, j]
    if fade < 1:
        for i in range(columns):
            slope = along_z * (f[HX, j, i] - f[HX, j - 1, i])
            f[PSI_EZ, j, i] = fade * (f[PSI_EZ, j, i] + slope) - slope
            f[E, j, i] += s.gain[j, i] * f[PSI_EZ, j, i]
    for depth in range(1, PML_CELLS):
        for i in (depth, columns - 1 - depth):
            slope = along_x * (f[HZ, j, i] - f[HZ, j, i - 1])
            f[PSI_EX, j, i] = s.fade_x[0, i] * (f[PSI_EX, j, i] + slope) - slope
            f[E, j, i] += s.gain[j, i] * f[PSI_EX, j, i]


@kernel
def _drive_deviation(mean: Reals, deviation: Reals, s: Stencil, j: int, when: int) -> None:
    if s.uncertain[j]:
        for i in range(mean.shape[2]):
            deviation[E, j, i] += s.drive[when, j, i] * mean[E, j, i]


@kernel
def advance(layers: Reals, s: Stencil, row: int, column: int, current: Reals) -> None:
    """Take one step for each value of `current`, which is added to E at (`row`, `column`).

    `layers` is (1 or 2, 7, rows, columns): the mean field and, in a stochastic run, its deviation.
    The steps sweep the grid together, each a row behind the one before, so a row is fetched from
    memory once for all of them.
    """
    mean, deviation = layers[0], layers[-1]
    stochastic = len(layers) > 1
    rows = mean.shape[1]
    for front in range(rows + len(current)):
        for step in range(max(0, front - rows + 2), min(len(current), front + 1)):
            j = front - step
            _update_h(mean, s, j)
            if stochastic:
                _update_h(deviation, s, j)
            if j == 0:
                continue
            if stochastic:
                _update_e(deviation, s, j)
                _drive_deviation(mean, deviation, s, j, 0)
            _update_e(mean, s, j)
            if j == row:
                mean[E, j, column] += current[step]
            if stochastic:
                _drive_deviation(mean, deviation, s, j, 1)
