"""How wrong a network's answers are."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.scipy.special import entr

from twlive.people import detector
from twlive.people.beams import ACROSS, CELLS_M
from twlive.people.vital_signs import RATES

_CHEST_M, _CHEST_ASIDE, _FLAT_TOP = (0.2, 0.22), 0.09, 1.4
"""A hill's deviations along the beam and across it, its least in direction cosine, and the height
from which its top is cut off at 1."""
_NEAR, _FAR = 0.35, 0.03
"""The heights of a chest's hill about 0.35 and 0.55 m off. Between them it does not matter whether
someone is called nearby, so the network spends nothing on that edge."""
_WEIGHTS = np.array([0.7, 1.2, 0.3, 0.4, 1.2])
"""Of the terms of `place_losses`."""
_RATE_DEVIATION = 0.35
"""Of a label, in breaths a minute."""


def place_losses(answers: Array, people: Array) -> Array:
    """Those of the chest, nearby, moving, posture and elevation, weighted. The chests' map should
    have a hill at each of `Reel.labels`. What they do counts only on that hill."""
    has_directions = answers.shape[2] > 1
    is_there, range_m, across, *doings = jnp.moveaxis(people, -1, 0)[..., None, None]
    width = jnp.hypot(_CHEST_M[1] / jnp.maximum(range_m, 0.3), _CHEST_ASIDE)
    aside = (ACROSS[:, None] - across) / width if has_directions else 0
    beyond = (CELLS_M - range_m) / np.maximum(_CHEST_M[0], 0.75 * np.gradient(CELLS_M))
    hills = jnp.minimum(_FLAT_TOP * jnp.exp(-(aside**2 + beyond**2) / 2), 1) * is_there
    hill, whose = hills.max(axis=2), jax.nn.one_hot(hills.argmax(axis=2), hills.shape[2], axis=2)
    up, moving, posture = ((whose * each).sum(axis=2) for each in doings)

    entropy = optax.sigmoid_binary_cross_entropy
    postures = jax.nn.one_hot(posture.astype(int), 4)
    terms = (
        entropy(answers[..., detector.CHEST], hill) - entr(hill) - entr(1 - hill),
        entropy(answers[..., detector.NEARBY], hill > _NEAR) * ((hill > _NEAR) | (hill < _FAR)),
        hill * entropy(answers[..., detector.MOVING], moving),
        hill * optax.softmax_cross_entropy(answers[..., detector.POSTURES], postures),
        hill * jnp.abs(answers[..., detector.ELEVATION] - up),
    )
    weights = _WEIGHTS * [1, 1, 1, has_directions, has_directions]
    return jnp.multiply(weights, jnp.array([term.sum(axis=(2, 3)).mean() for term in terms]))


def rate_losses(answers: Array, per_minute: Array) -> Array:
    """The cross-entropy of a distribution over `RATES`, against the true rate, blurred."""
    per_minute = per_minute.reshape(-1, 1)
    misses = (RATES - per_minute) / jnp.hypot(_RATE_DEVIATION, per_minute / 70)
    wanted = jax.nn.softmax(-(misses**2) / 2)
    return jnp.mean(optax.softmax_cross_entropy(answers.reshape(wanted.shape), wanted))[None]
