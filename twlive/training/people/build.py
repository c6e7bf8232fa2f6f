"""From sketched takes to the file of weights."""

import json
import logging
from pathlib import Path

import safetensors.numpy

from twlive.support.atomic import replacing
from twlive.support.kinds import Kind
from twlive.training.people.examples import Example, examples
from twlive.training.people.fit import RECIPES, fit
from twlive.training.progress import on_all_cores

log = logging.getLogger(__name__)

WEIGHTS = Kind.starting("a file of the detector's weights", rb'.{8}\{"__metadata__": ?\{"people":')
TAKES = {"array": 12_000, "range": 10_000, "breathing": 4_000}


def build(path: Path, scale: float = 1.0) -> None:
    """`scale` is the share of `TAKES` that is drawn. Every take is fixed by its number."""
    takes = {name: max(round(count * scale), 20) for name, count in TAKES.items()}
    jobs = [(name, seed) for name, count in takes.items() for seed in range(count)]
    drawn: dict[str, list[Example]] = {name: [] for name in RECIPES}
    for found in on_all_cores(examples, jobs, "takes"):
        for example in found:
            drawn[example.network].append(example)
    tensors = {
        f"{name}.{key}": weights
        for name, recipe in RECIPES.items()
        for key, weights in fit(name, drawn.pop(name), recipe).items()
    }
    label = {"people": json.dumps({"takes": takes, "recipes": RECIPES})}
    with replacing(path, WEIGHTS, 0o644) as file:
        file.write(safetensors.numpy.save(tensors, label))
