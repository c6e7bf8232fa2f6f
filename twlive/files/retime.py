"""Frames that have no timestamps: a warning, and `twlive import --rate`."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from twlive.sensor.frame import NO_TIME, Frame
from twlive.setup import Events, Setup

log = logging.getLogger(__name__)


def noting_no_time(events: Iterable[Setup | Frame], path: Path) -> Events:
    """Warn at the first frame that has none."""
    is_noted = False
    for event in events:
        if not is_noted and isinstance(event, Frame) and NO_TIME in event.flags:
            is_noted = True
            log.warning(
                "%s has no timestamps in seconds, or they are too coarse, so there is no "
                "speed or breathing rate. `twlive import --rate HZ` supplies the times.",
                path,
            )
        yield event


def at_rate(events: Iterable[Setup | Frame], rate_hz: float) -> Events:
    """Time the triggers evenly from the first frame. A dropped frame still takes its turn."""
    first = None
    for event in events:
        if isinstance(event, Setup):
            yield event
        else:
            first = first or event
            age_ns = round((event.seq - first.seq) * 1e9 / rate_hz)
            time_ns, mono_ns = first.time_ns + age_ns, first.mono_ns + age_ns
            flags = tuple(flag for flag in event.flags if flag != NO_TIME)
            yield replace(event, time_ns=time_ns, mono_ns=mono_ns, flags=flags)
