"""What the command and the page say of a stretch of history."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median
from zoneinfo import ZoneInfo

from twlive.room.history.minutes import DAY_NS, MINUTE_NS
from twlive.room.history.store import Store, reading
from twlive.room.history.summary import Span, Summary

_UNWRITTEN_NS = 2 * MINUTE_NS
"""A running daemon's file is less than this behind."""
_MAX_LISTED = 5
"""Of more trips or times on the floor, the last are listed."""
_USUAL_SHARE = 0.1
"""A range of breathing rates leaves out this share at either end."""


def look_back(path: Path, since_ns: int, until_ns: int, time_zone: str | None) -> dict[str, object]:
    """For the page. A `time_zone` such as Europe/Berlin that is not known means this machine's."""
    zone = None
    with suppress(KeyError, ValueError, OSError):
        zone = ZoneInfo(time_zone or "")
    with reading(path) as store:
        return describe(summarize(store, since_ns, until_ns), zone)


def summarize(store: Store, since_ns: int, until_ns: int) -> Summary:
    """It ends at the present. A day more is read at either end, for the spans that cross it."""
    minutes = store.read(max(since_ns - DAY_NS, -(2**63)), min(until_ns + DAY_NS, 2**63 - 1))
    if until_ns > (now_ns := time.time_ns()):
        last_ns = max((minute.clock_ns + minute.end_ns for minute in minutes), default=0)
        until_ns = min(until_ns, last_ns if last_ns > now_ns - _UNWRITTEN_NS else now_ns)
    return Summary(minutes, since_ns, max(since_ns, until_ns))


def describe(summary: Summary, zone: tzinfo | None) -> dict[str, object]:
    return {"glance": list(glance(summary, zone)), **summary.describe()}


def glance(summary: Summary, zone: tzinfo | None) -> Iterator[str]:
    """A night in a few plain lines."""
    last_day = local(summary.until_ns, zone).date()

    def at(time_ns: int) -> str:
        moment = local(time_ns, zone)
        days = (last_day - min(moment, local(summary.since_ns, zone)).date()).days
        return moment.strftime("%a %d %b %H:%M" if days > 6 else "%a %H:%M" if days else "%H:%M")

    def listed(times: Sequence[tuple[int, int]]) -> str:
        """Each is a start and a length."""
        each = [f"{at(start_ns)} for {length(long_ns)}" for start_ns, long_ns in times]
        if len(each) == 1:
            return f"once, at {each[0]}."
        which = "at" if len(each) <= _MAX_LISTED else "most lately at"
        in_all = length(sum(long_ns for _, long_ns in times))
        return f"{len(each)} times, {in_all} in all, {which} {', '.join(each[-_MAX_LISTED:])}."

    if on_floor := _times_on_floor(summary):
        yield f"Someone was on the floor {listed(on_floor)}"
    for name, spans in summary.spans.items():
        stays = [index for index, span in enumerate(spans) if span.occupancy == "occupied"]
        if not stays:
            yield f"{title(name)}: nobody was seen."
            continue
        first, last = spans[stays[0]], spans[stays[-1]]
        began = at(first.began_ns) if first.began_ns else f"{at(first.start_ns)} or before"
        line = f"{title(name)}: first occupied at {began}, and "
        line += f"last at {at(last.ended_ns)}." if last.ended_ns else f"still at {at(last.end_ns)}."
        gaps = [spans[before + 1 : after] for before, after in pairwise(stays)]
        trips = [(gap[0].start_ns, ns) for gap in gaps if (ns := total_ns(gap, "clear"))]
        yield f"{line} Away {listed(trips)}" if trips else line
    if summary.breathing:
        yield f"Usually {breathing([rate.breaths_per_minute for rate in summary.breathing])}."
    if unknown_ns := total_ns(summary.spans[None], "unknown"):
        yield f"Not watched for {length(unknown_ns)}."


def _times_on_floor(summary: Summary) -> list[tuple[int, int]]:
    """The start and length of each. As with events, a posture in doubt does not end one."""
    stances = sorted(summary.postures, key=lambda stance: stance.person)
    runs = (list(run) for _, run in groupby(stances, lambda each: (each.person, each.posture)))
    down = (run for run in runs if run[0].posture == "on_floor")
    return sorted((run[0].start_ns, run[-1].end_ns - run[0].start_ns) for run in down)


def title(zone: str | None) -> str:
    return "The room" if zone is None else f"Zone {zone!r}"


def total_ns(spans: Sequence[Span], occupancy: str) -> int:
    return sum(span.end_ns - span.start_ns for span in spans if span.occupancy == occupancy)


def breathing(rates: Sequence[float]) -> str:
    rates, cut = sorted(rates), int(_USUAL_SHARE * len(rates))
    low, high = round(rates[cut]), round(rates[-1 - cut])
    return f"{median(rates):.0f} breaths a minute" + f" (mostly {low} to {high})" * (low < high)


def local(time_ns: int, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(time_ns // 10**9, zone).astimezone(zone)


def length(length_ns: int) -> str:
    if (length_s := round(length_ns / 1e9)) < 120:
        return f"{length_s} s"
    hours, minutes = divmod(round(length_s / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
