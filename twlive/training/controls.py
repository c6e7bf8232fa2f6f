"""Answers that need no autoencoder. A model is worth what it gains over the best of them."""

import numpy as np

from twlive.support.arrays import Ints, Reals
from twlive.training.metrics import METRICS, as_rows, nmse
from twlive.training.subspace import principal_subspace


class Controls:
    """Fitted to (n, rows, columns) training images.

    The ridge weight is chosen on every fifth of `groups`, which by default are the single images.
    """

    def __init__(self, wall: Reals, clear: Reals, groups: Ints | None = None) -> None:
        inputs, outputs = as_rows(wall), as_rows(clear)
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
        """Each control's images, by its name."""
        x = self._source.project(as_rows(wall))
        mean = np.broadcast_to(self._mean.reshape(wall.shape[1:]), wall.shape)
        ridge = self._images(x @ self._weights, wall.shape)
        return {"input": wall, "black": np.zeros_like(wall), "mean": mean, "ridge": ridge}

    def scores(self, wall: Reals, clear: Reals, **others: Reals) -> dict[str, dict[str, float]]:
        """By metric: the mean score `before`, of each of the `others`, and of each control."""
        controls = self(wall)
        answers = {"before": controls.pop("input"), **others, **controls}
        return {
            name: {who: float(metric(images, clear).mean()) for who, images in answers.items()}
            for name, metric in METRICS.items()
        }

    def _images(self, centred: Reals, shape: tuple[int, ...]) -> Reals:
        return np.asarray(np.maximum(centred + self._mean, 0)).reshape(-1, *shape[1:])


def _ridge(x: Reals, y: Reals, strength: float) -> Reals:
    gram = (x.T @ x).astype(float)
    gram += (strength * np.trace(gram) + 1e-12) * np.eye(len(gram))
    return np.linalg.solve(gram, x.T @ y).astype(np.float32)
