"""A small image centred on one target, so that one model serves every place.

Its axes are direction cosines, in which a point's response has the same shape everywhere.
"""

import numpy as np

from twlive.imaging.render import REACH, SIGMA_ACROSS, SIGMA_UP, SIN_AZIMUTH, SIN_ELEVATION, bell
from twlive.imaging.scatterers import AMPLITUDE, RANGE, X, Y, Z
from twlive.support.arrays import Ints, Reals
from twlive.support.jit import kernel

CANVAS_SHAPE = ROWS, COLUMNS = 27, 15
CANVAS_PIXELS = ROWS * COLUMNS
_STEP_UP, _STEP_ACROSS = 0.06, 0.095
"""A little under a point response's sigma. Straight ahead, the canvas spans ±51° by ±42°."""


@kernel
def side(across: float) -> float:
    """A target on the left is drawn mirrored, which halves what there is to learn."""
    return -1.0 if across < 0 else 1.0


@kernel
def nearest_groups(scatterers: Reals, groups: Reals) -> Ints:
    """(scatterers,): the group that is nearest in plan to each."""
    nearest = np.zeros(len(scatterers), np.int64)
    for i, point in enumerate(scatterers):
        least_m2 = np.inf
        for g in range(len(groups)):
            apart_m2 = (point[X] - groups[g, X]) ** 2 + (point[Z] - groups[g, Z]) ** 2
            if apart_m2 < least_m2:
                nearest[i], least_m2 = g, apart_m2
    return nearest


@kernel
def draw(scatterers: Reals, owner: Ints, group: int, across: float, up: float) -> Reals:
    """`CANVAS_SHAPE` float32: one group's point responses, about the direction (across, up)."""
    canvas = np.zeros(CANVAS_SHAPE, np.float32)
    widths = np.empty(COLUMNS, np.float32)
    for i, point in enumerate(scatterers):
        if owner[i] != group:
            continue
        right = side(across) * (point[X] / point[RANGE] - across)
        above = point[Y] / point[RANGE] - up
        for column in range(COLUMNS):
            widths[column] = bell(((column - COLUMNS // 2) * _STEP_ACROSS - right) / SIGMA_ACROSS)
        for row in range(ROWS):
            sigmas = ((row - ROWS // 2) * _STEP_UP - above) / SIGMA_UP
            if abs(sigmas) < REACH:
                height = point[AMPLITUDE] * bell(sigmas)
                for column in range(COLUMNS):
                    canvas[row, column] += height * widths[column]
    return canvas


@kernel
def paste(image: Reals, canvas: Reals, gain: float, across: float, up: float) -> None:
    """Add `gain` times a canvas to a (91, 37) image, by bilinear interpolation."""
    per_cosine = side(across) / _STEP_ACROSS
    line = np.empty(COLUMNS, np.float32)
    for row, sine in enumerate(SIN_ELEVATION):
        y = (sine - up) / _STEP_UP + ROWS // 2
        if not 0 <= y < ROWS - 1:
            continue
        below, cosine = int(y), np.sqrt(1 - sine * sine)
        for i in range(COLUMNS):
            low, high = canvas[below, i], canvas[below + 1, i]
            line[i] = gain * (low + (y - below) * (high - low))
        for column in range(len(SIN_AZIMUTH)):
            x = (SIN_AZIMUTH[column] * cosine - across) * per_cosine + COLUMNS // 2
            if 0 <= x < COLUMNS - 1:
                left = int(x)
                image[row, column] += line[left] + (x - left) * (line[left + 1] - line[left])
