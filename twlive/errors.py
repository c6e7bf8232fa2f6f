"""Failures that a user can fix."""

from pathlib import Path


class UserError(Exception):
    """Its message names the cause and the fix. The commands print it without a traceback."""


class BadFrameError(UserError):
    """One frame is unusable. A stream drops it, leaving a gap in `seq`, and goes on."""


class UntimedError(UserError):
    """What was asked needs the frames' times."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} does not tell when its frames were taken. "
            "Run `twlive import FILE --rate HZ` first."
        )
