"""What the detector sees: maps of slow-time power over azimuth and range, twice a second.

Each map comes from running filters, so no history is transformed. A power is given as the
logarithm of its ratio to the noise, so no map depends on the sensor's gain. A change to this file,
to `beams.py` or to `filters.py` needs new weights: `twlive-train detector`.
"""

import math
from typing import Any, TypeVar

import numpy as np

from twlive.people.beams import RANGE_M, Beams
from twlive.people.filters import FilterBank
from twlive.people.history import STEP_S, STEPS, SlowTime
from twlive.support.arrays import Complexes, Float2, Float3, Reals
from twlive.support.jit import kernel

SCAN_S = 2 * STEP_S
_MEANS_S = np.array([30.0, 6.0, 25.0, 3.0, 12.0, 60.0])
"""The time constants of the noise, of breathing over a short and a long time, of a cell's usual
level, of its likeness to the strongest source, and of what changes slowest."""
_NEWNESS_S = 10.0
"""The network is told what share of about this long was not watched."""
_HEIGHTS_M = np.array([0.1, 0.6, 1.1, 1.6])
"""Above the floor: someone on it, in bed, seated and standing."""
_LOG_RANGE = np.log(RANGE_M, dtype=np.float32)
_NOISE_LEVEL = 0.7
"""About what the level of breathing is in noise alone."""
_LEVEL_SCALE = 3.0
"""The logarithms are divided by this, which brings them near 1."""

Values = TypeVar("Values", Reals, Complexes)


class Features:
    def __init__(self, beams: Beams, history: SlowTime) -> None:
        self._history, self._bank = history, FilterBank(*history.waves.shape[1:])
        self._steps, self._unwatched = 0, 1.0
        self._weights = np.zeros(len(_MEANS_S))
        self._means: dict[str, Any] = {}
        self.noise = 0.0
        """The power of a step's noise in one element. It is zero while there is no signal."""
        self.level: Reals
        """(azimuths, range bins): the logarithm of the power that changes, over the noise."""
        self.use_beams(beams)

    def use_beams(self, beams: Beams) -> None:
        self._beams = beams
        off = (beams.height_m - _HEIGHTS_M[:, None, None, None]) / (0.25 + 0.08 * RANGE_M)
        self._heights = np.exp(-np.minimum(off**2, 20)).astype("f4").reshape(*off.shape[:2], -1)
        """(heights, beams): a weight for each band of height, which widens as the beams do."""

    def scan(self, background: Complexes | None) -> Reals | None:
        """(azimuths, cells, features) once two more steps are complete, unless neither was seen.
        A cell is two range bins."""
        history, maps = self._history, None
        while self._steps + 2 <= history.steps:
            steps = np.arange(self._steps - 1, self._steps + 2) % STEPS
            waves, is_seen = history.waves[steps], history.is_seen[steps[1:]]
            changes = waves[1:] - waves[:-1]
            changes[~is_seen] = 0
            filtered, seen = self._bank(changes), int(is_seen.sum())
            self._steps += 2
            self._weights = self._weights * np.exp(-SCAN_S / _MEANS_S) + seen
            self._unwatched += (float(not seen) - self._unwatched) * SCAN_S / _NEWNESS_S
            if seen:
                # What is new in the room: against the background, or else against a slow mean.
                lately = filtered[5] + waves[2]
                share = float(seen / self._weights[-1])
                before = self._mean("room", lately, share) if background is None else background
                filtered[5] = 2 * (lately - before)
                maps = self._maps(changes, filtered, lately, seen, background is not None)
        return maps

    def _maps(
        self,
        changes: Complexes,
        filtered: Complexes,
        static: Complexes,
        seen: int,
        has_background: bool,
    ) -> Reals | None:
        beams = self._beams
        quiet, short, long, usual, alike, longest = (seen / self._weights).tolist()
        energy = np.vecdot(changes, changes).real.sum(axis=0) / (2 * seen * changes.shape[2])
        by_bin = np.exp(self._mean("noise", np.log(energy + 1e-30), quiet))[beams.is_measured]
        # Range bins that a user's stage has blanked hold no noise.
        by_bin = np.sort(by_bin[by_bin > max(1e-8 * by_bin.max(initial=0), 1e-28)])
        self.noise = float(by_bin[len(by_bin) // 10]) if len(by_bin) else 0.0
        if not self.noise:
            return None

        scale = np.float32(self.noise**-0.5)
        quick = beams.power_by_transmitter(changes * (scale / math.sqrt(2 * seen))).sum(axis=2)
        change, *breaths, _, new = np.moveaxis(power := beams.power(filtered * scale), 2, 0)
        breathing = np.log(1 + (breaths[0] + breaths[1] + breaths[2]) / 3)
        lately = self._mean("short", breathing, short)
        moving, resting = np.log1p(quick.max(axis=0)), lately.max(axis=0)
        busy = self._mean("busy", moving, long)
        self.level = np.maximum(moving, resting)
        # A ghost's power rises and falls with that of its source, which is taken to be the
        # strongest. A ghost also lies behind its source.
        rise = np.log1p((change + breaths[1] + breaths[2]).max(axis=0))
        rise -= self._mean("usual", rise, usual)
        source = rise.flat[resting.argmax()]
        both = self._mean("both", rise * source, alike)
        each = self._mean("own", rise**2, alike) * self._mean("source", source**2, alike)
        levels = [
            moving,
            *np.log1p(power.max(axis=0)).swapaxes(0, 1),
            resting,
            self._mean("long", breathing, long).max(axis=0),
            5 * both / np.sqrt(each + 0.01),
            np.maximum.accumulate(moving.max(axis=0)),
            np.maximum.accumulate(resting.max(axis=0)),
            np.log1p(energy / self.noise),
            busy,
            self._mean("swing", np.abs(moving - busy), long),
            # A faint sleeper shows only over a minute, and so does a strong static echo's flutter.
            4 * (self._mean("longest", breathing, longest).max(axis=0) - _NOISE_LEVEL),
            np.log1p(np.vecdot(static, static).real / (static.shape[1] * self.noise)) / 2,
        ]
        facts = [_LOG_RANGE, seen / 2, has_background, self._unwatched, beams.is_measured]
        if beams.has_directions:
            steady = np.exp(lately) - 1
            levels += [*self._by_height(quick), *self._by_height(new), *self._by_height(steady)]
            facts += [
                np.abs(beams.across)[:, None],
                2 * _centroid(beams.up, steady + quick),
                _centroid(beams.height_m, steady + quick).clip(-0.5, 2.5) - 1,
                _centroid(beams.height_m, new).clip(-0.5, 2.5) - 1,
                beams.pose.tilt_deg / 90,
                beams.pose.height_m is not None,
                beams.is_sideways,
            ]
        maps = np.empty((len(levels) + len(facts), *moving.shape), np.float32)
        for into, values in zip(maps, levels + facts, strict=True):
            into[:] = values
        maps[: len(levels)] *= (beams.is_measured / _LEVEL_SCALE).astype(np.float32)
        return maps.transpose(1, 2, 0).reshape(len(moving), -1, 2 * len(maps))

    def _by_height(self, power: Reals) -> Reals:
        """(heights, azimuths, range bins): the level of the strongest beam in each band."""
        most = np.zeros((len(_HEIGHTS_M), power[0].size), np.float32)
        _keep_strongest(np.ascontiguousarray(power).reshape(len(power), -1), self._heights, most)
        return np.log1p(most).reshape(-1, *power.shape[1:])

    def _mean(self, name: str, values: Values, share: float) -> Values:
        """The running mean of this name, moved toward `values`."""
        mean = self._means.get(name, values)
        moved: Values = mean + share * (values - mean)
        self._means[name] = moved
        return moved


def _centroid(values: Reals, power: Reals) -> Reals:
    """Their mean over the elevations, in which the strongest beams count most."""
    weights = power**2 + np.float32(1e-3)
    return np.asarray((weights * values).sum(axis=0) / weights.sum(axis=0))


@kernel
def _keep_strongest(power: Float2, weights: Float3, most: Float2) -> None:
    for height in range(len(weights)):
        for up in range(len(power)):
            for cell in range(power.shape[1]):
                new, old = power[up, cell] * weights[height, up, cell], most[height, cell]
                most[height, cell] = new if new > old else old
