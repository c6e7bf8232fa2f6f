"""From sketched takes to the file of weights."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from twlive.people.detector import OUTPUTS
from twlive.people.network import Weights, digest, read_weights
from twlive.support.atomic import replacing
from twlive.support.kinds import Kind
from twlive.training.people.breaths import breaths
from twlive.training.people.examples import Example, scans
from twlive.training.people.fit import Recipe, fit
from twlive.training.people.layers import first_weights

WEIGHTS = Kind.starting("a file of the detector's weights", rb'.{8}\{"__metadata__": ?\{"people":')
CHANNELS = {"array": 24, "range": 32, "breathing": 32}
RECIPES = {
    "array": Recipe(50_000, 6, 80, 4, 250, 6e-4),
    "range": Recipe(12_000, 12, 80, 3, 1000, 6e-4),
    "breathing": Recipe(20_000, 64, 1, 12, 20_000, 6e-4),
}
_DRAWS: dict[str, Callable[[Generator], Example]] = {
    "array": partial(scans, has_array=True),
    "range": partial(scans, has_array=False),
    "breathing": breaths,
}


def build(path: Path, scale: float = 1.0, start: Path | None = None, seed: int = 0) -> None:
    """`scale` is the share of each recipe's steps that is taken, from the weights in `start` or
    from random ones. The file is written every few minutes, so a stopped run can be continued."""
    networks = read_weights(start) if start else {name: _untrained(name) for name in RECIPES}
    recipes = {
        name: recipe._replace(steps=max(round(recipe.steps * scale), 1), seed=seed)
        for name, recipe in RECIPES.items()
    }
    told = {"start": start and start.name} | {
        name: each._asdict() for name, each in recipes.items()
    }
    torch.set_num_threads(1)  # Small tensors gain little from more, and the result is repeatable.
    with threadpool_limits(1):
        for name, recipe in recipes.items():
            for weights in fit(name, networks[name], _DRAWS[name], recipe):
                networks[name] = weights
                write_weights(path, networks, told)


def write_weights(path: Path, networks: dict[str, Weights], recipe: object) -> None:
    tensors = {f"{name}.{key}": own[key] for name, own in networks.items() for key in own}
    label = json.dumps({"sha256": digest(tensors), "recipe": recipe})
    with replacing(path, WEIGHTS, 0o644) as file:
        file.write(safetensors.numpy.save(tensors, {"people": label}))


def _untrained(name: str) -> Weights:
    draws = map(_DRAWS[name], np.random.default_rng(0).spawn(9))
    features = next(each.features.shape[-1] for each in draws if len(each.features))
    return first_weights(name, features, CHANNELS[name], 1 if name == "breathing" else OUTPUTS)
