"""Training the paper's plain autoencoder on one split, and scoring it beside the controls."""

import time
import timeit
from typing import TypeAlias

import numpy as np

from twlive.denoise.network import Network
from twlive.paper.pairs import Pairs
from twlive.support.arrays import Reals
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.controls import Controls
from twlive.training.metrics import as_rows, nmse, ssim

Scores: TypeAlias = dict[str, dict[str, float]]

_METRICS = {"ssim": ssim, "nmse": nmse}


def train(pairs: Pairs, settings: SolverSettings) -> Network:
    return fit_network(as_rows(pairs.wall), as_rows(pairs.clear), settings).network


def denoise(network: Network, images: Reals) -> Reals:
    return np.maximum(network(as_rows(images)), 0).reshape(images.shape)


def trial(training: Pairs, test: Pairs, settings: SolverSettings, beside_pixels: int) -> Scores:
    """Each metric for every answer, and `checks` of what the paper did not test.

    The checks are the output's peak for an empty room (a person's is 1), and NMSE with no wall and
    with a copy of the person pasted `beside_pixels` to one side.
    """
    network = train(training, settings)
    takes = training.take * (training.person.max() + 1) + training.person
    controls = Controls(training.wall, training.clear, takes)(test.wall)
    answers = {"before": controls.pop("input"), "after": denoise(network, test.wall), **controls}
    if not np.array_equal(test.again, test.clear):
        answers["floor"] = test.again
    scores = {
        name: {
            answer: float(metric(images, test.clear).mean()) for answer, images in answers.items()
        }
        for name, metric in _METRICS.items()
    }
    two, two_clear = (one + np.roll(one, beside_pixels, axis=-1) for one in (test.wall, test.clear))
    scores["checks"] = {
        "empty_room_peak": float(denoise(network, np.zeros_like(test.wall[:1])).max()),
        "no_wall_before": float(nmse(test.again, test.clear).mean()),
        "no_wall_after": float(nmse(denoise(network, test.again), test.clear).mean()),
        "two_people_before": float(nmse(two, two_clear).mean()),
        "two_people_after": float(nmse(denoise(network, two), two_clear).mean()),
    }
    return scores


def timed_trial(training: Pairs, test: Pairs, settings: SolverSettings) -> dict[str, float]:
    """One point of a sweep. Inference is of one image, by the thin factors."""
    inputs, outputs, image = as_rows(training.wall), as_rows(training.clear), as_rows(test.wall[:1])
    start = time.perf_counter()
    network, history, converged = fit_network(inputs, outputs, settings)
    training_s = time.perf_counter() - start
    after = denoise(network, test.wall)
    return {
        **{name: float(metric(after, test.clear).mean()) for name, metric in _METRICS.items()},
        "training_s": training_s,
        "inference_ms": 1e3 * min(timeit.repeat(lambda: network(image), number=1, repeat=50)),
        "iterations": history[-1].number,
        "converged": converged,
    }
