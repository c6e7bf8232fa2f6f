"""The kinds of file that twlive writes, each known by its content and never by its name."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

_HEAD_BYTES = 4096


class Kind(NamedTuple):
    name: str
    """With its article, for a message: "a model"."""
    describes: Callable[[Path], bool]
    """Whether an existing file is an earlier output of this kind, and so may be replaced."""

    @classmethod
    def starting(cls, name: str, pattern: bytes) -> Self:
        """The kind whose first 4 kB match `pattern`, in which a dot is any byte."""

        def describes(path: Path) -> bool:
            with path.open("rb") as file:
                return re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None

        return cls(name, describes)


MODEL = Kind.starting("a twlive model", rb'.{8}\{"__metadata__": ?\{"twlive":')
CALIBRATION = Kind.starting("a twlive calibration", rb'\s*\{\s*"format":\s*"twlive-calibration"')

NEW = Kind("a new file", lambda _: False)
"""What cannot be made again, such as a recording, a capture or a key, replaces nothing."""

OWN = Kind("twlive's own", lambda _: True)
"""In twlive's state or cache folder, under a name that no user chose. A damaged one goes too."""
