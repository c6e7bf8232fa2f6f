"""What the timeline marks: when people were present, and where frames are missing."""

from twlive.files.timeline import Timeline
from twlive.stage import MAX_GAP_S

MAX_SPANS = 400
"""Of each kind. A timeline has too few pixels to tell more apart."""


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


class Presence(Spans):
    """Each span runs from the first frame with a person to the last."""

    _seen_s: float | None = None

    def note(self, t_s: float, present: bool) -> None:
        if present:
            since_s = self._seen_s
            self.add(since_s if since_s is not None and t_s - since_s <= MAX_GAP_S else t_s, t_s)
        self._seen_s = t_s if present else None


def gap_spans(timeline: Timeline) -> Spans:
    """The gaps that `twlive info` lists, each from the frame before it to the frame after."""
    spans = Spans()
    for gap in timeline.gaps():
        spans.add(gap.at_s, gap.at_s + gap.length_s)
    return spans
