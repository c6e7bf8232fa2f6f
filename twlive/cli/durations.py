"""Spans of time on the command line."""

import re

import typer

_UNITS_S = {"d": 86_400.0, "h": 3600.0, "min": 60.0, "ms": 0.001, "m": 60.0, "s": 1.0}
_TERM = re.compile(rf"(\d+(?:\.\d*)?|\.\d+) *({'|'.join(_UNITS_S)}) *")
_LONGEST_S = 1e9


def seconds(text: str | float) -> float:
    """The `parser` of every option that takes seconds: 90, 90s, 1.5m, 1h30m or 2d."""
    span = str(text).strip().lower()
    try:
        if span and not _TERM.sub("", span):
            span_s = sum(float(count) * _UNITS_S[unit] for count, unit in _TERM.findall(span))
        else:
            span_s = float(span)
        if 0 <= span_s <= _LONGEST_S:
            return span_s
    except ValueError:
        pass
    raise typer.BadParameter("give 0 or more seconds, as in 90, or a span such as 5m or 1h30m.")
