"""Showing on stderr how far a long job has come."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_LOG_PERIOD_S = 2.0


def with_progress(items: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    """Pass `items` on, with a bar on a terminal, or a log line every few seconds elsewhere."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        yield from track(items, escape(label), total, console=Console(stderr=True), transient=True)
        return
    logged_s = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - logged_s >= _LOG_PERIOD_S:
            logged_s = time.monotonic()
            log.info("%s: %d%s", label, done, f" of {total}" if total else "")
