"""Running one pipeline over a take, and handing its results to a writer for each output."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from twlive.denoise.model import Model
from twlive.errors import BadFrameError, UserError
from twlive.files.export import tables
from twlive.files.export.spool import Spool
from twlive.pipeline import Pipeline, Setup
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.support.atomic import check_output, naming_a_full_disk
from twlive.support.extras import require
from twlive.support.kinds import Kind

log = logging.getLogger(__name__)


def process_all(events: Iterable[Setup | Frame], model: Model | None = None) -> Iterator[Result]:
    return (result for _, result in pipelines_and_results(events, model))


def pipelines_and_results(
    events: Iterable[Setup | Frame], model: Model | None = None
) -> Iterator[tuple[Pipeline, Result]]:
    """As in the daemon, each setup starts a pipeline, which sees its frames in order."""
    for event in events:
        if isinstance(event, Setup):
            pipeline = Pipeline(event, model)
            continue
        try:
            yield pipeline, pipeline.process(event)
        except BadFrameError as error:
            log.warning("frame %d is dropped: %s", event.seq, error)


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
    """Write each in the format of its suffix, once every result is in. Returns how many came."""
    images = any(output.suffix.lower() != ".csv" for output in outputs)
    with naming_a_full_disk(outputs[0]), closing(Spool(outputs[0].parent, images)) as spool:
        for result in results:
            spool.add(result)
        if not spool.frames:
            raise UserError("no frame could be processed, so nothing was written. Check the file.")
        for output in outputs:
            _, write = _format(output)
            write(spool, output)
    for flag, count in spool.flags.items():
        log.info("%d of %d frames carry the flag %s", count, spool.frames, flag)
    return spool.frames


def _format(output: Path) -> tuple[Kind, Callable[[Spool, Path], None]]:
    match output.suffix.lower():
        case ".npz":
            return tables.ARRAYS, tables.write_npz
        case ".csv":
            return tables.TARGETS, tables.write_csv
        case ".gif" | ".png" as suffix:
            require("plots", "Exporting pictures")
            from twlive.files.export import pictures  # matplotlib takes half a second to import

            return pictures.PICTURE, pictures.write_gif if suffix == ".gif" else pictures.write_pngs
    raise UserError(f"cannot export to {output}. Name one that ends in .npz, .csv, .gif or .png.")
