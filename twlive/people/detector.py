"""Where people are, as a network reads it from the slow-time features."""

from functools import cache
from typing import NamedTuple

import numpy as np

from twlive.people import features
from twlive.people.beams import ACROSS_STEP
from twlive.people.history import SlowTime
from twlive.people.network import shipped
from twlive.people.tracker import Detection
from twlive.room.plan import Place
from twlive.support.arrays import Complexes, Reals

PERSON, MOVING, THING, ELEVATION = range(OUTPUTS := 4)
"""The network's maps: the log-odds of a chest, of its owner's moving, and of a thing or a ghost;
and the chest's direction cosine along y."""
URGENT_STEPS, USUAL_STEPS, CALM_STEPS = 2, 4, 8
"""How often the network runs: while the tracker is in doubt, as a rule, and while nothing moves."""
SLOW_STEPS = 8
"""The slow features are renewed once they are this old, or after every second scan if later."""
_CHEST_M, _CHEST_ASIDE, _FLAT_TOP = (0.15, 0.2), 0.07, 1.3
"""A hill's deviations along the beam and across it, its least in direction cosine, and the height
from which its top is cut off at 1."""
_MOST_BY_VOLUME = 0.95
"""Two hills side by side have much volume, so only height makes a detection surer than this."""
_FAINTEST = -3.0
"""The log-odds under which a peak is not worth reporting."""


class Sightings(NamedTuple):
    """The network's answer at one moment."""

    history: SlowTime
    maps: Reals
    """(outputs, azimuths, cells)"""
    level: Reals
    """(azimuths, cells): the logarithm of the power that changes, over the noise."""

    def detections(self) -> list[Detection]:
        """The peaks, each at the centroid of the cells round it."""
        beams, log_odds = self.history.beams, self.maps[PERSON]
        padded = np.pad(log_odds, ((1, 1), (2, 2)), constant_values=-30)
        found, cells_m = [], features.cell_ranges_m(beams.range_m)
        for azimuth, cell in np.argwhere(log_odds > _FAINTEST).tolist():
            near = padded[azimuth : azimuth + 3, cell : cell + 5]
            if near.argmax() != near.size // 2:
                continue
            weights = probability(near) ** 2
            weights /= weights.sum()
            range_m = cells_m[cell] + features.CELL_M * weights.sum(axis=0) @ np.arange(-2, 3)
            across = beams.across[azimuth] + ACROSS_STEP * (weights[2] - weights[0]).sum()
            up = self.maps[ELEVATION, azimuth, cell] * beams.has_directions
            ahead = np.sqrt(max(1 - across**2 - up**2, 0.01))
            place = beams.pose.place_of(*(float(range_m * part) for part in (across, up, ahead)))
            found.append(self._detection(place, azimuth, cell))
        return found

    def at(self, place: Place) -> Detection:
        """What the network says of any place."""
        beams = self.history.beams
        range_m, across = beams.pose.range_and_across(place)
        cell = round((range_m - features.NEAREST_M) / features.CELL_M)
        azimuth = int(np.abs(beams.across - across).argmin())
        return self._detection(place, azimuth, min(max(cell, 0), self.maps.shape[2] - 1))

    def _detection(self, place: Place, azimuth: int, cell: int) -> Detection:
        """Where the place is in doubt, the hill is low and wide. So its volume counts too."""
        person, moving, thing = probability(self.maps[:ELEVATION, azimuth, cell]).tolist()
        near = self.maps[PERSON, max(azimuth - 1, 0) : azimuth + 2, max(cell - 2, 0) : cell + 3]
        range_m = features.NEAREST_M + features.CELL_M * cell
        volume = probability(near).sum() / _volume(range_m, self.history.beams.has_directions)
        person = max(person, min(float(volume), _MOST_BY_VOLUME))
        return Detection(place, person, moving, thing, 10 * float(self.level[azimuth, cell]))


class Detector:
    def __init__(self, history: SlowTime) -> None:
        self._history = history
        self._network = shipped("array" if history.beams.has_directions else "range")
        self._slow: Reals | None = None
        self._scan_step = self._slow_step = 0
        self.was_idle = True
        """Whether the last step cost it nothing."""

    def process(self, background: Complexes | None, scan_steps: int) -> Sightings | None:
        """After each step. The slow features are renewed between scans, to spread the work."""
        history = self._history
        if not history.beams.has_directions:  # There are no targets, and scans are cheap.
            scan_steps = URGENT_STEPS
        is_due = history.steps - self._scan_step >= scan_steps
        fresh_steps = min(max(SLOW_STEPS, 2 * scan_steps), self._slow_step)
        is_stale = history.steps - self._slow_step > fresh_steps + is_due
        self.was_idle = not (is_due or is_stale)
        if is_stale or self._slow is None:
            self._slow, self._slow_step = features.slow_features(history), history.steps
        if not is_due:
            return None
        self._scan_step = history.steps
        quick = features.quick_features(history, background)
        level = np.maximum(quick[0], self._slow[features.STRONGEST_LINE])
        return Sightings(history, self._network(np.vstack([quick, self._slow])), level)


def hill(beyond_m: Reals, aside: Reals, range_m: float) -> Reals:
    """What the network is taught to draw round a chest at this range. `aside` is in direction
    cosine."""
    width = np.hypot(_CHEST_M[1] / range_m, _CHEST_ASIDE)
    spread = (aside / width) ** 2 + (beyond_m / _CHEST_M[0]) ** 2
    return np.asarray(np.minimum(_FLAT_TOP * np.exp(-spread / 2), 1))


@cache
def _volume(range_m: float, has_directions: bool) -> float:
    aside = ACROSS_STEP * np.arange(-1, 2)[:, None] if has_directions else np.zeros(1)
    return float(hill(features.CELL_M * np.arange(-2, 3), aside, range_m).sum())


def probability(log_odds: Reals) -> Reals:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
