"""The Walabot as a source: keeps a worker running, and replaces it after any fault."""

import logging
import time
from collections import deque
from collections.abc import Generator

from twlive.errors import BadFrameError
from twlive.sensor.frame import Frame
from twlive.setup import Setup
from twlive.sources.protocol import Outage, Readings, Source
from twlive.sources.walabot.advice import CHECK_THE_POWER
from twlive.sources.walabot.launch import Launch
from twlive.sources.walabot.patience import FRAME_S, Patience
from twlive.sources.walabot.process import WorkerProcess
from twlive.sources.walabot.replies import Captured, Loaded, Reply, SensorError, Started
from twlive.sources.walabot.screen import Screen, check_board

log = logging.getLogger(__name__)

RETRY_S = 1.0
FIRST_CONNECT_S = 15.0
IDLE_S = 3.0
"""How long a worker that is connecting may do nothing at all. A new one then starts within 5 s."""
_WORK_S = 0.015
"""Processor time that shows work: two kernel ticks, since an idle process may be charged one."""
_LOOK_S = 0.1
"""How often a worker that is connecting is looked at."""
BAD_FRAMES_S = 1.0
"""How long frames may stay bad before a reconnection is tried."""


class _HangError(SensorError):
    """The next worker starts at once, since enough time has been lost."""


class WalabotSource(Source):
    """One request is always out, so the sensor captures while the caller processes.

    Every request takes a `seq`, so one that fails, hangs or gives a bad frame leaves a gap.
    """

    kind = "walabot"

    def __init__(self, launch: Launch, rate_hz: float | None = None) -> None:
        self._period_ns = round(1e9 / rate_hz) if rate_hz else 0
        self._screen = Screen()
        # A board that has just been plugged in may take longer to connect than a warm one.
        self._connecting = Patience(FIRST_CONNECT_S, varies=True)
        self._idling = Patience(IDLE_S, varies=True, long_every=8)
        self._first_trigger = Patience(FRAME_S, varies=False)
        self._due_ns = 0
        self._seq = -2  # The first request only describes the sensor, and the second is frame 0.
        self._trigger_ms: deque[float] = deque(maxlen=32)
        self._read_ms: deque[float] = deque(maxlen=32)
        self._counts: dict[str, float] = {"worker_restarts": 0, "bad_frames": 0}
        self._warned_slow = False
        self._readings = self._run(launch)

    def status(self) -> dict[str, float]:
        figures = dict(self._counts)
        for name, kept_ms in (("trigger", self._trigger_ms), ("get_signal", self._read_ms)):
            if recent_ms := list(kept_ms):
                figures[f"{name}_ms"] = round(sum(recent_ms) / len(recent_ms), 3)
                figures[f"{name}_max_ms"] = round(max(recent_ms), 3)
        return figures

    def _run(self, launch: Launch) -> Readings:
        while True:
            worker = None
            try:
                worker = WorkerProcess(launch)
                yield from self._connect(worker)
                yield from self._capture(worker)
            except SensorError as error:
                if worker:
                    worker.dismiss()  # It has until the retry to release the sensor.
                retry_s = time.monotonic() + (0 if isinstance(error, _HangError) else RETRY_S)
                yield Outage(str(error))
                yield from self._wait_until(retry_s)
                if worker:
                    worker.close(grace_s=0)
                    self._counts["worker_restarts"] += 1
                    worker = None
            finally:
                if worker:
                    worker.close()

    def _reply(self, worker: WorkerProcess, due_s: float) -> Generator[None, None, Reply | None]:
        """Returns None if there is none by `due_s`."""
        while True:
            if not self._left_s():
                yield None
            reply = worker.receive(min(self._left_s(), due_s - time.monotonic()))
            if reply or time.monotonic() >= due_s:
                return reply

    def _connect(self, worker: WorkerProcess) -> Readings:
        """A slow connection keeps the processor at work, and a hung one does not."""
        begun_s = worked_s = time.monotonic()
        reply, used_s, longest_idle_s = None, 0.0, 0.0
        while not isinstance(reply, Started):
            reply = yield from self._reply(worker, time.monotonic() + _LOOK_S)
            now_s = time.monotonic()
            if isinstance(reply, Loaded) and not reply.library and not self._warned_slow:
                self._warned_slow = True
                log.warning(
                    "The SDK's C buffers are out of reach, so signals come through the "
                    "binding's GetSignal, which is much slower."
                )
            if reply or worker.processor_s() - used_s > _WORK_S:
                longest_idle_s = max(longest_idle_s, now_s - worked_s)
                worked_s, used_s = now_s, worker.processor_s()
            due_s = min(begun_s + self._connecting.limit_s, worked_s + self._idling.limit_s)
            if not reply and now_s >= due_s:
                self._connecting.ran_out()
                self._idling.ran_out()
                raise _HangError(f"the Walabot's SDK hung in connecting. {CHECK_THE_POWER}")
        self._connecting.finished(now_s - begun_s)
        self._idling.finished(longest_idle_s)
        check_board(reply.pairs)

    def _capture(self, worker: WorkerProcess) -> Readings:
        self._screen.reconnected()
        worker.request(self._book_trigger())
        is_first, bad_since_s = True, None
        while True:
            limit_s = self._first_trigger.limit_s if is_first else FRAME_S
            captured = yield from self._reply(worker, self._due_ns / 1e9 + limit_s)
            if not isinstance(captured, Captured):
                if is_first:
                    self._first_trigger.ran_out()
                raise _HangError(f"the Walabot's SDK hung in a trigger. {CHECK_THE_POWER}")
            mono_ns = min(max(captured.ended_ns, self._due_ns), time.monotonic_ns())
            if is_first:
                self._first_trigger.finished((mono_ns - self._due_ns) / 1e9)
                is_first = False
            try:
                yield from self._take(worker, captured, mono_ns)
                bad_since_s = None
            except BadFrameError as error:
                self._counts["bad_frames"] += 1
                bad_since_s = bad_since_s or time.monotonic()
                if time.monotonic() - bad_since_s >= BAD_FRAMES_S:
                    fix = "If that goes on, unplug the Walabot and plug it in again."
                    raise SensorError(f"{error}. {fix}") from error

    def _take(self, worker: WorkerProcess, captured: Captured, mono_ns: int) -> Readings:
        seq, known = self._seq, self._screen.sensor
        # The worker sends no Unix time, because a 32-bit Python's ends in 2038.
        time_ns = time.time_ns() - (time.monotonic_ns() - mono_ns)
        self._trigger_ms.append((captured.ended_ns - captured.begun_ns) / 1e6)
        self._read_ms.append((captured.read_ns - captured.ended_ns) / 1e6)
        signals, time_s = worker.take(captured, self._book_trigger())
        tones = self._screen.tones(worker.pairs, signals, time_s)
        if (sensor := self._screen.sensor) and sensor != known:
            yield Setup(sensor)
        if tones is not None:
            yield Frame(seq, time_ns, mono_ns, tones)

    def _book_trigger(self) -> int:
        """When the next trigger is due."""
        self._seq += 1
        self._due_ns = max(self._due_ns + self._period_ns, time.monotonic_ns())
        return self._due_ns
