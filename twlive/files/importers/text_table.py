"""Amplitudes as text: a wide table, a long one, or bare numbers.

A wide table has a column for each pair. A long one has the columns `tx` and `rx`.
"""

import csv
import json
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import TypeAlias

import numpy as np

from twlive.errors import BadFrameError, UserError
from twlive.files.importers.layout import (
    MIN_SAMPLES,
    Supplied,
    Trigger,
    Triggers,
    antenna_ids,
    from_array,
    from_rows,
)
from twlive.sensor.antennas import Pair
from twlive.sensor.description import check_pairs
from twlive.support.arrays import Reals

_MAX_LINE = 2**24
"""Characters. A whole PROF_SENSOR trigger on one line takes half of this."""
_MAX_LINES = 2**23
_MAX_NUMBERS = 2**26
_MAX_TITLE_LINES = 100
_DELIMITERS = ";\t| ,"
"""The comma is the last resort, since it may be a decimal mark. A space stands for any blanks."""
_SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9, "ps": 1e-12}
_PAIR = re.compile(r"tx[\s=_:]*(\d{1,4})[\s,_-]*rx[\s=_:]*(\d{1,4})")
_TIME = re.compile(rf"time(?:[\s_]*[(\[]?(?:({'|'.join(_SECONDS)})|seconds|sec|s)[)\]]?)?")
_LONG_COLUMNS = {
    "tx": re.compile(r"tx[\s_]*(antenna|id)?"),
    "rx": re.compile(r"rx[\s_]*(antenna|id)?"),
    "frame": re.compile(r"(frame|trigger)[\s_]*(id|index|number)?"),
    "amplitude": re.compile(r"(amplitude|signal|value)s?"),
}
_THOUSANDS = re.compile(r"(?<![^\t])([-+−]?[1-9]\d{0,2}[.,]\d{3})(?![^\t])")

_Lines: TypeAlias = Iterable[tuple[int, str]]


@dataclass
class _Header:
    delimiter: str
    line: int = 0
    names: list[str] = field(default_factory=list)
    """Empty for bare numbers."""
    labels: dict[str, int] = field(default_factory=dict)
    """The columns of `time`, and in a long table of `tx`, `rx` and `frame`."""
    amplitudes: list[int] = field(default_factory=list)
    """Their columns. Others, such as a row number, are ignored."""
    pairs: tuple[Pair, ...] = ()
    """Of a wide table's amplitudes."""
    unit_s: float = 1.0

    @property
    def columns(self) -> list[int]:
        return [*self.labels.values(), *self.amplitudes]


def read_text_table(path: Path, given: Supplied) -> Triggers:
    """A `UserError` says what is wrong and on which line, but does not name the file."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    with path.open(encoding=encoding, errors="replace") as file:
        lines = enumerate(iter(lambda: file.readline(_MAX_LINE), ""), start=1)
        head = list(islice(lines, _MAX_TITLE_LINES))
        header = _find_header(head) or _Header(_find_delimiter(head))
        values = _read_rows(chain(head[header.line :], lines), header)
    if not header.names:
        return from_array(values, given)
    labels = dict(zip(header.labels, values.T, strict=False))
    amplitudes = values[:, len(labels) :]
    given = replace(given, pairs=header.pairs, times=labels.get("time"), unit_s=header.unit_s)
    if header.pairs:
        return Triggers.of(from_rows(amplitudes.T, given))
    return Triggers.of(list(_from_long(labels, amplitudes, given)))


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # a cell too long to be a number
        return [line]


def _find_header(head: _Lines) -> _Header | None:
    """The line that names the most columns, since a title may name a pair too."""
    headers = [
        _parse_header(number, line, delimiter)
        for number, line in head
        if "tx" in line.lower()
        for delimiter in _DELIMITERS
    ]
    header = max(headers, key=lambda header: len(header.columns), default=None)
    if header is None or not (header.pairs or {"tx", "rx"} <= header.labels.keys()):
        return None
    if not header.amplitudes:
        raise UserError("it has the columns `tx` and `rx`, but no `amplitude`. Rename that column.")
    if header.pairs:
        check_pairs(header.pairs)
        for column, name in enumerate(header.names, start=1):
            if name.startswith("tx") and not _PAIR.fullmatch(name):
                raise UserError(f"column {column} is headed {name[:40]!r}. Write `tx=1 rx=2`.")
    return header


def _parse_header(number: int, line: str, delimiter: str) -> _Header:
    line = _PAIR.sub(r"tx\1rx\2", line.lower().lstrip("# "))
    if delimiter == " ":
        line = re.sub(r" +(?=[(\[])", "", line)  # a unit belongs to the name before it
    header = _Header(delimiter, number, [cell.strip() for cell in _cells(line, delimiter)])
    long: dict[str, int] = {}
    for column, name in enumerate(header.names):
        if pair := _PAIR.fullmatch(name):
            header.amplitudes.append(column)
            header.pairs += ((int(pair[1]), int(pair[2])),)
        elif (time := _TIME.fullmatch(name)) and not header.labels:
            header.labels["time"], header.unit_s = column, _SECONDS.get(time[1], 1.0)
        else:
            long |= {label: column for label, form in _LONG_COLUMNS.items() if form.fullmatch(name)}
    if not header.pairs and {"tx", "rx"} <= long.keys():
        header.amplitudes = [long.pop("amplitude")] if "amplitude" in long else []
        header.labels |= long
        rest = range(max(header.labels.values()) + 1, len(header.names))
        if len(rest) >= MIN_SAMPLES:  # each row is a pair's whole record
            header.labels.pop("time", None)
            header.amplitudes = list(rest)
    return header


def _find_delimiter(head: _Lines) -> str:
    """The one that makes numbers of the most whole lines, or failing any, of the most cells."""

    def numeric(delimiter: str) -> tuple[int, int]:
        # The start of a line tells enough, but its last cell may then be cut.
        starts = (_cells(line[:500], delimiter)[: -1 if line[500:] else None] for _, line in head)
        lines = [[_is_number(cell) for cell in cells if cell.strip()] for cells in starts]
        whole = sum(any(line) and all(line) for line in lines)
        return whole, 0 if whole else sum(map(sum, lines))

    return max(_DELIMITERS, key=numeric)


def _rows(lines: _Lines, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The cells that count. A row whose first is no number, such as units or totals, has none."""
    columns, width = header.columns, len(header.names)
    first, last = (columns[0], max(columns)) if columns else (0, 0)
    spoilt = None
    for number, line in lines:
        if number > _MAX_LINES or len(line) == _MAX_LINE:
            raise UserError(
                f"line {number} is past the limits of {_MAX_LINES:,} lines and {_MAX_LINE:,} "
                "characters a line. Save one trigger a file."
            )
        cells = _cells(line, header.delimiter)
        while cells and not cells[-1].strip():
            cells.pop()
        if len(cells) <= first or not _is_number(cells[first]):
            if header.names and "tx" in line.lower():
                again = _parse_header(number, line, header.delimiter)
                if len(again.columns) > 1 and again.names != header.names:
                    raise UserError(f"line {number} is another header. Save each table alone.")
            if not header.names and _is_signal(cells[1:]):
                spoilt = number, cells
            continue
        if spoilt:  # More numbers follow, so it was no row of totals but a damaged signal.
            yield spoilt
        if not width:
            width, last = len(cells), len(cells) - 1
        if len(cells) <= last and not line.endswith("\n"):
            return  # a file that was cut in its last line loses only that trigger
        if not last < len(cells) <= width:
            raise UserError(
                f"line {number} has {len(cells)} cells, but needs {width}. A cell is empty, "
                "the file is cut, or its commas mark both decimals and cells. Save it again."
            )
        yield number, [cells[column] for column in columns] or cells


def _read_rows(lines: _Lines, header: _Header) -> Reals:
    """(rows, columns)"""
    values, rows = array("d"), 0
    has_points = has_commas = False
    grouped = None
    for number, cells in _rows(lines, header):
        row = "\t".join(map(str.strip, cells))
        has_points, has_commas = has_points or "." in row, has_commas or "," in row
        if not grouped and (match := _THOUSANDS.search(row)):
            grouped = f"line {number} holds {match[1]}"
        try:
            values.extend(map(float, _plain(row).split("\t", len(cells) - 1)))
        except ValueError as error:
            cell = next(filterfalse(_is_number, cells), row).strip()
            raise UserError(
                f"line {number} holds {cell[:40]!r}, which is no number. Fix that cell."
            ) from error
        rows += 1
        if len(values) > _MAX_NUMBERS:
            raise UserError(f"it is past the limit of {_MAX_NUMBERS:,} numbers. Split it up.")
    if not rows:
        raise UserError(
            "it has a header but no samples. Save it again."
            if header.names
            else "it is no recording, capture file or table of numbers. Name one of those."
        )
    if has_points and has_commas and grouped:
        raise UserError(
            f"{grouped}, and other numbers have the other mark, so this may be thousands. "
            "Save all with one decimal mark and no grouping."
        )
    return np.frombuffer(values).reshape(rows, -1)


def _is_signal(cells: list[str]) -> bool:
    """A header's numbers only rise, and a signal's go up and down."""
    numbers = [float(_plain(cell)) for cell in cells if _is_number(cell)]
    return len(numbers) >= MIN_SAMPLES and numbers != sorted(numbers)


def _plain(text: str) -> str:
    return text.replace(",", ".").replace("−", "-")


def _is_number(cell: str) -> bool:
    try:
        float(_plain(cell))
    except ValueError:
        return False
    return True


def _from_long(
    labels: dict[str, Reals], amplitudes: Reals, given: Supplied
) -> Iterator[Trigger | BadFrameError]:
    """Gathers each frame's rows by pair. Within a pair they keep their order."""
    frame = labels.get("frame", np.zeros(len(amplitudes)))
    order = np.argsort(frame, kind="stable")
    starts = np.flatnonzero(frame[order][1:] != frame[order][:-1]) + 1
    if (len(starts) + 1) * MIN_SAMPLES > amplitudes.size:
        raise UserError("its frames have hardly any samples. Give each trigger one frame number.")
    ids = np.column_stack([labels["tx"], labels["rx"]])
    for rows in np.split(order, starts):
        pairs = antenna_ids(
            ids[rows][np.sort(np.unique(ids[rows] @ (1, 1j), return_index=True)[1])]
        )
        by_pair = [rows[(ids[rows] == pair).all(axis=1)] for pair in pairs]
        times = labels["time"][by_pair[0]] if "time" in labels else None
        if len(set(map(len, by_pair))) > 1 or (
            times is not None and (labels["time"][by_pair] != times).any()
        ):
            yield BadFrameError("its pairs do not all have the same times. Rows are missing.")
        else:
            signals = amplitudes[by_pair].reshape(len(pairs), -1)
            yield from from_rows(signals, replace(given, pairs=pairs, times=times))
