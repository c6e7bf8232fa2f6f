"""The autoencoder, `W2 · φ(W1 · x)` (the paper's equation 15), on rows of samples."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from twlive.support.arrays import (
    Float1,
    Float2,
    Reals,
)
from twlive.support.jit import kernel

Activation: TypeAlias = Literal["linear", "tanh", "sigmoid"]


def activate(activation: Activation, values: Reals) -> Reals:
    if activation == "linear":
        return values
    return np.tanh(values) if activation == "tanh" else 0.5 + 0.5 * np.tanh(0.5 * values)


@dataclass(frozen=True, eq=False)
class Network:
    """Images are of low rank, so W1 is `in_basis @ w1` and W2 is `w2 @ out_basis`. All float32."""

    activation: Activation
    in_basis: Reals
    """(inputs, input rank)"""
    w1: Reals
    """(input rank, hidden)"""
    b1: Reals
    """(hidden,)"""
    w2: Reals
    """(hidden, output rank)"""
    out_basis: Reals
    """(output rank, outputs)"""
    b2: Reals
    """(outputs,)"""

    def __post_init__(self) -> None:
        sizes = [self.in_basis.shape, self.w1.shape, self.w2.shape, self.out_basis.shape]
        chained = all(len(a) == len(b) == 2 and a[1] == b[0] for a, b in pairwise(sizes))
        if not (chained and self.b1.shape == sizes[1][1:] and self.b2.shape == sizes[3][1:]):
            raise ValueError("a network's weights do not fit together")

    def __call__(self, inputs: Reals) -> Reals:
        """(..., outputs) from (..., inputs)."""
        if inputs.ndim == 1 and inputs.dtype == np.float32:
            hidden = activate(self.activation, _layer(inputs, self.in_basis, self.w1, self.b1))
            return _layer(hidden, self.w2, self.out_basis, self.b2)
        hidden = activate(self.activation, inputs @ self.in_basis @ self.w1 + self.b1)
        return hidden @ self.w2 @ self.out_basis + self.b2


def _layer(row: Reals, first: Reals, second: Reals, bias: Reals) -> Reals:
    """`row @ first @ second + bias`, for one frame of the daemon."""
    inner, total = np.zeros(len(second), np.float32), bias.copy()
    _add_product(row, first, inner)
    _add_product(inner, second, total)
    return total


@kernel
def _add_product(row: Float1, matrix: Float2, total: Float1) -> None:
    """Most of an image is dark, and those pixels' weights are never read."""
    for i in range(len(row)):
        if row[i] != 0:
            for j in range(len(total)):
                total[j] += row[i] * matrix[i, j]
