"""A small image centred on one target, so that one model serves every place.

Its axes are direction cosines, in which a point's response has the same shape everywhere.
"""

import math

import numpy as np

from twlive.denoise.peaks import highest
from twlive.imaging.render import SIGMA_ACROSS, SIGMA_UP, SIN_AZIMUTH, SIN_ELEVATION, bell
from twlive.imaging.scatterers import AMPLITUDE, RANGE, X, Y, Z
from twlive.support.arrays import Float1, Float2, Int1, Ints, Reals
from twlive.support.jit import kernel

CANVAS_SHAPE = ROWS, COLUMNS = 27, 15
CANVAS_PIXELS = ROWS * COLUMNS
_STEP_UP, _STEP_ACROSS = 0.06, 0.095
"""A little under a point response's sigma. Straight ahead, the canvas spans ±51° by ±42°."""


def side(across: float) -> float:
    """A target on the left is drawn mirrored, which halves what there is to learn."""
    return -1.0 if across < 0 else 1.0


def centre_across(canvas: Reals, across: float) -> float:
    """The direction cosine of the centre of a canvas's power. It was drawn about `across`."""
    power = np.vecdot(canvas.T, canvas.T).tolist()
    moment = sum((column - COLUMNS // 2) * each for column, each in enumerate(power))
    return float(across + side(across) * _STEP_ACROSS * moment / (sum(power) + 1e-9))


def nearest_groups(scatterers: Reals, groups: Reals, claimed: Ints | None = None) -> Ints:
    """(scatterers,): the group that has `claimed` each, or else the one that is nearest in plan."""
    owner = np.full(len(scatterers), -1) if claimed is None else claimed.copy()
    _give_to_nearest(scatterers, groups, owner)
    return owner


@kernel
def _give_to_nearest(points: Float2, groups: Float2, owner: Int1) -> None:
    for i in range(len(points)):
        least_m2 = math.inf if owner[i] < 0 else 0.0
        for g in range(len(groups)):
            apart_m2 = (points[i, X] - groups[g, X]) ** 2 + (points[i, Z] - groups[g, Z]) ** 2
            if apart_m2 < least_m2:
                owner[i], least_m2 = g, apart_m2


def draw(scatterers: Reals, owner: Ints, group: int, across: float, up: float) -> Reals:
    """`CANVAS_SHAPE` float32: one group's point responses, about the direction (across, up)."""
    canvas = np.zeros(CANVAS_PIXELS, np.float32)
    draw_on(canvas, scatterers, owner, group, across, up, np.empty(COLUMNS, np.float32))
    return canvas.reshape(CANVAS_SHAPE)


@kernel
def draw_on(
    canvas: Float1, points: Float2, owner: Int1, group: int, across: float, up: float, row: Float1
) -> float:
    """The same on a flat canvas, whose peak it returns. `row` is room for one of its rows."""
    for i in range(len(points)):
        if owner[i] != group:
            continue
        right = (-1 if across < 0 else 1) * (points[i, X] / points[i, RANGE] - across)
        above = points[i, Y] / points[i, RANGE] - up
        for x in range(COLUMNS):
            row[x] = bell(((x - COLUMNS // 2) * _STEP_ACROSS - right) / SIGMA_ACROSS)
        for y in range(ROWS):
            height = points[i, AMPLITUDE] * bell(((y - ROWS // 2) * _STEP_UP - above) / SIGMA_UP)
            if height > 0:
                for x in range(COLUMNS):
                    canvas[y * COLUMNS + x] += height * row[x]
    return np.float64(highest(canvas))


@kernel
def paste(image: Float2, canvas: Float2, gain: float, across: float, up: float) -> None:
    """Add `gain` times a canvas to a (91, 37) image, by bilinear interpolation."""
    per_cosine = (-1 if across < 0 else 1) / _STEP_ACROSS
    for row in range(len(SIN_ELEVATION)):
        y = (SIN_ELEVATION[row] - up) / _STEP_UP + ROWS // 2
        if not 0 <= y < ROWS - 1:
            continue
        below, cosine = int(y), math.sqrt(1 - SIN_ELEVATION[row] ** 2)
        for column in range(len(SIN_AZIMUTH)):
            x = (SIN_AZIMUTH[column] * cosine - across) * per_cosine + COLUMNS // 2
            if 0 <= x < COLUMNS - 1:
                left = int(x)
                low = canvas[below, left] * (left + 1 - x) + canvas[below, left + 1] * (x - left)
                high = canvas[below + 1, left] * (left + 1 - x)
                high += canvas[below + 1, left + 1] * (x - left)
                image[row, column] += gain * (low + (y - below) * (high - low))
