"""Undoing range-Doppler coupling, which shows a walker where they will be.

A sweep that steps through the tones shows the range `r + lead × dr/dt`. A first-order low-pass
filter whose time constant is the lead is exactly the inverse of that.
"""

import math

from twlive.stage import Record, Stage

_SAME_TARGET_M, _SPEED_M_S = 0.5, 2.0
"""A target is the last frame's if within this distance, and what a brisk walk adds to it."""


class CouplingCorrector(Stage):
    def reset(self) -> None:
        self._before: list[tuple[list[float], float]] = []
        """Each target of the last frame: its place as it was seen, and its true range."""

    def process(self, record: Record) -> None:
        """Move each group along its line of sight."""
        before, self._before = self._before, []
        if not (lead_s := record.lead_s):
            return
        groups = record.steady.groups.copy()
        reach_m = _SAME_TARGET_M + _SPEED_M_S * (record.elapsed_s + lead_s)
        for group in groups:
            place_m = group[:3].tolist()
            seen_m = range_m = math.hypot(*place_m)
            near = [(math.dist(place_m[::2], then_m[::2]), was_m) for then_m, was_m in before]
            if near and min(near)[0] < reach_m:
                range_m += (min(near)[1] - seen_m) * lead_s / (lead_s + record.elapsed_s)
                group[:3] *= range_m / seen_m
            self._before.append((place_m, range_m))
        record.steady = record.steady.with_groups(groups)
