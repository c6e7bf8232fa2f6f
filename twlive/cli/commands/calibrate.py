from pathlib import Path
from typing import Annotated

from typer import Option

from twlive.cli.options import Control, DaemonConfig, control_socket, in_seconds
from twlive.errors import UserError

_SCAN_S, _WALK_S, _LONGEST_S = 5.0, 60.0, 600.0


def command(
    walk: Annotated[
        str | None,
        Option(
            metavar="X,Z",
            help="A spot, in metres right and ahead of the board's centre. Stand there for 3 s, "
            "then walk about for a minute, to fit each pair's delay, gain and phase.",
        ),
    ] = None,
    take: Annotated[
        Path | None,
        Option("--from", metavar="FILE", help="Read the walk from a take that has a background."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="CAL", help="With --from: the calibration file to write."),
    ] = None,
    reflector: Annotated[
        list[str] | None,
        Option(
            metavar="X,Y,Z",
            help="A place for a metal target, in metres right, up and ahead of the board's "
            "centre. Two or more fit the pairs as a walk does, and find the mounting too.",
        ),
    ] = None,
    countdown: Annotated[
        float, in_seconds("Seconds to get in place before each measurement.")
    ] = 10,
    duration: Annotated[
        float | None,
        in_seconds(
            "Seconds to measure for. Under 4 can miss someone's breathing. "
            "[default: 5, or 60 for a walk]"
        ),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Take the room as it is, even if someone seems to be in it.")
    ] = False,
    control: Control = None,
    config: DaemonConfig = None,
) -> None:
    """Record the empty room as the background, or fit the array to a walk or a reflector.

    If someone is in the room that should be empty, nothing is changed.
    """
    if walk is not None and (reflector or force):
        raise UserError("--walk goes with neither --reflector nor --force. Leave one out.")
    if (duration or 0) > _LONGEST_S:
        raise UserError(f"--duration is at most {_LONGEST_S:g} s.")

    from twlive.cli import calibration_guide

    if take or output:
        if walk is None or take is None or output is None:
            raise UserError("a recorded walk needs all of --walk X,Z --from FILE -o CAL.")
        if duration is not None:
            raise UserError("--duration is for a live walk. Leave it out with --from.")
        return calibration_guide.recorded_walk(walk, take, output)
    socket = control_socket(control, config)
    if duration is None:
        duration = _SCAN_S if walk is None else _WALK_S
    if walk is not None:
        return calibration_guide.walk(socket, walk, round(countdown), duration)
    if reflector:
        return calibration_guide.reflector(socket, reflector, round(countdown), duration, force)
    return calibration_guide.empty_room(socket, round(countdown), duration, force)
