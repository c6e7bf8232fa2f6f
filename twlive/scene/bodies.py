"""Gathering signs of life into people, and leaving out their ghosts.

Whatever reaches the sensor from one person, by way of a side wall, the floor or a sidelobe, is a
sum of the same few motions. So a weaker sign that a stronger body's signs can predict, by least
squares, is that body again. Two people never breathe and sway in step for half a minute.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from twlive.scene import signs
from twlive.scene.breathing import Arc, BreathingSettings, Rhythm, arc_centre, find_rhythm
from twlive.scene.cycles import CycleSettings, Repetition, even_slots, find_repetition
from twlive.scene.geometry import Geometry
from twlive.scene.signs import Search, Signs
from twlive.support.arrays import Bools, Complexes, Ints, Reals

Place: TypeAlias = tuple[float, float, float]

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
    echoed: float = 0.45
    """A sign is a ghost if one body predicts this share of it. Strangers seldom predict 0.3."""
    echoed_by_all: float = 0.8
    """The same for all bodies together, since a ghost may mix two of them."""
    doubted: float = 0.42
    doubted_db: float = 12.0
    """A ghost slips past those tests now and then. So no one new is believed in who is fainter
    than this, and of whom the stronger bodies together predict that share."""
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
    sample_s: float = 0.25
    """A newcomer's changes have this many times the power of all flicker in their place, where
    samples are up to this far apart. The cage of a fan that turns its head moves slowly, but its
    blades are with it."""
    sigmas: float = 5.1
    """A newcomer stands this many deviations above noise, which does so in one scan of 300."""
    sigmas_by_range: float = 15.0
    """The same with no plane wave to vouch for them, which is 9 dB. A real receiver's noise is
    stronger at slow rates than at the quick ones where it is measured."""
    faint_certainty: float = 1.15
    """Anyone fainter must breathe this certainly."""
    bladeless_db: float = 16.0
    cycle_shows_s: float = 23.5
    """A fan that is fainter than this may show no blades. So until the samples are long enough to
    show its cycle, a faint newcomer must have repeated a breath."""
    most: int = 6
    breathing: BreathingSettings = field(default_factory=BreathingSettings)
    cycles: CycleSettings = field(default_factory=CycleSettings)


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
    search: Search


class Body:
    """Someone who keeps still. Their breathing is worked out only if it is asked for."""

    def __init__(
        self,
        scan: Scan,
        members: Ints,
        place_m: Place,
        is_slow: bool,
        predicted: float,
        settings: BodySettings,
    ) -> None:
        """`members` are its signs, strongest first. Stronger bodies explain `predicted` of them."""
        self._scan, self._members, self._settings = scan, members, settings
        row = scan.signs.table[members[0]].tolist()
        self._gate = int(row[signs.GATE])
        self.place_m = place_m
        """With no direction, x and y are zero and z is the range."""
        self.snr_db = 10 * math.log10(row[signs.POWER] / scan.noise[members[0]])
        self.quiet_s: float = row[signs.QUIET] * scan.stride_s
        """For how long there has been nothing but noise in their place."""
        self.hidden_s: float = row[signs.HIDDEN] * scan.stride_s
        """For how long something quicker has been in the way."""
        self.is_slow = is_slow
        """False if it fidgets, or shares its place with a machine that it may be a part of."""
        self._sigmas: float = row[signs.SIGMAS]
        self._needed = settings.sigmas if scan.search.on_lattice else settings.sigmas_by_range
        self.is_faint = self._sigmas < self._needed + 1
        """Whether chance may have had a hand in it."""
        self.may_be_a_ghost = predicted > settings.doubted and self.snr_db < settings.doubted_db

    @property
    def is_clear(self) -> bool:
        """Whether this is evidence enough for a new person, and not only for one who is known."""
        settings, times_s = self._settings, self._scan.times_s
        if self.quiet_s or self.hidden_s or not self.is_slow or self.is_machine:
            return False
        may_be_a_fan = (
            self.snr_db < settings.bladeless_db
            and times_s[-1] - times_s[0] < settings.cycle_shows_s
        )
        if may_be_a_fan and not self._repetition.is_breathing(settings.cycles):
            return False
        if self._sigmas >= self._needed:
            return True
        return bool(self.rhythm and self.rhythm.certainty >= settings.faint_certainty)

    @property
    def is_machine(self) -> bool:
        """Whether it goes through a cycle that is too long for a breath, as a turning fan does."""
        return self._repetition.is_machine(self._settings.cycles)

    def apart_m(self, place_m: Place) -> float:
        return math.dist(self.place_m[::2], place_m[::2])

    @cached_property
    def rhythm(self) -> Rhythm | None:
        scan, series = self._scan, self._scan.signs.series[self._members]
        return find_rhythm(series, scan.times_s, scan.search.live == 1, self._settings.breathing)

    @cached_property
    def _repetition(self) -> Repetition:
        times_s, strongest = self._scan.times_s, self._members[: self._settings.breathing.signs]
        changes, noise = _changes(self._scan.signs, strongest)
        slots, reach = even_slots(times_s), len(times_s) - changes.shape[1]
        step_s = (times_s[-1] - times_s[0]) / slots[-1]
        # A change that reaches across a gap is over a longer time than the others.
        unbroken = np.flatnonzero(slots[reach:] - slots[:-reach] == reach)
        noise_energy = noise.sum() * len(unbroken) / changes.shape[1]
        return find_repetition(
            changes[:, unbroken], slots[unbroken], noise_energy, step_s, self._settings.cycles
        )

    @cached_property
    def arc(self) -> Arc:
        found, seed = self._scan.signs, self._members[0]
        return Arc(self._gate, found.waves[seed], arc_centre(found.series[seed]))


class Motions(NamedTuple):
    """How the signs change over `_LAG` samples."""

    products: Complexes
    """(signs, signs): their inner products."""
    energies: Reals
    """(signs,), without the noise."""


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
    motions = _motions(scan)

    # A slow movement's flicker grows as the fourth power of the time between samples.
    sample_s = (scan.times_s[-1] - scan.times_s[0]) / len(scan.times_s)
    slow_over_quick = settings.slow_over_quick * min(settings.sample_s / sample_s, 1) ** 4

    found: list[_Found] = []
    free, predictors = scan.alive.copy(), np.zeros(0, np.int64)
    by_all: Reals = np.zeros(len(table))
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
        if any(each.body.apart_m(place_m) < settings.apart_m for each in found):
            continue
        is_slow = power[near].sum() > slow_over_quick * scan.quick[near].sum()
        body = Body(scan, members, place_m, bool(is_slow), weights @ by_all[members], settings)
        size, plane = sizes[seed], float(weights @ table[members, signs.PLANE])
        if any(_is_part(body, size, weights @ e.predicted[members], e, settings) for e in found):
            continue

        if not free.any():
            return [*(each.body for each in found), body]
        predicted = _predicted(motions, members[: settings.motions])
        found.append(_Found(body, size, plane, predicted))
        predictors = np.concatenate([predictors, members[: settings.motions]])
        by_all = _predicted(motions, predictors) if len(found) > 1 else predicted
        echoed = (predicted > settings.echoed) | (by_all > settings.echoed_by_all)
        twins = sizes > size * 10 ** (-settings.twin_db / 10)
        twins &= table[:, signs.PLANE] >= settings.twin_plane * max(plane, settings.twin_plane)
        free &= twins | ~echoed
    return [each.body for each in found]


def _middle_m(distance_m: Reals, bearing: Reals, y_m: Reals, weights: Reals) -> Place:
    """Multipath draws a plain mean backward, so the distance leans toward the strongest sign."""
    middle_m, middle = weights**2 @ distance_m / (weights @ weights), weights @ bearing
    return float(middle_m * np.sin(middle)), float(weights @ y_m), float(middle_m * np.cos(middle))


def _is_part(body: Body, size: float, predicted: float, of: _Found, settings: BodySettings) -> bool:
    """Whether a faint body is a limb or a ghost of a stronger one."""
    if size > of.size * 10 ** (-settings.faint_db / 10):
        return False
    if body.apart_m(of.body.place_m) > settings.reach_m and predicted < settings.faint_echoed:
        return False
    if not (body.is_clear and (own := body.rhythm) and own.certainty >= 1):
        return True
    other = of.body.rhythm
    if not (other and other.certainty >= 1):
        return True
    harmonic = max(round(own.per_minute / other.per_minute), 1)
    return abs(own.per_minute - harmonic * other.per_minute) <= settings.breathing.line


def _changes(found: Signs, which: Ints | slice) -> tuple[Complexes, Reals]:
    """Some signs' changes over `_LAG` samples, smoothed, and the energy of the noise in each's."""
    series = found.series[which]
    steps = series[:, _LAG:] - series[:, :-_LAG]
    changes = steps[:, :-2] + steps[:, 1:-1] + steps[:, 2:]
    unknown = np.isnan(changes.real)
    changes[unknown] = 0
    noise = 6 * found.table[which, signs.SAMPLE_NOISE] * (~unknown).sum(axis=1)
    return changes.astype(complex), noise


def _motions(scan: Scan) -> Motions:
    changes, noise = _changes(scan.signs, slice(None))
    products = changes @ changes.conj().T
    whole = np.maximum(products.diagonal().real, 1e-60)
    # The noise is known only so well, which matters where there is little else.
    return Motions(products, np.maximum(whole - noise, whole / 2))


def _predicted(motions: Motions, predictors: Ints) -> Reals:
    """The share of each sign's energy that some of them explain, by ridge regression.

    No ghost is stronger than the motion that casts it. So the ridge is each sign's own energy, and
    the trace of a second person in the first one's sidelobes explains little of the second.
    """
    strengths, axes = np.linalg.eigh(motions.products[np.ix_(predictors, predictors)])
    overlaps = np.abs(motions.products[:, predictors] @ axes) ** 2
    ridge = motions.energies[:, None]
    explained = overlaps * (strengths + 2 * ridge) / (strengths + ridge) ** 2
    return np.asarray(explained.sum(axis=1) / motions.energies)
