"""A small residual network of dilated convolutions, run with NumPy."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import as_strided

from twlive.support.arrays import Reals
from twlive.support.resources import MODELS

WEIGHTS_FILE = "people.safetensors"
DILATIONS = {
    "array": ((1, 1), (1, 2), (2, 4), (2, 8), (4, 16), (1, 1)),
    "range": ((0, 1), (0, 2), (0, 4), (0, 8), (0, 16), (0, 4), (0, 2), (0, 1)),
    "breathing": ((0, 1), (0, 2), (0, 24), (0, 5), (0, 38), (0, 12), (0, 1)),
}
"""Of each network's blocks, along a map's rows and columns. With 0 a kernel has one row. In a
spectrum, a second harmonic lies 24 columns up, and a third 38."""


@dataclass(frozen=True)
class ConvNet:
    """x ← x + mix(relu(convolve(x))) in each block, between two layers that act on each cell."""

    dilations: tuple[tuple[int, int], ...]
    weights: dict[str, Reals]
    """Each layer's (taps × inputs, outputs) matrix, and its bias under `NAME.bias`."""

    def __call__(self, maps: Reals) -> Reals:
        """From (features, rows, columns) to (outputs, rows, columns)."""
        hidden = self._layer("widen", maps.transpose(1, 2, 0))
        hidden = self._layer("narrow", np.maximum(hidden, 0))
        for block, dilation in enumerate(self.dilations):
            found = self._layer(f"convolve{block}", _neighbourhoods(hidden, *dilation))
            hidden += self._layer(f"mix{block}", np.maximum(found, 0))
        return self._layer("answer", hidden).transpose(2, 0, 1)

    def _layer(self, name: str, inputs: Reals) -> Reals:
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[name]
        outputs += self.weights[f"{name}.bias"]
        return np.asarray(outputs.reshape(*inputs.shape[:-1], -1))


def _neighbourhoods(hidden: Reals, down: int, along: int) -> Reals:
    """(rows, columns, taps × channels): what a dilated kernel covers at each cell."""
    rows, columns, channels = hidden.shape
    padded = np.zeros((rows + 2 * down, columns + 2 * along, channels), np.float32)
    padded[down : down + rows, along : along + columns] = hidden
    row, column, channel = padded.strides
    shape = rows, columns, 3 if down else 1, 3, channels
    taps = as_strided(padded, shape, (row, column, down * row, along * column, channel))
    return taps.reshape(rows, columns, -1)


@cache
def shipped(name: str) -> ConvNet:
    """One of `DILATIONS`, with the weights that `twlive-train detector` made."""
    tensors = safetensors.numpy.load_file(MODELS / WEIGHTS_FILE)
    own = {key.removeprefix(f"{name}."): tensors[key] for key in tensors if key.startswith(name)}
    return ConvNet(DILATIONS[name], {key: value.astype(np.float32) for key, value in own.items()})
