"""`record` and `[recording]`: where takes go, and their limits."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictFloat, ValidationInfo

from twlive.config.table import Table, beside_the_file, expanded
from twlive.result import EventKind


def _placed(name: str | Path, info: ValidationInfo) -> str | None:
    """A service may not write beside its config, so there a relative name starts at `state_dir`."""
    if not str(name).strip():
        return None
    path, folder = beside_the_file(Path(name), info), Path(info.context or "").absolute()
    if info.context and (folder.is_relative_to("/etc") or not os.access(folder, os.W_OK)):
        path = info.data.get("state_dir", folder) / expanded(name)
    return str(path) + "/" * str(name).endswith("/")  # it marks a folder, and `Path` drops it


def names_a_folder(name: str | Path) -> bool:
    """One that is still missing ends in a slash, which `Path` would drop."""
    return Path(name).is_dir() or str(name).endswith("/")


RecordTo = Annotated[str | Path, AfterValidator(_placed)]
"""In a table, it must come after `state_dir`."""


class RecordingConfig(Table):
    rotate_mb: StrictFloat | None = Field(default=None, gt=0, le=1e9)
    rotate_s: StrictFloat | None = Field(default=None, gt=0, le=1e9)
    keep_gb: StrictFloat | None = Field(default=None, gt=0, le=1e6)
    min_free_mb: StrictFloat = Field(default=200.0, ge=0, le=1e9)
    on: tuple[EventKind, ...] = ()
    """With any, only clips round these events are kept."""
    before_s: StrictFloat = Field(default=10.0, ge=0, le=120)
    after_s: StrictFloat = Field(default=20.0, ge=0, le=3600)

    def for_flag(self, record: str) -> Self:
        """The limits under `--record`. A file that is named there is kept whole."""
        whole = self.model_copy(update={"keep_gb": None, "on": ()})
        return self if names_a_folder(record) else whole
