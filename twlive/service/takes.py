"""Recording a daemon: from inside for `run --record`, and from outside for `twlive record`."""

import glob
import logging
import math
import threading
import time
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from twlive.config.recording import RecordingConfig, names_a_folder
from twlive.config.settings import Config
from twlive.errors import UserError
from twlive.files.recording.clips import Clips
from twlive.files.recording.recorder import Recorder
from twlive.files.recording.retention import Series
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.service.control.feed import Subscription
from twlive.sources.protocol import Outage
from twlive.support.atomic import NameTakenError, make_folder

log = logging.getLogger(__name__)

_HELD_UP_S = 1.0
"""A daemon takes less than this from its last frame to its exit."""


def open_recorder(name: Path | str, series: Series, limits: RecordingConfig) -> Recorder:
    """In a folder, the take is named after the time, so that each restart gets a new one."""
    path = Path(name)
    if not names_a_folder(name):
        parts = path.parent.glob(f"{glob.escape(path.stem)}-[0-9][0-9][0-9][0-9]*.mcap")
        if limits.keep_gb and (part := next(parts, None)):  # the first part may have been deleted
            raise NameTakenError(part)
        return Recorder(path, series, limits)
    make_folder(path, "Record to another folder.")
    stem, takes = f"twlive-{datetime.now():%Y%m%d-%H%M%S}", count(2)
    files = filter(Path.is_file, path.glob("twlive-*.mcap"))
    take, earlier = stem, sorted(files, key=lambda file: file.stat().st_mtime_ns)
    if series.source == "replay":
        earlier = []  # one of them may be the take that is playing
    while True:
        with suppress(NameTakenError):  # begun in the same second, or the clock has gone back
            return (Clips if limits.on else Recorder)(
                path / f"{take}.mcap", series, limits, earlier
            )
        take = f"{stem}_{next(takes)}"


def open_tap(name: Path | str, config: Config) -> Recorder:
    """The daemon's own recording. Clips always go in a folder."""
    limits = config.recording
    series = Series(config.name, config.kind, "clips" if limits.on else "run")
    recorder = open_recorder(f"{name}/" if limits.on else name, series, limits)
    log.info("recording %s", f"clips in {name}" if limits.on else f"to {recorder.paths[0]}")
    return recorder


class _Lag:
    """How far a recorder is behind its daemon, whose waiting frames end with it."""

    def __init__(self) -> None:
        self._run: tuple[Frame, Frame] | None = None
        """The first and the newest frame since the last outage."""
        self._least_delay_s = math.inf

    def note(self, event: Setup | Frame | Outage | None) -> None:
        if isinstance(event, Frame):
            self._run = self._run[0] if self._run else event, event
            self._least_delay_s = min(self._least_delay_s, time.monotonic() - event.mono_ns / 1e9)
        elif isinstance(event, Outage):
            self._run = None

    def loss(self) -> str:
        if self._run is None or self._run[1].mono_ns <= self._run[0].mono_ns:
            return ""
        first, last = self._run
        lag_s = time.monotonic() - last.mono_ns / 1e9 - self._least_delay_s
        frames = int(lag_s * 1e9 * (last.seq - first.seq) / (last.mono_ns - first.mono_ns))
        loss = (
            f"this command was {lag_s:.1f} s behind, so up to {frames} frames were lost after "
            f"frame {last.seq}, and the take is incomplete: "
        )
        return loss if frames and lag_s > _HELD_UP_S else ""


def copy_take(daemon: Subscription, recorder: Recorder, stop: threading.Event) -> None:
    """Record a daemon's feed until its end, `stop`, or the recorder's own end."""
    lag = _Lag()
    try:
        for event in daemon.events:
            if recorder.error:
                return
            if stop.is_set():
                daemon.end_in(0)  # frames that still wait in the daemon belong to the take
            lag.note(event)
            if isinstance(event, Outage):
                log.warning("no frames for now: %s", event.cause)
            recorder.write(event)
    except UserError as error:
        raise UserError(f"{lag.loss()}{error}") from error
