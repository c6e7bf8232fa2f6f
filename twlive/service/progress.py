"""How far `twlive calibrate` has got, as the daemon shows it in its status.

The command does the measuring, so the daemon knows only what it is told. The command repeats its
report every second, and one that falls silent is taken to have been killed.
"""

import time
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

Kind: TypeAlias = Literal["background", "reflector", "walk"]
Phase: TypeAlias = Literal["countdown", "measuring", "done", "refused"]

REPEAT_S = 1.0
SILENCE_S = 10.0
"""Long enough for a busy Pi to miss several repeats."""
ABANDONED = "`twlive calibrate` was stopped before it had finished, so nothing was changed."


class Report(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    kind: Kind
    phase: Phase
    remaining_s: float | None = Field(default=None, ge=0)
    """Of this phase, where that is known."""
    message: str | None = None
    """What to do now, or the outcome, or the reason for a refusal."""

    @property
    def step(self) -> tuple[Kind, Phase, str | None]:
        """What stays the same when a report is repeated."""
        return self.kind, self.phase, self.message


@dataclass(frozen=True)
class Progress:
    """The newest report. The times are on the monotonic clock."""

    report: Report
    heard_s: float = field(default_factory=time.monotonic)
    began_s: float = field(default_factory=time.monotonic)

    def after(self, report: Report) -> "Progress":
        if report.step == self.report.step and report.phase in ("countdown", "measuring"):
            return Progress(report, began_s=self.began_s)
        return Progress(report)

    def describe(self, now_s: float) -> dict[str, object]:
        """The status's `calibration` entry."""
        report, began_s, silent_s = self.report, self.began_s, now_s - self.heard_s
        if report.phase in ("countdown", "measuring") and silent_s > SILENCE_S:
            report = Report(kind=report.kind, phase="refused", message=ABANDONED)
            began_s = self.heard_s + SILENCE_S
        entry = report.model_dump() | {"age_s": round(now_s - began_s, 1)}
        if report.remaining_s is not None:
            entry["remaining_s"] = round(max(report.remaining_s - silent_s, 0.0), 1)
        return entry
