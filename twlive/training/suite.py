"""The fixed simulated scenes on which models are scored."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from twlive.training.examples import FramePair
from twlive.training.synthetic import FAMILIES, FULL_WAVE, SPLITS, SimulatedSite, Split

CaseKind: TypeAlias = Literal["single", "still", "walking"]

TWO_PEOPLE, THING, EMPTY = "two people", "person and thing", "empty room"
RATE_HZ = 20.0
SCENES_PER_SITE = 4

_WALLS = {
    **dict.fromkeys((TWO_PEOPLE, THING), ("none", "wood", "plasterboard", "rough")),
    EMPTY: tuple(family for family in FAMILIES if family != FULL_WAVE),
}
_SCORED = {"still": (40, 44, 48, 52), "walking": (4, 14, 24, 34)}
"""Which frames of a take: someone still from 2 s on, and a walker from 0.2 s."""
_EMPTY_FRAMES = 72


class Case(NamedTuple):
    wall: str
    """A family of walls, `TWO_PEOPLE`, `THING` or `EMPTY`."""
    kind: CaseKind

    def __str__(self) -> str:
        return self.wall if self.kind == "single" or self.wall == EMPTY else ", ".join(self)


KINDS: tuple[CaseKind, ...] = ("single", "still", "walking")
CASES = (
    *(Case(wall, kind) for kind in KINDS for wall in (*FAMILIES, TWO_PEOPLE, THING)),
    Case(EMPTY, "still"),
)


def suite_examples(case: Case, split: Split, sites: range) -> list[FramePair]:
    """Four scored frames at each site, or a whole take of an empty room. `take` is the site."""
    walls = _WALLS.get(case.wall, (case.wall,))
    people, things = {TWO_PEOPLE: (2, 0), THING: (1, 1), EMPTY: (0, 0)}.get(case.wall, (1, 0))
    examples: list[FramePair] = []
    for index in sites:
        rng = np.random.default_rng([SPLITS.index(split), index, *str(case).encode()])
        site = SimulatedSite(rng, walls[index % len(walls)], split)
        if case.kind == "single":
            examples += site.singles(SCENES_PER_SITE, index, people, things)
            continue
        scored = _SCORED[case.kind] if people else range(_EMPTY_FRAMES)
        bodies = site.cast(people, things, walking=case.kind == "walking")
        examples += site.examples(bodies, np.arange(scored[-1] + 1) / RATE_HZ, scored, index)
    return examples
