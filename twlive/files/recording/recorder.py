"""Recording a live stream, without ever making it wait for the disk."""

import fcntl
import logging
import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count, filterfalse
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO

from twlive.config.recording import RecordingConfig
from twlive.errors import UserError
from twlive.files.recording.retention import Series
from twlive.files.recording.writer import RecordingWriter
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.setup import Setup
from twlive.support.atomic import NameTakenError
from twlive.support.closing import Closing

log = logging.getLogger(__name__)

MAX_BACKLOG = 1000
"""Frames that may wait to be recorded: 44 MB, and nearly a minute at 20 frames a second."""

_SYNC_PERIOD_S = 1.0
_KEPT_PARTS = 10
"""Under `keep_gb` a take has at least this many parts, so that little is deleted at a time."""
_KEPT_CLIPS = 2
"""A clip is of use only whole, so it rotates only at this fraction of `keep_gb`."""


class Recorder(Closing):
    """Writes `take.mcap`, then on rotation `take-0002.mcap` and so on, from a thread of its own.

    Each file starts with the setup in force, is private, and never replaces another. A file that
    got no frame is removed. Of the `earlier` files, oldest first, those of the same series count
    towards `keep_gb` too.
    """

    purpose = "record"

    def __init__(
        self, path: Path, series: Series, limits: RecordingConfig, earlier: Sequence[Path] = ()
    ) -> None:
        self.error: str | None = None
        """Why the recording stopped by itself, or after `close`, why it is incomplete."""
        self.frames = 0
        """Frames written so far."""
        self.lost = 0
        """Frames left out because the disk was too slow. They show as gaps in `seq`."""
        self.missing = 0
        """Triggers between the first frame and the last that were not written, for any reason."""
        self._max_backlog = MAX_BACKLOG
        self._last_seq: int | None = None
        self.paths: list[Path] = []
        self._series = series
        self._limits = limits
        self._earlier = earlier
        self._keep_bytes = 1e9 * (limits.keep_gb or math.inf)
        parts = _KEPT_CLIPS if limits.on else _KEPT_PARTS
        self._part_bytes = min(1e6 * (limits.rotate_mb or math.inf), self._keep_bytes / parts)
        self._part_ends_ns = math.inf
        self._closed_bytes = 0
        """The size of the series' closed parts, under `keep_gb`."""
        self._backlog: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        try:
            self._begin(path)
        except FileExistsError as error:
            raise NameTakenError(path) from error
        except OSError as error:
            raise UserError(self._explain(error)) from error
        # fsync can take seconds on an SD card, and frames that waited for it would die with us.
        self._syncer = ThreadPoolExecutor(1, "recorder-sync")
        self._sync_due_s = time.monotonic() + _SYNC_PERIOD_S
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def write(self, event: object) -> None:
        """Never blocks. It keeps each `Setup` and `Frame`, and a setup must come first."""
        if isinstance(event, Setup):
            # Even a repeated setup restarts the pipeline, so each is written, as a new object.
            self._setup = replace(event)
        elif isinstance(event, Frame):
            self._add(self._setup, replace(event, tones=event.tones.copy()))

    def note(self, result: Result) -> Path | None:
        """The clip that holds this result's frame. A continuous take has none."""
        return None

    def _add(self, setup: Setup, frame: Frame) -> None:
        if not self._thread.is_alive():
            return
        if self._backlog.qsize() < self._max_backlog:
            self._backlog.put(partial(self._record, setup, frame))
        else:
            if self.lost % MAX_BACKLOG == 0:
                log.error("the disk is too slow: frames are being left out of %s", self._path)
            self.lost += 1

    def close(self) -> None:
        """Write what is waiting and finish the file. This does wait for the disk."""
        self._backlog.put(None)
        self._thread.join()
        if self.lost:
            log.error("%d frames were left out of %s in all", self.lost, self._path)
            self.error = self.error or "the disk was too slow. Record to a faster one."

    def _run(self) -> None:
        try:
            try:
                for step in iter(self._backlog.get, None):
                    step()
            finally:
                self._finish()
                self._syncer.shutdown()
        except Exception as error:  # whatever ends this thread, the owner must hear of it
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        if not self.error:
            self.error = self._explain(error) if isinstance(error, OSError) else str(error)
            log.error("the recording has stopped after %d frames: %s", self.frames, self.error)
            self._backlog.put(None)

    def _begin(self, path: Path) -> None:
        self._path, self._part_numbers = path, count(2)
        self._open(path)

    def _record(self, setup: Setup, frame: Frame) -> None:
        self._check_space()
        is_full = self._writer.size_with(frame) > self._part_bytes
        if is_deleted := not os.fstat(self._file.fileno()).st_nlink:
            log.warning("%s was deleted while it was being recorded", self.paths[-1])
        if is_deleted or (self._writer.frames and (is_full or frame.mono_ns >= self._part_ends_ns)):
            self._finish()
            self._open(self._next_path())
        spare_bytes = self._keep_bytes - self._writer.size_with(frame)
        if self._closed_bytes > spare_bytes:
            self._trim(spare_bytes)
        if not self._writer.frames:
            self._part_ends_ns = frame.mono_ns + 1e9 * (self._limits.rotate_s or math.inf)
        self._writer.write(setup, frame)
        self.frames += 1
        if self._last_seq is not None:
            self.missing += max(frame.seq - self._last_seq - 1, 0)
        self._last_seq = frame.seq
        if time.monotonic() >= self._sync_due_s:
            self._start_sync()

    def _open(self, path: Path) -> None:
        metadata = {"sensor": self._series.sensor}
        if self._limits.keep_gb:
            metadata = self._series.label(path)
            self._trim(self._keep_bytes)
        self._check_space()
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with ExitStack() as undo:
            undo.callback(path.unlink)
            self._file: BinaryIO = undo.enter_context(os.fdopen(descriptor, "wb"))
            fcntl.flock(self._file, fcntl.LOCK_EX)  # so that no recorder deletes it meanwhile
            self._writer = RecordingWriter(self._file, metadata)
            undo.pop_all()
        self.paths.append(path)

    def _trim(self, keep_bytes: float) -> None:
        self._closed_bytes = self._series.trim([*self._earlier, *self.paths], keep_bytes)

    def _next_path(self) -> Path:
        stems = (f"{self._path.stem}-{number:04d}" for number in self._part_numbers)
        return next(filterfalse(os.path.lexists, map(self._path.with_stem, stems)))

    def _finish(self) -> None:
        if self._file.closed:
            return
        with self._file:
            if not self._writer.frames:
                self.paths.pop().unlink(missing_ok=True)
                return
            self._writer.finish()
            self._file.flush()
            fcntl.flock(self._file, fcntl.LOCK_UN)  # the syncer's copy would hold it for longer
            self._start_sync()

    def _start_sync(self) -> None:
        self._sync_due_s = math.inf
        self._syncer.submit(self._sync, os.dup(self._file.fileno()))

    def _sync(self, descriptor: int) -> None:
        next_s = time.monotonic() + _SYNC_PERIOD_S
        try:
            with os.fdopen(descriptor, "wb"):
                os.fsync(descriptor)
        except OSError as error:
            self._stop(error)
        self._sync_due_s = next_s

    def _check_space(self) -> None:
        free_mb = shutil.disk_usage(self._path.parent).free / 1e6
        if free_mb < self._limits.min_free_mb:
            raise UserError(
                f"the disk of {self._path} has {free_mb:.0f} MB free, and recording "
                f"leaves {self._limits.min_free_mb:.0f} MB. Free some space, or use another disk."
            )

    def _explain(self, error: OSError) -> str:
        return (
            f"cannot write {self._path}: {error.strerror}. "
            "Record to a folder that you can write to, on a sound disk with free space."
        )
