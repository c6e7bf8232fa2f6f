"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Grade: TypeAlias = Literal["ok", "note", "warn", "fail"]
"""A note is only information. A warning may lose or spoil frames, and a failure already has."""

REPORT = "Please report it, with the file that `twlive doctor --save FILE.npz` writes."
REFLECTOR = "Run `twlive calibrate --reflector`."


@dataclass(frozen=True)
class Finding:
    verdict: Grade
    name: str
    detail: str
    mend: str = ""
    """How to fix it. `--json` has this name."""


def judge(good: bool, name: str, detail: str, fix: str, otherwise: Grade = "warn") -> Finding:
    return Finding("ok", name, detail) if good else Finding(otherwise, name, detail, fix)
