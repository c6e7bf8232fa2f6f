"""The models that ship: one for any wall, and the paper's plain one."""

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from twlive.denoise.evidence import FEATURES
from twlive.denoise.model import Model
from twlive.denoise.network import Network
from twlive.denoise.peaks import restore_peak
from twlive.denoise.trails import are_still
from twlive.sensor.description import WALABOT_PRO
from twlive.support.arrays import Bools, Reals
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.examples import Example, images, with_target
from twlive.training.metrics import to_peak
from twlive.training.progress import on_all_cores, solver_log
from twlive.training.rows import Columns, fit_familiarity, make_rows
from twlive.training.subspace import blocks
from twlive.training.synthetic import MILD, SCENES_PER_SITE, TRAINING_MIX, training_examples

CORRECTION = SolverSettings(
    192, coupling=0.02, ridge_in=2e-6, ridge_out=8e-3, iterations=60, input_rank=128, output_rank=64
)
GATE = SolverSettings(32, ridge_in=3e-6, ridge_out=3e-3, iterations=80)
PAPER = SolverSettings(
    1500, "sigmoid", ridge_out=1e-3, iterations=30, input_rank=128, output_rank=128
)

_HARM, _HARM_IF_STILL = 10.0, 40.0
"""How much more an error counts in the gate's training where the wall is mild or absent. Someone
still gives the same evidence in every frame, so a mistake about them lasts."""
_SHUT, _OPEN = 0.3, 0.75
"""The gate's estimate of the best strength at which it starts to open, and at which it is wide."""
_SOUND = 0.06
"""Behind a mild wall, a raw figure with less than this NMSE is to be left exactly as it is."""
_MOST_AT_STAKE = 0.3
"""As an NMSE. No figure counts for more in the gate's training."""
_HAZE = 0.008
"""A mean over all the figures that might be true is faintly lit everywhere. This comes off."""
_HELD_OUT = 11
"""One site in this many is not fitted. It tells the solver when to stop."""
_SITES_PER_JOB = 48
_BLANK = Model(WALABOT_PRO)


@dataclass(frozen=True)
class Recipe:
    scenes: int = 51_200
    """Frames with a known answer. The takes that lead up to them have about three times as many."""
    seed: int = 0
    mix: tuple[str, ...] = TRAINING_MIX

    def jobs(self) -> list[range]:
        sites = range(-(-self.scenes // SCENES_PER_SITE))
        return [sites[start : start + _SITES_PER_JOB] for start in sites[::_SITES_PER_JOB]]

    def examples(self, sites: range) -> list[Example]:
        families = ((index, self.mix[index % len(self.mix)]) for index in sites)
        return [
            e for index, family in families for e in training_examples(index, family, self.seed)
        ]


def simulate_rows(recipe: Recipe) -> Columns:
    return Columns.joined(on_all_cores(partial(_rows, recipe), recipe.jobs(), "Simulating"))


def _rows(recipe: Recipe, sites: range) -> Columns:
    return Columns.of(make_rows(recipe.examples(sites), _BLANK.imaging))


def fit_general(recipe: Recipe, rows: Columns) -> Model:
    held_out = rows.takes % _HELD_OUT == 0
    correction = fit_network(
        rows.inputs,
        rows.clear - rows.steady,
        CORRECTION,
        solver_log("Correction"),
        weights=rows.weights,
        held_out=held_out,
    ).network
    correction = replace(correction, b2=correction.b2 - _HAZE)
    mild = np.isin(recipe.mix, MILD)[rows.takes % len(recipe.mix)]
    return replace(
        _BLANK,
        familiar=fit_familiarity(rows.features.astype(np.float32), slack=0.1),
        figure_gate=fit_gate(correction, rows, mild, held_out),
        figure=correction,
        recipe=asdict(recipe) | {"gate": asdict(GATE), "correction": asdict(CORRECTION)},
    )


def fit_gate(correction: Network, rows: Columns, mild: Bools, held_out: Bools) -> Network:
    """From a figure's features to the strength that leaves the least error.

    With `change` from the raw canvas to the estimate, the error at a strength s is
    |change|² (s - best)² plus a constant. So the gate is a regression on `best`, so weighted.
    """
    best, stakes = np.empty((2, len(mild)), np.float32)
    for part in blocks(len(mild)):
        estimates = np.maximum(rows.steady[part] + correction(rows.inputs[part]), 0)
        for row in np.flatnonzero(rows.is_brightest[part]):
            restore_peak(estimates[row])
        change, wanted = estimates - rows.raw[part], rows.clear[part] - rows.raw[part]
        stakes[part] = (change**2).sum(axis=1) + 1e-6
        best[part] = np.clip((change * wanted).sum(axis=1) / stakes[part], -1, 2)
        raw_error = (wanted.astype(np.float32) ** 2).sum(axis=1) * rows.weights[part]
        best[part] *= ~mild[part] | (raw_error > _SOUND)
    harm = np.where(are_still(rows.features[:, FEATURES:]), _HARM_IF_STILL, _HARM)
    weights = np.minimum(stakes * rows.weights, _MOST_AT_STAKE) * np.where(mild, harm, 1)
    strengths = (best[:, None] - _SHUT) / (_OPEN - _SHUT)
    return fit_network(
        rows.features, strengths, GATE, solver_log("Gate"), weights=weights, held_out=held_out
    ).network


def fit_plain(recipe: Recipe) -> Model:
    """The paper's network for the Walabot: 1500 sigmoid nodes, from whole image to whole image."""
    parts = on_all_cores(partial(image_pairs, recipe), recipe.jobs(), "Simulating")
    wall, clear = (
        np.concatenate(side).reshape(sum(map(len, side)), -1) for side in zip(*parts, strict=True)
    )
    held_out = np.arange(len(wall)) > 0.9 * len(wall)
    network = fit_network(wall, clear, PAPER, solver_log("Autoencoder"), held_out=held_out).network
    return replace(_BLANK, plain=network, recipe=asdict(recipe) | {"solver": asdict(PAPER)})


def image_pairs(recipe: Recipe, sites: range) -> tuple[Reals, Reals]:
    """(n, 91, 37) through the wall and clear, each scaled to a peak of 1."""
    examples = with_target(recipe.examples(sites), _BLANK.imaging)
    wall = images([example.wall for example in examples], _BLANK.imaging)
    return to_peak(wall), to_peak(images([example.clear for example in examples], _BLANK.imaging))
