"""The examples that the built-in models are trained on. A site's number fixes its own."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from twlive.simulation.bodies import Body
from twlive.simulation.wall_families import log_uniform
from twlive.training.examples import FramePair
from twlive.training.synthetic import LOSSY, MILD, SPLITS, UNEVEN, MirrorImage, SimulatedSite

MIX = (*MILD, *LOSSY, "rough", "smooth", *UNEVEN * 2)
"""The sites' walls, in turn."""
_LONE_FRAMES, _TAKES, _SCORED = 40, 3, 6
SCENES_PER_SITE = _LONE_FRAMES + _TAKES * _SCORED
_INTEGRATION_DB = 16.0
"""The most that integration lowers the noise."""
_SETTLED_FRAMES = 56
"""By then, integration has done all that it can."""
_CASTS = {(1, 0): 0.63, (2, 0): 0.14, (3, 0): 0.02, (1, 1): 0.14, (0, 1): 0.05, (0, 2): 0.02}
"""The share of the scenes that have so many people, and so many things."""
_MIRRORED = 0.08
"""The share of the people alone who are beside a mirror."""


def site_examples(index: int, family: str, seed: int = 0) -> Iterator[FramePair]:
    """Lone frames, and a few takes. With less noise, a lone frame stands for a take of someone
    still, at a tenth of its cost."""
    rng = np.random.default_rng([SPLITS.index("training"), seed, index])
    quieter_db = max(rng.uniform(-_INTEGRATION_DB, _INTEGRATION_DB), 0)
    site = SimulatedSite(rng, family, "training", quieter_db)
    for _ in range(_LONE_FRAMES):
        (example,) = site.examples(_cast(site, rng, walking=False), np.zeros(1), [0], index)
        yield _in_louder_floors(example, quieter_db)
    site = SimulatedSite(rng, family, "training")
    for _ in range(_TAKES):
        bodies = _cast(site, rng, walking=rng.random() < 0.45)
        # Low rates give the most variety for each frame simulated.
        rate_hz = rng.choice([2.0, 5.0, 10.0, 20.0], p=[0.2, 0.35, 0.25, 0.2])
        frames = int(np.clip(rate_hz * log_uniform(rng, 1, 8), 2 * _SCORED, _SETTLED_FRAMES))
        is_late = len(bodies) > 1 and not isinstance(bodies[1], MirrorImage) and rng.random() < 0.3
        late = int(rng.integers(frames // 2)) * is_late
        scored = sorted(rng.choice(np.arange(late + 1, frames), _SCORED, replace=False))
        yield from site.examples(bodies, np.arange(scored[-1] + 1) / rate_hz, scored, index, late)


def _cast(site: SimulatedSite, rng: Generator, walking: bool) -> tuple[Body, ...]:
    people, things = rng.choice(list(_CASTS), p=list(_CASTS.values()))
    if (people, things) != (1, 0) or rng.random() > _MIRRORED:
        return site.cast(people, things, walking)
    (person,), side = site.people(1, walking), rng.choice([-1, 1])
    wall_x_m = side * (max(side * x_m for x_m, _ in person.route_m) + rng.uniform(0.5, 1.6))
    return person, MirrorImage(person, wall_x_m, rng.uniform(0.15, 0.5))


def _in_louder_floors(example: FramePair, louder_db: float) -> FramePair:
    """An integrated picture keeps the noise floor of a single frame as its unit."""
    gain, cube = np.float32(10 ** (-louder_db / 20)), example.steady
    cube = cube._replace(waves=gain * cube.waves, thresholds=gain * cube.thresholds)
    return example._replace(seen=(example.seen[0]._replace(raw=cube, steady=cube),))
