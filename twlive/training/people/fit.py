"""Fitting the networks with PyTorch, in the form that `twlive.people.network` runs."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from twlive.people.detector import ELEVATION, MOVING, OUTPUTS, PERSON, THING
from twlive.people.network import DILATIONS
from twlive.people.vital_signs import RATES
from twlive.support.arrays import Reals
from twlive.training.people.examples import Example

log = logging.getLogger(__name__)

_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.05
_SIDE_TASKS = 0.3
"""How much the other outputs count, beside where people are."""
_RATE_DEVIATION = 0.35
"""Of a label, in breaths a minute."""


class Recipe(NamedTuple):
    channels: int
    batch: int
    epochs: int


RECIPES = {"array": Recipe(32, 32, 5), "range": Recipe(48, 128, 8), "breathing": Recipe(32, 64, 12)}


def fit(name: str, examples: Sequence[Example], recipe: Recipe) -> dict[str, Reals]:
    """The weights of one of `DILATIONS`. The first examples are held out, for the log."""
    rng, held_out = np.random.default_rng(0), len(examples) // 50 + 1
    torch.manual_seed(0)
    sample = np.array([example.features for example in examples[:2000]], np.float32)
    mean, deviation = sample.mean(axis=(0, 2, 3)), sample.std(axis=(0, 2, 3)) + 0.1
    layers = new_layers(name, len(mean), recipe.channels)

    def loss(batch: Sequence[Example], mirror: bool) -> Tensor:
        features, labels = (
            torch.from_numpy(np.array(p)).float() for p in list(zip(*batch, strict=True))[1:]
        )
        features = (features - torch.tensor(mean)[:, None, None]) / torch.tensor(deviation)[
            :, None, None
        ]
        if mirror and name == "array":
            features, labels = features.flip(2), labels.flip(2)
        with torch.autocast("cpu", torch.bfloat16):
            answers = forward(layers, features.contiguous(memory_format=torch.channels_last))
        return (_rate_loss if name == "breathing" else _place_loss)(answers.float(), labels)

    batches = max((len(examples) - held_out) // recipe.batch, 1)
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, recipe.epochs * batches, pct_start=0.1, anneal_strategy="linear"
    )
    for epoch in range(recipe.epochs):
        for chosen in np.array_split(rng.permutation(range(held_out, len(examples))), batches):
            optimiser.zero_grad()
            torch.autograd.backward(loss([examples[i] for i in chosen], rng.random() < 0.5))
            torch.nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            held_loss = float(loss(examples[:held_out], False))
        log.info("%s: epoch %d of %d, held out %.4f", name, epoch + 1, recipe.epochs, held_loss)
    return exported(layers, mean, deviation)


def new_layers(name: str, features: int, channels: int) -> torch.nn.ModuleDict:
    layers = {
        "widen": torch.nn.Conv2d(features, 2 * channels, 1),
        "narrow": torch.nn.Conv2d(2 * channels, channels, 1),
        "answer": torch.nn.Conv2d(channels, 1 if name == "breathing" else OUTPUTS, 1),
    }
    for block, (down, along) in enumerate(DILATIONS[name]):
        layers[f"convolve{block}"] = torch.nn.Conv2d(
            channels, channels, (3 if down else 1, 3), 1, (down, along), (down or 1, along)
        )
        layers[f"mix{block}"] = torch.nn.Conv2d(channels, channels, 1)
    return torch.nn.ModuleDict(layers).to(memory_format=torch.channels_last)


def forward(layers: torch.nn.ModuleDict, features: Tensor) -> Tensor:
    hidden = layers["narrow"](layers["widen"](features).relu())
    for block in range(sum(name.startswith("mix") for name in layers)):
        hidden = hidden + layers[f"mix{block}"](layers[f"convolve{block}"](hidden).relu())
    return torch.as_tensor(layers["answer"](hidden))


def _place_loss(answers: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropies, and the error of elevation. Two of these count only where someone is."""
    wrong = functional.binary_cross_entropy_with_logits(
        answers[:, :3], labels[:, :3], reduction="none"
    )
    off = (answers[:, ELEVATION] - labels[:, ELEVATION]).abs() * (labels.shape[2] > 1)
    side = wrong[:, THING] + labels[:, PERSON] * (wrong[:, MOVING] + 3 * off)
    return (wrong[:, PERSON] + _SIDE_TASKS * side).sum() / len(labels) / 10


def _rate_loss(answers: Tensor, per_minute: Tensor) -> Tensor:
    deviation = torch.hypot(torch.tensor(_RATE_DEVIATION), per_minute / 70)
    wanted = torch.softmax(-(((torch.tensor(RATES).float() - per_minute) / deviation) ** 2) / 2, 1)
    return functional.cross_entropy(answers.flatten(1), wanted)


def exported(layers: torch.nn.ModuleDict, mean: Reals, deviation: Reals) -> dict[str, Reals]:
    """As matrices, with the features' standardisation folded into the first layer."""
    weights = {}
    for name, layer in layers.items():
        kernel, bias = (part.detach().numpy() for part in layer.parameters())
        weights[name] = np.ascontiguousarray(kernel.transpose(2, 3, 1, 0)).reshape(-1, len(bias))
        weights[f"{name}.bias"] = bias
    weights["widen"] = weights["widen"] / deviation[:, None]
    weights["widen.bias"] = weights["widen.bias"] - mean @ weights["widen"]
    return weights
