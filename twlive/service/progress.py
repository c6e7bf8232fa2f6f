"""How far `twlive calibrate` has got, as the daemon shows it in its status.

The command does the measuring, so the daemon knows only what it reports. A command that has not
reported again well after its phase should have ended is taken to have been killed.
"""

from typing import Literal, TypeAlias

from pydantic import BaseModel, Field

CalibrationKind: TypeAlias = Literal["background", "reflector", "walk"]
Phase: TypeAlias = Literal["countdown", "measuring", "done", "refused"]

OVERDUE_S = 30.0
"""Long enough for a slow sensor to give the frames that a measurement needs."""
LONGEST_PHASE_S = 600.0
"""Of one whose length is not known, such as the wait for a key."""
ABANDONED = "`twlive calibrate` was stopped before it had finished, so nothing was changed."


class Report(BaseModel, frozen=True, defer_build=True, allow_inf_nan=False):
    kind: CalibrationKind
    phase: Phase
    remaining_s: float | None = Field(default=None, ge=0)
    """Of this phase, where that is known."""
    message: str | None = None
    """What to do now, or the outcome, or the reason for a refusal."""
    age_s: float = 0.0
    """Since it was reported."""

    @property
    def is_over(self) -> bool:
        return self.phase in ("done", "refused")

    def later(self, seconds: float) -> "Report":
        """As it stands after `seconds` with no further report."""
        due_s = (LONGEST_PHASE_S if self.remaining_s is None else self.remaining_s) + OVERDUE_S
        if seconds > due_s and not self.is_over:
            return Report(kind=self.kind, phase="refused", message=ABANDONED).later(seconds - due_s)
        remaining_s = self.remaining_s and round(max(self.remaining_s - seconds, 0.0), 2)
        clocks = {"remaining_s": remaining_s, "age_s": round(self.age_s + seconds, 2)}
        return self.model_copy(update=clocks)
