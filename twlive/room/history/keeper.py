"""Keeping a daemon's history, without ever making the stream wait for the disk."""

import logging
import os
import threading
import time
from collections import deque
from itertools import count
from pathlib import Path

from twlive.errors import UserError
from twlive.result import Result
from twlive.room.history.minutes import DAY_NS, Diary, Minute
from twlive.room.history.store import writing

log = logging.getLogger(__name__)

WRITE_PERIOD_S = 10.0
"""The length of a turn. Each may end with a write."""
QUIET_TURNS = 6
"""To spare the card, only one in so many does while nothing changes, after the first few."""
_TURNS_PER_ERASURE = 60
"""Old minutes are erased in the first turn and the last, and every ten minutes between."""
_MAX_UNWRITTEN = 8640
"""A day of writes can wait in memory for the disk to be fixed."""


class Keeper:
    """The loop's thread calls it, and a thread of its own writes."""

    def __init__(self, path: Path, days: float) -> None:
        self.path = path
        self.fault: str | None = None
        """Why nothing can be written for now."""
        self._kept_ns = round(days * DAY_NS)
        self._diary, self._lock = Diary(), threading.Lock()
        self._unwritten: deque[Minute] = deque(maxlen=_MAX_UNWRITTEN)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def add(self, result: Result, clip: Path | None = None) -> None:
        with self._lock:
            self._diary.add(result, clip)

    def interrupt(self) -> None:
        with self._lock:
            self._diary.interrupt()

    def close(self) -> None:
        """Write what is waiting. This does wait for the disk."""
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        news_ns = time.monotonic_ns()
        self._write()  # so that a file that cannot be used shows at once
        for turn in count():
            is_last = self._closing.wait(WRITE_PERIOD_S)
            with self._lock:
                has_changed, news = self._diary.has_changed, self._diary.news()
            if news:
                self._unwritten.extend(news)
                news_ns = time.monotonic_ns()
            is_due = turn < QUIET_TURNS or turn % QUIET_TURNS == 0
            if is_last or turn % _TURNS_PER_ERASURE == 0:
                self._write(idle_ns=time.monotonic_ns() - news_ns)
            elif is_due or has_changed or not os.access(self.path, os.F_OK):
                self._write()
            if is_last:
                return

    def _write(self, idle_ns: int | None = None) -> None:
        """With `idle_ns`, old minutes are erased too. The file is opened anew each time, so that
        one that was deleted is made again.
        """
        try:
            with writing(self.path) as store:
                store.write(list(self._unwritten))
                self._unwritten.clear()
                if idle_ns is not None:
                    store.erase_older_than(self._kept_ns, idle_ns)
            self.fault = None
        except UserError as error:
            if self.fault != str(error):
                log.error("%s", error)
            self.fault = str(error)
