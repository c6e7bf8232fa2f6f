"""Bringing a walker's target back from where they will be to where they are.

A sweep that steps through the tones shows the range `r + lead × dr/dt`. A first-order low-pass
filter whose time constant is the lead is exactly the inverse of that.
"""

import math
from dataclasses import dataclass

from twlive.imaging.picture import Picture
from twlive.stage import FrameClock


@dataclass(frozen=True)
class LeadSettings:
    same_target_m: float = 0.5
    speed_m_s: float = 2.0
    """A target is the last frame's if within that distance, and what this speed adds to it."""


class LeadCorrector:
    def __init__(self, settings: LeadSettings | None = None) -> None:
        self._settings = settings or LeadSettings()
        self.reset()

    def reset(self) -> None:
        self._clock = FrameClock()
        self._before: list[tuple[list[float], float]] = []
        """Each target of the last frame: its place as it was seen, and its true range."""

    def process(self, picture: Picture, lead_s: float, mono_ns: int) -> Picture:
        """The picture with each group moved along its line of sight."""
        elapsed_s = self._clock.tick(mono_ns)
        before, self._before = self._before, []
        if not lead_s:
            return picture
        groups = picture.groups.copy()
        reach_m = self._settings.same_target_m + self._settings.speed_m_s * (elapsed_s + lead_s)
        for group in groups:
            place_m = group[:3].tolist()
            seen_m = range_m = math.hypot(*place_m)
            near = [(math.dist(place_m[::2], then_m[::2]), was_m) for then_m, was_m in before]
            if near and min(near)[0] < reach_m:
                range_m += (min(near)[1] - seen_m) * lead_s / (lead_s + elapsed_s)
                group[:3] *= range_m / seen_m
            self._before.append((place_m, range_m))
        return picture._replace(groups=groups)
