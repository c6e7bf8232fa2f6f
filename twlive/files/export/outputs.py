"""Handing a take's results to a writer for each output."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from twlive.errors import UserError
from twlive.files.export import arrays, kinds, tables
from twlive.result import Result
from twlive.support.atomic import check_output, naming_a_full_disk
from twlive.support.extras import require
from twlive.support.kinds import Kind

log = logging.getLogger(__name__)

_Writer: TypeAlias = Callable[[Path, Result, Iterable[Result]], Generator[Result]]
"""Given the first result and then all, it passes each on. Its file appears after the last."""


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would do harm."""
    for output in outputs:
        for source in filter(Path.exists, inputs):
            if output.exists() and output.samefile(source):
                raise UserError(f"the export would overwrite its input, {source}. Name another.")
            if output.suffix.lower() == ".csv" and source.resolve() == output.resolve().parent:
                raise UserError(
                    f"{output} would lie among the triggers in {source}. Export to another folder."
                )
        kind, _ = _format(output)
        check_output(output, kind)
        if output.suffix.lower() == ".png":
            from twlive.files.export.pictures import numbered_pngs

            for picture in numbered_pngs(output):
                check_output(picture, kind)


def write_outputs(results: Iterable[Result], outputs: Sequence[Path]) -> int:
    """Write each in the format that its name ends in. Returns how many results came."""
    results, flags = iter(results), Counter[str]()
    if (first := next(results, None)) is None:
        raise UserError("no frame could be processed, so nothing was written. Check the file.")
    results, frames = chain([first], results), 0
    with naming_a_full_disk(outputs[0]), ExitStack() as writers:
        for output in outputs:
            _, writer = _format(output)
            results = writers.enter_context(closing(writer(output, first, results)))
        for result in results:
            flags.update(result.flags)
            frames += 1
    for flag, count in flags.items():
        log.info("%d of %d frames carry the flag %s", count, frames, flag)
    return frames


def _format(output: Path) -> tuple[Kind, _Writer]:
    match output.suffix.lower():
        case ".npz":
            return kinds.ARRAYS, arrays.to_npz
        case ".csv" if output.stem.lower().endswith(".tracks"):
            return kinds.TRACKS, tables.to_tracks
        case ".csv":
            return kinds.TARGETS, tables.to_targets
        case ".mcap":
            require("foxglove", "Exporting to Foxglove")
            from twlive.files.export import scene

            return kinds.SCENE, scene.to_scene
        case ".gif" | ".png":
            require("plots", "Exporting pictures")
            from twlive.files.export import pictures  # matplotlib takes half a second to import

            return pictures.PICTURE, pictures.to_pictures
    raise UserError(
        f"cannot export to {output}. Name one that ends in .npz, .csv, .tracks.csv, .mcap, .gif or "
        ".png."
    )
