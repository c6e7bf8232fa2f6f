"""Where people are and how they hold themselves, as a network reads it from the features."""

import math

import numpy as np

from twlive.people.beams import ACROSS_STEP, CELLS_M, Beams
from twlive.people.features import Features
from twlive.people.history import SlowTime
from twlive.people.network import GatedNetwork, cells_under, dilated, probability
from twlive.people.tracker import Detection
from twlive.support.arrays import Reals

CHEST, MOVING, POSTURES, ELEVATION, NEARBY, OUTPUTS = 0, 1, slice(2, 6), 6, 7, 8
"""The network's maps: the log-odds of a chest and of its owner's moving, the logits of the four
postures, the chest's direction cosine along y, and the log-odds of one within about half a metre.
A peak of the first places someone. It is low where that place is in doubt, so the last map says
how sure it is that they are there."""
_CELL_SIZES_M = np.gradient(CELLS_M)
_FAINTEST, _NOBODY = -2.0, -30.0
"""The log-odds under which a peak is not worth reporting, and those beyond the map."""
PAUSES = 0, 2, 5
"""The scans that are skipped while anyone is in doubt, while nobody is, and in an empty room."""
_STIR = 0.5
"""An empty room's pause ends when `Features.stir` reaches this."""
_AROUND = dilated(1, 1)
_MOMENTS = np.array([(1, *offset) for offset in _AROUND]).T


class Detector:
    def __init__(self, beams: Beams, history: SlowTime, span_m: tuple[float, float]) -> None:
        self.features = Features(beams, history)
        self._network = GatedNetwork("array" if beams.has_directions else "range")
        is_within = np.abs(CELLS_M - CELLS_M.clip(*span_m)) <= _CELL_SIZES_M / 2
        self._is_searched = is_within & beams.is_measured.reshape(-1, 2).any(axis=1)
        self._waited, self._is_empty = 0, False

    def is_due(self, is_sure: bool) -> bool:
        """Take in the new steps, and tell whether to scan. `is_sure` says that there are people,
        and that the tracker is sure of them all and can follow them by their echoes."""
        self._waited += (is_new := self.features.advance())
        is_quiet = self._is_empty and self.features.stir < _STIR
        return is_new and self._waited > PAUSES[2 if is_quiet else is_sure]

    def scan(self, maps: Reals) -> list[Detection]:
        """The peaks of the network's answer to `Features.maps`."""
        answer = self._network(maps)
        chests = answer[..., CHEST]
        hills = np.append(chests, _NOBODY).take(cells_under(*chests.shape, _AROUND).T)
        is_peak = chests >= hills.max(axis=0, initial=_FAINTEST).reshape(chests.shape)
        peaks = np.flatnonzero(is_peak & self._is_searched).tolist()
        self._waited, self._is_empty = 0, not peaks
        return [self._detection(answer, *divmod(at, len(CELLS_M)), hills[:, at]) for at in peaks]

    def _detection(self, answer: Reals, row: int, cell: int, hill: Reals) -> Detection:
        """At the centroid of `hill`, the log-odds of a chest in the cells `_AROUND` a peak."""
        beams, own = self.features.beams, answer[row, cell]
        total, aside, beyond = (_MOMENTS @ probability(hill) ** 2).tolist()
        range_m = CELLS_M.item(cell) + _CELL_SIZES_M.item(cell) * beyond / total
        across = beams.across.item(row) + ACROSS_STEP * aside / total
        up = own.item(ELEVATION) * beams.has_directions
        ahead = math.sqrt(max(1 - across**2 - up**2, 0.01))
        odds = np.exp(own.clip(-50, 50)).tolist()
        return Detection(
            beams.pose.place_of(range_m * across, range_m * up, range_m * ahead),
            odds[NEARBY] / (1 + odds[NEARBY]),
            odds[MOVING] / (1 + odds[MOVING]),
            [each / sum(odds[POSTURES]) * beams.has_directions for each in odds[POSTURES]],
            10 / math.log(10) * max(self.features.level[row, 2 * cell : 2 * cell + 2].tolist()),
        )
