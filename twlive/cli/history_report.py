"""A history's summary as a short report, or as CSV."""

import csv
import sys
from bisect import bisect_left
from collections.abc import Iterator
from datetime import tzinfo
from statistics import median

from twlive.files.export.tables import as_text
from twlive.room.history.report import breathing, glance, length, local, title, total_ns
from twlive.room.history.summary import Span, Summary

_MAX_LINES = 20
"""Of more spans in a zone, the longest are listed. Of more events, the last are."""


def print_report(summary: Summary, origin: str, zone: tzinfo | None) -> None:
    ends = [local(time_ns, zone) for time_ns in (summary.since_ns, summary.until_ns)]
    print(f"{origin}, from {ends[0]:%a %Y-%m-%d %H:%M %Z} to {ends[1]:%a %Y-%m-%d %H:%M %Z}")
    print("", *glance(summary, zone), sep="\n")
    day = "%a %d %b " if ends[0].date() != ends[1].date() else ""
    form = f"{day}%H:%M:%S" + " %Z" * (ends[0].utcoffset() != ends[1].utcoffset())
    for name, spans in summary.spans.items():
        totals = [
            f"{state} {length(state_ns)}"
            for state in ("occupied", "clear", "unknown")
            if (state_ns := total_ns(spans, state))
        ]
        print(f"\n{title(name)}: {', '.join(totals)}")
        states = ("occupied", "unknown") if name is None else ("occupied",)
        notable = [span for span in spans if span.occupancy in states]
        listed = sorted(notable, key=_length_ns, reverse=True)[:_MAX_LINES]
        for span in sorted(listed, key=lambda span: span.start_ns):
            start, end = local(span.start_ns, zone), local(span.end_ns, zone)
            print(f"  {start:{form}} to {end:{form}}  {', '.join(_facts(span, summary))}")
        if left_out := len(notable) - len(listed):
            print(f"  and {left_out} shorter, which --csv and --json give")
    if events := summary.events[-_MAX_LINES:]:
        print(f"\nEvents: the last {len(events)} of {len(summary.events)}")
    for event in events:
        what = f"{title(event.zone)}: {event.kind.replace('_', ' ')}"
        print(f"  {local(event.time_ns, zone):{form}}  {what}  {event.clip or ''}".rstrip())


def print_csv(summary: Summary, zone: tzinfo | None) -> None:
    sys.stdout.reconfigure(encoding="utf-8-sig")  # type: ignore[union-attr]  # the mark is for Excel
    print("zone,occupancy,start,end,start_ns,end_ns,seconds,people,breaths_per_minute")
    table = csv.writer(sys.stdout, lineterminator="\n")
    for name, spans in summary.spans.items():
        for span in spans:
            ends_ns, rates = (span.start_ns, span.end_ns), _rates(span, summary)
            ends = (local(time_ns, zone).isoformat(" ", "seconds") for time_ns in ends_ns)
            figures = (
                f"{_length_ns(span) / 1e9:.1f}",
                span.people,
                f"{median(rates):.1f}" if rates else "",
            )
            names = as_text(() if name is None else (name,))
            table.writerow([names, span.occupancy, *ends, *ends_ns, *figures])


def _facts(span: Span, summary: Summary) -> Iterator[str]:
    yield f"{span.occupancy} {length(_length_ns(span))}"
    if span.began_ns and span.began_ns < span.start_ns:
        yield f"after {length(span.start_ns - span.began_ns)} before that"
    if span.people > 1:
        yield f"up to {span.people} people"
    if rates := _rates(span, summary):
        yield breathing(rates)


def _rates(span: Span, summary: Summary) -> list[float]:
    first, end = (bisect_left(summary.breathing, (ns,)) for ns in (span.start_ns, span.end_ns))
    rates = summary.breathing[first:end]
    return [rate.breaths_per_minute for rate in rates if span.zone in (None, *rate.zones)]


def _length_ns(span: Span) -> int:
    return span.end_ns - span.start_ns
