"""Fitting an equaliser to one wall."""

from collections.abc import Sequence

import numpy as np

from twlive.denoise.model import Model
from twlive.denoise.site import Equaliser
from twlive.imaging.cube import Cube
from twlive.ranging.transform import bin_spacing_m
from twlive.support.arrays import Complexes
from twlive.training.examples import FramePair, thinned

_MAX_EXAMPLES = 3000
_ROUNDS = 8
_MAX_GAIN = 1.4
"""No wavefront is raised or lowered by more than this factor."""


def fit_equaliser(model: Model, examples: Sequence[FramePair], ridge: float) -> Equaliser:
    """The matrix that best turns each range bin into its clear one, by ridge regression.

    Nobody repeats a pose to a millimetre, so each bin's overall phase is fitted too. One phase
    per pair is fitted first, and `ridge` holds the whole matrix near that.
    """
    seen = [
        example for example in examples if len(example.steady.waves) and len(example.clear.waves)
    ]
    seen = thinned(seen, _MAX_EXAMPLES)
    delay_m = max(float(np.median([_centre_m(e.steady) - _centre_m(e.clear) for e in seen])), 0.0)
    spacing_m = bin_spacing_m(model.sensor)
    wall = np.concatenate([_unit_waves(example.steady) for example in seen])
    clear = np.concatenate([_aligned(example, delay_m, spacing_m) for example in seen])

    def correlation(matrix: Complexes) -> Complexes:
        turns = np.exp(1j * np.angle(np.einsum("ij,ij->i", wall @ matrix, clear.conj())))
        return np.asarray((wall.conj().T * turns) @ clear * (len(matrix) / len(seen)))

    diagonal = np.eye(wall.shape[1], dtype=np.complex64)
    for _ in range(_ROUNDS):
        diagonal = np.diag(np.exp(1j * np.angle(correlation(diagonal).diagonal() + ridge / 10)))
    gram = wall.conj().T @ wall * (len(diagonal) / len(seen)) + ridge * np.eye(len(diagonal))
    matrix = diagonal
    for _ in range(_ROUNDS):
        fitted = np.linalg.solve(gram, correlation(matrix) + ridge * diagonal)
        left, gains, right = np.linalg.svd(fitted)
        matrix = (left * np.clip(gains / np.median(gains), 1 / _MAX_GAIN, _MAX_GAIN)) @ right
    matrix *= np.linalg.norm(wall) / np.linalg.norm(wall @ matrix)
    return Equaliser(matrix.astype(np.complex64), delay_m)


def _unit_waves(cube: Cube) -> Complexes:
    """(range bins, 40), so scaled that every frame counts alike."""
    return np.asarray(cube.waves / np.linalg.norm(cube.waves))


def _centre_m(cube: Cube) -> float:
    return float(np.average(cube.range_m, weights=(np.abs(cube.waves) ** 2).sum(axis=1) ** 2))


def _aligned(example: FramePair, delay_m: float, spacing_m: float) -> Complexes:
    """The clear range bins, interpolated to where the wall's really are."""
    apart = np.abs(example.steady.range_m[:, None] - delay_m - example.clear.range_m) / spacing_m
    return np.maximum(1 - apart, 0).astype(np.float32) @ _unit_waves(example.clear)
