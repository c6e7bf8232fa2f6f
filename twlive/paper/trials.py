"""Training the paper's plain autoencoder on one split, and scoring it beside the controls."""

import time
import timeit
from dataclasses import replace
from typing import Any

import numpy as np

from twlive.paper.pairs import Experiment, Standing, Walking
from twlive.paper.plan import RunSize
from twlive.training.autoencoder import Autoencoder
from twlive.training.controls import Controls
from twlive.training.metrics import METRICS, as_rows, nmse

_NETWORKS = {
    Walking: Autoencoder(500, "linear", coupling=1.0),
    Standing: Autoencoder(1500, "sigmoid", coupling=1.0),
}
"""The paper's. It has no ridge terms, and ours were not tuned on any table."""
_BESIDE_PIXELS = {Walking: 27, Standing: 5}
"""About 0.8 m."""


def network_for(plan: RunSize, case: Experiment) -> Autoencoder:
    return replace(_NETWORKS[type(case)], iterations=plan.iterations)


def trial(plan: RunSize, case: Experiment, held_out: bool) -> dict[str, dict[str, float]]:
    """Each metric for every answer, and `checks` of what the paper did not test.

    The checks are the output's peak for an empty room (a person's is 1), and NMSE with no wall and
    with a copy of the person pasted to one side.
    """
    training, test = case.split(plan, held_out)
    network = network_for(plan, case).fit(training.wall, training.clear)
    answers = {"after": network.predict(test.wall)}
    if not np.array_equal(test.again, test.clear):
        answers["floor"] = test.again
    takes = training.take * (training.person.max() + 1) + training.person
    scores = Controls(training.wall, training.clear, takes).scores(test.wall, test.clear, **answers)
    beside = _BESIDE_PIXELS[type(case)]
    two, two_clear = (one + np.roll(one, beside, axis=-1) for one in (test.wall, test.clear))
    scores["checks"] = {
        "empty_room_peak": float(network.network_(0 * test.wall[0].ravel()).max()),
        "no_wall_before": float(nmse(test.again, test.clear).mean()),
        "no_wall_after": 1 - network.score(test.again, test.clear),
        "two_people_before": float(nmse(two, two_clear).mean()),
        "two_people_after": 1 - network.score(two, two_clear),
    }
    return scores


def timed_trial(plan: RunSize, case: Experiment, network: Autoencoder) -> dict[str, Any]:
    """One point of a sweep. Inference is of one image, by the thin factors."""
    training, test = case.split(plan, held_out=False)
    start = time.perf_counter()
    factors = network.fit(training.wall, training.clear).network_
    training_s = time.perf_counter() - start
    after, image = network.predict(test.wall), as_rows(test.wall[:1])
    return {
        "images": type(case).__name__.lower(),
        "activation": network.mapping,
        "hidden": network.hidden,
        "dual": network.dual,
        **{name: float(metric(after, test.clear).mean()) for name, metric in METRICS.items()},
        "training_s": training_s,
        "inference_ms": 1e3 * min(timeit.repeat(lambda: factors(image), number=1, repeat=50)),
        "iterations": len(network.loss_curve_) - 1,
        "converged": network.converged_,
    }
