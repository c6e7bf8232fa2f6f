"""What the timeline marks: the pipeline's occupancy, arrivals, and where frames are missing."""

from bisect import bisect_right

from twlive.files.timeline import Timeline
from twlive.result import Result
from twlive.sensor.frame import MAX_GAP_S
from twlive.viewer.snapshot import Json

MAX_SPANS = 400
"""Of each kind. A timeline has too few pixels to tell more apart."""
_ARRIVALS_AHEAD = 20
"""The page is sent this many, so that a key can be pressed faster than it is answered."""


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
    """Times count from the first result. Whatever no span covers is clear."""

    def __init__(self) -> None:
        self.duration_s = 0.0
        self._occupancy = {"occupied": Spans(), "unknown": Spans()}
        self._pauses, self._drops = Spans(), Spans()
        self._arrivals_s: list[float] = []
        self._last: tuple[float, Result] | None = None

    def lay_out(self, timeline: Timeline, first: Result) -> None:
        """What the file's index tells ahead of the frames."""
        first_s = float(timeline.age_s[(timeline.seq == first.seq).argmax()])
        self.duration_s = float(timeline.age_s[-1]) - first_s
        for gap in timeline.gaps():
            if not gap.missing and (at_s := gap.at_s - first_s) >= 0:
                self._pauses.add(at_s, at_s + gap.length_s)

    def note(self, t_s: float, result: Result) -> None:
        last_s, last = self._last or (t_s, result)
        self._last = t_s, result
        if result.seq > last.seq + 1:  # the file lacks the frames between, or they were bad
            self._drops.add(last_s, t_s)
        until_now = last.occupancy if t_s - last_s <= MAX_GAP_S else "unknown"
        for occupancy, since_s in ((until_now, last_s), (result.occupancy, t_s)):
            if occupancy != "clear":
                self._occupancy[occupancy].add(since_s, t_s)
        # Whoever is found while the occupancy is unknown may have been there all along.
        has_arrival = any(event[:2] == ("arrival", None) for event in result.events)
        if has_arrival and until_now != "unknown":
            self._arrivals_s.append(t_s)

    def fields(self, at_s: float) -> Json:
        spans = {occupancy: list(each.spans) for occupancy, each in self._occupancy.items()}
        ahead = bisect_right(self._arrivals_s, at_s)
        return {
            "marks": spans | {"gap": self._pauses.spans + self._drops.spans},
            "arrivals_s": self._arrivals_s[ahead : ahead + _ARRIVALS_AHEAD],
        }
