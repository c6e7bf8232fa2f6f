import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twlive.cli.options import Control, DaemonConfig, control_socket, in_seconds
from twlive.errors import UserError
from twlive.support.signals import stop_on_signals

log = logging.getLogger(__name__)


def command(
    file: Annotated[
        str,
        Argument(metavar="[FILE]", help="A new file, or a FOLDER/ for one named after the time."),
    ] = ".",
    duration: Annotated[float | None, in_seconds("As in 60 or 8h. [default: until Ctrl-C]")] = None,
    rotate_mb: Annotated[
        float | None, Option(metavar="MB", help="Begin a new file at this size.")
    ] = None,
    rotate_s: Annotated[float | None, in_seconds("Begin a new file after this long.")] = None,
    keep_gb: Annotated[
        float | None,
        Option(metavar="GB", help="Delete the oldest parts beyond this many gigabytes."),
    ] = None,
    min_free_mb: Annotated[
        float | None,
        Option(metavar="MB", help="Stop when the disk has only this much left. [default: 200]"),
    ] = None,
    control: Control = None,
    config: DaemonConfig = None,
) -> None:
    """Record a take from the running daemon, and print the files written.

    This command writes the files, so they are yours and private, whoever the daemon runs as.
    """
    stop = stop_on_signals()
    socket = control_socket(control, config)
    from twlive.config.file import validated
    from twlive.config.recording import RecordingConfig
    from twlive.files.recording.retention import Series
    from twlive.service.control.client import ask
    from twlive.service.control.feed import subscribe
    from twlive.service.takes import open_recorder
    from twlive.sources.protocol import Outage

    given = {
        "rotate_mb": rotate_mb,
        "rotate_s": rotate_s,
        "keep_gb": keep_gb,
        "min_free_mb": min_free_mb,
    }
    limits = validated(RecordingConfig, {k: v for k, v in given.items() if v is not None}, None)
    source = ask(socket, {"command": "status"})["source"]
    with subscribe(socket, "record") as daemon:
        recorder = open_recorder(file, Series(daemon.sensor_name, source, "record"), limits)
        log.info("recording to %s; Ctrl-C stops", recorder.paths[0])
        if duration is not None:
            daemon.end_in(duration)
        try:
            for event in daemon.events:
                if recorder.error:
                    break
                if stop.is_set():
                    daemon.end_in(0)  # frames that still wait in the daemon belong to the take
                if isinstance(event, Outage):
                    log.warning("no frames for now: %s", event.cause)
                recorder.write(event)
        finally:
            recorder.close()
            log.info("recorded %d frames", recorder.frames)
            if daemon.lost:
                log.error("%d frames were lost while this command was held up", daemon.lost)
            if recorder.missing:
                log.warning("%d frames are missing between its first and last", recorder.missing)
            for path in filter(Path.exists, recorder.paths):
                print(path)
    if recorder.error:
        raise UserError(f"the take is incomplete: {recorder.error}")
    if daemon.lost:
        raise UserError(
            "the take is incomplete, and `twlive info` shows its gaps. "
            "Do not suspend this command, or record with `twlive run --record`."
        )
    if not recorder.frames and not stop.is_set():
        raise UserError("no frames came, so no file was written. `twlive status` says why.")
