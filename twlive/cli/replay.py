"""The `twlive-replay` command."""

import logging
import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from twlive.cli.app import launch, new_app
from twlive.cli.options import (
    Background,
    CalibrationFile,
    File,
    Frames,
    ModelName,
    Publish,
    ReplayConfig,
    in_seconds,
)
from twlive.errors import UserError
from twlive.support.signals import stop_on_signals, unless_stopped

log = logging.getLogger(__name__)


def command(
    file: File,
    endpoint: Publish = None,
    model: ModelName = None,
    speed: Annotated[str, Option(metavar="X|max", help="A multiple of the recorded pace.")] = "1",
    loop: Annotated[bool, Option("--loop", help="Start again at the end.")] = False,
    frames: Frames = None,
    start: Annotated[float, in_seconds("Begin this long after the first frame.")] = 0.0,
    end: Annotated[float | None, in_seconds("Stop this long after the first frame.")] = None,
    lossless: Annotated[
        bool, Option("--lossless", help="Wait for a subscriber, and keep to its pace.")
    ] = False,
    export: Annotated[
        list[Path] | None,
        Option(
            metavar="OUT",
            help="Publish nothing, and write OUT: .npz for all arrays, .csv for the targets, "
            ".tracks.csv for the people, .mcap for Foxglove, .gif, or .png for a picture a frame. "
            "May be given several times.",
        ),
    ] = None,
    background: Background = None,
    calibration: CalibrationFile = None,
    config: ReplayConfig = None,
) -> None:
    """Process a file with the daemon's own pipeline, and publish or export the results."""
    pace = _parse_speed(speed)
    end_s = math.inf if end is None else end
    if start >= end_s:
        raise UserError("--end must be later than --start. Both count from the first frame.")
    if export and (loop or lossless or endpoint):
        raise UserError("--export publishes nothing. Leave out --loop, --lossless and --endpoint.")

    stop = None if export else stop_on_signals()
    from twlive.files.base import Stretch
    from twlive.files.export.outputs import check_outputs, write_outputs
    from twlive.sources.file import FileSource, replay_config

    settings = replay_config(config, model)
    files = partial(FileSource, file, settings, calibration, background)
    open_source = partial(files, speed=pace, loop=loop, stretch=Stretch(start, end_s))
    if export:
        check_outputs(export, [*file, *filter(None, [background])])
        count = write_outputs(open_source().results("exporting frames", frames), export)
        log.info("frames exported: %d", count)
    elif stop and (source := unless_stopped(open_source, stop)):
        from twlive.service.daemon import run_replay

        run_replay(source, settings, endpoint or settings.endpoint, lossless, stop, frames)


def _parse_speed(text: str) -> float | None:
    if text.lower() == "max":
        return None
    with suppress(ValueError):
        if 0 < (speed := float(text)) < math.inf:
            return speed
    raise UserError(f"--speed {text!r} is no speed. Give a number above 0, or `max`.")


def main() -> None:
    app = new_app()
    app.command(no_args_is_help=True)(command)
    launch(app)
