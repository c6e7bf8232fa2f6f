"""Arrays from JSON, or from nested lists that `print` wrote."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from twlive.errors import UserError
from twlive.support.arrays import Reals

MAX_NUMBERS = 2**25
MAX_ITEMS = 2**21
"""Lists, keys and strings, each of which takes ten times the memory of a number."""

_STRING_OR_ROW = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[\[(]([^][(){}"]++)[\])]')
_CELLS = re.compile(rb"(.{1,65536}[^,]*),?", re.DOTALL)
_BRACKETS = bytes.maketrans(b"()", b"[]")


def read_json(path: Path) -> dict[str, Any]:
    """Its keys, or else `signals` for all of it. A `UserError` does not name the file."""
    try:
        printed = _parse(path.read_bytes())
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise UserError(
            f"it is not JSON ({str(error)[:80]!r}). Write it with json.dump."
        ) from error
    content = printed[0] if len(printed) == 1 else printed
    return content if isinstance(content, dict) else {"signals": content}


def as_array(lists: Any) -> Reals:
    try:
        return np.asarray(lists, float)
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError("its lists must hold numbers, and be of equal lengths.") from error


def _parse(text: bytes) -> Any:
    """Each innermost list becomes an array first, since Python's floats are four times larger."""
    rows: list[Reals] = []

    def lift(match: re.Match[bytes]) -> bytes:
        if match.start(1) < 0:
            return match[0]
        pieces = _CELLS.finditer(text, *match.span(1))
        rows.append(np.concatenate([np.array(json.loads(b"[%b]" % p[1]), float) for p in pieces]))
        return b'{"":%d}' % (len(rows) - 1)

    _check(text.count(b",") < MAX_NUMBERS and sum(map(text.count, b'[({"')) < MAX_ITEMS)
    outline = re.sub(
        rb"([]}])\s*([\[{])", rb"\1,\2", _STRING_OR_ROW.sub(lift, text).translate(_BRACKETS)
    )
    _check(outline.count(b",") < MAX_ITEMS)
    return json.loads(
        f"[{outline.decode('utf-8-sig')}]",
        object_hook=lambda found: rows[found[""]] if found.keys() == {""} else found,
    )


def _check(is_within_limits: bool) -> None:
    if not is_within_limits:
        raise UserError(
            f"it is past the limits for JSON of {MAX_NUMBERS:,} numbers and {MAX_ITEMS:,} lists or "
            "strings. Write it with numpy.savez."
        )
