"""`record` and `[recording]`: where takes go, and their limits."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    Field,
    StrictFloat,
    ValidationInfo,
)

from twlive.config.table import Table, beside_the_file


def _keeping_the_slash(name: str | Path, info: ValidationInfo) -> str:
    """A name that ends in a slash is a folder, and `Path` would drop the slash."""
    return str(beside_the_file(Path(name), info)) + "/" * str(name).endswith("/")


RecordTo = Annotated[str | Path, AfterValidator(_keeping_the_slash)]


class RecordingConfig(Table):
    rotate_mb: StrictFloat | None = Field(default=None, gt=0, le=1e9)
    rotate_s: StrictFloat | None = Field(default=None, gt=0, le=1e9)
    min_free_mb: StrictFloat | None = Field(default=None, ge=0, le=1e9)
