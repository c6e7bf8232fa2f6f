"""A take as the page's subject.

A track can depend on every frame before it, so there is no shortcut into the middle of a take.
It goes through the pipeline once, in order, as for an export, and what the page shows of each
frame is spooled to disk. The page can show any frame that this pass has reached.
"""

import logging
import threading
import time
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import lru_cache
from typing import NamedTuple

from twlive.files.base import TakeFile
from twlive.pipeline import Chain, follow
from twlive.result import Result
from twlive.room.plan import Outline
from twlive.sensor.frame import Frame
from twlive.sources.file import FileSource
from twlive.support.signals import PATIENCE_S, abandonable
from twlive.viewer import snapshot
from twlive.viewer.colours import Scale
from twlive.viewer.notices import COMPILING, Condition, sentence
from twlive.viewer.review.marks import Marks
from twlive.viewer.review.spool import FrameSpool
from twlive.viewer.snapshot import HISTORY_S, MAX_MOMENTS, NO_HISTORY, Ask, History, Json

log = logging.getLogger(__name__)


class Processed(NamedTuple):
    """A frame's result, with what a daemon's status would have said at the time."""

    result: Result
    plan: Mapping[str, object] | None = None
    faults: Sequence[str] = ()
    reach_m: Outline | None = None


def processed(source: FileSource) -> Iterator[Processed]:
    plan_of = lru_cache(1)(lambda room: room and asdict(room))
    for chain, record in follow(source.events, lambda setup: Chain(setup, source.model)):
        yield Processed(record.result, plan_of(chain.setup.room), chain.faults, chain.reach_m)


class Review:
    """A `Subject`. One thread runs `process`, while the server's thread calls the rest."""

    def __init__(self, take: TakeFile, files: ExitStack) -> None:
        self._take, self._title = take, take.path.resolve().name
        # The checksum tells apart two takes of one name, and holds while a recording grows.
        first = next(event for event in take.events() if isinstance(event, Frame))
        self.query = {"take": f"{self._title}~{zlib.crc32(first.tones.tobytes()):08x}"}
        self._spool = FrameSpool(files)
        self._marks = Marks()
        self._times_s = array("d")
        """Of the frames that are in the spool and in the marks."""
        self._began_s = time.monotonic()
        self._finished = False
        self._failure: Exception | None = None

    @property
    def _count(self) -> int:
        return len(self._times_s)

    def process(self, frames: Iterable[Processed], stop: threading.Event) -> None:
        scale, first_ns, t_s = Scale(), 0, 0.0
        try:
            for result, plan, faults, reach_m in frames:
                if stop.is_set():
                    return
                first_ns = first_ns if self._count else result.mono_ns
                t_s = max(t_s, (result.mono_ns - first_ns) / 1e9)
                scale.follow(result.raw, result.clean, result.mono_ns)
                frame = snapshot.frame_fields(result, scale.top)
                fields = {"frame": frame, "plan": plan, "faults": faults, "reach_m": reach_m}
                self._spool.append(snapshot.moment(t_s, result), fields)
                self._marks.note(t_s, result)
                self._times_s.append(t_s)
                if self._count == 1:  # only now, as it may take a walk through the whole file
                    self._marks.lay_out(self._take.timeline, result)
                    self._began_s = time.monotonic()
        except Exception as error:  # `poll` and `view` tell the user
            self._failure = error
            if self._count and not stop.is_set():
                log.warning("the take can be shown only up to %.1f s: %s", t_s, error)
        self._finished = True

    def poll(self) -> None:
        """A take that gives no frame at all ends the command, with the reason."""
        if self._failure and not self._count:
            raise self._failure

    def version(self, ask: Ask) -> Hashable:
        """The progress of the pass can wait for the page's next refresh."""
        return self._finished, bool(self._count), self._count > 0 and self._locate(ask)[1]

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
        return fields, History(
            self, numbers, lambda new: [self._spool.read(i, "moment") for i in new]
        )

    def daemon(self, endpoint: str) -> None:
        """A take has none."""

    def _locate(self, ask: Ask) -> tuple[int, bool]:
        """The frame to show, and whether it is the one asked for, not just the last so far."""
        finished, count = self._finished, self._count  # in this order, as the pass goes on
        if ask.index is not None:
            index, known = ask.index, True
        else:
            index = max(bisect_right(self._times_s, ask.at_s) - 1, 0)
            known = ask.at_s <= self._times_s[count - 1]
        index += ask.step
        reached = finished or (known and index < count)
        return min(max(index, 0), count - 1) if reached else count - 1, reached

    def _timeline(self, index: int) -> Json:
        finished, count = self._finished, self._count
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


@contextmanager
def reviewing(
    take: TakeFile, frames: Iterable[Processed], stop: threading.Event
) -> Iterator[Review]:
    """Process `frames` in the background. Leaving the block sets `stop`."""
    with ExitStack() as files:
        review = Review(take, files)
        processing = abandonable(lambda: review.process(frames, stop))
        try:
            yield review
        finally:
            stop.set()
            wait([processing], PATIENCE_S)
