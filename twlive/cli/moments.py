"""Spans and points of time on the command line, as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo

import typer

from twlive.errors import UserError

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


_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_AND_TIME = re.compile(
    r"(?P<day>[a-z]+|\d{4}-\d\d-\d\d)? *"
    r"(?:(?P<hour>\d\d?)(?=:| *[ap]m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
    r" *(?P<half>[ap]m)?)?"
)
_LIMIT_NS = 2**63


def moment_ns(text: str, now_ns: int, zone: tzinfo | None, after_ns: int | None = None) -> int:
    """Unix time. A bare time of day is the latest up to now, or the first past `after_ns`.

    A `zone` of None is this machine's.
    """
    with suppress(ValueError, OverflowError, typer.BadParameter):
        if abs(found_ns := _read(text.strip().lower(), now_ns, zone, after_ns)) < _LIMIT_NS:
            return found_ns
    raise UserError(
        f"{text!r} is not a time. Write one like 22:00, 7am, 'yesterday 22:00', monday, "
        "'2027-01-31 22:00', or 8h for eight hours ago."
    )


def _read(text: str, now_ns: int, zone: tzinfo | None, after_ns: int | None) -> int:
    if text == "now":
        return now_ns
    if re.fullmatch(r"\d{18,}", text):  # as in the JSON
        return int(text)
    if re.fullmatch(r"@[\d.]+|\d{10}(\.\d*)?", text):
        return round(float(text.lstrip("@")) * 1e9)
    if text and (parts := _DAY_AND_TIME.fullmatch(text)):
        start = datetime.fromtimestamp((now_ns if after_ns is None else after_ns) / 1e9, zone)
        clock = _time_of_day(parts, zone)
        if parts["day"]:
            today = datetime.fromtimestamp(now_ns / 1e9, zone).date()
            return _ns(datetime.combine(_day(parts["day"], today), clock))
        near_ns = [_ns(datetime.combine(start + timedelta(days), clock)) for days in (-1, 0, 1)]
        if after_ns is None:
            return max(each for each in near_ns if each <= now_ns)
        return min(each for each in near_ns if each > after_ns)
    if re.match(r"\d{4}-", text):
        given = datetime.fromisoformat(text.upper())
        return _ns(given.replace(tzinfo=given.tzinfo or zone))
    span = re.sub(r"(s|m|h|d)(ec(ond)?|in(ute)?|(ou)?r|ay)s?", r"\1", text.removesuffix("ago"))
    if span.strip()[-1:].isdigit():  # is 7 an hour of the day, or seconds ago?
        raise ValueError(text)
    return now_ns - round(seconds(span.removeprefix("-")) * 1e9)


def _time_of_day(parts: re.Match[str], zone: tzinfo | None) -> time:
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    return time(hour, minute, second, tzinfo=zone)


def _day(word: str, today: date) -> date:
    days_ago = {"today": 0, "yesterday": 1}
    for number, name in enumerate(_WEEKDAYS):
        days_ago[name] = days_ago[name[:3]] = (today.weekday() - number) % 7
    return today - timedelta(days_ago[word]) if word in days_ago else date.fromisoformat(word)


def _ns(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
