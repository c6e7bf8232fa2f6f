"""`twlive-train simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from twlive.errors import UserError
from twlive.support.atomic import check_output, make_folder
from twlive.support.kinds import NEW


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="For wall.npz, clear.npz and people.csv.")
    ] = Path("simulated"),
    wall: Annotated[
        str,
        typer.Option(
            help="none, glass, wood, plasterboard, brick, concrete, rough, smooth, studs, rebar, "
            "hollow-block, stone, logs or full-wave."
        ),
    ] = "rough",
    frames: Annotated[int, typer.Option(min=1, max=20_000, help="Each is 1.3 MB a file.")] = 200,
    people: Annotated[int, typer.Option(min=0, max=3, help="In each frame.")] = 1,
    walking: Annotated[
        bool, typer.Option("--walking", help="One walk at 20 Hz, not new people in each frame.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the wall, room, board and people.")] = 0,
) -> None:
    """Write two capture files of the same scenes, with and without a wall, and who is where."""
    from twlive.training.captures import write_pair
    from twlive.training.synthetic import FAMILIES

    if wall not in FAMILIES:
        raise UserError(f"there is no wall {wall!r}. Choose from {', '.join(FAMILIES)}.")
    paths = [output / name for name in ("wall.npz", "clear.npz", "people.csv")]
    make_folder(output, "Name another with -o.")
    for path in paths:
        check_output(path, NEW)
    write_pair(paths, wall, frames, people, walking, seed)
    print(*paths, sep="\n")
