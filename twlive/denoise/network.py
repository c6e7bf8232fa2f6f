"""The autoencoder, `W2 · φ(W1 · x)` (the paper's equation 15), on rows of samples."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from twlive.support.arrays import Reals

Activation: TypeAlias = Literal["linear", "tanh", "sigmoid"]


def activate(activation: Activation, values: Reals) -> Reals:
    if activation == "linear":
        return values
    return np.tanh(values) if activation == "tanh" else 0.5 + 0.5 * np.tanh(0.5 * values)


@dataclass(frozen=True, eq=False)
class Perceptron:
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

    @property
    def inputs(self) -> int:
        return len(self.in_basis)

    def __call__(self, inputs: Reals) -> Reals:
        """(..., outputs) from (..., inputs)."""
        hidden = activate(self.activation, inputs.dot(self.in_basis).dot(self.w1) + self.b1)
        outputs: Reals = hidden.dot(self.w2).dot(self.out_basis) + self.b2
        return outputs
