"""The autoencoder, `W2 · φ(W1 · x)` (the paper's equation 15), on rows of samples."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from twlive.support.arrays import Reals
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
        if inputs.ndim == 1 and inputs.dtype == np.float32 and self.activation == "tanh":
            return _one_row(
                inputs, self.in_basis, self.w1, self.b1, self.w2, self.out_basis, self.b2
            )
        hidden = activate(self.activation, inputs @ self.in_basis @ self.w1 + self.b1)
        return hidden @ self.w2 @ self.out_basis + self.b2


@kernel
def _one_row(
    inputs: Reals, in_basis: Reals, w1: Reals, b1: Reals, w2: Reals, out_basis: Reals, b2: Reals
) -> Reals:
    """The same for one frame of the daemon, at a third of the cost of nine NumPy calls."""
    hidden = _product(_product(inputs, in_basis), w1)
    for i in range(len(hidden)):
        hidden[i] = 1 - 2 / (np.exp(np.float32(2) * min(hidden[i] + b1[i], np.float32(20))) + 1)
    outputs = _product(_product(hidden, w2), out_basis)
    for i in range(len(outputs)):
        outputs[i] += b2[i]
    return outputs


@kernel
def _product(row: Reals, matrix: Reals) -> Reals:
    """`row @ matrix`. Most of an image is dark, and those pixels' weights are never read."""
    total = np.zeros(matrix.shape[1], np.float32)
    for i in range(len(row)):
        if row[i] != 0:
            for j in range(len(total)):
                total[j] += row[i] * matrix[i, j]
    return total
