"""The networks of `twlive.people.network` in JAX, over many scans at once."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from twlive.people.network import Taps, Weights

Layers = dict[str, Array]
TwoArrays = tuple[Array, Array]
_RUN = 16
"""Scans are taken in runs of so many, all at once, which keeps an accelerator busy."""
_RARE = -4.0
"""The log-odds at which the answers begin."""


def first_weights(kernels: Sequence[Taps], features: int, channels: int, outputs: int) -> Weights:
    """At random. The gates begin with memories of from one scan to two minutes."""
    wide = 3 * channels // 2
    shapes = {"widen": (features, wide), "narrow": (wide, channels)}
    for block, taps in enumerate(kernels):
        shapes[f"convolve{block}"] = len(taps) * channels, channels
        shapes |= {f"{kind}{block}": (channels, channels) for kind in ("scene", "gate", "value")}
    shapes |= {"head": (channels, wide), "skip": (features, wide), "answer": (wide, outputs)}
    rng, weights = np.random.default_rng(0), {}
    for key, (inputs, size) in shapes.items():
        weights[key] = rng.uniform(-1, 1, (inputs, size)) * (2 / inputs) ** 0.5
        if key.startswith("gate"):
            weights[f"{key}.bias"] = rng.permutation(np.linspace(-5.5, 3, size)) * (outputs > 1)
        elif not key.startswith(("convolve", "value", "head")):
            weights[f"{key}.bias"] = np.full(size, _RARE * (key == "answer"))
    return {key: value.astype(np.float32) for key, value in weights.items()}


def forward(kernels: Sequence[Taps], layers: Layers, maps: Array, is_first: Array) -> Array:
    """From (scans, takes, rows, columns, features) to the same with outputs, in the precision of
    `maps`. `is_first` is (scans, takes): whether the memories are empty before that scan.

    The gates do not read the memories, so all else is done for every scan at once.
    """

    def layer(key: str, inputs: Array) -> Array:
        outputs = inputs @ layers[key].astype(maps.dtype)
        return outputs + jnp.asarray(layers.get(f"{key}.bias", 0), maps.dtype)

    shape = maps.shape[:-1]
    maps, is_first = (
        each.reshape(-1, math.gcd(len(each), _RUN), *each.shape[1:]).swapaxes(0, 1)
        for each in (maps, is_first)
    )
    x = layer("narrow", jax.nn.relu(layer("widen", maps)))
    for block, taps in enumerate(kernels):
        greatest = x.max(axis=(-3, -2) if block % 2 else -3, keepdims=True)
        y = layer(f"convolve{block}", jnp.concatenate([_shifted(x, *tap) for tap in taps], -1))
        y = jax.nn.relu(y + layer(f"scene{block}", greatest))
        x += _running_mean(layer(f"gate{block}", y), layer(f"value{block}", y), is_first)
    answers = layer("answer", jax.nn.relu(layer("head", x) + layer("skip", maps)))
    return answers.swapaxes(0, 1).reshape(*shape, -1).astype(jnp.float32)


def _shifted(x: Array, down: int, along: int) -> Array:
    """Each cell has the one so many rows and columns on, or zero."""
    margins = *[(0, 0, 0)] * 3, (-down, down, 0), (-along, along, 0), (0, 0, 0)
    return jax.lax.pad(x, x.dtype.type(0), margins)


def _running_mean(gates: Array, values: Array, is_first: Array) -> Array:
    """h ← h + σ(gate) (value − h), over (scans of a run, runs, ...).

    All runs go at once from h = 0, and each notes the share of its start that is left. Their true
    starts are added afterwards. h has single precision, since a nearly shut gate moves it by less
    than bfloat16 can show.
    """

    @jax.checkpoint
    def step(before: TwoArrays, scan: tuple[Array, Array, Array]) -> tuple[TwoArrays, TwoArrays]:
        (mean, left), (gate, value, forgets) = before, scan
        taken = jax.nn.sigmoid(gate.astype(mean.dtype))
        kept = (1 - taken) * ~forgets[..., None, None, None]
        mean, left = kept * mean + taken * value, kept * left
        return (mean, left), (mean.astype(value.dtype), left.astype(value.dtype))

    zeros = jnp.zeros(values.shape[1:])
    ends, (means, left) = jax.lax.scan(step, (zeros, zeros + 1), (gates, values, is_first))
    starts = jax.lax.scan(lambda start, end: (end[0] + end[1] * start, start), zeros[0], ends)[1]
    return jnp.asarray(means + left * starts.astype(values.dtype))
