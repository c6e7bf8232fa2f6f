"""Answers that need no autoencoder. A model is worth what it gains over the best of them."""

import numpy as np

from twlive.support.arrays import Ints, Reals
from twlive.training.metrics import METRICS, as_rows, nmse
from twlive.training.subspace import principal_subspace


class Controls:
    """Fitted to (n, rows, columns) training images.

    The ridge weight is chosen on every fifth of the `groups`, within which images are alike.
    """

    def __init__(self, wall: Reals, clear: Reals, groups: Ints) -> None:
        inputs, outputs = as_rows(wall), as_rows(clear)
        self._source = principal_subspace(inputs, 300)
        self._mean = outputs.mean(axis=0).reshape(clear.shape[1:])
        x, y = self._source.project(inputs), outputs - self._mean.ravel()
        held = np.unique(groups, return_inverse=True)[1] % 5 == 1

        def error(strength: float) -> float:
            answers = x[held] @ _ridge(x[~held], y[~held], strength)
            return float(nmse(self._images(answers), clear[held]).mean())

        best = min(10.0 ** np.arange(-5, 1), key=error) if held.any() else 1e-2
        self._weights = _ridge(x, y, best)

    def __call__(self, wall: Reals) -> dict[str, Reals]:
        """Each control's images, by its name."""
        mean = np.broadcast_to(self._mean, wall.shape)
        ridge = self._images(self._source.project(as_rows(wall)) @ self._weights)
        return {"input": wall, "black": np.zeros_like(wall), "mean": mean, "ridge": ridge}

    def scores(self, wall: Reals, clear: Reals, **others: Reals) -> dict[str, dict[str, float]]:
        """By metric: the mean score `before`, of each of the `others`, and of each control."""
        controls = self(wall)
        answers = {"before": controls.pop("input"), **others, **controls}
        return {
            name: {who: float(metric(images, clear).mean()) for who, images in answers.items()}
            for name, metric in METRICS.items()
        }

    def _images(self, centred: Reals) -> Reals:
        return np.asarray(np.maximum(centred.reshape(-1, *self._mean.shape) + self._mean, 0))


def _ridge(x: Reals, y: Reals, strength: float) -> Reals:
    gram = (x.T @ x).astype(float)
    gram += (strength * np.trace(gram) + 1e-12) * np.eye(len(gram))
    return np.linalg.solve(gram, x.T @ y).astype(np.float32)
