"""A small recurrent network of dilated convolutions, run with NumPy."""

import hashlib
from collections.abc import Mapping
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import safetensors.numpy

from twlive.errors import UserError
from twlive.support.arrays import Ints, Reals
from twlive.support.resources import MODELS

WEIGHTS_FILE = MODELS / "people.safetensors"
Taps = tuple[tuple[int, int], ...]


def dilated(down: int, along: int) -> Taps:
    """A cell, and its neighbours so many rows and columns off."""
    return tuple(sorted({*product((-down, 0, down), (-along, 0, along))}))


KERNELS = {
    "array": (dilated(1, 1), dilated(1, 2), dilated(2, 4), dilated(1, 1)),
    "range": tuple(dilated(0, along) for along in (1, 2, 4, 8, 2, 1)),
    "breathing": tuple(dilated(0, along) for along in (1, 2, 24, 5, 38, 12, 1)),
}
"""Of each network's blocks. In a spectrum, a second harmonic lies 24 columns up, and a third 38."""

Weights = Mapping[str, Reals]
"""Each layer's (taps × inputs, outputs) matrix, and its bias under `NAME.bias`."""


class GatedNetwork:
    """Each block is a convolution and then a gated running mean, its memory:

        y = relu(convolve(x)),  h ← h + σ(G y) (V y − h),  x ← x + h

    With its gate shut, a cell keeps that someone walked to it and has not left. The blocks also see
    the greatest of each channel, in turn over the cell's column and over the whole map. The last
    layers see the cell's own features again, so the blocks need not carry its heights.
    """

    def __init__(self, name: str, weights: Weights | None = None) -> None:
        self._kernels, self._weights = KERNELS[name], weights or shipped()[name]
        self._memories: list[Reals | float] = [0.0] * len(self._kernels)

    def __call__(self, maps: Reals) -> Reals:
        """From (rows, columns, features) to (rows, columns, outputs)."""
        rows, columns, _ = maps.shape
        cells, memories = maps.reshape(rows * columns, -1), self._memories
        x = self._layer("narrow", np.maximum(self._layer("widen", cells), 0))
        padded = np.zeros((len(x) + 1, x.shape[1]), np.float32)
        padded[:-1], x = x, padded[:-1]
        for block, taps in enumerate(self._kernels):
            under = padded.take(cells_under(rows, columns, taps), axis=0, mode="clip")
            y = under.reshape(len(x), -1) @ self._weights[f"convolve{block}"]
            greatest = x.reshape(rows, columns, -1).max(axis=0)
            greatest[:] = greatest.max(axis=0) if block % 2 else greatest
            y.reshape(rows, -1)[:] += self._layer(f"scene{block}", greatest).ravel()
            gate = probability(self._layer(f"gate{block}", np.maximum(y, 0, out=y)))
            memories[block] += gate * (y @ self._weights[f"value{block}"] - memories[block])
            x += memories[block]
        head = x @ self._weights["head"] + self._layer("skip", cells)
        return self._layer("answer", np.maximum(head, 0)).reshape(rows, columns, -1)

    def _layer(self, name: str, inputs: Reals) -> Reals:
        return inputs @ self._weights[name] + self._weights[f"{name}.bias"]


def probability(log_odds: Reals) -> Reals:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * log_odds))


@cache
def cells_under(rows: int, columns: int, taps: Taps) -> Ints:
    """(cells, taps): the cells under a kernel at each. One more cell lies off the map."""
    row, column = np.mgrid[:rows, :columns].reshape(2, -1, 1) + np.transpose(taps)[:, None]
    is_on = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
    return np.where(is_on, row * columns + column, rows * columns)


def digest(tensors: Weights) -> str:
    """A file of weights carries this, since damaged ones would find nobody and say nothing."""
    parts = (f"{key}{own.shape}".encode() + own.tobytes() for key, own in sorted(tensors.items()))
    return hashlib.sha256(b"".join(parts)).hexdigest()


def read_weights(path: Path) -> dict[str, Weights]:
    """Those of each of `KERNELS`."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            if digest(tensors) not in (file.metadata() or {}).get("people", ""):
                raise ValueError("they do not match their checksum")
    except (OSError, ValueError, TypeError, safetensors.SafetensorError) as error:
        raise UserError(
            f"the detector's weights in {path} are damaged: {error}. Install twlive again."
        ) from error
    return {
        name: {key.partition(".")[2]: tensors[key] for key in tensors if key.startswith(name)}
        for name in KERNELS
    }


shipped = cache(lambda: read_weights(WEIGHTS_FILE))
