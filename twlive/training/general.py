"""The models that ship: one for any wall, and the paper's plain one."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np

from twlive.denoise.chips import GATED, INTEGRATED, RAW, WEIGHTS, ChipCorrection
from twlive.denoise.correction import Autoencoder
from twlive.denoise.model import Model
from twlive.denoise.network import Network
from twlive.denoise.peaks import restore_peak
from twlive.sensor.description import WALABOT_PRO
from twlive.support.arrays import Bools, Ints, Reals
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.examples import Example, images, with_target
from twlive.training.lessons import (
    LOSSY,
    SCENES_PER_SITE,
    TRAINING_MIX,
    glimpse_examples,
    lasting_examples,
    mirrored_examples,
    settled_examples,
    training_examples,
)
from twlive.training.metrics import to_peak
from twlive.training.progress import on_all_cores, solver_log
from twlive.training.rows import ChipRows, GhostRows, chip_rows, fit_distribution, ghost_rows
from twlive.training.subspace import blocks
from twlive.training.synthetic import MILD

CORRECTION = SolverSettings(
    512, coupling=0.02, ridge_in=5e-7, ridge_out=3e-3, iterations=90, input_rank=160, output_rank=64
)
GATE = SolverSettings(48, ridge_out=3e-3, iterations=80)
GHOST = SolverSettings(128, ridge_in=4e-6, ridge_out=1e-3, iterations=200, is_clipped=True)
PAPER = SolverSettings(
    1500, "sigmoid", ridge_out=1e-3, iterations=30, input_rank=128, output_rank=128
)

_HARM, _HARM_IF_STILL = 16.0, 30.0
"""How much more an error counts in the gate's training where the wall is mild or absent. Someone
still gives the same features in every frame, so a mistake about them lasts."""
_HARM_IF_LOSSY = 4.0
"""The same for someone still behind a lossy wall, whom integration alone shows well."""
_SHUT, _OPEN = 0.25, 0.7
"""The gate's estimate of the best strength at which it starts to open, and at which it is wide."""
_SOUND = 0.06
"""Behind a mild wall, a raw chip with less than this NMSE is to be left exactly as it is."""
_MOST_AT_STAKE = 0.3
"""As an NMSE. No chip counts for more in the gate's training."""
_RUINED = 0.3
"""The estimate is taught to keep nothing of an integrated canvas that has this NMSE."""
_SURE = 0.57
"""A target is dropped from this chance that it is a ghost. Losing someone is the worse mistake."""
_HAZE = 0.008
"""A mean over all the chips that might be true is faintly lit everywhere. This comes off."""
_HELD_OUT = 11
"""One site in this many is not fitted. It tells the solver when to stop."""
_LOSSY_SHARE = 0.1
_SITES_PER_JOB = 51
_BLANK = Model(WALABOT_PRO)

Rows = TypeVar("Rows", GhostRows, ChipRows)


@dataclass(frozen=True)
class Recipe:
    scenes: int = 136_000
    """Frames with a known answer, besides the glimpses and those of the long takes."""
    seed: int = 0
    mix: tuple[str, ...] = TRAINING_MIX

    def family(self, site: int) -> str:
        """The last sites have lossy walls."""
        mix = self.mix if site * SCENES_PER_SITE < (1 - _LOSSY_SHARE) * self.scenes else LOSSY
        return mix[site % len(mix)]

    def jobs(self) -> list[range]:
        sites = -(-self.scenes // SCENES_PER_SITE)
        edges = np.linspace(0, sites, -(-sites // _SITES_PER_JOB) + 1).astype(int).tolist()
        return [range(*ends) for ends in pairwise(edges)]

    def examples(self, sites: range) -> list[Example]:
        """Long takes are costly, so only some sites have one."""
        settled = [site for site in sites if site % 3 == 0 or self.family(site) in LOSSY]
        return self._each(training_examples, [*sites]) + self._each(settled_examples, settled)

    def ghost_rows(self, sites: range) -> GhostRows:
        lasting = self._each(lasting_examples, [site for site in sites if site % 2])
        mirrored = self._each(mirrored_examples, [site for site in sites if site % 4 == 0])
        return ghost_rows(self.examples(sites) + lasting + mirrored)

    def chip_rows(self, ghost: Network, sites: range) -> ChipRows:
        return chip_rows(self.examples(sites) + self._each(glimpse_examples, [*sites]), ghost)

    def _each(
        self, make: Callable[[int, str, int], list[Example]], sites: list[int]
    ) -> list[Example]:
        return [example for site in sites for example in make(site, self.family(site), self.seed)]


def fit_general(recipe: Recipe) -> Model:
    """The ghost network comes first, since it decides which chips there are."""
    ghost = fit_ghost(_simulate(recipe.ghost_rows, recipe))
    rows = _simulate(partial(recipe.chip_rows, ghost), recipe)
    families = np.array([recipe.family(site) for site in rows.takes.tolist()])
    mild, spared = np.isin(families, MILD), np.isin(families, LOSSY) & rows.is_still
    rows = rows._replace(weights=rows.weights * np.where(spared, _HARM_IF_LOSSY, 1))
    trust = fit_trust(rows)
    network, estimates = fit_correction(rows, trust)
    solvers = {"correction": asdict(CORRECTION), "gate": asdict(GATE), "ghost": asdict(GHOST)}
    return replace(
        _BLANK,
        correction=ChipCorrection(fit_gate(rows, estimates, mild), network, trust, ghost),
        distribution=fit_distribution(rows.values[:, GATED].astype(np.float32), slack=0.3),
        recipe=asdict(recipe) | solvers,
    )


def _simulate(make: Callable[[range], Rows], recipe: Recipe) -> Rows:
    parts = list(on_all_cores(make, recipe.jobs(), "Simulating"))
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def _fit(
    label: str, solver: SolverSettings, inputs: Reals, outputs: Reals, weights: Reals, takes: Ints
) -> Network:
    log, held_out = solver_log(label), takes % _HELD_OUT == 0
    return fit_network(inputs, outputs, solver, log, weights=weights, held_out=held_out).network


def fit_ghost(rows: GhostRows) -> Network:
    """Least squares on labels of 0 and 1 gives the chance that a target is a ghost."""
    scores = (rows.is_ghost[:, None] - _SURE).astype(np.float32)
    return _fit("Ghosts", GHOST, rows.inputs, scores, np.ones(len(scores)), rows.takes)


def fit_trust(rows: ChipRows) -> Network:
    """From a chip's features to how sound its integrated canvas is, from 0 to 1."""
    canvas, clear = rows.values[:, INTEGRATED].astype(np.float32), rows.clear.astype(np.float32)
    error = ((canvas - clear) ** 2).sum(axis=1) / ((clear**2).sum(axis=1) + 1e-3)
    sound = np.maximum(1 - error / _RUINED, 0)[:, None]
    return _fit("Trust", GATE, rows.values[:, GATED], sound, rows.weights, rows.takes)


def fit_correction(rows: ChipRows, trust: Network) -> tuple[Network, Reals]:
    """The network that adds what the trusted share of a canvas lacks, and each row's estimate."""
    kept = np.clip(trust(rows.values[:, GATED]), 0, 1) * rows.values[:, INTEGRATED]
    inputs = rows.values * WEIGHTS
    network = _fit("Correction", CORRECTION, inputs, rows.clear - kept, rows.weights, rows.takes)
    network = replace(network, b2=network.b2 - _HAZE)
    for part in blocks(len(kept)):
        kept[part] = np.maximum(kept[part] + network(inputs[part]), 0)
    for row in np.flatnonzero(rows.is_brightest):
        restore_peak(kept[row])
    return network, kept


def fit_gate(rows: ChipRows, estimates: Reals, mild: Bools) -> Network:
    """From a chip's features to the strength that leaves the least error.

    With `change` from the raw canvas to the estimate, the error at a strength s is
    |change|² (s - best)² plus a constant. So the gate is a regression on `best`, so weighted.
    """
    raw, features = rows.values[:, RAW].astype(np.float32), rows.values[:, GATED]
    change, wanted = estimates - raw, rows.clear - raw
    stakes = (change**2).sum(axis=1) + 1e-6
    best = np.clip((change * wanted).sum(axis=1) / stakes, -1, 2)
    best *= ~mild | ((wanted**2).sum(axis=1) * rows.weights > _SOUND)
    harm = np.where(mild, np.where(rows.is_still, _HARM_IF_STILL, _HARM), 1)
    weights = np.minimum(stakes * rows.weights, _MOST_AT_STAKE) * harm
    strengths = (best[:, None] - _SHUT) / (_OPEN - _SHUT)
    return _fit("Gate", GATE, features, strengths, weights, rows.takes)


def fit_plain(recipe: Recipe) -> Model:
    """The paper's network for the Walabot: 1500 sigmoid nodes, from whole image to whole image."""
    parts = on_all_cores(partial(image_pairs, recipe), recipe.jobs(), "Simulating")
    wall, clear = (
        np.concatenate(side).reshape(sum(map(len, side)), -1) for side in zip(*parts, strict=True)
    )
    held_out = np.arange(len(wall)) > 0.9 * len(wall)
    network = fit_network(wall, clear, PAPER, solver_log("Autoencoder"), held_out=held_out).network
    noted = asdict(recipe) | {"solver": asdict(PAPER)}
    return replace(_BLANK, correction=Autoencoder(network), recipe=noted)


def image_pairs(recipe: Recipe, sites: range) -> tuple[Reals, Reals]:
    """(n, 91, 37) through the wall and clear, each scaled to a peak of 1."""
    examples = with_target(recipe.examples(sites), _BLANK.imaging)
    wall = images([example.wall for example in examples], _BLANK.imaging)
    return to_peak(wall), to_peak(images([example.clear for example in examples], _BLANK.imaging))
