"""A still person's motions, and the spectra from which their breathing rate is read.

An echo from something that moves by d turns by 4πd/λ about the static echoes in its place, so it
draws an arc, and the angle along the arc is the movement. Sway is as large as breathing, but it
moves the whole body and breathing only the chest, so some blend of a body's echoes cancels it.

A change to this file needs new weights: `twlive-train detector`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twlive.people.beams import RANGE_M, Beams
from twlive.people.history import STEP_S, SlowTime, burst_weights
from twlive.support.arrays import Complexes, Reals

RATES = 4 * 2 ** (np.arange(96) / 24)
"""In breaths a minute: four octaves."""

_WINDOWS_S = (24.0, 48.0)
_BODY_DEPTH_M, _BODY_LENGTH_M = 0.3, 1.5
_BODY_WIDTH = 0.15
"""In direction cosine, to either side of a person."""
_ECHOES = 4


class Arc(NamedTuple):
    """How to read a body's strongest echoes from a frame, and the centre of the first one's arc."""

    bins: slice
    filters: Complexes
    """(echoes, range bins × elements)"""
    centre: complex
    power: float
    """Of all that changes in the body's place, before its neighbours are cancelled."""

    def point(self, wave: Complexes) -> complex:
        """Where a frame's (range bins, elements) lies on the arc, from its centre."""
        return complex(np.vdot(self.filters[0], wave[self.bins])) - self.centre

    def echoes(self, history: SlowTime, steps: int) -> Complexes:
        waves, _ = history.last(steps, self.bins)
        return np.asarray(waves.reshape(len(waves), -1) @ self.filters.conj().T)


class Chest(NamedTuple):
    """Where someone is, by range and direction cosine, and their last arc if they have one."""

    range_m: float
    across: float
    arc: Arc | None = None


def vital_signs(
    history: SlowTime, beams: Beams, chest: Chest, others: Sequence[Chest], still_s: float
) -> tuple[Reals, Arc]:
    """(1, rates, features) of someone who has kept still for so long, and their arc."""
    steps = round(min(still_s, _WINDOWS_S[-1]) / STEP_S)
    first, last = np.searchsorted(RANGE_M, chest.range_m + _BODY_DEPTH_M * np.array([-1, 1.3]))
    bins = slice(min(first, len(RANGE_M) - 1), max(last, 1))
    waves, is_seen = history.last(steps, bins)
    basis = _toward(beams, chest, others, waves.shape[2])
    waves = (waves.reshape(-1, waves.shape[2]) @ basis.conj().T).reshape(len(waves), -1)
    changes, is_seen = np.diff(waves, axis=0), is_seen[1:]
    kept = burst_weights(np.vecdot(changes, changes).real, is_seen) * is_seen
    slow = _slow_changes(waves, kept)
    power = float(np.vdot(slow, slow).real) / len(slow) + 1e-30

    # Whatever comes from a stronger neighbour, by any path, follows that neighbour's own echoes.
    if stronger := [other.arc for other in others if other.arc and other.arc.power > power]:
        theirs = np.hstack([arc.echoes(history, steps)[:, :2] for arc in stronger])
        theirs = np.hstack([theirs.real, theirs.imag])
        shares = np.linalg.pinv(_slow_changes(theirs, kept), 1e-2) @ slow
        waves = waves - (theirs - theirs.mean(axis=0)) @ shares
        slow = _slow_changes(waves, kept)
    components = _principal_components(slow)
    echoes = waves @ components.conj().T
    weights = np.append(0, kept) + 1e-6
    weights /= weights.sum()
    mean = weights @ echoes
    spread = np.sqrt(weights @ np.abs(echoes - mean) ** 2) + 1e-30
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
    cancelled = np.log10(power * len(slow) / (np.vdot(slow, slow).real + 1e-30))
    facts = len(waves) * STEP_S / _WINDOWS_S[-1], kept.mean(), beams.has_directions, cancelled
    context = np.log(RATES / 16), np.outer((*facts, bool(others)), np.ones(len(RATES)))
    features = np.vstack([*spectra, *context]).T[None].astype(np.float32)
    filters = (components.reshape(_ECHOES, -1, len(basis)) @ basis).reshape(_ECHOES, -1)
    centre = mean[0] + spread[0] * _sound_centre(points[:, 0], centres[0])
    return features, Arc(bins, filters, complex(centre), power)


def _toward(beams: Beams, chest: Chest, others: Sequence[Chest], elements: int) -> Complexes:
    """(n, elements): orthonormal wavefronts that make up the beams toward someone, with a null
    toward each neighbour at their side."""
    if not beams.has_directions:
        return np.eye(elements, dtype=np.complex64)
    waves = beams.wavefronts(chest.across + _BODY_WIDTH * np.array([-1, 0, 1]))
    beside = [
        other.across
        for other in others
        if abs(other.range_m - chest.range_m) < _BODY_LENGTH_M
        and abs(other.across - chest.across) > _BODY_WIDTH
    ]
    if beside:
        theirs = _span(beams.wavefronts(np.array(beside)))
        waves = waves - waves @ theirs.conj().T @ theirs
    return _span(waves).astype(np.complex64)


def _span(waves: Complexes) -> Complexes:
    _, strengths, basis = np.linalg.svd(waves, full_matrices=False)
    return np.asarray(basis[strengths >= strengths[0] / 4])


def _slow_changes(series: Complexes, kept: Reals) -> Complexes:
    """Each half second's change over 0.75 s, which passes up to 60 breaths a minute. Each first
    difference counts by its share in `kept`."""
    calm = np.cumsum(np.diff(series, axis=0) * kept[:, None], axis=0)
    halves = calm[1:] + calm[:-1]
    return np.asarray(halves[3::2] - halves[:-3:2])


def _principal_components(slow: Complexes) -> Complexes:
    """(echoes, columns). Two rounds of subspace iteration are enough, from the greatest changes."""
    components = slow[np.argsort(np.vecdot(slow, slow).real)[-2 * _ECHOES :]].T
    for _ in range(2):
        components = np.linalg.qr(slow.T @ (slow.conj() @ components))[0]
    components = components @ np.linalg.svd(slow @ components.conj(), full_matrices=False)[2].T
    return np.asarray(components.T[np.arange(_ECHOES) % components.shape[1]])


def _circle_centres(points: Complexes, weights: Reals) -> Complexes:
    """Kåsa's least-squares circle through each column, which has zero mean and unit power."""
    stretch, skew = weights @ points**2, weights @ (np.abs(points) ** 2 * points)
    return np.asarray((skew - stretch * skew.conj()) / np.maximum(1 - np.abs(stretch) ** 2, 1e-6))


def _sound_centre(points: Complexes, centre: complex) -> complex:
    """A circle fitted to a mere cloud lands inside it, where the angle would spin at random. A
    point to one side of the cloud then serves."""
    distances = np.abs(points - centre)
    is_cloud = distances.std() > distances.mean() / 3
    return complex(3j * np.exp(0.5j * np.angle((points**2).sum()))) if is_cloud else centre


def _best_blends(speeds: list[Reals], steps: int) -> Reals:
    """(blends, rates): for each set of (steps, motions), how much of its power a blend of them can
    put at each rate. That is the spectrum of the motions once they are whitened, summed."""
    sizes = [motions.shape[1] for motions in speeds]
    parts = _transform(min(steps, len(speeds[0]))) @ np.hstack(speeds)[-steps:]
    weighted = parts * np.tile(np.sqrt(RATES / RATES.sum()), 2)[:, None]
    # One block-diagonal covariance whitens every set at once.
    is_in = np.repeat(np.eye(len(sizes)), sizes, axis=0)
    covariance = weighted.T @ weighted * (is_in @ is_in.T)
    covariance += np.diag(1e-5 * is_in @ (covariance.diagonal() @ is_in) + 1e-30)
    power = (parts @ np.linalg.inv(covariance) * parts) @ is_in
    power = power.reshape(2, len(RATES), -1).sum(axis=0) / np.sqrt(sizes)
    return np.asarray(np.sqrt(np.abs(power)).T / 2)


def _transform(steps: int) -> Reals:
    """(2 × rates, steps). Sway is white in speed and noise in place, so quick rates are eased."""
    angles = 2 * np.pi * np.outer(RATES / 60, STEP_S * np.arange(steps)).astype(np.float32)
    weights = np.sin(np.pi * (np.arange(steps) + 0.5) / steps) / np.hypot(1, RATES / 20)[:, None]
    return np.vstack([np.cos(angles) * weights, np.sin(angles) * weights])
