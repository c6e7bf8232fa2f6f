"""With no background, images show what moves: a moving-target indicator (MTI)."""

import math
from dataclasses import dataclass

import numpy as np

from twlive.ranging.profiles import Profiles
from twlive.stage import FrameClock
from twlive.support.arrays import GatesByElements


@dataclass(frozen=True)
class MtiSettings:
    memory_s: float = 0.5
    most_per_frame: float = 0.15
    """At low rates the memory is longer, so that where a walker was shows 16 dB under them."""


class MtiFilter:
    """Takes a short running mean out. Someone who stands still fades within a few seconds."""

    def __init__(self, settings: MtiSettings | None = None) -> None:
        self._settings = settings or MtiSettings()
        self.reset()

    def reset(self) -> None:
        self._recent: GatesByElements | None = None
        self._clock, self._frames = FrameClock(), 0

    def process(self, profiles: Profiles, is_wild: bool = False) -> Profiles:
        """A wild frame, which does not match the clutter at all, is not remembered."""
        elapsed_s = self._clock.tick(profiles.mono_ns)
        whole = profiles.echoes + profiles.clutter
        if self._recent is None:
            self._recent = whole
        moving = whole - self._recent
        if not profiles.live.all():
            moving[:, ~profiles.live] = 0
        if not is_wild:
            self._frames += 1
            faded = 1 - math.exp(-elapsed_s / self._settings.memory_s)
            share = max(min(faded, self._settings.most_per_frame), 1 / self._frames)
            self._recent += np.float32(share) * moving
        return profiles._replace(echoes=moving)
