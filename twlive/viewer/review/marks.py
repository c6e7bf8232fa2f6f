"""What the timeline marks: when people were present, and where frames are missing."""

import statistics
from collections import deque

from twlive.result import Result

MAX_SPANS = 400
"""Of each kind. A timeline has too few pixels to tell more apart."""
LONG_PAUSE_S = 5.0
"""The pipeline carries nothing across a longer pause, so that is a gap at any rate."""
SHORT_PAUSE_S = 0.25
GAP_PERIODS = 4.0
"""A pause between those two is a gap if it is this many times the usual period."""
_PERIODS_KEPT = 9


class Spans:
    """Stretches of time, added in order. Once they are too many, the nearest two are joined."""

    def __init__(self) -> None:
        self.spans: list[tuple[float, float]] = []

    def add(self, start_s: float, end_s: float) -> None:
        spans = self.spans
        if spans and start_s <= spans[-1][1]:
            spans[-1] = (spans[-1][0], end_s)
        else:
            spans.append((start_s, end_s))
        if len(spans) > MAX_SPANS:
            left = min(range(MAX_SPANS), key=lambda i: spans[i + 1][0] - spans[i][1])
            spans[left : left + 2] = [(spans[left][0], spans[left + 1][1])]


class Marks:
    def __init__(self) -> None:
        self.presence = Spans()
        """From the first frame with a person to the last."""
        self.gaps = Spans()
        """From the frame before to the frame after."""
        self._last: tuple[float, Result] | None = None
        self._periods_s: deque[float] = deque(maxlen=_PERIODS_KEPT)

    def add(self, t_s: float, result: Result) -> None:
        present_since_s = t_s
        if self._last:
            last_s, last = self._last
            if result.seq > last.seq + 1 or self._is_long(t_s - last_s):
                self.gaps.add(last_s, t_s)
            if last.tracks and t_s - last_s <= LONG_PAUSE_S:
                present_since_s = last_s
            self._periods_s.append(t_s - last_s)
        if result.tracks:
            self.presence.add(present_since_s, t_s)
        self._last = t_s, result

    def _is_long(self, pause_s: float) -> bool:
        usual_s = statistics.median(self._periods_s or [LONG_PAUSE_S])
        return pause_s > min(max(GAP_PERIODS * usual_s, SHORT_PAUSE_S), LONG_PAUSE_S)
