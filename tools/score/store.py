"""The stored figures, and the tables that the evaluation pages take from them."""

import csv
import re
from collections import defaultdict
from pathlib import Path
from typing import cast

from tools.score.figures import Better, Figure

STORED = Path(__file__).with_name("stored")
PAGES = Path(__file__).parents[2] / "docs" / "evaluation"
_TABLE = re.compile(r"<!-- score: (\S+) -->\n(?:\|.*\n)*")
"""A page asks for a trial's table with a comment, on the line above it."""

Table = dict[tuple[str, str], Figure]
"""By row and column."""


def _folder(is_quick: bool) -> Path:
    """The quick form has figures of its own. Two takes tell little of how forty would score."""
    return STORED / "quick" if is_quick else STORED


def load(is_quick: bool = False) -> defaultdict[str, Table]:
    """By the trial's name, such as `chain.walkers`."""
    tables: defaultdict[str, Table] = defaultdict(dict)
    for file in sorted(_folder(is_quick).glob("*.csv")):
        _, *lines = csv.reader(file.read_text().splitlines())
        for trial, row, column, value, interval, unit, better, takes in lines:
            figure = Figure(float(value), float(interval), unit, cast(Better, better), int(takes))
            tables[f"{file.stem}.{trial}"][row, column] = figure
    return tables


def save(name: str, table: Table, is_quick: bool = False) -> None:
    """Replace one trial's figures in its module's file and, unless quick, on the pages."""
    tables, module = load(is_quick) | {name: table}, name.split(".")[0]
    with (_folder(is_quick) / f"{module}.csv").open("w") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("trial", "row", "column", *Figure._fields))
        for own in (each for each in tables if each.startswith(f"{module}.")):
            for cell, figure in tables[own].items():
                writer.writerow((own.split(".")[1], *cell, *figure))
    if not is_quick:
        for page in PAGES.glob("*.md"):
            page.write_text(with_tables(page.read_text(), tables))


def with_tables(page: str, tables: dict[str, Table]) -> str:
    def replaced(asked: re.Match[str]) -> str:
        return f"<!-- score: {asked[1]} -->\n{markdown(tables.get(asked[1], {}))}"

    return _TABLE.sub(replaced, page)


def markdown(table: Table) -> str:
    """A unit is named once, in its column's heading, if the whole column has it."""
    rows, columns = (list(dict.fromkeys(cell[axis] for cell in table)) for axis in (0, 1))
    lines = [[""], ["---"], *([row] for row in rows)]
    for column in columns:
        figures = {row: table[row, column] for row in rows if (row, column) in table}
        unit, *others = {figure.unit for figure in figures.values()}
        unit = "" if others else unit
        cells = [str(figures.get(row, "")).removesuffix(unit).strip() for row in rows]
        heading = f"{column}, {unit}" if unit else column
        for line, cell in zip(lines, (heading, "---", *cells), strict=True):
            line.append(cell.replace(" ±", "±"))
    return "".join(f"|{'|'.join(line)}|\n" for line in lines)
