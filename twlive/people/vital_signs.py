"""A still person's motions, and the spectra from which their breathing rate is read.

An echo from something that moves by d turns by 4πd/λ about the static echoes in its place, so it
draws an arc, and the angle along the arc is the movement. Sway is as large as breathing, but it
moves the whole body and breathing only the chest, so some blend of a body's echoes cancels it.

A change to this file needs new weights: `twlive-train detector`.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from twlive.people.history import STEP_S, SlowTime, without_bursts
from twlive.support.arrays import Complexes, Reals

RATES = 4 * 2 ** (np.arange(96) / 24)
"""In breaths a minute: four octaves."""

_WINDOWS_S = (24.0, 48.0)
_BODY_DEPTH_M = 0.3
_BEAM_WIDTH = 0.2
"""Beams within this direction cosine of a person's are taken for theirs."""
_ECHOES = 4


class Arc(NamedTuple):
    """How to read a body's strongest echo from one frame."""

    bins: slice
    wave: Complexes
    """(range bins, elements)"""
    centre: complex


def vital_signs(
    history: SlowTime, range_m: float, across: float, still_s: float
) -> tuple[Reals, Arc]:
    """(features, 1, rates) of someone at this range and direction cosine, and their arc."""
    beams, steps = history.beams, round(min(still_s, _WINDOWS_S[-1]) / STEP_S)
    first, last = np.searchsorted(beams.range_m, range_m + _BODY_DEPTH_M * np.array([-1, 1.3]))
    bins = slice(min(first, len(beams.range_m) - 1), max(last, 1))
    waves = history.last(history.waves[:, bins], steps)
    is_seen = history.last(history.is_seen, steps)[1:, None]
    changes = np.diff(waves, axis=0) * is_seen[..., None]
    calm = without_bursts(changes.reshape(len(changes), 1, -1)).reshape(changes.shape)
    kept = np.abs(calm).sum(axis=(1, 2)) / (np.abs(changes).sum(axis=(1, 2)) + 1e-30)

    filters = _strongest_echoes(history, calm, across)
    echoes = np.tensordot(waves, filters.conj(), ((1, 2), (1, 2)))  # (steps, echoes)
    weights = np.append(0, kept)[:, None] + 1e-6
    mean = (weights * echoes).sum(axis=0) / weights.sum()
    spread = np.sqrt((weights * np.abs(echoes - mean) ** 2).sum(axis=0) / weights.sum()) + 1e-30
    points = (echoes - mean) / spread
    centres = _circle_centres(points, weights)
    angles = np.unwrap(np.angle(points - centres), axis=0)
    # Sway turns all of a body's echoes alike, so it drops out of their products.
    one, other = np.triu_indices(3, 1)
    products = np.ascontiguousarray(points[:, one] * points[:, other].conj()).view(float)
    linear, squares = np.ascontiguousarray(points).view(float), np.abs(points[:, :3]) ** 2
    blends = [
        *angles.T[:3, :, None],
        angles,
        *(linear[:, :count] for count in (2, 4, 8)),
        np.hstack([linear[:, :2], squares[:, :1]]),
        np.hstack([linear[:, :4], squares[:, :2], products[:, :2]]),
        np.hstack([linear[:, :6], squares, products]),
    ]
    speeds = [np.diff(blend, axis=0) * kept[:, None] for blend in blends]
    spectra = [_best_blends(speeds, round(window_s / STEP_S)) for window_s in _WINDOWS_S]
    facts = len(waves) * STEP_S / _WINDOWS_S[-1], kept.mean(), beams.has_directions
    context = np.log(RATES / 16), np.outer(facts, np.ones(len(RATES)))
    features = np.vstack([*spectra, *context])[:, None].astype(np.float32)
    centre = _sound_centre(points[:, 0], centres[0])
    return features, Arc(bins, filters[0], complex(mean[0] + spread[0] * centre))


def _strongest_echoes(history: SlowTime, changes: Complexes, across: float) -> Complexes:
    """(echoes, range bins, elements): the principal components of what changes over a second,
    within the beams toward the body."""
    beams, (_, bins, elements) = history.beams, changes.shape
    toward = np.abs(beams.across - across) <= max(_BEAM_WIDTH, np.abs(beams.across - across).min())
    basis = np.eye(elements, dtype=np.complex64)
    if beams.has_directions:
        basis = beams.span(toward)
    place = np.cumsum(changes @ basis.conj().T, axis=0).reshape(len(changes), -1)
    place = place[: len(place) // 2 * 2].reshape(-1, 2, place.shape[1]).sum(axis=1)
    slow = place[2:] - place[:-2]
    # Two rounds of subspace iteration are enough, from the greatest changes.
    components = slow[np.argsort(np.vecdot(slow, slow).real)[-2 * _ECHOES :]].T
    for _ in range(2):
        components = np.linalg.qr(slow.T @ (slow.conj() @ components))[0]
    components = components @ np.linalg.svd(slow @ components.conj(), full_matrices=False)[2].T
    filters = components.T[np.arange(_ECHOES) % components.shape[1]]
    return np.asarray(filters.reshape(_ECHOES, bins, -1) @ basis)


def _circle_centres(points: Complexes, weights: Reals) -> Complexes:
    """Kåsa's least-squares circle through each column, which has zero mean and unit power."""
    weights = weights / weights.sum()
    stretch = (weights * points**2).sum(axis=0)
    skew = (weights * np.abs(points) ** 2 * points).sum(axis=0)
    return np.asarray((skew - stretch * skew.conj()) / np.maximum(1 - np.abs(stretch) ** 2, 1e-6))


def _sound_centre(points: Complexes, centre: complex) -> complex:
    """A circle fitted to a mere cloud lands inside it, where the angle would spin at random. A
    point to one side of the cloud then serves."""
    distances = np.abs(points - centre)
    if distances.std() > distances.mean() / 3:
        return complex(3j * np.exp(0.5j * np.angle((points**2).sum())))
    return centre


def _best_blends(speeds: list[Reals], steps: int) -> Reals:
    """(blends, rates): for each set of (steps, motions), how much of its power a blend of them can
    put at each rate. That is the spectrum of the motions once they are whitened, summed."""
    transform = _transform(min(steps, len(speeds[0])))
    spectra = []
    for motions in speeds:
        parts = transform @ motions[-steps:]  # (2 × rates, motions)
        weighted = parts * np.tile(np.sqrt(RATES / RATES.sum()), 2)[:, None]
        covariance = weighted.T @ weighted
        covariance += (1e-5 * covariance.trace() + 1e-30) * np.eye(len(covariance))
        power = (parts @ np.linalg.inv(covariance) * parts).sum(axis=1)
        spectra.append(np.sqrt(power.reshape(2, -1).sum(axis=0) / len(covariance) ** 0.5) / 2)
    return np.array(spectra)


@lru_cache(maxsize=4)
def _transform(steps: int) -> Reals:
    """(2 × rates, steps). Sway is white in speed and noise in place, so quick rates are eased."""
    angles = 2 * np.pi * np.outer(RATES / 60, STEP_S * np.arange(steps))
    weights = np.sin(np.pi * (np.arange(steps) + 0.5) / steps) / np.hypot(1, RATES / 20)[:, None]
    return np.vstack([np.cos(angles) * weights, np.sin(angles) * weights])
