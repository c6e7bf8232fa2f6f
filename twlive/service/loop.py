"""The one loop behind `twlive run`, `twlive demo` and `twlive-replay`: read, process, publish."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from threadpoolctl import threadpool_limits

from twlive.pipeline import Chain, Setup
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame
from twlive.service import systemd
from twlive.service.processor import Processor
from twlive.sources.protocol import End, Outage, Source
from twlive.stream.publisher import Publisher
from twlive.support.signals import PATIENCE_S, abandonable, settle, unless_stopped

T = TypeVar("T")

STATUS_PERIOD_S = 1.0
STUCK_S = 3.0
"""A frame that takes this long is an outage. Subscribers call a daemon lost after 4 s."""
_WATCH_S = 0.25


class Loop:
    """One thread streams. It alone touches the source, the publisher and the processor, and others
    use `call`. While a frame is stuck in the chain, the thread that calls `run` sends the status.
    """

    def __init__(
        self,
        source: Source,
        publisher: Publisher,
        processor: Processor,
        stop: threading.Event,
        control: str | None = None,
    ) -> None:
        self._control = control
        self.processor = processor
        self._source = source
        self._publisher = publisher
        self._stop = stop
        self._health = processor.health
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._source_figures: dict[str, float] = {}
        self._status_due_s = time.monotonic() + STATUS_PERIOD_S
        self._lock = threading.Lock()
        """The streaming thread holds it except while a frame is in the chain."""
        self._frame_began_s: float | None = None

    def run(self, frames: int | None = None) -> int:
        if self._source.kind == "walabot":
            # systemd must hear that we are ready even if no sensor ever describes itself.
            self._compile(lambda: Chain(Setup(WALABOT_PRO)))
        streaming = abandonable(lambda: self._stream(frames))
        while wait([streaming], _WATCH_S).not_done:
            if self._report_if_stuck():
                break
        else:
            streaming.result()
        systemd.notify("STOPPING=1")
        self.processor.abandon_feeds()
        self.processor.review(time.monotonic())
        ended = {"state": "stopped", "cause": None, "occupancy": "unknown"}
        self._publisher.publish_status(self.status() | ended)
        return self._health.frames

    def status(self) -> dict[str, object]:
        """Safe from any thread, and it does not wait for the loop."""
        return {**self._source_figures, **self.processor.status(), "control": self._control}

    def hasten_status(self) -> None:
        """From any thread: publish a status after the next frame, besides those of each second."""
        self._calls.put(lambda: self._publisher.publish_status(self.status()))

    def call(self, work: Callable[[], T]) -> T:
        """From another thread: have the loop do `work` between two frames, and wait for that."""
        outcome: Future[T] = Future()
        self._calls.put(lambda: settle(outcome, work))
        return outcome.result()

    def _report_if_stuck(self) -> bool:
        """Returns whether to end without waiting for the stuck frame."""
        began_s = self._frame_began_s
        if began_s is None or time.monotonic() - began_s < STUCK_S or not self._lock.acquire(False):
            return False
        if self._stop.is_set():
            return True  # The lock stays held, so that the streaming thread never resumes.
        culprit = getattr(self.processor.current().running, "name", None)
        self.processor.interrupt(
            Outage(
                f"the stage {culprit} hangs. Fix it, or take it out of [[stages]]."
                if culprit
                else "the processing of a frame hangs. Restart twlive."
            )
        )
        self._send_due_status(is_alive=False)
        self._lock.release()
        return False

    def _stream(self, frames: int | None) -> None:
        with self._lock:
            while not self._stop.is_set() and self._health.frames != frames:
                match event := self._source.read(PATIENCE_S):
                    case Frame():
                        self._publish(event)
                    case Setup(is_redrawn=True):
                        self.processor.redraw(event)
                    case Setup():
                        self._begin(event)
                    case Outage():
                        self.processor.interrupt(event)
                    case End():
                        return
                while not self._calls.empty():
                    self._calls.get()()
                self._send_due_status()

    def _begin(self, setup: Setup) -> None:
        if pipeline := self._compile(lambda: self.processor.build(setup)):
            # A frame's matrices are so small that waking a second core costs more than it saves.
            threadpool_limits(1)
            self.processor.adopt(pipeline)

    def _publish(self, frame: Frame) -> None:
        chain = self.processor.current()
        chain.wants_images = self._publisher.wants_images()
        self._frame_began_s = started_s = time.monotonic()
        self._lock.release()
        try:
            result = self.processor.process(frame)
        finally:
            self._lock.acquire()
            self._frame_began_s = None
        if result:
            maps = chain.outputs.published if chain.outputs and chain.setup.stages else None
            self._publisher.publish(result, maps)
            self._health.published(result, time.monotonic() - started_s)
            self.processor.follow_up(frame, result)

    def _compile(self, build: Callable[[], Chain]) -> Chain | None:
        """On a cold cache this is slow, and status messages and signals must not wait for it."""
        if pipeline := unless_stopped(build, self._stop, self._send_due_status):
            systemd.notify("READY=1")
        return pipeline

    def _send_due_status(self, is_alive: bool = True) -> None:
        """systemd restarts a daemon that does not say that it is alive."""
        now_s = time.monotonic()
        if now_s < self._status_due_s:
            return
        late_s = (now_s - self._status_due_s) % STATUS_PERIOD_S
        self._status_due_s = now_s - late_s + STATUS_PERIOD_S
        self._source_figures = self._source.status()
        self.processor.review(now_s)
        status = self.status()
        self._publisher.publish_status(status)
        detail = " ".join(str(status["cause"] or f"{status['rate_hz']} frames/s").split())
        systemd.notify("WATCHDOG=1\n" * is_alive + f"STATUS={status['state']}: {detail}")
