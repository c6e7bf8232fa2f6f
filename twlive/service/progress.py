"""How far `twlive calibrate` has got, as the daemon shows it in its status.

The command does the measuring, so the daemon knows only what it is told. The command repeats its
report every second, and one that falls silent is taken to have been killed.
"""

import time
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, Field

Kind: TypeAlias = Literal["background", "reflector", "walk"]
Phase: TypeAlias = Literal["countdown", "measuring", "done", "refused"]

REPEAT_S = 1.0
SILENCE_S = 10.0
"""Long enough for a busy Pi to miss several repeats."""
ABANDONED = "`twlive calibrate` was stopped before it had finished, so nothing was changed."


class Report(BaseModel, frozen=True, defer_build=True, allow_inf_nan=False):
    kind: Kind
    phase: Phase
    remaining_s: float | None = Field(default=None, ge=0)
    """Of this phase, where that is known."""
    message: str | None = None
    """What to do now, or the outcome, or the reason for a refusal."""
    age_s: float = 0.0
    """Since this phase and message were first reported."""

    @property
    def is_over(self) -> bool:
        return self.phase in ("done", "refused")

    def later(self, seconds: float) -> Self:
        remaining_s = self.remaining_s and round(max(self.remaining_s - seconds, 0.0), 2)
        clocks = {"remaining_s": remaining_s, "age_s": round(self.age_s + seconds, 2)}
        return self.model_copy(update=clocks)


@dataclass(frozen=True)
class Progress:
    """The newest report, and when it came on the monotonic clock."""

    report: Report
    heard_s: float = field(default_factory=time.monotonic)

    def is_repeated_by(self, report: Report) -> bool:
        old, new = ((each.kind, each.phase, each.message) for each in (self.report, report))
        return old == new and not report.is_over

    def after(self, report: Report) -> "Progress":
        age_s = self.at(time.monotonic()).age_s if self.is_repeated_by(report) else 0.0
        return Progress(report.model_copy(update={"age_s": age_s}))

    def at(self, now_s: float) -> Report:
        silent_s = now_s - self.heard_s
        if self.report.is_over or silent_s <= SILENCE_S:
            return self.report.later(silent_s)
        abandoned = Report(kind=self.report.kind, phase="refused", message=ABANDONED)
        return abandoned.later(silent_s - SILENCE_S)
