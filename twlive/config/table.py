"""What every table of the config has in common."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo


def expanded(path: Path | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for a user with no home)


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL")
    return Path(info.context or "") / expanded(path)


FilePath = Annotated[Path, AfterValidator(beside_the_file)]
"""A relative path starts at the config file's folder: a service has no useful working folder."""


AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
