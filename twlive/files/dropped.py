"""Telling the user what of a file is left out, once each, and without flooding the log."""

import logging
from pathlib import Path

from twlive.errors import UserError
from twlive.files.base import Part

log = logging.getLogger(__name__)

_LOGGED_SINGLY = 10


class NoGoodFrameError(UserError):
    pass


class Dropped:
    """One for each take, since a take may be read many times over."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: set[str] = set()
        self._summed_up = _LOGGED_SINGLY

    def say(self, line: str) -> None:
        if line not in self._lines and len(self._lines) < _LOGGED_SINGLY:
            log.warning("%s: %s", self._path, line)
        self._lines.add(line)

    def finish(self, good: int, part: Part) -> None:
        """Sum up a pass over `part`, which must have given a good frame."""
        if len(self._lines) > self._summed_up:
            self._summed_up = len(self._lines)
            log.warning("%s: %d bad frames or places were left out", self._path, self._summed_up)
        if not good:
            raise NoGoodFrameError(
                f"{self._path} has no good frame {part}. `twlive info` tells how long the file is."
            )
