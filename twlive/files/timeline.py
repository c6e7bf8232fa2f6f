"""When a take's frames were triggered, and where some are missing."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from twlive.support.arrays import Bools, Ints, Reals

ASSUMED_PERIOD_NS = 50_000_000
"""Paces the frames of a file that has no timestamps. No rate or speed may come of it."""

_PAUSE_PERIODS = 10
"""Rates are uneven, so only a step of more than this many usual ones is a pause."""
_MAX_TIMESTAMP_S = 4.5e9
"""The year 2112. Twice this still fits 64 bits of nanoseconds."""
_UNIX_TIME_S = 1e8
"""Three years: a later stamp counts from 1970, and not from the take's start or the boot."""
_LONGEST_STRAY_RUN = 8
"""More stamps in a row than this are a change of the clock."""
_LONGEST_BRIDGE_S = 2.0
"""Half a breath. Over more than this, frames cannot be taken to have come evenly."""
_DAY_S = 86_400
_SHORTEST_PERIOD_S = 0.004
"""No sensor is this quick, so stamps that step by less count minutes, hours or days."""
_COUNTER_STEPS = 1, 5
"""Whole stamps that step by this much are frame numbers."""
_SHORTEST_PERIOD_MS = 30
"""Stamps that step by more count milliseconds or less, unless the steps are whole minutes."""
_UNIX_DATE_S = 1e9
"""September 2001. Stamps from then on are Unix times, and so seconds at any pace."""


class Gap(NamedTuple):
    at_s: float
    """The time of the frame before it, from the take's first."""
    length_s: float
    after_seq: int
    missing: int
    """Triggers that have no frame. It is 0 for a pause in which the sensor was not triggered."""


class Timeline:
    def __init__(self, seq: Ints, clock_ns: Ints) -> None:
        steps_ns = np.diff(clock_ns, prepend=clock_ns[:1])
        steps_ns[steps_ns < 0] = _usual(steps_ns, ASSUMED_PERIOD_NS)
        self.seq, self.age_ns = seq, np.cumsum(steps_ns)
        """Since the first frame. A step back of the clock counts as one usual period."""

    @property
    def age_s(self) -> Reals:
        return np.asarray(self.age_ns / 1e9)

    def gaps(self) -> list[Gap]:
        age_s, steps_s = self.age_s, np.diff(self.age_ns) / 1e9
        missing = np.maximum(np.diff(self.seq) - 1, 0)
        paused = steps_s > _PAUSE_PERIODS * _usual(steps_s, math.inf)
        return [
            Gap(float(age_s[i]), float(steps_s[i]), int(self.seq[i]), int(missing[i]))
            for i in np.flatnonzero(paused | (missing > 0))
        ]


def _usual(steps: Reals | Ints, default: float) -> float:
    forward = steps[steps > 0]
    return float(np.quantile(forward, 0.5, method="lower")) if forward.size else default


def fix_timestamps(stamps_s: Reals) -> tuple[Ints, Ints, Bools]:
    """Each frame's time in nanoseconds, which got theirs from neighbours, and which have none.

    Times are rounded to microseconds, which is all that a float holds of a Unix time.
    """
    frames = np.arange(len(stamps_s))
    good = np.flatnonzero(np.abs(stamps_s) < _MAX_TIMESTAMP_S)
    if 2 * len(good) < len(frames) or not _are_seconds(stamps_s[good]):
        return frames * ASSUMED_PERIOD_NS, frames[:0], np.ones(len(frames), bool)
    if stamps_s[good].max() > _UNIX_TIME_S:
        good = good[stamps_s[good] != 0]  # never filled in
    # A coarse clock repeats its stamps. Only one that has just changed is exact, so not the first.
    ticks = np.diff(stamps_s[good], prepend=np.inf) != 0
    ticks[0] = ticks.mean() > 0.5 or not ticks[1:].any()
    good = good[ticks]
    period_s = _usual(np.diff(stamps_s[good]) / np.diff(good), ASSUMED_PERIOD_NS / 1e9)
    for run in range(1, _LONGEST_STRAY_RUN + 1):
        good = good[~_strays(stamps_s[good], run, period_s)]
    # The first and the last have a neighbour on one side only, so only a wild one shows.
    for end, neighbour in ((0, 1), (-1, -2)):
        step_s = abs(stamps_s[good[end]] - stamps_s[good[neighbour]]) if len(good) > 2 else 0
        if step_s > max(_DAY_S, 1000 * period_s):
            good = np.delete(good, end)
    beyond = frames - frames.clip(good[0], good[-1])
    fixed_s = np.interp(frames, good, stamps_s[good]) + beyond * period_s
    fixed_us = np.round(1e6 * fixed_s.clip(-_MAX_TIMESTAMP_S, _MAX_TIMESTAMP_S))
    is_untimed = np.full(len(frames), len(good) == 1 < len(frames))
    marks = np.union1d(good, frames[[0, -1]])
    is_long = np.abs(np.diff(fixed_s[marks])) > _LONGEST_BRIDGE_S
    for mark in np.flatnonzero(is_long & (np.diff(marks) > _LONGEST_STRAY_RUN + 1)):
        is_untimed[marks[mark] : marks[mark + 1] + 1] = True
    return fixed_us.astype(np.int64) * 1000, np.setdiff1d(frames[~is_untimed], good), is_untimed


def _are_seconds(stamps: Reals) -> bool:
    """Whether their pace, read as seconds, is that of a sensor or of separate scenes."""
    steps = np.diff(stamps)
    step = _usual(steps, ASSUMED_PERIOD_NS / 1e9)
    if len(steps) < _LONGEST_STRAY_RUN or np.median(stamps) > max(_UNIX_DATE_S, 1000 * step):
        return True  # too few to show a pace, or dates
    if step > _SHORTEST_PERIOD_MS:
        return bool(np.mean(steps.round() % 60 <= 1) > 0.9)
    are_whole = (stamps == stamps.round()).all() and np.mean(steps > 0) > 0.9
    is_counter = are_whole and _COUNTER_STEPS[0] <= step <= _COUNTER_STEPS[1]
    return step >= _SHORTEST_PERIOD_S and not is_counter


def _strays(stamps_s: Reals, run: int, period_s: float) -> Bools:
    """Marks each `run` of stamps that lie outside two neighbours which leave room for them."""
    stray = np.zeros(len(stamps_s), bool)
    if len(stamps_s) >= run + 2:
        windows_s = sliding_window_view(stamps_s, run + 2)
        before_s, inside_s, after_s = np.split(windows_s, [1, -1], axis=1)
        has_room = after_s - before_s > (run + 1) * period_s / 2
        outside = (has_room & ((inside_s < before_s) | (inside_s > after_s))).all(axis=1)
        stray[np.flatnonzero(outside)[:, None] + np.arange(1, run + 1)] = True
    return stray
