"""Deadlines that only a broken program misses, however loaded the machine is."""

import time
from collections.abc import Callable
from pathlib import Path

PATIENCE_S = 120.0


def wait_until(condition: Callable[[], object], what: str) -> None:
    end_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < end_s, f"gave up waiting for {what}"
        time.sleep(0.02)


def state_of(pid: int) -> str:
    """The kernel's letter for it: R runs, S sleeps, T is stopped, and Z has ended."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def is_running(pid: int) -> bool:
    """An orphan that nobody has reaped yet holds nothing, and does not count."""
    try:
        return state_of(pid) != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
