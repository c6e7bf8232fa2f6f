import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from twlive.cli.options import AsJson, DaemonConfig
from twlive.errors import UserError
from twlive.support.atomic import check_output
from twlive.support.kinds import NEW

_COLOURS = {"ok": "green", "note": "blue", "warn": "yellow", "fail": "red"}


def command(
    config: DaemonConfig = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE.npz", help="Keep the frames, as a capture for a bug report."),
    ] = None,
    frames: Annotated[int, Option(min=2, max=500, help="How many frames to take.")] = 20,
    as_json: AsJson = False,
    sensor_only: Annotated[
        bool, Option("--sensor-only", help="Check only that the SDK gives frames.")
    ] = False,
) -> None:
    """Check this machine, the SDK and the sensor, and say how to fix each fault.

    It also times a frame on this board. Only one program can hold the sensor, so stop the
    service first. Under sudo it tries the SDK in the service's sandbox too.
    The exit status is 1 if a check fails.
    """
    if save and save.suffix != ".npz":
        raise UserError(f"cannot save to {save}. Give a name that ends in .npz.")
    if save and sensor_only:
        raise UserError("--sensor-only keeps no frames. Leave it out, or --save.")
    if save:
        check_output(save, NEW)

    from twlive.config.file import load_config
    from twlive.service.doctor.examine import examine, try_sensor
    from twlive.sources.walabot.advice import one_line

    settings, findings = load_config(config), []
    for finding in try_sensor(settings, frames) if sensor_only else examine(settings, frames, save):
        findings.append(finding)
        if not as_json:
            verdict = typer.style(f"{finding.verdict:6}", _COLOURS[finding.verdict])
            typer.echo(f"{verdict}{finding.name:16}{one_line(finding.detail)}")
            if finding.mend:
                typer.echo(f"{'':22}{finding.mend}")
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    if any(finding.verdict == "fail" for finding in findings):
        raise typer.Exit(1)
