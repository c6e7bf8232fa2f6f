from pathlib import Path
from typing import Annotated

from typer import Option

from twlive.cli.options import DaemonConfig, Frames, ModelName, Publish
from twlive.support.signals import stop_on_signals


def command(
    source: Annotated[
        str | None,
        Option(metavar="walabot|sim|FILE", help="Where frames come from. [default: walabot]"),
    ] = None,
    config: DaemonConfig = None,
    endpoint: Publish = None,
    control: Annotated[
        str | None,
        Option(metavar="ipc://PATH", help="The socket for status, record, calibrate and model."),
    ] = None,
    model: ModelName = None,
    record: Annotated[
        str | None, Option(metavar="F", help="Record from the start, to a new file or a folder.")
    ] = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="Paces the simulator, and caps the sensor.")
    ] = None,
    frames: Frames = None,
) -> None:
    """Run the daemon: image, denoise and publish until stopped.

    Flags override the config file.
    """
    stop = stop_on_signals()
    from twlive.config.file import load_config

    settings = load_config(
        config,
        source=source,
        endpoint=endpoint,
        control=control,
        model=model,
        record=record and str(Path(record).absolute()) + "/" * record.endswith("/"),
        rate_hz=rate,
    )
    if record:
        settings = settings.model_copy(update={"recording": settings.recording.for_flag(record)})
    from twlive.service.daemon import run_daemon

    run_daemon(settings, stop, frames)
