"""The models that ship: one for any wall, and the paper's plain one."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise

import numpy as np

from twlive.denoise.chips import GATED, INTEGRATED, RAW, WEIGHTS, ChipCorrection
from twlive.denoise.correction import PlainCorrection
from twlive.denoise.model import Model
from twlive.denoise.network import Perceptron
from twlive.denoise.peaks import restore_peak
from twlive.sensor.description import WALABOT_PRO
from twlive.support.arrays import Bools, Ints, Reals
from twlive.training.admm import SolverSettings, fit_network
from twlive.training.examples import FramePair, images, with_target
from twlive.training.lessons import MIX, SCENES_PER_SITE, site_examples
from twlive.training.metrics import as_rows
from twlive.training.progress import on_all_cores, solver_log
from twlive.training.rows import ChipRows, GhostRows, fit_distribution, make_rows
from twlive.training.subspace import blocks
from twlive.training.synthetic import LOSSY, MILD

CORRECTION = SolverSettings(
    320,
    coupling=0.03,
    ridge_in=1.5e-6,
    ridge_out=3e-3,
    iterations=90,
    input_rank=220,
    output_rank=56,
    kept_rank=72,
)
GATE = SolverSettings(48, ridge_in=1e-5, ridge_out=3e-3, iterations=80)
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
_REAL_WEIGHTS = (0.0, 0.75), (1.6, 0.2)
"""Direction cosines, and how much a real target there counts in the ghost network's training. The
training's people are spread evenly, but an owner aims the sensor where people will be."""
_HAZE = 0.008
"""A mean over all the chips that might be true is faintly lit everywhere. This comes off."""
_HELD_OUT = 11
"""One site in this many is not fitted. It tells the solver when to stop."""
_SITES_PER_JOB = 20
_BLANK = Model(WALABOT_PRO)


@dataclass(frozen=True)
class Curriculum:
    """Which scenes are simulated."""

    scenes: int
    """Frames with a known answer."""
    seed: int = 0
    mix: tuple[str, ...] = MIX

    def jobs(self) -> list[range]:
        sites = -(-self.scenes // SCENES_PER_SITE)
        edges = np.linspace(0, sites, -(-sites // _SITES_PER_JOB) + 1).astype(int).tolist()
        return [range(*ends) for ends in pairwise(edges)]

    def examples(self, sites: range) -> Iterator[FramePair]:
        for site in sites:
            yield from site_examples(site, self.mix[site % len(self.mix)], self.seed)

    def rows(self, sites: range) -> tuple[GhostRows, ChipRows]:
        return make_rows(self.examples(sites), np.random.default_rng([self.seed, sites.start]))

    def image_pairs(self, sites: range) -> Reals:
        """(n, 2, pixels): through the wall and clear, each scaled to a peak of 1."""
        examples = with_target(list(self.examples(sites)), _BLANK.imaging)
        both = images([cube for e in examples for cube in (e.wall, e.clear)], _BLANK.imaging)
        return as_rows(both).reshape(len(examples), 2, -1)


def fit_general(curriculum: Curriculum) -> Model:
    ghosts, chips = zip(
        *on_all_cores(curriculum.rows, curriculum.jobs(), "Simulating"), strict=True
    )
    ghost = fit_ghost(GhostRows(*map(np.concatenate, zip(*ghosts, strict=True))))
    rows = ChipRows(*map(np.concatenate, zip(*chips, strict=True)))
    families = np.array(curriculum.mix)[rows.takes % len(curriculum.mix)]
    mild, spared = np.isin(families, MILD), np.isin(families, LOSSY) & rows.is_still
    rows = rows._replace(weights=rows.weights * np.where(spared, _HARM_IF_LOSSY, 1))
    trust = fit_trust(rows)
    network, estimates = fit_correction(rows, trust)
    gate = fit_gate(rows, estimates, mild)
    solvers = {"correction": asdict(CORRECTION), "gate": asdict(GATE), "ghost": asdict(GHOST)}
    return replace(
        _BLANK,
        correction=ChipCorrection(gate, network, trust, ghost, trusts_bearings=True),
        distribution=fit_distribution(rows.values[:, GATED].astype(np.float32), slack=0.3),
        recipe=asdict(curriculum) | solvers,
    )


def _fit(
    label: str, solver: SolverSettings, inputs: Reals, outputs: Reals, weights: Reals, takes: Ints
) -> Perceptron:
    log, held_out = solver_log(label), takes % _HELD_OUT == 0
    return fit_network(inputs, outputs, solver, log, weights=weights, held_out=held_out).network


def fit_ghost(rows: GhostRows) -> Perceptron:
    """Least squares on labels of 0 and 1 gives the chance that a target is a ghost."""
    scores = (rows.is_ghost[:, None] - _SURE).astype(np.float32)
    weights = np.where(rows.is_ghost, 1, np.interp(np.abs(rows.across), *_REAL_WEIGHTS))
    return _fit("Ghosts", GHOST, rows.inputs, scores, weights, rows.takes)


def fit_trust(rows: ChipRows) -> Perceptron:
    """From a chip's features to how sound its integrated canvas is, from 0 to 1."""
    canvas, clear = rows.values[:, INTEGRATED].astype(np.float32), rows.clear.astype(np.float32)
    error = ((canvas - clear) ** 2).sum(axis=1) / ((clear**2).sum(axis=1) + 1e-3)
    sound = np.maximum(1 - error / _RUINED, 0)[:, None]
    return _fit("Trust", GATE, rows.values[:, GATED], sound, rows.weights, rows.takes)


def fit_correction(rows: ChipRows, trust: Perceptron) -> tuple[Perceptron, Reals]:
    """The network that adds what the trusted share of a canvas lacks, and each row's estimate."""
    kept = np.clip(trust(rows.values[:, GATED]), 0, 1) * rows.values[:, INTEGRATED]
    inputs = rows.values * WEIGHTS
    network = _fit("Correction", CORRECTION, inputs, rows.clear - kept, rows.weights, rows.takes)
    network = replace(network, b2=network.b2 - _HAZE)
    for part in blocks(len(kept)):
        kept[part] = np.maximum(kept[part] + network(inputs[part]), 0)
    for row in np.flatnonzero(rows.is_brightest):
        restore_peak(kept[row], 1.0)
    return network, kept


def fit_gate(rows: ChipRows, estimates: Reals, mild: Bools) -> Perceptron:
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


def fit_plain(curriculum: Curriculum) -> Model:
    """The paper's network for the Walabot: 1500 sigmoid nodes, from whole image to whole image."""
    parts = on_all_cores(curriculum.image_pairs, curriculum.jobs(), "Simulating")
    wall, clear = np.concatenate(list(parts)).swapaxes(0, 1)
    held_out = np.arange(len(wall)) > 0.9 * len(wall)
    network = fit_network(wall, clear, PAPER, solver_log("Autoencoder"), held_out=held_out).network
    recipe = asdict(curriculum) | {"solver": asdict(PAPER)}
    return replace(_BLANK, correction=PlainCorrection(network), recipe=recipe)
