"""Grouping scatterers into people and objects (method.md, "Targets").

People are tall, so the work is in plan view, in polar form: range is known far better than
azimuth. A body has many scatterers and a reflector has few bright ones, so counting matters more
than brightness, and a trunk is found before the hands that outshine it.

Clusters are taken one at a time, densest first. Each becomes a group of its own unless it is a
limb, a sidelobe or an echo of an earlier one.
"""

from typing import NamedTuple

import numpy as np

from twlive.imaging.scatterers import AMPLITUDE, MARGIN, RANGE, X, Y, Z
from twlive.support.arrays import Bools, Ints, Reals
from twlive.support.jit import kernel

SNR_DB, POWER, SPREAD_M, MASS = 3, 4, 5, 6
"""The columns of a table of groups after x, y and z. The spread is vertical; the power is
compensated for range; the mass is the sum of the amplitudes."""

_MAX_CLUSTERS = 24


class Grouping(NamedTuple):
    """The settings, as a named tuple so that they can be compiled into the kernel."""

    confirmation: float = 1.25
    """A group needs one scatterer this far over its threshold. That is five times the noise, which
    noise reaches in one frame of a million."""
    body_depth_m: float = 0.32
    body_width_m: float = 0.45
    """From a body's middle to its edge, along the beam and across it."""
    bearing_rad: float = 0.07
    """The error of a scatterer's bearing, which widens a far body."""
    claim: float = 1.5
    """A cluster takes the scatterers within this squared distance, in units of the body's size."""
    apart_m: float = 0.7
    """Two targets nearer than this cannot be told from one."""
    reach_m: float = 1.2
    """Within this, a compact or a weak cluster is a limb."""
    compact_m: float = 0.12
    """The vertical spread of one point's scatterers."""
    tall_db: float = 22.0
    """A body this strong shows its height, so a compact group is an object, and has no hands."""
    weak_db: float = -9.0
    """A cluster this far under a group is its limb if in reach, or its sidelobe if at its range."""
    same_range_m: float = 0.5
    echo_db: float = -14.0
    """At any other range, it is the group's echo from this far under."""
    negligible_db: float = -16.0
    """A limb fainter than this does not move its body's place."""
    trunk_weight: float = 2.5
    """How much more the first cluster counts for the place than a limb of the same mass."""


GROUPING = Grouping()


@kernel
def find_groups(scatterers: Reals) -> tuple[Reals, Ints]:
    """(n, 7) groups, strongest first, and the group that each scatterer is in or is an echo of.

    A scatterer of no group has -1.
    """
    settings = GROUPING
    owner = np.full(len(scatterers), -1)
    groups = np.empty((_MAX_CLUSTERS, 7), np.float32)
    distance_m = np.sqrt(scatterers[:, X] ** 2 + scatterers[:, Z] ** 2)
    bearing = np.arctan2(scatterers[:, X], scatterers[:, Z])
    unclaimed = scatterers[:, AMPLITUDE].copy()
    seeds = scatterers[:, MARGIN] > settings.confirmation
    votes = np.cbrt(unclaimed)  # Nearly one each, so that many outvote a few bright ones.
    count = 0
    for _ in range(_MAX_CLUSTERS):
        if not seeds.any():
            break
        members = _densest_cluster(distance_m, bearing, unclaimed, votes, seeds, settings)
        _summarise(scatterers, members, votes, groups[count], settings)
        parent = 0
        while parent < count and not _absorbs(groups[parent], groups[count], settings):
            parent += 1
        count += parent == count
        for i in range(len(members)):
            if members[i] > 0:
                owner[i], unclaimed[i], votes[i], seeds[i] = parent, 0, 0, False
    return _strongest_first(groups[:count], owner)


@kernel
def _strongest_first(groups: Reals, owner: Ints) -> tuple[Reals, Ints]:
    """Ranked by counting, since numba takes seconds to compile a sort."""
    ranked, new_owner = np.empty_like(groups), owner.copy()
    for g in range(len(groups)):
        rank = 0
        for other in range(len(groups)):
            lead_db = groups[other, SNR_DB] - groups[g, SNR_DB]
            rank += lead_db > 0 or (lead_db == 0 and other < g)
        for column in range(groups.shape[1]):
            ranked[rank, column] = groups[g, column]
        for i in range(len(owner)):
            if owner[i] == g:
                new_owner[i] = rank
    return ranked, new_owner


@kernel
def _densest_cluster(
    distance_m: Reals,
    bearing: Reals,
    unclaimed: Reals,
    votes: Reals,
    seeds: Bools,
    settings: Grouping,
) -> Reals:
    """The amplitudes of the unclaimed scatterers in the best-filled body-sized place, and zeros."""
    apart = np.empty_like(votes)
    seed, most = 0, np.float32(-1)
    for i in range(len(votes)):
        if seeds[i]:
            _bodies_apart(distance_m[i], bearing[i], distance_m, bearing, settings, apart)
            total = np.float32(0)
            for j in range(len(votes)):
                total += votes[j] * max(np.float32(1) - apart[j], np.float32(0))
            if total > most:
                seed, most = i, total
    members = np.empty_like(unclaimed)
    centre_m, centre = distance_m[seed], bearing[seed]
    for _ in range(2):
        _bodies_apart(centre_m, centre, distance_m, bearing, settings, apart)
        for j in range(len(votes)):
            members[j] = unclaimed[j] if apart[j] < settings.claim or j == seed else 0
        centre_m, centre = _mean(distance_m, members), _mean(bearing, members)
    return members


@kernel
def _bodies_apart(
    centre_m: float,
    centre: float,
    distance_m: Reals,
    bearing: Reals,
    settings: Grouping,
    out: Reals,
) -> None:
    """Each scatterer's squared distance from the middle of a body, whose edge is at 1."""
    per_m = np.float32(1 / settings.body_depth_m)
    per_rad = np.float32(centre_m / (settings.body_width_m + settings.bearing_rad * centre_m))
    for i in range(len(out)):
        along, across = (distance_m[i] - centre_m) * per_m, (bearing[i] - centre) * per_rad
        out[i] = along * along + across * across


@kernel
def _mean(values: Reals, weights: Reals) -> np.float32:
    total = weight = np.float32(0)
    for i in range(len(values)):
        total += values[i] * weights[i]
        weight += weights[i]
    return total / weight


@kernel
def _summarise(
    scatterers: Reals, members: Reals, votes: Reals, group: Reals, settings: Grouping
) -> None:
    for axis in (X, Y, Z):
        group[axis] = _mean(scatterers[:, axis], members)
    group[SNR_DB] = 20 * np.log10(members.max())
    group[POWER] = (members**2).sum() * _mean(scatterers[:, RANGE], members) ** 4
    group[SPREAD_M] = np.sqrt(_mean((scatterers[:, Y] - group[Y]) ** 2, votes * (members > 0)))
    group[MASS] = members.sum()
    if group[SPREAD_M] < 1.5 * settings.compact_m:
        # These are views of one point, and the brighter are the more exact.
        for axis in (X, Y, Z):
            group[axis] = _mean(scatterers[:, axis], members**2)


@kernel
def _absorbs(group: Reals, cluster: Reals, settings: Grouping) -> bool:
    """Whether `cluster` is a limb, sidelobe or echo of `group`. A limb is merged into it."""
    apart_m = np.hypot(cluster[X] - group[X], cluster[Z] - group[Z])
    size_db = 10 * np.log10(cluster[POWER] / group[POWER])
    is_object = group[SPREAD_M] < settings.compact_m and group[SNR_DB] > settings.tall_db
    is_hand = cluster[SPREAD_M] < settings.compact_m and not is_object
    is_weak = size_db < settings.weak_db
    if apart_m < settings.apart_m or (apart_m < settings.reach_m and (is_hand or is_weak)):
        if size_db > settings.negligible_db:
            share = cluster[MASS] / (cluster[MASS] + settings.trunk_weight * group[MASS])
            for axis in (X, Y, Z):
                group[axis] += share * (cluster[axis] - group[axis])
        group[SNR_DB] = max(group[SNR_DB], cluster[SNR_DB])
        group[MASS] += cluster[MASS] / settings.trunk_weight
        return True
    deeper_m = np.sqrt((cluster[:3] ** 2).sum()) - np.sqrt((group[:3] ** 2).sum())
    return bool(is_weak if abs(deeper_m) < settings.same_range_m else size_db < settings.echo_db)
