"""Fitting a network with PyTorch, to takes that are drawn while it learns."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from twlive.people.detector import CHEST, ELEVATION, MOVING, NEARBY, POSTURES
from twlive.people.network import Weights
from twlive.people.vital_signs import RATES
from twlive.training.people.examples import Example
from twlive.training.people.layers import forward

log = logging.getLogger(__name__)

_SIDE_TASKS = 0.2
"""How much the other outputs count, beside where people are."""
_NEARBY_HILL = 0.12
"""The height of a chest's hill about half a metre off."""
_RATE_DEVIATION = 0.35
"""Of a label, in breaths a minute."""
_WARM_UP_STEPS, _REPORT_STEPS = 100, 200


class Recipe(NamedTuple):
    """Each step learns from the next `scans` of each of `takes`, whose memories carry on. A take
    is used `uses` times on average, while it is among the `kept` newest."""

    steps: int
    takes: int
    scans: int
    uses: float
    kept: int
    learning_rate: float
    seed: int = 0


def fit(
    name: str, weights: Weights, draw: Callable[[Generator], Example], recipe: Recipe
) -> Iterator[Weights]:
    """The weights after every so many steps, and after the last."""
    layers = {key: torch.tensor(value, requires_grad=True) for key, value in weights.items()}
    # Muon's steps are orthogonal matrices, which suits all but the first and the last layer.
    inner = {key for key in layers if layers[key].ndim == 2} - {"widen", "answer"}
    optimisers = (
        torch.optim.Muon(
            [layers[key] for key in sorted(inner)],
            weight_decay=0.02,
            adjust_lr_fn="match_rms_adamw",
        ),
        torch.optim.Adam([layers[key] for key in layers if key not in inner], betas=(0.9, 0.98)),
    )
    stretches, losses = _stretches(name, draw, recipe), []
    memories: dict[int, Tensor] = {}
    for step in range(1, recipe.steps + 1):
        maps, labels, is_new = next(stretches)
        for memory in memories.values():
            memory[is_new] = 0
        with torch.autocast("cpu", torch.bfloat16):
            answers = forward(name, layers, maps, memories)
        loss = (_rate_loss if name == "breathing" else _place_loss)(answers, labels)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(layers.values(), 5.0, error_if_nonfinite=True)
        share = min(step / _WARM_UP_STEPS, 1, 1.5 * (1 - step / recipe.steps) + 0.01)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = share * recipe.learning_rate
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item())
        if step % _REPORT_STEPS == 0 or step == recipe.steps:
            recent = np.mean(losses[-_REPORT_STEPS:])
            log.info("%s: step %d of %d, loss %.3f", name, step, recipe.steps, recent)
            yield {key: layer.detach().numpy().copy() for key, layer in layers.items()}


def _stretches(
    name: str, draw: Callable[[Generator], Example], recipe: Recipe
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """(scans, takes, ...) maps and labels, and (takes,): whether each begins with no memory."""
    rng, kept = np.random.default_rng(recipe.seed), deque[Example](maxlen=recipe.kept)

    def endless() -> Iterator[tuple[Tensor, Tensor, bool]]:
        while True:
            if rng.random() < max(1 / recipe.uses, 1 - 4 * len(kept) / recipe.kept):
                kept.append(take := draw(rng.spawn(1)[0]))
            else:
                take = kept[rng.integers(len(kept))]
            mirrored = [1] * (rng.random() < 0.5) * (name == "array")
            for end in range(recipe.scans, len(take.features) + 1, recipe.scans):
                maps, labels = (torch.from_numpy(part[end - recipe.scans : end]) for part in take)
                is_new = end == recipe.scans or name == "breathing"
                yield maps.bfloat16().flip(mirrored), labels.float().flip(mirrored), is_new

    for stretches in zip(*(endless() for _ in range(recipe.takes)), strict=True):
        maps, labels, is_new = zip(*stretches, strict=True)
        yield torch.stack(maps, 1), torch.stack(labels, 1), torch.tensor(is_new)


def _place_loss(answers: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropies, and the error of elevation. What a person does counts only on their hill."""
    entropy = functional.binary_cross_entropy_with_logits
    hills = labels[..., 0]
    loss = entropy(answers[..., CHEST], hills, reduction="sum")
    nearby = entropy(answers[..., NEARBY], (hills > _NEARBY_HILL).float(), reduction="sum")
    own, (hill, moving, posture, up) = answers[hills > 0.02], labels[hills > 0.02].T
    side = entropy(own[:, MOVING], moving, reduction="none")
    if labels.shape[2] > 1:  # Only directions tell a posture.
        side = side + 2 * functional.cross_entropy(
            own[:, POSTURES], posture.long(), reduction="none"
        )
        side = side + 6 * (own[:, ELEVATION] - up).abs()
    least = torch.special.entr(hill).sum() + torch.special.entr(1 - hill).sum()
    return (loss - least + _SIDE_TASKS * (nearby + (hill * side).sum())) / hills.shape[:2].numel()


def _rate_loss(answers: Tensor, per_minute: Tensor) -> Tensor:
    per_minute = per_minute.view(-1, 1)
    deviation = torch.hypot(torch.tensor(_RATE_DEVIATION), per_minute / 70)
    misses = (torch.tensor(RATES).float() - per_minute) / deviation
    return functional.cross_entropy(
        answers.view(-1, len(RATES)), torch.softmax(-(misses**2) / 2, 1)
    )
