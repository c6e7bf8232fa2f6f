"""The Walabot as a source: keeps a worker running, and replaces it after any fault."""

import logging
import time
from collections import deque

from twlive.errors import BadFrameError
from twlive.sensor.frame import Frame
from twlive.setup import Setup
from twlive.sources.protocol import Outage, Reading, SourceKind
from twlive.sources.walabot.advice import CHECK_THE_POWER
from twlive.sources.walabot.launch import Launch
from twlive.sources.walabot.patience import FRAME_S, ConnectionWatch, Patience
from twlive.sources.walabot.process import WorkerProcess
from twlive.sources.walabot.replies import Captured, Loaded, SensorError, Started
from twlive.sources.walabot.screen import Screen, check_board

log = logging.getLogger(__name__)

RETRY_S = 1.0
_LOOK_S = 0.1
"""How often a worker that is connecting is looked at."""
BAD_FRAMES_S = 1.0
"""How long frames may stay bad before a reconnection is tried."""


class WalabotSource:
    """One request is always out, so the sensor captures while the caller processes.

    Every request takes a `seq`, so one that fails, hangs or gives a bad frame leaves a gap.
    """

    kind: SourceKind = "walabot"

    def __init__(self, launch: Launch, rate_hz: float | None = None) -> None:
        self._launch = launch
        self._period_ns = round(1e9 / rate_hz) if rate_hz else 0
        self._screen = Screen()
        self._events: deque[Reading] = deque()
        self._worker: WorkerProcess | None = None
        self._dismissed: WorkerProcess | None = None
        self._deadline_s = 0.0
        """When the worker must have answered, or without one, when to start the next."""
        self._connecting = ConnectionWatch()
        self._first_trigger = Patience(FRAME_S, varies=False)
        self._awaited: Patience | None = None
        self._bad_since_s: float | None = None
        self._due_ns = 0
        self._seq = -2  # The first request only describes the sensor, and the second is frame 0.
        self._trigger_ms: deque[float] = deque(maxlen=32)
        self._read_ms: deque[float] = deque(maxlen=32)
        self._restarts = self._bad_frames = 0
        self._warned_slow = False

    def read(self, timeout_s: float) -> Reading | None:
        end_s = time.monotonic() + timeout_s
        while not self._events:
            try:
                self._advance(max(min(end_s, self._deadline_s) - time.monotonic(), 0))
            except SensorError as error:
                self._give_up(str(error), RETRY_S)
            if time.monotonic() >= end_s:
                break
        return self._events.popleft() if self._events else None

    def status(self) -> dict[str, float]:
        figures: dict[str, float] = {
            "worker_restarts": self._restarts,
            "bad_frames": self._bad_frames,
        }
        for name, kept_ms in (("trigger", self._trigger_ms), ("get_signal", self._read_ms)):
            if recent_ms := list(kept_ms):
                figures[f"{name}_ms"] = round(sum(recent_ms) / len(recent_ms), 3)
                figures[f"{name}_max_ms"] = round(max(recent_ms), 3)
        return figures

    def close(self) -> None:
        for worker in (self._worker, self._dismissed):
            if worker:
                worker.close()
        self._worker = self._dismissed = None

    def _advance(self, wait_s: float) -> None:
        if (worker := self._worker) is None:
            time.sleep(wait_s)
            if time.monotonic() >= self._deadline_s:
                self._spawn()
            return
        reply = worker.receive(wait_s if worker.pairs else min(wait_s, _LOOK_S))
        if not worker.pairs:
            self._deadline_s = self._connecting.deadline_s(time.monotonic(), worker.processor_s())
        match reply:
            case Loaded(library=None) if not self._warned_slow:
                self._warned_slow = True
                log.warning(
                    "The SDK's C buffers are out of reach, so signals come through the "
                    "binding's GetSignal, which is much slower."
                )
            case Started(pairs=pairs):
                self._connecting.finished(time.monotonic())
                self._awaited = self._first_trigger
                check_board(pairs)
                worker.request(self._book_trigger())
            case Captured() as captured:
                self._take(worker, captured)
            case None if time.monotonic() >= self._deadline_s:
                if awaited := self._awaited if worker.pairs else self._connecting:
                    awaited.ran_out()
                doing = "a trigger" if worker.pairs else "connecting"
                self._give_up(f"the Walabot's SDK hung in {doing}. {CHECK_THE_POWER}", 0)

    def _spawn(self) -> None:
        if self._dismissed:
            self._dismissed.close(grace_s=0)
            self._dismissed = None
            self._restarts += 1
        self._screen.reconnected()
        self._bad_since_s = None
        self._connecting.begin(now_s := time.monotonic())
        self._deadline_s = self._connecting.deadline_s(now_s, 0.0)
        self._worker = WorkerProcess(self._launch)

    def _give_up(self, cause: str, retry_s: float) -> None:
        """The worker has until the retry to release the sensor."""
        if self._worker:
            self._worker.dismiss()
            self._worker, self._dismissed = None, self._worker
        self._deadline_s = time.monotonic() + retry_s
        self._events.append(Outage(cause))

    def _book_trigger(self) -> int:
        """When the next trigger is due."""
        self._seq += 1
        self._due_ns = max(self._due_ns + self._period_ns, time.monotonic_ns())
        self._deadline_s = self._due_ns / 1e9 + (
            self._awaited.limit_s if self._awaited else FRAME_S
        )
        return self._due_ns

    def _take(self, worker: WorkerProcess, captured: Captured) -> None:
        seq, known, now_ns = self._seq, self._screen.sensor, time.monotonic_ns()
        mono_ns = min(max(captured.ended_ns, self._due_ns), now_ns)
        # The worker sends no Unix time, because a 32-bit Python's ends in 2038.
        time_ns = time.time_ns() - (now_ns - mono_ns)
        if self._awaited:
            self._awaited.finished((mono_ns - self._due_ns) / 1e9)
            self._awaited = None
        self._trigger_ms.append((captured.ended_ns - captured.begun_ns) / 1e6)
        self._read_ms.append((captured.read_ns - captured.ended_ns) / 1e6)
        try:
            signals, time_s = worker.take(captured, self._book_trigger())
            tones = self._screen.tones(worker.pairs, signals, time_s)
        except BadFrameError as error:
            self._count_bad(error)
            return
        if (sensor := self._screen.sensor) and sensor != known:
            self._events.append(Setup(sensor))
        if tones is not None:
            self._bad_since_s = None
            self._events.append(Frame(seq, time_ns, mono_ns, tones))

    def _count_bad(self, error: BadFrameError) -> None:
        self._bad_frames += 1
        now_s = time.monotonic()
        self._bad_since_s = self._bad_since_s or now_s
        if now_s - self._bad_since_s >= BAD_FRAMES_S:
            raise SensorError(f"{error}. If that goes on, unplug the Walabot and plug it in again.")
