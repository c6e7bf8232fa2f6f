"""The few directions that hold nearly all of a set of images."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg

from twlive.support.arrays import Reals

BLOCK = 2048
_ENOUGH_ROWS = 60_000
"""More would hardly move the subspace."""


def blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))


class Subspace(NamedTuple):
    mean: Reals
    """(pixels,)"""
    basis: Reals
    """(pixels, rank), orthonormal, strongest first."""

    def project(self, rows: Reals) -> Reals:
        """(n, rank) float32 from (n, pixels)."""
        return np.concatenate([(rows[part] - self.mean) @ self.basis for part in blocks(len(rows))])


def principal_subspace(rows: Reals, max_rank: int, energy: float = 0.9999) -> Subspace:
    """Of (n, pixels), by randomised subspace iteration in blocks, so that nothing is copied."""
    rows = rows[:: -(-len(rows) // _ENOUGH_ROWS)]
    mean = rows.mean(axis=0, dtype=float).astype(np.float32)
    width = min(max_rank + 16, *rows.shape)
    product = np.random.default_rng(0).standard_normal((rows.shape[1], width), np.float32)
    for _ in range(3):
        basis = scipy.linalg.qr(product, mode="economic")[0]
        product, total = np.zeros_like(basis), 0.0
        for part in blocks(len(rows)):
            centred = rows[part] - mean
            product += centred.T @ (centred @ basis)
            total += float(np.vdot(centred, centred))
    variances, axes = np.linalg.eigh((basis.T @ product).astype(float))
    rank = min(int(np.searchsorted(np.cumsum(variances[::-1]), energy * total)) + 1, max_rank)
    return Subspace(mean, (basis @ axes[:, ::-1][:, :rank]).astype(np.float32))
