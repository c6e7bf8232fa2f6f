"""A small recurrent network of dilated convolutions, run with NumPy."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

from twlive.errors import UserError
from twlive.support.arrays import Ints, Reals
from twlive.support.resources import MODELS

WEIGHTS_FILE = MODELS / "people.safetensors"
DILATIONS = {
    "array": ((1, 1), (1, 2), (2, 4), (1, 1)),
    "range": ((0, 1), (0, 2), (0, 4), (0, 8), (0, 2), (0, 1)),
    "breathing": ((0, 1), (0, 2), (0, 24), (0, 5), (0, 38), (0, 12), (0, 1)),
}
"""Of each network's blocks, along a map's rows and columns. With 0 a kernel has one row. In a
spectrum, a second harmonic lies 24 columns up, and a third 38."""

Weights = Mapping[str, Reals]
"""Each layer's (taps × inputs, outputs) matrix, and its bias under `NAME.bias`."""


class Network:
    """Each block is a convolution and then a gated running mean, its memory:

        y = relu(convolve(x)),  h ← h + σ(G y) (V y − h),  x ← x + h

    With its gate shut, a cell keeps that someone walked to it and has not left. Every second block
    also sees the greatest of each channel over the whole map. The last layers see the cell's own
    features again, so the blocks need not carry its heights.
    """

    def __init__(self, name: str, weights: Weights | None = None) -> None:
        self._dilations, self._weights = DILATIONS[name], weights or shipped()[name]
        self._memories: list[Reals | float] = [0.0] * len(self._dilations)

    def __call__(self, maps: Reals) -> Reals:
        """From (rows, columns, features) to (rows, columns, outputs)."""
        rows, columns, features = maps.shape
        cells = maps.reshape(-1, features)
        x = self._layer("narrow", _relu(self._layer("widen", cells)))
        padded = np.zeros((len(x) + 1, x.shape[1]), np.float32)
        padded[:-1], x = x, padded[:-1]
        for block, dilation in enumerate(self._dilations):
            taps = padded.take(_taps(rows, columns, *dilation), axis=0, mode="clip")
            y = self._layer(f"convolve{block}", taps.reshape(len(x), -1))
            if block % 2:
                y += self._layer(f"scene{block}", x.max(axis=0))
            gate = probability(self._layer(f"gate{block}", _relu(y)))
            memory = self._layer(f"value{block}", y)
            memory -= self._memories[block]
            memory *= gate
            memory += self._memories[block]
            self._memories[block] = memory
            x += memory
        head = self._layer("head", x)
        head += self._layer("skip", cells)
        return self._layer("answer", _relu(head)).reshape(rows, columns, -1)

    def _layer(self, name: str, inputs: Reals) -> Reals:
        outputs = inputs @ self._weights[name]
        outputs += self._weights[f"{name}.bias"]
        return outputs


def probability(log_odds: Reals) -> Reals:
    """In place."""
    log_odds *= 0.5
    np.tanh(log_odds, out=log_odds)
    log_odds *= 0.5
    log_odds += 0.5
    return log_odds


def _relu(values: Reals) -> Reals:
    """In place."""
    return np.maximum(values, 0, out=values)


@cache
def _taps(rows: int, columns: int, down: int, along: int) -> Ints:
    """(cells, taps): the cells under a dilated kernel at each. One more lies off the map."""
    cells = np.arange(rows * columns).reshape(rows, columns)
    padded = np.pad(cells, ((down, down), (along, along)), constant_values=cells.size)
    windows = sliding_window_view(padded, (2 * down + 1, 2 * along + 1))
    return np.array(windows[..., :: down or 1, ::along].reshape(cells.size, -1))


def digest(tensors: Weights) -> str:
    """A file of weights carries this, since damaged ones would find nobody and say nothing."""
    parts = (
        f"{key}{tensors[key].shape}".encode() + tensors[key].tobytes() for key in sorted(tensors)
    )
    return hashlib.sha256(b"".join(parts)).hexdigest()


def read_weights(path: Path) -> dict[str, Weights]:
    """Those of each of `DILATIONS`."""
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
        for name in DILATIONS
    }


@cache
def shipped() -> dict[str, Weights]:
    return read_weights(WEIGHTS_FILE)
