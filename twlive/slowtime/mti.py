"""With no background, images show what moves: a moving-target indicator (MTI)."""

import math

from twlive.ranging.faults import BACKGROUND_MISMATCH, MOTION_ONLY, TOO_SLOW_FAULT
from twlive.stage import Record, Stage
from twlive.support.arrays import BinsByElements

_MEMORY_S = 0.5
"""Someone who stands still fades within a few seconds."""
_MOST_PER_FRAME = 0.15
"""At low rates the memory is longer, so that where a walker was shows 16 dB under them."""


class MtiFilter(Stage):
    """Takes a short running mean out."""

    def reset(self) -> None:
        self._recent: BinsByElements | None = None
        self._frames = 0

    def process(self, record: Record) -> None:
        record.shown = profiles = record.profiles
        if MOTION_ONLY not in record.flags:
            return
        whole = profiles.echoes + profiles.clutter
        if self._recent is None:
            self._recent = whole
        moving = whole - self._recent
        if profiles.live_count < len(profiles.live):
            moving[:, ~profiles.live] = 0
        if BACKGROUND_MISMATCH not in record.flags:
            self._frames += 1
            faded = 1 - math.exp(-record.elapsed_s / _MEMORY_S)
            self._recent += max(min(faded, _MOST_PER_FRAME), 1 / self._frames) * moving
        record.shown = profiles._replace(echoes=moving)
        if record.is_too_slow:
            record.report(TOO_SLOW_FAULT)
