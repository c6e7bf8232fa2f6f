"""`twlive.Autoencoder`: the paper's plain network, for pairs of images of any one shape."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from twlive.denoise.correction import PlainCorrection
from twlive.denoise.model import Model
from twlive.denoise.network import Activation, Perceptron
from twlive.denoise.store import save_model
from twlive.errors import UserError
from twlive.sensor.description import WALABOT_PRO
from twlive.support.arrays import Reals
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.metrics import as_rows, nmse
from twlive.training.progress import solver_log

MAX_PIXELS, MAX_HIDDEN = 2**17, 10_000
"""Within these, a model file stays under its limit."""


@dataclass(eq=False)
class Autoencoder:
    """Images are (n, rows, columns) linear amplitudes.

    mapping: the hidden layer's φ: `linear`, `tanh` or `sigmoid`.
    coupling: the paper's λ.
    iterations: the most that the solver takes.
    dual: False gives the paper's own solver, which has no dual variable.

    `fit` sets `W1_` (hidden, pixels), `b1_`, `W2_` (pixels, hidden), `b2_` and `loss_curve_`.
    """

    hidden: int = SolverSettings.hidden
    mapping: Activation = SolverSettings.activation
    coupling: float = SolverSettings.coupling
    iterations: int = SolverSettings.iterations
    dual: bool = SolverSettings.dual

    def fit(self, wall: ArrayLike, clear: ArrayLike) -> Self:
        is_known = self.mapping in get_args(Activation) and self.iterations > 0
        if not (is_known and 0 < self.hidden <= MAX_HIDDEN and 0 < self.coupling < np.inf):
            raise UserError(
                f"{self} cannot be fitted. Give 1 to {MAX_HIDDEN} hidden nodes, the mapping "
                "linear, tanh or sigmoid, and a λ and iterations above 0."
            )
        wall, clear = as_pairs(wall, clear)
        settings = SolverSettings(
            self.hidden, self.mapping, self.coupling, dual=self.dual, iterations=self.iterations
        )
        with threadpool_limits(1):  # on matrices this small, more threads mostly spin
            solution = fit_network(as_rows(wall), as_rows(clear), settings, solver_log("Fit"))
        self.network_, history, self.converged_ = solution
        self.image_shape_, self.loss_curve_ = wall.shape[1:], [step.objective for step in history]
        self.W1_, self.b1_, self.W2_, self.b2_ = full_weights(self.network_).values()
        return self

    def predict(self, wall: ArrayLike) -> Reals:
        """Each clean image, on the scale of the one that it was made from."""
        wall = as_images(wall, "wall")
        if wall.shape[1:] != getattr(self, "image_shape_", None):
            raise UserError(f"it is not fitted to images of {wall.shape[1:]}. Call `fit` first.")
        clean = np.maximum(self.network_(as_rows(wall)), 0).reshape(wall.shape)
        return np.asarray(clean * wall.max(axis=(1, 2), keepdims=True))

    def score(self, wall: ArrayLike, clear: ArrayLike) -> float:
        """1 less the mean NMSE: 1 is perfect, and a black image scores 0."""
        wall, clear = as_pairs(wall, clear)
        return 1 - float(nmse(self.predict(wall), clear).mean())

    def save(self, path: str | Path) -> None:
        """As a model file. One of 91×37 images runs in the daemon."""
        plain = PlainCorrection(self.network_)
        recipe = {"solver": asdict(self), "image_shape": self.image_shape_}
        save_model(Model(WALABOT_PRO, correction=plain, recipe=recipe), Path(path))


def full_weights(network: Perceptron) -> dict[str, Reals]:
    """The paper's matrices, which act on columns, from the network's thin factors."""
    w1, w2 = network.in_basis @ network.w1, network.w2 @ network.out_basis
    return {"W1": w1.T, "b1": network.b1, "W2": w2.T, "b2": network.b2}


def as_images(values: ArrayLike, name: str) -> Reals:
    images = np.asarray(values)
    if images.ndim != 3 or images.dtype.kind not in "fiub" or not 0 < images[:1].size <= MAX_PIXELS:
        raise UserError(
            f"the {name} images are {images.dtype} of shape {images.shape}. Give real amplitudes "
            f"as (n, rows, columns), of at most {MAX_PIXELS:,} pixels each."
        )
    images = images.astype(np.float32, copy=False)
    is_bad = ~np.isfinite(images).all((1, 2)) | (images.mean((1, 2)) < -images.max((1, 2)))
    if is_bad.any():
        raise UserError(
            f"{name} image {is_bad.argmax()} holds NaN, or is negative as decibels are. "
            "Give finite, linear amplitudes."
        )
    return images


def as_pairs(wall: ArrayLike, clear: ArrayLike) -> tuple[Reals, Reals]:
    """Without those whose clear image is black, since the NMSE is relative to it."""
    wall, clear = as_images(wall, "wall"), as_images(clear, "clear")
    if wall.shape != clear.shape or not (is_lit := clear.max((1, 2)) > 0).any():
        raise UserError(
            f"the wall images are {wall.shape} and the clear ones {clear.shape}. Give each wall "
            "image one clear image of the same shape that is not black."
        )
    return (wall, clear) if is_lit.all() else (wall[is_lit], clear[is_lit])
