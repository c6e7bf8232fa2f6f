"""One network, and the optimiser that fits it."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from optax.contrib import MuonDimensionNumbers, muon

from twlive.people.network import Taps, Weights
from twlive.support.arrays import Bools
from twlive.training.people.examples import Reel
from twlive.training.people.layers import Layers, forward

_LEARNING_RATE, _WEIGHT_DECAY, _LARGEST_GRADIENT = 4e-3, 0.03, 5.0
_WARM_UP_STEPS, _COOL_DOWN = 200, 0.6
"""The learning rate rises from nothing over so many steps, and falls back over this last share."""

_stack = jax.jit(jnp.stack, static_argnames="axis")


class Learner:
    def __init__(
        self, kernels: Sequence[Taps], weights: Weights, losses: Callable[[Array, Array], Array]
    ) -> None:
        self._kernels, self._losses = kernels, losses
        # Muon's steps are orthogonal matrices, which suits all but the first and the last layer.
        inner = {key for key in weights if weights[key].ndim == 2} - {"widen", "answer"}
        axes = {key: MuonDimensionNumbers() if key in inner else None for key in weights}
        steps = muon(
            _LEARNING_RATE,
            weight_decay=_WEIGHT_DECAY,
            adam_b2=0.98,
            muon_weight_dimension_numbers=axes,
            consistent_rms=0.2,
        )
        self._optimiser = optax.chain(
            optax.zero_nans(), optax.clip_by_global_norm(_LARGEST_GRADIENT), steps
        )
        self._layers: Layers = {key: jnp.asarray(value) for key, value in weights.items()}
        self._state = self._optimiser.init(self._layers)
        self._compiled, self._steps = jax.jit(self._step), 0

    @property
    def weights(self) -> Weights:
        return {key: np.asarray(layer) for key, layer in self._layers.items()}

    def learn(self, reels: Sequence[Reel], is_mirrored: Bools, done: float) -> Array:
        """One step, with this share of the training done. Returns the terms of the loss."""
        # Reels are joined where they are kept: long ones on the accelerator, and short ones here.
        stack = _stack if isinstance(reels[0].maps, Array) else np.stack
        batch = Reel(*(stack(part, axis=1) for part in zip(*reels, strict=True)))
        self._steps += 1
        pace = min(self._steps / _WARM_UP_STEPS, (1 - done) / _COOL_DOWN, 1.0)
        self._layers, self._state, losses = self._compiled(
            self._layers, self._state, batch, is_mirrored, pace
        )
        return jnp.asarray(losses)

    def _step(
        self, layers: Layers, state: Any, batch: Sequence[Array], is_mirrored: Array, pace: Array
    ) -> tuple[Any, Any, Array]:
        maps, labels, is_first = batch

        def mirrored(values: Array) -> Array:
            return jnp.where(is_mirrored[:, None, None, None], values[:, :, ::-1], values)

        def loss(layers: Layers) -> tuple[Array, Array]:
            answers = forward(self._kernels, layers, mirrored(maps).astype(jnp.bfloat16), is_first)
            losses = self._losses(mirrored(answers), labels)
            return losses.sum(), losses

        slopes, losses = jax.grad(loss, has_aux=True)(layers)
        changes, state = self._optimiser.update(slopes, state, layers)
        return {key: layers[key] + pace * changes[key] for key in layers}, state, losses
