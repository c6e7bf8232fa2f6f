"""Grouping scatterers into people and objects (method.md, "Targets").

People are tall, so the work is in plan view, in polar form: range is known far better than
azimuth. A body has many scatterers and a reflector has few bright ones, so counting matters more
than brightness, and a trunk is found before the hands that outshine it.

Clusters are taken one at a time, densest first. Each becomes a group of its own unless it is a
limb, a sidelobe or an echo of an earlier one.
"""

import math

import numpy as np

from twlive.imaging.scatterers import AMPLITUDE, MARGIN, RANGE, X, Y, Z
from twlive.support.arrays import Float1, Float2, Int1, Ints, Reals
from twlive.support.jit import inlined, kernel, scratch

SNR_DB, POWER, SPREAD_M, MASS = 3, 4, 5, 6
"""The columns of a table of groups after x, y and z. The spread is vertical; the power is
compensated for range; the mass is the sum of the amplitudes."""

CONFIRMATION = 1.25
"""A group needs one scatterer this far over its threshold. That is five times the noise, which
noise reaches in one frame of a million."""
_BODY_DEPTH_M, _BODY_WIDTH_M = 0.32, 0.45
"""From a body's middle to its edge, along the beam and across it."""
_BEARING_RAD = 0.07
"""The error of a scatterer's bearing, which widens a far body."""
_CLAIM = 1.5
"""A cluster takes the scatterers within this squared distance, in units of the body's size."""
_APART_M = 0.7
"""Two targets nearer than this cannot be told from one."""
_REACH_M = 1.2
"""Within this, a compact or a weak cluster is a limb."""
_COMPACT_M = 0.12
"""The vertical spread of one point's scatterers."""
_TALL_DB = 22.0
"""A body this strong shows its height, so a compact group is an object, and has no hands."""
_WEAK_DB, _SAME_RANGE_M = -9.0, 0.5
"""A cluster this far under a group is its limb if in reach, or its sidelobe if at its range."""
_ECHO_DB = -14.0
"""Behind the group, it is an echo by a longer path from this far under. No path is shorter than
the direct one, so whatever lies in front stays a group of its own."""
_NEGLIGIBLE_DB = -16.0
"""A limb fainter than this does not move its body's place."""
_TRUNK_WEIGHT = 2.5
"""How much more the first cluster counts for the place than a limb of the same mass."""
_MAX_CLUSTERS = 24
_NEWEST = 2 * _MAX_CLUSTERS

_DISTANCE, _BEARING, _VOTES, _APART = range(4)


def find_groups(scatterers: Reals) -> tuple[Reals, Ints]:
    """(n, 7) groups, strongest first, and the group that each scatterer is in or is an echo of.

    A scatterer of no group has -1.
    """
    groups, owner = np.empty((_MAX_CLUSTERS, 7), np.float32), np.empty(len(scatterers), int)
    count = _group(scatterers, owner, groups)
    return groups[:count], owner


@kernel
def _group(points: Float2, owner: Int1, table: Float2) -> int:
    groups, plan = scratch((_MAX_CLUSTERS, 7), np.float32), scratch((4, len(points)), np.float32)
    count = 0
    for i in range(len(points)):
        x_m, z_m, owner[i] = points[i, X], points[i, Z], -1
        plan[_DISTANCE, i] = math.sqrt(x_m * x_m + z_m * z_m)
        plan[_BEARING, i] = math.atan2(x_m, z_m)
        # Nearly one vote each, so that many scatterers outvote a few bright ones.
        plan[_VOTES, i] = points[i, AMPLITUDE] ** np.float32(1 / 3)
    for _ in range(_MAX_CLUSTERS):
        if not _take_cluster(points, plan, owner):
            break
        _summarise(points, plan, owner, groups[count])
        parent = 0
        while parent < count and not _absorbs(groups[parent], groups[count]):
            parent += 1
        for i in range(len(points)):
            owner[i] = _MAX_CLUSTERS + parent if owner[i] == _NEWEST else owner[i]
        count += parent == count
    for own in range(count):
        rank = 0
        for other in range(count):
            is_tied = groups[other, SNR_DB] == groups[own, SNR_DB] and other < own
            rank += is_tied or groups[other, SNR_DB] > groups[own, SNR_DB]
        for column in range(7):
            table[rank, column] = groups[own, column]
        for i in range(len(points)):
            owner[i] = rank if owner[i] == _MAX_CLUSTERS + own else owner[i]
    return count


@inlined
def _absorbs(group: Float1, cluster: Float1) -> bool:
    """Whether `cluster` is a limb, sidelobe or echo of `group`. A limb is merged into it."""
    apart_m = math.sqrt((cluster[X] - group[X]) ** 2 + (cluster[Z] - group[Z]) ** 2)
    size_db = 10 * math.log10(cluster[POWER] / group[POWER] * 1.0)
    is_object = group[SPREAD_M] < _COMPACT_M and group[SNR_DB] > _TALL_DB
    is_hand = cluster[SPREAD_M] < _COMPACT_M and not is_object
    is_weak = size_db < _WEAK_DB
    if apart_m < _APART_M or (apart_m < _REACH_M and (is_hand or is_weak)):
        if size_db > _NEGLIGIBLE_DB:
            share = cluster[MASS] / (cluster[MASS] + _TRUNK_WEIGHT * group[MASS])
            for axis in range(3):
                group[axis] += share * (cluster[axis] - group[axis])
        group[SNR_DB] = cluster[SNR_DB] if cluster[SNR_DB] > group[SNR_DB] else group[SNR_DB]
        group[MASS] += cluster[MASS] / _TRUNK_WEIGHT
        return True
    deeper_m = math.sqrt(cluster[X] ** 2 + cluster[Y] ** 2 + cluster[Z] ** 2)
    deeper_m -= math.sqrt(group[X] ** 2 + group[Y] ** 2 + group[Z] ** 2)
    return is_weak if abs(deeper_m) < _SAME_RANGE_M else deeper_m > 0 and size_db < _ECHO_DB


@inlined
def _take_cluster(points: Float2, plan: Float2, owner: Int1) -> bool:
    """Mark the best-filled body-sized place as `_NEWEST`, if any free scatterer can seed one."""
    seed, most = len(points), np.float32(-1)
    for i in range(len(points)):
        if owner[i] < 0 and points[i, MARGIN] > CONFIRMATION:
            votes = _votes_round(plan, i)
            if votes > most:
                seed, most = i, votes
    if most < 0:
        return False
    _votes_round(plan, seed)
    for i in range(len(points)):
        if owner[i] < 0 and plan[_APART, i] < _CLAIM:
            owner[i] = _NEWEST
    return True


@inlined
def _votes_round(plan: Float2, seed: int) -> np.float32:
    """Within a body there. It leaves each scatterer's squared distance, which is 1 at the edge."""
    distance_m, bearing = plan[_DISTANCE, seed], plan[_BEARING, seed]
    per_rad = np.float32(distance_m / (_BODY_WIDTH_M + _BEARING_RAD * distance_m))
    total, one = np.float32(0), np.float32(1)
    for i in range(plan.shape[1]):
        along = (plan[_DISTANCE, i] - distance_m) * np.float32(1 / _BODY_DEPTH_M)
        across = (plan[_BEARING, i] - bearing) * per_rad
        plan[_APART, i] = apart = along * along + across * across
        total += plan[_VOTES, i] * (one - (apart if apart < one else one))
    return total


@inlined
def _summarise(points: Float2, plan: Float2, owner: Int1, cluster: Float1) -> None:
    """Fill in the newest cluster's row, and spend its scatterers' votes."""
    mass = energy = peak = range_m = y_m = spread = votes = 0.0
    for i in range(len(points)):
        if owner[i] == _NEWEST:
            amplitude = np.float64(points[i, AMPLITUDE])
            mass, energy = mass + amplitude, energy + amplitude * amplitude
            range_m, y_m = range_m + amplitude * points[i, RANGE], y_m + amplitude * points[i, Y]
            peak = amplitude if amplitude > peak else peak
    for i in range(len(points)):
        if owner[i] == _NEWEST:
            spread += plan[_VOTES, i] * (points[i, Y] - y_m / mass) ** 2
            votes, plan[_VOTES, i] = votes + plan[_VOTES, i], 0
    cluster[SNR_DB], cluster[MASS] = 20 * math.log10(peak), mass
    cluster[POWER] = energy * (range_m / mass) ** 4
    cluster[SPREAD_M] = math.sqrt(spread / votes)
    # In a compact cluster all are views of one point, and the brighter are the more exact.
    is_compact = cluster[SPREAD_M] < 1.5 * _COMPACT_M
    for axis in range(3):
        place_m = 0.0
        for i in range(len(points)):
            if owner[i] == _NEWEST:
                share = points[i, AMPLITUDE] / energy if is_compact else 1 / mass
                place_m += share * points[i, AMPLITUDE] * points[i, axis]
        cluster[axis] = place_m
