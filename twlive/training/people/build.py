"""From simulated takes to the file of weights."""

import json
import logging
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors.numpy

from twlive.people.detector import OUTPUTS
from twlive.people.network import KERNELS, Weights, digest, read_weights
from twlive.support.arrays import Bools
from twlive.support.atomic import replacing
from twlive.support.kinds import Kind
from twlive.training.people.examples import Reel
from twlive.training.people.fit import Learner
from twlive.training.people.layers import first_weights
from twlive.training.people.losses import place_losses, rate_losses
from twlive.training.people.supply import drawn

log = logging.getLogger(__name__)

WEIGHTS = Kind.starting("a file of the detector's weights", rb'.{8}\{"__metadata__": ?\{"people":')
CHANNELS = {"array": 32, "range": 48, "breathing": 48}
_ROUND = (False, False, True, True, True, True, True)
"""Whether each reel that a round draws is an array's."""
_SAVED_EVERY = 100


class Lesson(NamedTuple):
    """In each round a network takes so many steps, each on a batch from its newest examples."""

    steps: int
    batch: int
    kept: int


class DetectorRecipe(NamedTuple):
    rounds: int = 1360
    scans: int = 768
    """Of a reel."""
    lessons: dict[str, Lesson] = {  # noqa: RUF012
        "array": Lesson(17, 6, 700),
        "range": Lesson(6, 16, 3000),
        "breathing": Lesson(6, 192, 400_000),
    }
    seed: int = 0


RECIPE = DetectorRecipe()


def build(path: Path, recipe: DetectorRecipe, start: Path | None = None) -> None:
    """From the weights in `start`, or from random ones. The file is written as it goes, so a
    stopped run can be continued."""
    networks, learners = read_weights(start) if start else {}, dict[str, Learner]()
    about = recipe._asdict() | {"start": start and start.name}
    losses = {name: deque[jax.Array](maxlen=200) for name in recipe.lessons}
    for done, batches in enumerate(rounds(recipe), 1):
        for name, batch, is_mirrored in batches:
            if name not in learners:
                is_rate, features = name == "breathing", batch[0].maps.shape[-1]
                sizes = features, CHANNELS[name], 1 if is_rate else OUTPUTS
                learners[name] = Learner(
                    KERNELS[name],
                    networks.get(name) or first_weights(KERNELS[name], *sizes),
                    rate_losses if is_rate else place_losses,
                )
            losses[name].append(
                learners[name].learn(batch, is_mirrored, (done - 0.5) / recipe.rounds)
            )
        if done % _SAVED_EVERY == 0 or done == recipe.rounds:
            networks |= {name: learner.weights for name, learner in learners.items()}
            write_weights(path, networks, about | {"rounds done": done})
            means = {name: np.mean(own, axis=0).round(3) for name, own in losses.items()}
            log.info("round %d of %d, losses %s", done, recipe.rounds, means)


def rounds(recipe: DetectorRecipe) -> Iterator[list[tuple[str, list[Reel], Bools]]]:
    """The batches of each round: whose it is, its examples, and which of them to mirror."""
    rng = np.random.default_rng(recipe.seed)
    kept = {name: deque[Reel](maxlen=lesson.kept) for name, lesson in recipe.lessons.items()}
    arrays = _ROUND * recipe.rounds
    reels = drawn([((recipe.seed, n), each, recipe.scans) for n, each in enumerate(arrays)])
    for count, (reel, breaths) in enumerate(reels):
        kept["array" if arrays[count] else "range"].append(jax.device_put(reel))
        kept["breathing"] += breaths
        if (count + 1) % len(_ROUND) == 0:
            yield [
                (name, [kept[name][i] for i in picks], rng.random(size) < 0.5)
                for name, (steps, size, _) in recipe.lessons.items()
                if kept[name]
                for picks in rng.integers(len(kept[name]), size=(steps, size))
            ]


def write_weights(path: Path, networks: dict[str, Weights], recipe: object) -> None:
    tensors = {f"{name}.{key}": own[key] for name, own in networks.items() for key in own}
    label = json.dumps({"sha256": digest(tensors), "recipe": recipe})
    with replacing(path, WEIGHTS, 0o644) as file:
        file.write(safetensors.numpy.save(tensors, {"people": label}))
