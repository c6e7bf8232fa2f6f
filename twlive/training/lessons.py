"""The kinds of take that the shipped model is trained on. Each is fixed by its site's number."""

import numpy as np
from numpy.random import Generator

from twlive.imaging.picture import form_picture
from twlive.imaging.settings import ImagingSettings
from twlive.training.examples import Example
from twlive.training.synthetic import MILD, SPLITS, UNEVEN, MirrorImage, Site

TRAINING_MIX = (*MILD, "brick", *["rough"] * 4, *UNEVEN[1:] * 2)
LOSSY = ("brick", "concrete")
"""Even walls that absorb much, so that a faint echo is not always a distorted one."""

_SINGLES, _STILL, _WALKING = 12, 4, 8
SCENES_PER_SITE = _SINGLES + _STILL + _WALKING
"""The examples that `training_examples` gives."""
_GLIMPSES = 48
_INTEGRATION_DB = 16.0
"""The most that integration lowers the noise."""

_CASTS = {(1, 0): 0.55, (2, 0): 0.18, (3, 0): 0.02, (1, 1): 0.2, (0, 1): 0.02, (0, 2): 0.03}
"""The share of the training scenes that have so many people, and so many things."""


def _rng(*key: int) -> Generator:
    return np.random.default_rng([SPLITS.index("training"), *key])


def training_examples(index: int, family: str, seed: int = 0) -> list[Example]:
    """At one site: some single frames, someone still and a walker."""
    rng = _rng(seed, index)
    site = Site(rng, family, "training")
    casts = rng.choice(list(_CASTS), _SINGLES + 2, p=list(_CASTS.values())).tolist()
    examples = [e for cast in casts[2:] for e in site.singles(1, index, *cast)]
    for (people, things), count in zip(casts, (_STILL, _WALKING), strict=False):
        # Low rates give the most variety for each frame simulated.
        rate_hz = rng.choice([2.0, 5.0, 10.0, 20.0], p=[0.1, 0.35, 0.35, 0.2])
        frames = int(np.clip(rate_hz * rng.uniform(1.0, 2.4), count + 1, 40))
        scored = sorted(rng.choice(np.arange(1, frames), count, replace=False))
        times_s = np.arange(scored[-1] + 1) / rate_hz
        bodies = site.cast(people, things, walking=count == _WALKING)
        examples += site.examples(bodies, times_s, scored, index)
    return examples


def settled_examples(index: int, family: str, seed: int = 0) -> list[Example]:
    """People who have been still for so many frames that integration has done all that it can."""
    rng = _rng(seed, index, 1)
    site = Site(rng, family, "training")
    bodies = site.cast(*rng.choice(list(_CASTS), p=list(_CASTS.values())))
    return list(site.examples(bodies, np.arange(56) / 20, range(35, 56, 4), index))


def lasting_examples(index: int, family: str, seed: int = 0) -> list[Example]:
    """Ten seconds at a low rate. In half of those with several bodies, one comes after the rest."""
    rng = _rng(seed, index, 3)
    site = Site(rng, family, "training")
    people, things = rng.choice(list(_CASTS), p=list(_CASTS.values()))
    bodies = site.cast(people, things, walking=rng.random() < 0.25)
    late = int(rng.integers(4, 20)) * (len(bodies) > 1 and rng.random() < 0.5)
    return list(site.examples(bodies, np.arange(40) / 4, range(late + 3, 40, 6), index, late))


def mirrored_examples(index: int, family: str, seed: int = 0) -> list[Example]:
    """Lone frames and one take, each of someone beside a mirror."""
    rng = _rng(seed, index, 4)
    site, examples = Site(rng, family, "training"), list[Example]()
    for frames in (1, 1, 1, 1, 1, 1, 12):
        (person,) = site.people(1, walking=frames > 1 and rng.random() < 0.5)
        side = rng.choice([-1, 1])
        wall_x_m = side * (max(side * x_m for x_m, _ in person.route_m) + rng.uniform(0.5, 1.6))
        bodies = person, MirrorImage(person, wall_x_m, rng.uniform(0.15, 0.5))
        examples += site.examples(bodies, np.arange(frames) / 5, range(0, frames, 5), index)
    return examples


def glimpse_examples(index: int, family: str, seed: int = 0) -> list[Example]:
    """Many lone frames of one person. With less noise, each stands for a take of someone still,
    at a tenth of its cost."""
    rng = _rng(seed, index, 2)
    quieter_db = max(rng.uniform(-_INTEGRATION_DB / 2, _INTEGRATION_DB), 0)
    examples = Site(rng, family, "training", quieter_db).singles(_GLIMPSES, index)
    return [_in_louder_floors(example, quieter_db) for example in examples]


def _in_louder_floors(example: Example, louder_db: float) -> Example:
    """An integrated picture keeps the noise floor of a single frame as its unit."""
    gain, cube = np.float32(10 ** (-louder_db / 20)), example.steady
    cube = cube._replace(waves=gain * cube.waves, thresholds=gain * cube.thresholds)
    groups = form_picture(cube, ImagingSettings()).groups
    return example._replace(
        looks=(example.looks[0]._replace(raw=cube, steady=cube, groups=groups),)
    )
