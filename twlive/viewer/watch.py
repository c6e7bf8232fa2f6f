"""What is known of one endpoint. The page and the terminal both show this."""

import math
import statistics
from collections import deque

from twlive.service.progress import Report
from twlive.service.status import Status
from twlive.stream import FrameMessage, ResultMessage, StatusMessage, TracksMessage
from twlive.stream.endpoints import silence_advice
from twlive.stream.messages import MERGED
from twlive.stream.outages import STALE_PERIODS
from twlive.viewer.colours import Scale
from twlive.viewer.control import stored_history
from twlive.viewer.notices import COMPILING, Condition, sentence
from twlive.viewer.snapshot import HISTORY_S, MAX_MOMENTS, History, Json, moment

SILENT_S = 3.0
"""A daemon sends its status each second, so by now it is gone."""
STALE_S = 1.5
"""A picture this old is stale, unless frames are known to come more slowly."""
SLOWEST_PERIOD_S = 20.0
"""Assumed until a second frame tells the pace."""
_PERIODS_KEPT = 5
_SLOW_S = 0.5
"""The daemon counts its frames over each second, which flickers if they are further apart."""
_OUTCOME_SHOWN_S = {"done": 60.0, "refused": 600.0}
"""Whoever calibrates has left the room, and must find the outcome when they come back."""
_INTERRUPTED = "The daemon stopped before the calibration had ended. Run `twlive calibrate` again."


class Watch:
    """Times are `time.monotonic` here, since the sensor's clock may be anywhere.

    `expected` says that the daemon is known to be on its way, so that silence is no fault.
    """

    def __init__(self, endpoint: str, now_s: float, expected: bool = False) -> None:
        self.endpoint = endpoint
        self.latest: ResultMessage | StatusMessage | None = None
        self.has_history = stored_history(endpoint, None) is not None
        self._expected = expected
        self._heard_s = self._reported_s = now_s
        self._report: Report | None = None
        """The latest calibration, which outlasts its stream."""
        self._forget_stream()

    def _forget_stream(self) -> None:
        self.frame: FrameMessage | None = None
        self.people: TracksMessage | None = None
        self.status = Status()
        self.scale = Scale()
        self._has_begun = False
        self._frame_s = -math.inf
        self._periods_s: deque[float] = deque(maxlen=_PERIODS_KEPT)
        self._latency_ms: float | None = None
        self._moments: deque[Json] = deque(maxlen=MAX_MOMENTS)
        self._moment_count = self._first_ns = 0

    def add(self, message: ResultMessage | StatusMessage, now_s: float) -> None:
        if self.latest and self.latest.stream != message.stream:
            self._forget_stream()
        self.latest, self._heard_s = message, now_s
        if isinstance(message, StatusMessage):
            self.status = Status.model_validate(message.fields)
            self.has_history = bool(self.status.history)
            self._latency_ms = self.status.latency_ms or self._latency_ms
            self._follow_calibration(now_s)
            return
        self._add_moment(message)
        if isinstance(message, TracksMessage):
            self.people = message
        if isinstance(message, FrameMessage):
            self.frame = message
            self.scale.follow(message.raw, message.clean, message.mono_ns)
        if message is self.frame or MERGED in message.flags:  # A merged room has no images.
            if self._has_begun:
                self._periods_s.append(now_s - self._frame_s)
            self._has_begun, self._frame_s = True, now_s

    def _add_moment(self, message: ResultMessage) -> None:
        self._first_ns = self._first_ns if self._moments else message.mono_ns
        t_s = (message.mono_ns - self._first_ns) / 1e9
        self._moments.append(moment(t_s, message))
        self._moment_count += 1
        while self._moments[0]["t_s"] < t_s - HISTORY_S:
            self._moments.popleft()

    def history(self) -> History:
        moments = self._moments
        numbers = range(self._moment_count - len(moments), self._moment_count)
        return History(moments, numbers, lambda number: moments[number - numbers.start])

    def _follow_calibration(self, now_s: float) -> None:
        if report := self.status.calibration:
            self._report, self._reported_s = report, now_s
        is_gone = not report or self.status.state == "stopped"
        if is_gone and self._report and not self._report.is_over:
            self._report = Report(kind=self._report.kind, phase="refused", message=_INTERRUPTED)
            self._reported_s = now_s

    @property
    def source(self) -> str | None:
        return self.latest.source if self.latest else None

    def running_stream(self, now_s: float) -> str | None:
        is_over = self.status.state == "stopped" or self._is_silent(now_s)
        return self.latest.stream if self.latest and not is_over else None

    def condition(self, now_s: float) -> Condition:
        if not self.latest:
            return self._unheard(now_s)
        state, cause = self.status.state, sentence(self.status.cause or "")
        age_s = now_s - self._frame_s
        since = (
            f"No frame has come for {age_s:.0f} s." if self._has_begun else "No frame has come yet."
        )
        if state == "stopped":
            what = "replay" if self.source == "replay" else "stream"
            return Condition("ended", f"The {what} has ended.")
        if self._is_silent(now_s):
            return Condition("stale", f"{since} The daemon has stopped or cannot be reached.")
        if state == "starting" and not self._has_begun:
            return Condition("starting", cause or f"The daemon is starting. {COMPILING}")
        if not self._has_begun and state != "no_sensor":
            return Condition("starting", f"{since} {cause}".strip())
        if age_s > self._patience_s(state):
            return Condition("stale", f"{since} {cause}".strip())
        # A calibration has a panel of its own, and a status may be a second behind the frames.
        has_panel = state == "calibrating" and self.status.calibration
        reason = "" if has_panel or state in ("starting", "no_sensor") else cause
        return Condition("replay" if self.source == "replay" else "live", reason)

    def figures(self, now_s: float) -> dict[str, object]:
        """What a daemon said before it fell silent no longer holds."""
        if self._is_silent(now_s) or self.status.state is None:
            return {}
        flowing = self.condition(now_s).is_current
        period_s = statistics.median(self._periods_s or [0]) if flowing else 0
        return {
            "state": self.status.state,
            "rate_hz": 1 / period_s if period_s > _SLOW_S else self.status.rate_hz,
            "latency_ms": self._latency_ms if flowing else None,
            "drops": self.status.drops,
            "unrecorded": self.status.unrecorded,
            "recording": self.status.recording,
        }

    def faults(self, now_s: float) -> list[str]:
        return [] if self._is_silent(now_s) else list(map(sentence, self.status.faults or []))

    def calibration(self, now_s: float) -> Report | None:
        """The one that is going on or has just ended, with its clocks brought up to `now_s`."""
        if not (report := self._report) or (self._is_silent(now_s) and not report.is_over):
            return None
        late_s = now_s - self._reported_s
        if report.age_s + late_s > _OUTCOME_SHOWN_S.get(report.phase, math.inf):
            return None
        return report.later(late_s).model_copy(update={"message": sentence(report.message or "")})

    def _unheard(self, now_s: float) -> Condition:
        if self._expected:
            return Condition("starting", f"The demo is starting. {COMPILING}")
        if now_s - self._heard_s <= SILENT_S:
            return Condition("starting", f"Listening for a daemon at `{self.endpoint}`.")
        advice = silence_advice(self.endpoint)
        return Condition("missing", f"Nothing has come from `{self.endpoint}`. {advice}")

    def _is_silent(self, now_s: float) -> bool:
        if self.status.state == "starting" and not self._has_begun:
            # Compiling can hold up a small computer's status for seconds.
            return now_s - self._heard_s > SLOWEST_PERIOD_S
        return now_s - self._heard_s > SILENT_S

    def _patience_s(self, state: str | None) -> float:
        if state == "no_sensor":
            return STALE_S
        return max(STALE_S, STALE_PERIODS * max(self._periods_s, default=SLOWEST_PERIOD_S))
