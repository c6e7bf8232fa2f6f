"""The `twlive-replay` command."""

import logging
import math
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from twlive.cli.app import launch, new_app
from twlive.cli.durations import seconds
from twlive.cli.file_options import (
    Background,
    CalibrationFile,
    File,
    ModelName,
    Replay,
    ReplayConfig,
)
from twlive.errors import UserError
from twlive.support.progress import with_progress
from twlive.support.signals import stop_on_signals, unless_stopped

if TYPE_CHECKING:
    from twlive.config.settings import Config
    from twlive.sources.file import FileSource
    from twlive.stream.publisher import Publisher

log = logging.getLogger(__name__)


def command(
    file: File,
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="E", help="Where to publish. [default: a private socket]"),
    ] = None,
    model: ModelName = None,
    speed: Annotated[
        str, typer.Option(metavar="X|max", help="A multiple of the recorded pace.")
    ] = "1",
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    frames: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after N frames.")
    ] = None,
    start: Annotated[
        float,
        typer.Option(metavar="S", parser=seconds, help="Begin this long after the first frame."),
    ] = 0.0,
    end: Annotated[
        float | None,
        typer.Option(metavar="S", parser=seconds, help="Stop this long after the first frame."),
    ] = None,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Wait for a subscriber, and keep to its pace.")
    ] = False,
    export: Annotated[
        list[Path] | None,
        typer.Option(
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

    replay = Replay.load(file, background, calibration, config, model)
    open_source = partial(replay.source, speed=pace, loop=loop, start_s=start, end_s=end_s)
    if stop is None:
        _export(replay, open_source, export or [], [*file, *filter(None, [background])], frames)
    elif source := unless_stopped(open_source, stop):
        from twlive.service.loop import serve

        publisher = _publisher(source, replay.settings, endpoint, lossless, stop)
        with closing(source), publisher:
            waiting = ", once a subscriber comes" if lossless else ""
            log.info("replaying %s on %s%s", source.take.path, publisher.endpoint, waiting)
            count = serve(source, publisher, stop=stop, model=replay.model, frames=frames)
        log.info("frames published: %d", count)


def _export(
    replay: Replay,
    open_source: Callable[[], "FileSource"],
    outputs: list[Path],
    inputs: list[Path],
    frames: int | None,
) -> None:
    from threadpoolctl import threadpool_limits

    from twlive.files.export.outputs import check_outputs, write_outputs
    from twlive.pipeline import process_all

    check_outputs(outputs, inputs)
    source = open_source()
    total = frames or (source.take.frames if source.is_whole else None)
    # As in the daemon: a frame's matrices are too small to gain from a second core.
    with closing(source), threadpool_limits(1):
        results = islice(process_all(source.events, replay.model), frames)
        count = write_outputs(with_progress(results, "exporting frames", total), outputs)
    log.info("frames exported: %d", count)


def _publisher(
    source: "FileSource", settings: "Config", endpoint: str | None, lossless: bool, stop: Event
) -> "Publisher":
    from twlive.stream.keys import load_server_keys
    from twlive.stream.publisher import Publisher

    curve = settings.curve
    recorded_name = "" if "name" in settings.model_fields_set else source.take.sensor_name
    return Publisher(
        endpoint or settings.endpoint,
        sensor=recorded_name or settings.name,
        source=source.kind,
        keys=load_server_keys(curve.secret_key, curve.clients) if curve else None,
        lossless=lossless,
        stop=stop,
    )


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
