"""Features that tell a real target from one that another target causes.

A wall's sidelobe is at its source's range. A side wall's ghost is at its source's depth, and
further out. Multipath, and the shadow that someone casts on the furniture, lie behind them.
"""

import math

import numpy as np

from twlive.denoise.correction import FrameView
from twlive.denoise.covariance import COVARIANCES
from twlive.denoise.features import POOLS, SCENE
from twlive.denoise.network import Perceptron
from twlive.denoise.smoothing import TRAITS, SmoothedTarget
from twlive.imaging.scatterers import Z
from twlive.imaging.targets import MASS, POWER, SNR_DB, SPREAD_M
from twlive.support.arrays import Reals

GHOST_INPUTS = 7 + TRAITS + 3 * 13 + SCENE + len(POOLS) + COVARIANCES
_OLD_S = 8.0
"""No training take is much longer."""


def find_ghosts(network: Perceptron, view: FrameView) -> list[int]:
    """The likeliest target always stays, since a ghost needs a source."""
    if len(view.targets) < 2:
        return []
    scores = [target.ghost_score for target in view.targets if target.ghost_score is not None]
    if len(scores) < len(view.targets):
        scores = network(ghost_features(view))[:, 0].tolist()
        for target, score in zip(view.targets, scores, strict=True):
            target.ghost_score = score
    least = max(min(scores), 0)
    return [group for group, score in enumerate(scores) if score > least]


def ghost_features(view: FrameView) -> Reals:
    """(groups, GHOST_INPUTS) float32, each with a spread near 1. There must be two or more."""
    targets, rows = list(zip(view.integrated.groups.tolist(), view.targets, strict=True)), []
    for group, target in targets:
        others = [other for other in targets if other[1] is not target]
        row = [
            min(group[SNR_DB], 50) / 10 - 2,
            2 * (math.log(group[MASS]) - group[SNR_DB] * math.log(10) / 20) - 2,
            6 * group[SPREAD_M] - 1,
            2 * target.y_m,
            min(sum(other.range_m < target.range_m for _, other in others), 3),
            min(sum(other[MASS] > group[MASS] for other, _ in others), 3),
            math.log(1 + min(target.age_s, _OLD_S)),
            *target.traits(),
        ]
        for source in (
            max(others, key=lambda other: other[0][MASS]),
            min(others, key=lambda other: abs(other[1].across - target.across)),
            min(others, key=lambda other: abs(other[1].range_m - target.range_m)),
        ):
            row += _beside(group, target, *source)
        scene, pools = target.features[:SCENE], target.features[-len(POOLS) :]
        rows.append(np.concatenate([row, scene, pools, target.mirrored_covariances()[1]]))
    return np.array(rows, np.float32)


def _beside(
    group: list[float], target: SmoothedTarget, source: list[float], its: SmoothedTarget
) -> list[float]:
    behind_m, aside = target.range_m - its.range_m, abs(target.across - its.across)
    return [
        2 * math.tanh(behind_m),
        3 * math.exp(-abs(behind_m) / 0.3),
        3 * math.exp(-abs(group[Z] - source[Z]) / 0.3),
        3 * math.exp(-aside * its.range_m / 0.4) * (behind_m > 0),
        3 * aside,
        3 * (abs(target.across) - abs(its.across)),
        2 * (target.y_m - its.y_m),
        math.log(group[MASS] / source[MASS]),
        0.7 * math.log(group[POWER] / source[POWER]),
        6 * source[SPREAD_M] - 1,
        2 * min(abs(target.range_m_s - its.range_m_s), 1.5),
        math.log(min(target.sightings, 8) / min(its.sightings, 8)),
        2 * math.tanh((target.age_s - its.age_s) / 2),  # No ghost comes before its source.
    ]
