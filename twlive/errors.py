"""Failures that a user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """Its message names the cause and the fix. The commands print it without a traceback."""


class BadFrameError(UserError):
    """One frame is unusable. A stream drops it, leaving a gap in `seq`, and goes on."""


class UntimedError(UserError):
    """What was asked needs the frames' times."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} has no timestamps in seconds. Run `twlive import FILE --rate HZ` first."
        )


@contextmanager
def trying_to(deed: str, fix: str) -> Iterator[None]:
    """The system's refusal in the block becomes "cannot DEED: its cause. FIX"."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot {deed}: {error.strerror or error}. {fix}") from error


@contextmanager
def about(subject: object, kind: type[UserError] = UserError) -> Iterator[None]:
    """A `UserError` in the block becomes a `kind` that names `subject`, such as a file."""
    try:
        yield
    except UserError as error:
        raise kind(f"{subject}: {error}") from error
