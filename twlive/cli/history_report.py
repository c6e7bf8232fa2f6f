"""A history's summary as a short report, or as CSV."""

import csv
import sys
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, tzinfo
from statistics import median

from twlive.files.export.tables import as_text
from twlive.room.history.summary import Span, Summary

_MAX_LINES = 20
"""For each zone. Of more spans, the longest are told."""
_USUAL_SHARE = 0.1
"""A span's range of breathing rates leaves out this share at either end."""


def print_report(summary: Summary, origin: str, zone: tzinfo | None) -> None:
    ends = [_local(time_ns, zone) for time_ns in (summary.since_ns, summary.until_ns)]
    print(f"{origin}, from {ends[0]:%a %Y-%m-%d %H:%M %Z} to {ends[1]:%a %Y-%m-%d %H:%M %Z}")
    day = "%a %d %b " if ends[0].date() != ends[1].date() else ""
    form = f"{day}%H:%M:%S" + " %Z" * (ends[0].utcoffset() != ends[1].utcoffset())
    for name, spans in summary.spans.items():
        totals = [
            f"{state} {_length(total_ns)}"
            for state in ("occupied", "clear", "unknown")
            if (total_ns := sum(_length_ns(span) for span in spans if span.occupancy == state))
        ]
        print(f"\n{'The room' if name is None else f'Zone {name!r}'}: {', '.join(totals)}")
        states = ("occupied", "unknown") if name is None else ("occupied",)
        notable = [span for span in spans if span.occupancy in states]
        told = sorted(notable, key=_length_ns, reverse=True)[:_MAX_LINES]
        for span in sorted(told, key=lambda span: span.start_ns):
            start, end = _local(span.start_ns, zone), _local(span.end_ns, zone)
            print(f"  {start:{form}} to {end:{form}}  {', '.join(_facts(span, summary))}")
        if untold := len(notable) - len(told):
            print(f"  and {untold} shorter, which --csv and --json give")


def print_csv(summary: Summary, zone: tzinfo | None) -> None:
    sys.stdout.reconfigure(encoding="utf-8-sig")  # type: ignore[union-attr]  # the mark is for Excel
    print("zone,occupancy,start,end,start_ns,end_ns,seconds,people,breaths_per_minute")
    table = csv.writer(sys.stdout, lineterminator="\n")
    for name, spans in summary.spans.items():
        for span in spans:
            ends_ns, rates = (span.start_ns, span.end_ns), _rates(span, summary)
            ends = (_local(time_ns, zone).isoformat(" ", "seconds") for time_ns in ends_ns)
            figures = (
                f"{_length_ns(span) / 1e9:.1f}",
                span.people,
                f"{median(rates):.1f}" if rates else "",
            )
            names = as_text(() if name is None else (name,))
            table.writerow([names, span.occupancy, *ends, *ends_ns, *figures])


def _facts(span: Span, summary: Summary) -> Iterator[str]:
    yield f"{span.occupancy} {_length(_length_ns(span))}"
    if span.people > 1:
        yield f"up to {span.people} people"
    if rates := sorted(_rates(span, summary)):
        cut = int(_USUAL_SHARE * len(rates))
        low, high = round(rates[cut]), round(rates[-1 - cut])
        yield f"{median(rates):.0f} breaths a minute" + f" (mostly {low} to {high})" * (low < high)


def _rates(span: Span, summary: Summary) -> list[float]:
    first, end = (bisect_left(summary.breathing, (ns,)) for ns in (span.start_ns, span.end_ns))
    rates = summary.breathing[first:end]
    return [rate.breaths_per_minute for rate in rates if span.zone in (None, *rate.zones)]


def _local(time_ns: int, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(time_ns // 10**9, zone).astimezone(zone)


def _length_ns(span: Span) -> int:
    return span.end_ns - span.start_ns


def _length(length_ns: int) -> str:
    if (length_s := round(length_ns / 1e9)) < 120:
        return f"{length_s} s"
    hours, minutes = divmod(round(length_s / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
