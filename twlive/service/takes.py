"""Choosing the file for a take, for `run --record` and for `twlive record`."""

import glob
import logging
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from twlive.config.recording import RecordingConfig, names_a_folder
from twlive.config.settings import Config
from twlive.files.recording.clips import Clips
from twlive.files.recording.recorder import Recorder
from twlive.files.recording.retention import Series
from twlive.support.atomic import NameTakenError, make_folder

log = logging.getLogger(__name__)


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
