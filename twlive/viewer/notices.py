"""What the viewer says about whether its picture can be trusted."""

import re
from typing import Literal, NamedTuple, TypeAlias

Level: TypeAlias = Literal["live", "replay", "starting", "missing", "stale", "ended", "working"]
"""Only a picture that is `live` or `replay` is the one that was asked for. Others are dimmed."""

COMPILING = "The first run is spent compiling."

_PLAIN_WORD = re.compile(r"(?!twlive)[a-z'-]+[,:;.]?(\s|$)")
"""As opposed to a path, an address, a setting or a command, whose case is part of it."""


class Condition(NamedTuple):
    """Whether the picture can be trusted and, if there is a doubt, why."""

    level: Level
    reason: str = ""

    @property
    def is_current(self) -> bool:
        return self.level in ("live", "replay")


def sentence(words: str) -> str:
    """The daemon words its messages to follow "error: ". On their own they need both ends."""
    words = words.strip()
    if _PLAIN_WORD.match(words):
        words = words[0].upper() + words[1:]
    return words if not words or words.endswith((".", "!", "?", "…")) else f"{words}."
