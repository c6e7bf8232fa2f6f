"""Keeping a daemon's history, without ever making the stream wait for the disk."""

import logging
import threading
import time
from collections import deque
from itertools import count
from pathlib import Path

from twlive.errors import UserError
from twlive.result import Result
from twlive.room.history.minutes import Diary, Minute
from twlive.room.history.store import Store, writing

log = logging.getLogger(__name__)

WRITE_PERIOD_S = 10.0
_WRITES_PER_DROP = 60
"""Old minutes are dropped with the first write, and then every ten minutes."""
_MAX_UNWRITTEN = 8640
"""A day of writes can wait in memory for the disk to be mended."""


class Keeper:
    """The loop's thread calls it, and a thread of its own writes."""

    def __init__(self, path: Path, days: float) -> None:
        self.path = path
        self.fault: str | None = None
        """Why nothing can be written for now."""
        self._kept_ns = round(days * 86_400e9)
        self._diary, self._lock = Diary(), threading.Lock()
        self._unwritten: deque[Minute] = deque(maxlen=_MAX_UNWRITTEN)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def add(self, result: Result) -> None:
        with self._lock:
            self._diary.add(result)

    def interrupt(self) -> None:
        with self._lock:
            self._diary.interrupt()

    def close(self) -> None:
        """Write what is waiting. This does wait for the disk."""
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        while True:
            try:
                with writing(self.path) as store:
                    return self._keep_writing(store)
            except UserError as error:
                if self.fault != str(error):
                    log.error("%s", error)
                self.fault = str(error)
            if self._closing.is_set():
                return
            self._wait()

    def _keep_writing(self, store: Store) -> None:
        for turn in count():
            is_last = self._wait()
            minutes = list(self._unwritten)
            if turn % _WRITES_PER_DROP == 0:
                # By the frames' clock, since a replay has one of its own.
                now_ns = minutes[-1].clock_ns + minutes[-1].end_ns if minutes else time.time_ns()
                store.drop_before(now_ns - self._kept_ns)
            store.write(minutes)
            self._unwritten.clear()
            self.fault = None
            if is_last:
                return

    def _wait(self) -> bool:
        """Until the next write is due, and gather the news for it. Says if it is the last."""
        is_last = self._closing.wait(WRITE_PERIOD_S)
        with self._lock:
            self._unwritten.extend(self._diary.news())
        return is_last
