"""The simulator, the pipeline and the tracker together."""

import numpy as np
import pytest

from tools.trials.tracking import crossing, error_m, follow, kept_ids, lone_walker


@pytest.mark.parametrize("seed", range(2))
def test_a_walker_behind_wood_is_tracked_within_15_cm(seed):
    steps = list(follow(lone_walker(np.random.default_rng(seed)), 0.005, seed))
    assert np.median([error_m(step, step.tracks) for step in steps]) < 0.15
    assert {track.id for step in steps for track in step.tracks} == {1}


def test_two_who_cross_keep_their_ids():
    walks = [crossing(np.random.default_rng(seed)) for seed in range(6)]
    assert sum(kept_ids(list(follow(walk, 0.005, 0))) for walk in walks) >= 5
