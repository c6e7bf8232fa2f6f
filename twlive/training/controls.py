"""Answers that need no autoencoder. A model is worth what it gains over the best of them."""

import numpy as np

from twlive.support.arrays import Ints, Reals
from twlive.training.metrics import nmse, to_peak
from twlive.training.subspace import principal_subspace

CONTROLS = ("input", "black", "mean", "ridge")


class Controls:
    """Fitted to (n, rows, columns) training images.

    The ridge weight is chosen on every fifth of `groups`, which by default are the single images.
    """

    def __init__(self, wall: Reals, clear: Reals, groups: Ints | None = None) -> None:
        inputs, outputs = (to_peak(images).reshape(len(images), -1) for images in (wall, clear))
        self._source = principal_subspace(inputs, 300)
        self._mean = outputs.mean(axis=0)
        x, y = self._source.project(inputs), outputs - self._mean
        labels = np.arange(len(x)) if groups is None else np.unique(groups, return_inverse=True)[1]
        held = labels % 5 == 1
        strengths = [1e-2]
        if held.any():
            strengths = sorted(
                10.0 ** np.arange(-5, 1),
                key=lambda strength: nmse(
                    self._images(x[held] @ _ridge(x[~held], y[~held], strength), clear.shape),
                    clear[held],
                ).mean(),
            )
        self._weights = _ridge(x, y, strengths[0])

    def __call__(self, wall: Reals) -> dict[str, Reals]:
        """Each control's images, by the names in `CONTROLS`."""
        x = self._source.project(to_peak(wall).reshape(len(wall), -1))
        mean = np.broadcast_to(self._mean.reshape(wall.shape[1:]), wall.shape)
        answers = wall, np.zeros_like(wall), mean, self._images(x @ self._weights, wall.shape)
        return dict(zip(CONTROLS, answers, strict=True))

    def _images(self, centred: Reals, shape: tuple[int, ...]) -> Reals:
        return np.asarray(np.maximum(centred + self._mean, 0)).reshape(-1, *shape[1:])


def _ridge(x: Reals, y: Reals, strength: float) -> Reals:
    gram = (x.T @ x).astype(float)
    gram += (strength * np.trace(gram) + 1e-12) * np.eye(len(gram))
    return np.linalg.solve(gram, x.T @ y).astype(np.float32)
