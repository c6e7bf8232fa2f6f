"""What each part of the general model is worth, and what knowing the wall would be worth.

Run `python -m tools.trials.ablation`. Its models are fitted to 30,000 scenes, a quarter of the
shipped one's, and scored on one seed of the suite.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from tools.trials.site import BLANK, error
from twlive.arrays import Complexes, Reals
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.simulation.radar import Radar
from twlive.simulation.walls import Wall
from twlive.training.evaluation import suite_examples
from twlive.training.examples import Example, with_target
from twlive.training.general import Recipe, fit_general, simulate_rows
from twlive.training.report import markdown_table
from twlive.training.rows import Rows
from twlive.training.synthetic import FULL_WAVE, random_site, site_examples

CASES = ("none", "wood", "rough", "rebar", "hollow-block", FULL_WAVE)
SCENES = 300


@dataclass(frozen=True)
class Known:
    """A wall with part of its effect divided out, as no real imager could."""

    wall: Wall
    every_part: bool
    standoff_m: float
    thickness_m: float

    def transmission(self, antennas_m: Reals, points_m: Reals, tone_hz: Reals) -> Complexes:
        field = self.wall.transmission(antennas_m, points_m, tone_hz)
        if self.every_part:
            # Each body part keeps the phase and loss of its own path, but arrives undistorted.
            return np.broadcast_to(field[len(field) // 2], field.shape)
        trunk = self.wall.transmission(antennas_m, points_m[:7].mean(axis=0)[None], tone_hz)
        return np.asarray(field * np.exp(-1j * np.angle(trunk)), np.complex64)

    def reflection(self, tone_hz: Reals) -> Complexes:
        return self.wall.reflection(tone_hz)


def oracle_examples(case: str, every_part: bool) -> list[Example]:
    """The suite's own scenes."""
    examples: list[Example] = []
    for index in range(SCENES // 4):
        rng = np.random.default_rng([1, 0, index, *case.encode()])
        site = random_site(rng, case, held_out=True)
        radar = site.radars[0]
        if wall := radar.scene.wall:
            known = Known(wall, every_part, wall.standoff_m, wall.thickness_m)
            radar = Radar(replace(radar.scene, wall=known), index, radar.hardware)
        examples += site_examples(replace(site, radars=(radar, *site.radars[1:])), rng, [1] * 4)
    return with_target(examples, BLANK.imaging)


def main() -> None:
    suite = [with_target(suite_examples(case, 0, SCENES), BLANK.imaging) for case in CASES]
    recipe = Recipe(30_000)
    rows = simulate_rows(recipe)
    table = [["", *CASES]]

    def fitted(kept: np.ndarray) -> Model:
        return fit_general(recipe, Rows._make(column[kept] for column in rows))

    def score(name: str, model: Model, **swaps: Callable[..., object]) -> None:
        with ExitStack() as stack:
            for function, stand_in in swaps.items():
                stack.enter_context(patch(f"twlive.denoise.inference.{function}", stand_in))
            table.append([name, *(f"{error(model, examples):.3f}" for examples in suite)])

    whole = fitted(rows.take >= 0)
    score("raw", BLANK)
    score("the paper's plain model", load_model("paper"))
    score("the general model", whole)
    score("– gate always open", whole, gate_strength=lambda *_: 1.0)
    score("– peak not restored", whole, restore_peak=lambda e: np.maximum(e, 0, out=e))
    score("– a tenth of the scenes", fitted(rows.take < rows.take.max() / 10))
    family = np.array(recipe.mix)[rows.take % len(recipe.mix)]
    score("– no full-wave walls in training", fitted(family != FULL_WAVE))
    score("shipped: four times the scenes", load_model("shipped"))
    for name, every_part in (("the trunk's", False), ("every part's", True)):
        errors = (error(BLANK, oracle_examples(case, every_part)) for case in CASES)
        table.append([f"oracle: {name} wavefront known", *(f"{value:.3f}" for value in errors)])
    print(markdown_table(table))


if __name__ == "__main__":
    main()
