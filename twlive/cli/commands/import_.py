"""`twlive import`"""

from pathlib import Path
from typing import Annotated

import typer

from twlive.cli.file_options import Background, File
from twlive.progress import with_progress


def command(
    file: File,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The recording to make. By default FILE's name with .mcap."
        ),
    ] = None,
    background: Background = None,
    rate: Annotated[
        float | None,
        typer.Option(
            metavar="HZ",
            help="Time the frames evenly at this rate. CSVs hold no times, and get 20 by default.",
        ),
    ] = None,
) -> None:
    """Turn wide CSVs or a capture file into a recording, which is smaller and quicker to read."""
    if rate is not None and not 0.001 <= rate <= 1e6:
        raise typer.BadParameter("give 0.001 to 1000000 frames a second", param_hint="--rate")
    from twlive.files.adjust import at_rate
    from twlive.files.importing import write_recording
    from twlive.files.take import open_take

    take = open_take(file, background)
    named = file.resolve() if file.name in ("", "..") else file
    stem = named.name if file.is_dir() else named.stem
    output = output or named.parent / f"{stem}.mcap"
    events = take.events() if rate is None else at_rate(take.events(), rate)
    counted = with_progress(events, "importing", take.frames)
    frames = write_recording(output, counted, take.sensor_name)
    print(f"{output}: {frames} of {take.frames} frames")
