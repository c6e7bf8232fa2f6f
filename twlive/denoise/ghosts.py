"""Features that tell a real target from one that another target causes.

A wall's sidelobe is at its source's range. A side wall's ghost is at its source's depth, and
further out. Multipath, and the shadow that someone casts on the furniture, lie behind them.
"""

import math

import numpy as np

from twlive.denoise.correction import View
from twlive.denoise.covariance import COVARIANCES
from twlive.denoise.features import POOLS, SCENE
from twlive.denoise.network import Network
from twlive.denoise.trails import TRAITS, Trail
from twlive.imaging.scatterers import Z
from twlive.imaging.targets import MASS, POWER, SNR_DB, SPREAD_M
from twlive.support.arrays import Reals

GHOST_INPUTS = 7 + TRAITS + 3 * 13 + SCENE + len(POOLS) + COVARIANCES
_OLD_S = 8.0
"""No training take is much longer."""
_JUDGED_EVERY_S = 0.18
"""Most features are means over longer than this."""


def find_ghosts(network: Network, view: View) -> list[int]:
    """The likeliest target always stays, since a ghost needs a source."""
    trails = view.trails
    if len(trails) < 2:
        return []
    if any(trail.seen_s - trail.judged_s > _JUDGED_EVERY_S for trail in trails):
        answers = network(ghost_features(view.integrated.groups, trails))[:, 0].tolist()
        for trail, score in zip(trails, answers, strict=True):
            trail.ghost_score, trail.judged_s = score, trail.seen_s
    bar = max(min(trail.ghost_score for trail in trails), 0)
    return [group for group, trail in enumerate(trails) if trail.ghost_score > bar]


def ghost_features(groups: Reals, trails: list[Trail]) -> Reals:
    """(groups, GHOST_INPUTS) float32, each with a spread near 1. There must be two or more."""
    targets, rows = list(zip(groups.tolist(), trails, strict=True)), []
    for group, trail in targets:
        others = [other for other in targets if other[1] is not trail]
        row = [
            min(group[SNR_DB], 50) / 10 - 2,
            2 * (math.log(group[MASS]) - group[SNR_DB] * math.log(10) / 20) - 2,
            6 * group[SPREAD_M] - 1,
            2 * trail.y_m,
            min(sum(other.range_m < trail.range_m for _, other in others), 3),
            min(sum(other[MASS] > group[MASS] for other, _ in others), 3),
            math.log(1 + min(trail.age_s, _OLD_S)),
            *trail.traits(),
        ]
        for source in (
            max(others, key=lambda other: other[0][MASS]),
            min(others, key=lambda other: abs(other[1].across - trail.across)),
            min(others, key=lambda other: abs(other[1].range_m - trail.range_m)),
        ):
            row += _beside(group, trail, *source)
        scene, pools = trail.features[:SCENE], trail.features[-len(POOLS) :]
        rows.append(np.concatenate([row, scene, pools, trail.mirrored_covariances()[1]]))
    return np.array(rows, np.float32)


def _beside(group: list[float], trail: Trail, source: list[float], its: Trail) -> list[float]:
    behind_m, aside = trail.range_m - its.range_m, abs(trail.across - its.across)
    return [
        2 * math.tanh(behind_m),
        3 * math.exp(-abs(behind_m) / 0.3),
        3 * math.exp(-abs(group[Z] - source[Z]) / 0.3),
        3 * math.exp(-aside * its.range_m / 0.4) * (behind_m > 0),
        3 * aside,
        3 * (abs(trail.across) - abs(its.across)),
        2 * (trail.y_m - its.y_m),
        math.log(group[MASS] / source[MASS]),
        0.7 * math.log(group[POWER] / source[POWER]),
        6 * source[SPREAD_M] - 1,
        2 * min(abs(trail.range_m_s - its.range_m_s), 1.5),
        math.log(min(trail.sightings, 8) / min(its.sightings, 8)),
        2 * math.tanh((trail.age_s - its.age_s) / 2),  # No ghost comes before its source.
    ]
