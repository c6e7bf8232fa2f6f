"""Gathering signs of life into people, and leaving out their ghosts.

Whatever reaches the sensor from one person, by way of a side wall, the floor or a sidelobe, is a
sum of the same few motions. So a weaker sign that a stronger body's signs can predict, by least
squares, is that body again. Two people never breathe and sway in step for half a minute.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from twlive.arrays import Bools, Complexes, Ints, Reals
from twlive.scene import signs
from twlive.scene.breathing import Arc, BreathingSettings, Rhythm, arc_centre, find_rhythm
from twlive.scene.geometry import Geometry
from twlive.scene.signs import Signs

_LAG = 3
"""In samples. Motions are compared by their changes over this long, which drift does not rule."""


@dataclass(frozen=True)
class BodySettings:
    depth_m: float = 0.5
    width_m: float = 0.45
    bearing_rad: float = 0.05
    """A body's signs lie this far from its strongest in range and across, plus this in bearing."""
    apart_m: float = 0.75
    """Two people nearer than this to each other count as one."""
    motions: int = 8
    """How many of a body's signs are used to predict others."""
    echoed: float = 0.55
    """A sign is a ghost if one body predicts this share of it. Strangers predict under 0.4."""
    echoed_by_all: float = 0.8
    """The same for all bodies together, since a ghost may mix two of them."""
    twin_db: float = 6.0
    twin_plane: float = 0.85
    """No ghost is both this near to its body's strength, allowing for range, and this nearly as
    plane a wave, since a bounce costs more than that or bends the wavefront."""
    faint_db: float = 14.0
    faint_echoed: float = 0.3
    reach_m: float = 1.3
    """What is this much weaker than a body is part of it if it is this well predicted or this
    near, as the legs of someone lying down are, unless it breathes at a rate of its own."""
    slow_over_quick: float = 10.0
    """A newcomer's changes have this many times the power of all flicker in their place. The
    cage of a fan that turns its head moves slowly, but its blades are with it."""
    most: int = 6
    breathing: BreathingSettings = field(default_factory=BreathingSettings)


class Body(NamedTuple):
    """Someone who keeps still. With no direction, x and y are zero and z is the range."""

    x_m: float
    y_m: float
    z_m: float
    snr_db: float
    quiet_s: float
    """For how long there has been nothing but noise in their place."""
    hidden_s: float
    """For how long something quicker has been in the way."""
    is_clear: bool
    """Whether this is evidence enough for a new person, and not only for one who is known."""
    rhythm: Rhythm | None
    arc: Arc


class Scan(NamedTuple):
    """What one scan found."""

    signs: Signs
    alive: Bools
    """(signs,)"""
    quick: Reals
    """(signs,): the power of each one's flicker, beyond what noise explains."""
    noise: Reals
    """(signs,): the power of noise in one frame."""
    times_s: Reals
    """(samples,)"""
    stride_s: float
    """From one change to the next."""
    one_pair: bool


class _Found(NamedTuple):
    body: Body
    size: float
    plane: float
    predicted: Reals
    """(signs,): the share of each sign that this body predicts."""


def find_bodies(scan: Scan, geometry: Geometry, settings: BodySettings) -> list[Body]:
    """Strongest first."""
    if not scan.alive.any():
        return []
    table = scan.signs.table
    places_m = geometry.places_m(table[:, signs.GATE], table[:, signs.ACROSS], table[:, signs.UP])
    distance_m = np.hypot(places_m[:, 0], places_m[:, 2])
    bearing = np.arctan2(places_m[:, 0], places_m[:, 2])
    power = np.maximum(table[:, signs.POWER] - table[:, signs.NOISE], 1e-30)
    sizes = power * (places_m**2).sum(axis=1) ** 2
    motions, energies = _motions(scan)

    found: list[_Found] = []
    free, predictors = scan.alive.copy(), np.zeros(0, np.int64)
    while free.any() and len(found) < settings.most:
        seed = int((power * free).argmax())
        width_m = settings.width_m + settings.bearing_rad * distance_m[seed]
        along = (distance_m - distance_m[seed]) / settings.depth_m
        near = np.hypot(along, (bearing - bearing[seed]) * distance_m[seed] / width_m) < 1
        members = np.flatnonzero(near & free)
        members = members[np.argsort(-power[members])]
        free[members] = False

        weights = power[members] / power[members].sum()
        place_m = _middle_m(distance_m[members], bearing[members], places_m[members, 1], weights)
        if any(math.dist(place_m[::2], each.body[:3:2]) < settings.apart_m for each in found):
            continue
        is_slow = power[near].sum() > settings.slow_over_quick * scan.quick[near].sum()
        body = _body(scan, members, place_m, bool(is_slow), settings)
        size, plane = sizes[seed], float(weights @ table[members, signs.PLANE])
        if any(_is_part(body, size, weights @ e.predicted[members], e, settings) for e in found):
            continue

        predicted = _predicted(motions, energies, members[: settings.motions])
        found.append(_Found(body, size, plane, predicted))
        echoed = predicted > settings.echoed
        predictors = np.concatenate([predictors, members[: settings.motions]])
        if len(found) > 1 and free.any():
            echoed |= _predicted(motions, energies, predictors) > settings.echoed_by_all
        twins = sizes > size * 10 ** (-settings.twin_db / 10)
        twins &= table[:, signs.PLANE] >= settings.twin_plane * max(plane, settings.twin_plane)
        free &= twins | ~echoed
    return [each.body for each in found]


def _middle_m(
    distance_m: Reals, bearing: Reals, y_m: Reals, weights: Reals
) -> tuple[float, float, float]:
    """Multipath draws a plain mean backward, so the distance leans toward the strongest sign."""
    middle_m, middle = weights**2 @ distance_m / (weights @ weights), weights @ bearing
    return float(middle_m * np.sin(middle)), float(weights @ y_m), float(middle_m * np.cos(middle))


def _body(
    scan: Scan,
    members: Ints,
    place_m: tuple[float, float, float],
    is_slow: bool,
    settings: BodySettings,
) -> Body:
    seed, series = members[0], scan.signs.series[members]
    row = scan.signs.table[seed].tolist()
    quiet_s, hidden_s = row[signs.QUIET] * scan.stride_s, row[signs.HIDDEN] * scan.stride_s
    return Body(
        *place_m,
        10 * math.log10(row[signs.POWER] / scan.noise[seed]),
        quiet_s,
        hidden_s,
        is_slow and not (quiet_s or hidden_s),
        find_rhythm(series, scan.times_s, scan.one_pair, settings.breathing),
        Arc(int(row[signs.GATE]), scan.signs.waves[seed], arc_centre(series[0])),
    )


def _is_part(body: Body, size: float, predicted: float, of: _Found, settings: BodySettings) -> bool:
    """Whether a faint body is a limb or a ghost of a stronger one."""
    if size > of.size * 10 ** (-settings.faint_db / 10):
        return False
    own, other = body.rhythm, of.body.rhythm
    if own and other and min(own.certainty, other.certainty) >= 1:
        harmonic = max(round(own.per_minute / other.per_minute), 1)
        if abs(own.per_minute - harmonic * other.per_minute) > settings.breathing.line:
            return False
    is_near = math.dist(body[:3:2], of.body[:3:2]) < settings.reach_m
    return is_near or predicted > settings.faint_echoed


def _motions(scan: Scan) -> tuple[Complexes, Reals]:
    """(signs, samples) changes, and the energy of each that is not noise."""
    series, table = scan.signs.series, scan.signs.table
    motions = series[:, _LAG:] - series[:, :-_LAG]
    unknown = np.isnan(motions.real)
    motions[unknown] = 0
    energies = (np.abs(motions) ** 2).sum(axis=1)
    noise = 2 * table[:, signs.SAMPLE_NOISE] * (~unknown).sum(axis=1)
    # The noise is known only so well, which matters where there is little else.
    return motions, np.maximum(energies - noise, 0.3 * energies + 1e-30)


def _predicted(motions: Complexes, energies: Reals, predictors: Ints) -> Reals:
    """The share of each row's energy that lies in the span of some of them."""
    basis = np.linalg.qr(motions[predictors].T)[0]
    inside = (np.abs(motions @ basis.conj()) ** 2).sum(axis=1)
    noise = (np.abs(motions) ** 2).sum(axis=1) - energies
    return np.asarray((inside - noise * len(predictors) / motions.shape[1]) / energies)
