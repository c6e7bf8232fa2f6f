"""Where people are and how they hold themselves, as a network reads it from the features."""

import math

import numpy as np

from twlive.people.beams import ACROSS_STEP, CELLS_M, Beams
from twlive.people.features import Features
from twlive.people.history import SlowTime
from twlive.people.network import Network, probability
from twlive.people.tracker import Detection
from twlive.support.arrays import Complexes, Reals

CHEST, MOVING, POSTURES, ELEVATION, NEARBY, OUTPUTS = 0, 1, slice(2, 6), 6, 7, 8
"""The network's maps: the log-odds of a chest and of its owner's moving, the logits of the four
postures, the chest's direction cosine along y, and the log-odds of one within about half a metre.
A peak of the first places someone. It is low where that place is in doubt, so the last map says
how sure it is that they are there."""
_CELL_SIZES_M = np.gradient(CELLS_M)
_FAINTEST = -2.0
"""The log-odds under which a peak is not worth reporting."""
_MOMENTS = np.array([np.ones(9), *np.mgrid[-1:2, -1:2].reshape(2, 9)], np.float32)


class Detector:
    def __init__(self, beams: Beams, history: SlowTime) -> None:
        self.beams, self.features = beams, Features(beams, history)
        self._network = Network("array" if beams.has_directions else "range")
        self._is_searched = beams.is_measured.reshape(-1, 2).any(axis=1)

    def use_beams(self, beams: Beams) -> None:
        self.beams = beams
        self.features.use_beams(beams)

    def scan(self, background: Complexes | None) -> list[Detection] | None:
        """The peaks of the network's map, or None if no scan is due."""
        if (maps := self.features.scan(background)) is None:
            return None
        answer = self._network(maps)
        padded = np.full((len(answer) + 2, answer.shape[1] + 2), -30, np.float32)
        padded[1:-1, 1:-1] = np.where(self._is_searched, answer[..., CHEST], -30)
        by_row = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
        highest = np.maximum(np.maximum(by_row[:, :-2], by_row[:, 1:-1]), by_row[:, 2:])
        peaks = np.argwhere(padded[1:-1, 1:-1] >= np.maximum(highest, _FAINTEST)).tolist()
        weights = probability(padded) ** 2
        return [
            self._detection(row, cell, weights[row : row + 3, cell : cell + 3], answer[row, cell])
            for row, cell in peaks
        ]

    def _detection(self, row: int, cell: int, hill: Reals, own: Reals) -> Detection:
        """At the centroid of the (3, 3) cells round a peak, whose outputs are `own`."""
        beams, (total, aside, beyond) = self.beams, (_MOMENTS @ hill.ravel()).tolist()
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
