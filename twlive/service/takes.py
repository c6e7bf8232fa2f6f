"""Recording a daemon: from inside for `run --record`, and from outside for `twlive record`."""

import logging
import threading
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path

from twlive.config.recording import RecordingConfig
from twlive.errors import UserError
from twlive.files.recording.recorder import MIN_FREE_BYTES, Recorder
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.service.control.feed import Subscription
from twlive.service.vocabulary import Purpose
from twlive.sources.protocol import Outage
from twlive.support.atomic import NameTakenError

log = logging.getLogger(__name__)


def open_recorder(name: Path | str, sensor_name: str, limits: RecordingConfig) -> Recorder:
    """In a folder, the take is named after the time, so that each restart gets a new one.

    A name that ends in a slash is a folder, and is made if it is missing. `Path` drops the slash.
    """
    floor_mb = limits.min_free_mb
    record_to = partial(
        Recorder,
        sensor_name=sensor_name,
        rotate_bytes=None if limits.rotate_mb is None else round(1e6 * limits.rotate_mb),
        rotate_s=limits.rotate_s,
        min_free_bytes=MIN_FREE_BYTES if floor_mb is None else round(1e6 * floor_mb),
    )
    path = Path(name)
    if not (path.is_dir() or str(name).endswith("/")):
        return record_to(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"cannot make the folder {path}: {error.strerror}. Record to another folder."
        ) from error
    stem, takes = f"twlive-{datetime.now():%Y%m%d-%H%M%S}", count(2)
    take = stem
    while True:
        with suppress(NameTakenError):  # begun in the same second, or the clock has gone back
            return record_to(path / f"{take}.mcap")
        take = f"{stem}_{next(takes)}"


class RecorderTap:
    purpose: Purpose = "record"

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    @property
    def error(self) -> str | None:
        return self._recorder.error

    @property
    def lost(self) -> int:
        return self._recorder.dropped

    def write(self, event: Setup | Frame | Outage) -> None:
        if not isinstance(event, Outage):
            self._recorder.write(event)


def copy_take(daemon: Subscription, recorder: Recorder, stop: threading.Event) -> None:
    """Record a daemon's feed until its end, `stop`, or the recorder's own end."""
    for event in daemon.events:
        if recorder.error:
            return
        if stop.is_set():
            daemon.end_in(0)  # frames that still wait in the daemon belong to the take
        if isinstance(event, Outage):
            log.warning("no frames for now: %s", event.cause)
        elif event is not None:
            recorder.write(event)
