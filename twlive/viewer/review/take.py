"""A take as the page's subject.

A track can depend on every frame before it, so there is no shortcut into the middle of a take.
It goes through the pipeline once, in order, as for an export, and what the page shows of each
frame is spooled to disk. The page can show any frame that this pass has reached.
"""

import logging
import time
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import wait
from dataclasses import asdict
from functools import lru_cache

from twlive.files.base import TakeFile
from twlive.pipeline import Chain, follow
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.sources.file import FileSource
from twlive.support.closing import Closing
from twlive.support.signals import PATIENCE_S, abandonable
from twlive.viewer import snapshot
from twlive.viewer.colours import Scale
from twlive.viewer.notices import COMPILING, Condition, sentence
from twlive.viewer.review.marks import Marks
from twlive.viewer.review.spool import FrameSpool
from twlive.viewer.snapshot import HISTORY_S, MAX_MOMENTS, NO_HISTORY, Ask, History, Json

log = logging.getLogger(__name__)


def processed(source: FileSource) -> Iterator[tuple[Result, Json]]:
    """Each frame's result, with what a daemon's status would have said at the time."""
    plan_of = lru_cache(1)(lambda room: room and asdict(room))
    for chain, record in follow(source.events, lambda setup: Chain(setup, source.model)):
        plan = plan_of(chain.setup.room)
        yield record.result, {"plan": plan, "faults": chain.faults, "reach_m": chain.reach_m}


class Review(Closing):
    """A `Subject`. It processes `frames` in a thread of its own, until it is closed."""

    def __init__(self, take: TakeFile, frames: Iterable[tuple[Result, Json]]) -> None:
        self._take, self._title = take, take.path.resolve().name
        # The checksum tells apart two takes of one name, and holds while a recording grows.
        first = next(event for event in take.events() if isinstance(event, Frame))
        self.query = {"take": f"{self._title}~{zlib.crc32(first.tones.tobytes()):08x}"}
        self._spool = FrameSpool()
        self._marks = Marks()
        self._times_s = array("d")
        """Of the frames that are in the spool and in the marks."""
        self._began_s = time.monotonic()
        self._is_closed = False
        self._failure: Exception | None = None
        self.processing = abandonable(lambda: self._process(frames))

    def close(self) -> None:
        self._is_closed = True
        wait([self.processing], PATIENCE_S)
        self._spool.close()

    @property
    def _count(self) -> int:
        return len(self._times_s)

    def _process(self, frames: Iterable[tuple[Result, Json]]) -> None:
        scale, first_ns, t_s = Scale(), 0, 0.0
        try:
            for result, status in frames:
                if self._is_closed:
                    return
                first_ns = first_ns if self._count else result.mono_ns
                t_s = max(t_s, (result.mono_ns - first_ns) / 1e9)
                scale.follow(result.raw, result.clean, result.mono_ns)
                frame = snapshot.frame_fields(result, scale.top)
                self._spool.append(snapshot.moment(t_s, result), {"frame": frame, **status})
                self._marks.note(t_s, result)
                self._times_s.append(t_s)
                if self._count == 1:  # only now, as it may take a walk through the whole file
                    self._marks.lay_out(self._take.timeline, result)
                    self._began_s = time.monotonic()
        except Exception as error:  # `poll` and `view` tell the user
            self._failure = error
            if self._count and not self._is_closed:
                log.warning("the take can be shown only up to %.1f s: %s", t_s, error)

    def poll(self) -> None:
        """A take that gives no frame at all ends the command, with the reason."""
        if self._failure and not self._count:
            raise self._failure

    def version(self, ask: Ask) -> Hashable:
        """The progress of the pass can wait for the page's next refresh."""
        return self.processing.done(), bool(self._count), self._count > 0 and self._locate(ask)[1]

    def view(self, ask: Ask) -> tuple[Json, History]:
        fields: Json = {"title": self._title, "source": "take", "name": self.query["take"]}
        if not self._count:
            opening = Condition("starting", f"The take is being opened. {COMPILING}")
            return fields | opening._asdict(), NO_HISTORY
        index, reached = self._locate(ask)
        condition = Condition("replay") if reached else self._working(ask)
        fields |= self._spool.read(index, "frame") | condition._asdict()
        fields["faults"] = [sentence(fault) for fault in fields["faults"]]
        losses = filter(None, [*self._take.losses, self._failure])
        fields["losses"] = [sentence(str(loss)) for loss in losses]
        fields["take"] = self._timeline(index)
        first = bisect_right(self._times_s, self._times_s[index] - HISTORY_S)
        numbers = range(max(first, index + 1 - MAX_MOMENTS), index + 1)
        return fields, History(self, numbers, lambda number: self._spool.read(number, "moment"))

    def daemon(self, endpoint: str) -> None:
        """A take has none."""

    def _locate(self, ask: Ask) -> tuple[int, bool]:
        """The frame to show, and whether it is the one asked for, not just the last so far."""
        finished, count = self.processing.done(), self._count  # in this order, as the pass goes on
        if ask.index is not None:
            index, known = ask.index, True
        else:
            index = max(bisect_right(self._times_s, ask.at_s) - 1, 0)
            known = ask.at_s <= self._times_s[count - 1]
        index += ask.step
        reached = finished or (known and index < count)
        return min(max(index, 0), count - 1) if reached else count - 1, reached

    def _timeline(self, index: int) -> Json:
        finished, count = self.processing.done(), self._count
        at_s, processed_s = self._times_s[index], self._times_s[count - 1]
        whole = finished and not self._failure
        return {
            "index": index,
            "at_s": at_s,
            "next_s": self._times_s[index + 1] if index + 1 < count else None,
            "processed_s": processed_s,
            "duration_s": processed_s if whole else max(self._marks.duration_s, processed_s),
            "finished": finished,
            **self._marks.fields(at_s),
        }

    def _working(self, ask: Ask) -> Condition:
        reason = "Each frame depends on those before it, so the take is processed in order."
        processed_s = self._times_s[-1]
        if 0 < processed_s < ask.at_s:
            ahead_s = max(min(ask.at_s, self._marks.duration_s) - processed_s, 0)
            wait_s = ahead_s * (time.monotonic() - self._began_s) / processed_s
            reason += f" This moment will be ready in about {max(wait_s, 1):.0f} s."
        return Condition("working", reason)
