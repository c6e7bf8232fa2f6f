"""A small image centred on one target, so that one model serves every place.

Its axes are direction cosines, in which a point's response has the same shape everywhere.
"""

import math
from dataclasses import dataclass

import numpy as np

from twlive.denoise.peaks import highest
from twlive.imaging.render import SIGMA_ACROSS, SIGMA_UP, SIN_AZIMUTH, SIN_ELEVATION, bell
from twlive.imaging.scatterers import AMPLITUDE, RANGE, X, Y, Z
from twlive.support.arrays import Double1, Float1, Float2, Int1, Reals
from twlive.support.jit import inlined, kernel, scratch

ROWS, COLUMNS = 27, 15
CANVAS_PIXELS = ROWS * COLUMNS
_STEP_UP, _STEP_ACROSS = 0.06, 0.095
"""A little under a point response's sigma. Straight ahead, the canvas spans ±51° by ±42°."""
UNCLAIMED = np.zeros(0, np.int64)
"""For scatterers of another picture than the groups'."""
_OFFSETS = np.tile(np.arange(COLUMNS, dtype=np.float32) - COLUMNS // 2, ROWS) * _STEP_ACROSS


@dataclass(slots=True, eq=False)
class Chip:
    """One target on its canvas, and what the networks make of it."""

    values: Reals
    """The networks' inputs: the integrated canvas, the raw one, and then the gate's features."""
    across: float = 0.0
    up: float = 0.0
    """The direction cosines of the canvas's centre."""
    drawn_s: float = 0.0
    peak: float = 0.0
    """The integrated canvas's, in noise floors. Both canvases are divided by it."""
    raw_peak: float = 0.0
    """The raw canvas's, as a share of that."""
    strength: float = 0.0
    """How much of the raw canvas to replace, 0 to 1."""
    trust: float = 1.0
    """The share of the integrated canvas that the estimate keeps."""
    estimate: Reals | None = None
    """The flat clear canvas."""
    centre: float = 0.0
    """Its `centre_across`."""


@kernel
def side(across: float) -> int:
    """A target on the left is drawn mirrored, which halves what there is to learn."""
    return -1 if across < 0 else 1


@inlined
def centre_across(canvas: Float1, across: float) -> float:
    """The direction cosine of the centre of a flat canvas's power. It was drawn about `across`."""
    moment = power = np.float32(1e-9)
    for pixel in range(CANVAS_PIXELS):
        moment += _OFFSETS[pixel] * canvas[pixel] ** 2
        power += canvas[pixel] ** 2
    return across + side(across) * float(moment / power)


@inlined
def _owner(points: Float2, claimed: Int1, groups: Float2, i: int) -> int:
    """The group that has `claimed` a scatterer, or else the one that is nearest in plan."""
    if len(claimed) and claimed[i] >= 0:
        return int(claimed[i])
    nearest, least_m2 = 0, math.inf
    for g in range(len(groups)):
        apart_m2 = (points[i, X] - groups[g, X]) ** 2 + (points[i, Z] - groups[g, Z]) ** 2
        if apart_m2 < least_m2:
            nearest, least_m2 = g, apart_m2
    return nearest


@kernel
def fade(points: Float2, claimed: Int1, groups: Float2, strengths: Double1) -> None:
    """Take from each scatterer the share that its group's chip replaces."""
    for i in range(len(points)):
        points[i, AMPLITUDE] *= 1 - strengths[_owner(points, claimed, groups, i)]


@kernel
def draw(
    canvas: Float1,
    points: Float2,
    claimed: Int1,
    groups: Float2,
    group: int,
    across: float,
    up: float,
) -> float:
    """Fill a flat canvas with one group's point responses about (across, up). Returns its peak."""
    row = scratch(COLUMNS, np.float32)
    for pixel in range(CANVAS_PIXELS):
        canvas[pixel] = 0
    for i in range(len(points)):
        if _owner(points, claimed, groups, i) != group:
            continue
        right = side(across) * (points[i, X] / points[i, RANGE] - across)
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
def paste(image: Float2, canvas: Float1, gain: float, across: float, up: float) -> None:
    """Add `gain` times a flat canvas to a (91, 37) image, by bilinear interpolation."""
    per_cosine, line = side(across) / _STEP_ACROSS, scratch(COLUMNS, np.float32)
    for row in range(len(SIN_ELEVATION)):
        y = (SIN_ELEVATION[row] - up) / _STEP_UP + ROWS // 2
        if not 0 <= y < ROWS - 1:
            continue
        below, higher = canvas[int(y) * COLUMNS :], np.float32(y - int(y))
        for i in range(COLUMNS):
            line[i] = np.float32(gain) * (below[i] + higher * (below[COLUMNS + i] - below[i]))
        per_sine = np.float32(per_cosine * math.sqrt(1 - SIN_ELEVATION[row] ** 2))
        for column in range(len(SIN_AZIMUTH)):
            x = SIN_AZIMUTH[column] * per_sine + np.float32(COLUMNS // 2 - across * per_cosine)
            if 0 <= x < COLUMNS - 1:
                left, right = line[np.uint32(x)], line[np.uint32(x + 1)]
                image[row, column] += left + (x - np.float32(np.uint32(x))) * (right - left)
