"""The one owner of slow time: what each range bin held in earlier frames, and how it has changed.

previous      The last frame. The energy of the change since then tells what moves, and where
              the noise is higher.
recent        With no background, a mean of half a second. Taking it out leaves what moves:
              a moving-target indicator (MTI).
short, long   The means of `slowtime.integration`, which hold whatever keeps still.
"""

import math

import numpy as np

from twlive.ranging import faults
from twlive.ranging.profiles import Profiles
from twlive.slowtime.change import measure_change
from twlive.slowtime.integration import Integrator
from twlive.slowtime.sweep import SweepCorrector
from twlive.stage import Record, Stage
from twlive.support.arrays import BinsByElements

_RECENT_S = 0.5
"""Someone who stands still fades within a few seconds."""
_MOST_PER_FRAME = 0.15
"""At low rates the memory is longer, so that where a walker was shows 16 dB under them."""
_UNEVEN_FRAMES = 10
"""Noise is reported as uneven if it was so in most of this many frames."""


class SlowTimeFilter(Stage):
    def reset(self) -> None:
        self._previous: BinsByElements | None = None
        self._recent: BinsByElements | None = None
        self._means: Integrator | None = None
        self._sweep = SweepCorrector(self.transform.pairs)
        self._frames = 0
        self._raised_to_bins = [0] * _UNEVEN_FRAMES

    def process(self, record: Record) -> None:
        is_motion_only = faults.MOTION_ONLY in record.flags
        shown = self._without_recent(record) if is_motion_only else record.profiles
        record.shown = record.integrated = shown
        elapsed_s, bins = record.elapsed_s, len(shown.echoes)
        previous = shown.echoes[:0] if self._previous is None else self._previous
        record.moving = np.empty(bins, bool)
        has_motion, raised_to_bin = measure_change(
            shown.echoes, previous, shown.live_count, elapsed_s, shown.noise, record.moving
        )
        # With no background, a first frame is all zero, and the second cannot be compared with it.
        self._previous = None if is_motion_only and self._frames == 1 else shown.echoes
        self._report_uneven_noise(record, raised_to_bin)

        if faults.RANGE_ONLY in record.flags:
            self._means = None
        elif self._means is None or not elapsed_s:
            self._means = Integrator(shown)
        else:
            if has_motion:
                shown = record.shown = self._sweep(shown, record.moving, elapsed_s, self._means)
            # What is left of a frame without whatever holds still averages to nothing.
            mean = shown if is_motion_only else self._means(shown, record.moving, elapsed_s)
            record.integrated = mean

    def _without_recent(self, record: Record) -> Profiles:
        profiles = record.profiles
        whole = profiles.echoes + profiles.clutter
        if self._recent is None:
            self._recent = whole
        moving = whole - self._recent
        if profiles.live_count < len(profiles.live):
            moving[:, ~profiles.live] = 0
        if faults.BACKGROUND_MISMATCH not in record.flags:
            self._frames += 1
            faded = 1 - math.exp(-record.elapsed_s / _RECENT_S)
            self._recent += max(min(faded, _MOST_PER_FRAME), 1 / self._frames) * moving
        if record.is_too_slow:
            record.report(faults.fault(faults.TOO_SLOW))
        return profiles._replace(echoes=moving)

    def _report_uneven_noise(self, record: Record, raised_to_bin: int) -> None:
        bins = self._raised_to_bins = [*self._raised_to_bins[1:], raised_to_bin]
        if 2 * bins.count(0) < _UNEVEN_FRAMES:
            shown, last = record.shown, max(bins)
            db = 20 * math.log10(shown.noise[: last + 1].max() / shown.floor)
            record.report(faults.fault(faults.UNEVEN_NOISE, range_m=shown.range_m[last], db=db))
