"""What the detector sees: maps of slow-time power over azimuth and range, twice a second.

A power is given as the logarithm of its ratio to the noise, so no map depends on the sensor's gain.
A change to this file, to `beams.py` or to `spectrum.py` needs new weights: `twlive-train detector`.
"""

import math
from bisect import bisect
from typing import Any

import numpy as np

from twlive.people.beams import RANGE_M, Beams, centroid
from twlive.people.history import SCAN_S, STEP_S, STEPS, SlowTime
from twlive.people.spectrum import Spectrum
from twlive.ranging.profiles import bin_energy, count_of
from twlive.support.arrays import Bools, Complexes, Reals

_KEPT = np.array([0, 0.25, 0.6, 0.94], np.complex64)[:, None, None]
"""At each scan, of four running means of the echoes: the scan's own, and those over about 0.4, 1
and 8 s. The middle two differ by the band of breathing, and the last two by what is slower."""
_BAND_GAIN = 3.5
"""It brings the noise in those differences back to that of a step."""
_NEWNESS_S = 10.0
"""The network is given the share of about this long that was not watched."""
_LEVEL_SCALE = 3.0
"""The logarithms are divided by this, which brings them near 1."""


class Features:
    def __init__(self, beams: Beams, history: SlowTime) -> None:
        self.beams, self._history = beams, history
        self._steps, self._seen, self._unwatched = 0, 0, 1.0
        self._means: dict[str, tuple[Any, float, int]] = {}
        self._lags = np.zeros_like(history.waves[: len(_KEPT)])
        """The newest echoes less each running mean. A jump across a gap does not count."""
        self._changes, self.spectrum = self._lags[:2].copy(), Spectrum(*self._lags.shape[1:])
        self.noise = 0.0
        """The power of a step's noise in one element. It is zero while there is no signal."""
        self.stir = 0.0
        """The most, in nepers, by which a range bin's change differs from its usual power."""
        self.level: Reals
        """(azimuths, range bins): the logarithm of the power that changes, over the noise."""

    def advance(self) -> bool:
        """Take in the steps that are complete, in twos. Returns whether `maps` has a new scan."""
        history, is_new = self._history, False
        while self._steps + 2 <= history.steps:
            step, self._steps = self._steps % STEPS, self._steps + 2
            seen = count_of(is_seen := history.is_seen[step : step + 2])
            self._unwatched += ((not seen) - self._unwatched) * SCAN_S / _NEWNESS_S
            if seen:
                self._seen, is_new = seen, True
                self._take_in(history.waves, step, is_seen)
            self.spectrum.add(self._change if seen else 0)
        return is_new and self.noise > 0

    def _take_in(self, waves: Complexes, step: int, is_seen: Bools) -> None:
        changes, self._newest = self._changes, waves[step + 1]
        np.subtract(waves[step], waves[step - 1], out=changes[0])
        np.subtract(self._newest, waves[step], out=changes[1])
        changes[~is_seen] = 0
        half = 0.5 * changes[1]  # The means move toward the middle of the two steps.
        self._lags += changes[0] + half
        self._change, self._lags = self._lags[0], _KEPT * self._lags + half

        self._energy = np.add(*bin_energy(changes)) / (2 * self._seen * waves.shape[2])
        logs = np.log(self._energy[self.beams.is_measured] + 1e-30)
        usual = self._mean("noise", logs, 30)
        # The noise of all range bins changes together with the number of frames in a step.
        odd = sorted((logs - usual).tolist()) or [0]
        self.stir = max(odd[-1] - odd[len(odd) // 2], odd[len(odd) // 2] - odd[0])
        by_bin = sorted(map(math.exp, usual.tolist()))
        # Range bins that a user's stage has blanked hold no noise.
        by_bin = by_bin[bisect(by_bin, max(1e-8 * max(by_bin, default=0), 1e-28)) :]
        self.noise = by_bin[len(by_bin) // 10] if by_bin else 0.0

    def maps(self, background: Complexes | None) -> Reals:
        """(azimuths, cells, features) of the last scan. A cell is two range bins."""
        beams, scale = self.beams, np.float32(self.noise**-0.5)
        static = self._newest - self._lags[2]
        # What is new in the room is judged against the background, or else against a slow mean.
        before = self._mean("room", static, 60) if background is None else background
        bands = _BAND_GAIN * (self._lags[2:] - self._lags[1:3])
        power = beams.power(np.stack([self._change, *bands, 2 * (static - before)]) * scale)
        quick = beams.power_by_transmitter(self._changes * (scale / math.sqrt(2 * self._seen)))
        quick, peaks = quick[:, :, 0] + quick[:, :, 1], power.max(axis=0).swapaxes(0, 1)
        steady = np.expm1(self._mean("breathing", np.log(1 + power[:, :, 1]), 6))
        moving, resting = np.log1p(quick.max(axis=0)), np.log1p(steady.max(axis=0))
        busy, self.level = self._mean("busy", moving, 25), np.maximum(moving, resting)
        levels = [
            moving,
            *np.log1p(peaks),
            resting,
            self._likeness(np.log1p(peaks[0] + peaks[1]), int(resting.argmax())),
            np.maximum.accumulate(moving.max(axis=0)),  # A ghost lies behind its source.
            np.maximum.accumulate(resting.max(axis=0)),
            np.log1p(self._energy / self.noise),
            busy,
            self._mean("swing", np.abs(moving - busy), 25),
            np.log1p(np.vecdot(static, static).real / (static.shape[1] * self.noise)) / 2,
            *self.spectrum.maps,
        ]
        facts = [np.log(RANGE_M), self._seen / 2, background is not None, self._unwatched]
        if beams.has_directions:
            new, alive = np.ascontiguousarray(power[:, :, 3]), steady + quick
            levels += [*beams.by_height(quick), *beams.by_height(new), *beams.by_height(steady)]
            facts += [centroid(beams.above_1_m, alive), centroid(beams.above_1_m, new)]
            facts += [2 * centroid(beams.up, alive), np.abs(beams.across)[:, None]]
            facts += [beams.is_sideways, beams.pose.tilt_deg / 90, beams.pose.height_m is not None]
        maps = np.empty((len(levels) + len(facts) + 1, *moving.shape), np.float32)
        for into, values in zip(maps, [*levels, *facts, beams.is_measured], strict=True):
            into[:] = values
        maps[: len(levels)] *= maps[-1] / _LEVEL_SCALE
        return maps.transpose(1, 2, 0).reshape(len(moving), -1, 2 * len(maps))

    def _likeness(self, level: Reals, strongest: int) -> Reals:
        """A ghost's level rises and falls with its source's, which is taken to be the strongest."""
        rise = level - self._mean("usual", level, 3)
        source = rise.ravel()[[strongest]]
        each = self._mean("own", rise**2, 12) * self._mean("source", source**2, 12)
        return np.asarray(5 * self._mean("both", rise * source, 12) / np.sqrt(each + 0.01))

    def _mean(self, name: str, values: Reals | Complexes, seconds: float) -> Any:
        """The running mean of this name over so many seconds, with `values` in it."""
        mean, weight, steps = self._means.get(name, (values, 0.0, 0))
        weight = weight * math.exp((steps - self._steps) * STEP_S / seconds) + self._seen
        moved = mean + self._seen / weight * (values - mean)
        self._means[name] = moved, weight, self._steps
        return moved
