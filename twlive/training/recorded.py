"""Examples from a user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from twlive.denoise.model import Model
from twlive.errors import UserError
from twlive.files.base import Stretch, TakeFile
from twlive.files.recording.reader import Recording
from twlive.files.take import open_take
from twlive.pipeline import IMAGING, Chain, Setup, follow
from twlive.ranging.faults import MOTION_ONLY
from twlive.support.progress import with_progress
from twlive.training.examples import FramePair, Observation

FilePairs: TypeAlias = Sequence[tuple[Path, Path]]

_STRETCHES = 20
_FRAMES_PER_POSE = 40
"""A still pose's frames are nearly alike, so more would only outweigh the other poses."""


def read_examples(pairs: FilePairs, poses: FilePairs) -> tuple[Model, list[FramePair]]:
    """A blank model that describes the stream, and the examples of (wall, clear) files."""
    if not (pairs or poses):
        raise UserError("there are no files. Give --pair WALL CLEAR or --pose WALL CLEAR.")
    paired = [(open_take(wall), open_take(clear)) for wall, clear in pairs]
    posed = [(open_take(wall), open_take(clear)) for wall, clear in poses]
    for wall, clear in paired:
        if wall.frames != clear.frames:
            raise UserError(
                f"--pair matches frame to frame, but {wall.path} has {wall.frames} frames and "
                f"{clear.path} has {clear.frames}. For one still pose recorded twice, use --pose."
            )
    first = next(e for e in (paired or posed)[0][0].events() if isinstance(e, Setup))
    blank = Model(first.sensor, first.imaging, first.mounting.sideways)
    examples: list[FramePair] = []
    stretch = max(1, -(-sum(wall.frames for wall, _ in paired) // _STRETCHES))
    take = 0
    for wall, clear in paired:
        walls, clears = _read(wall, blank), _read(clear, blank)
        # A walker's next frame is another scene, so these examples have no second clear capture.
        for index in sorted(walls.keys() & clears.keys()):
            examples.append(_example(walls[index], clears[index], take + index // stretch))
        take += -(-wall.frames // stretch)
    for take, files in enumerate(posed, start=take):  # noqa: B020
        seen, wanted = (
            list(_read(file, blank, -(-file.frames // _FRAMES_PER_POSE)).values()) for file in files
        )
        for i in range(_FRAMES_PER_POSE):
            again = wanted[(i + len(wanted) // 2) % len(wanted)].raw if len(wanted) > 1 else None
            example = _example(seen[i % len(seen)], wanted[i % len(wanted)], take)
            examples.append(example._replace(again=again))
    return blank, examples


def _example(wall: Observation, clear: Observation, take: int) -> FramePair:
    return FramePair((wall,), clear.raw, take, clear_steady=clear.steady)


def _read(take: TakeFile, blank: Model, stride: int = 1) -> dict[int, Observation]:
    """Each frame, by its place in the file. The stream must be the one that `blank` describes."""

    def start(setup: Setup) -> Chain:
        misfit = blank.misfit(setup.sensor, setup.imaging)
        if misfit or blank.sideways != setup.mounting.sideways:
            raise UserError(
                f"{take.path} does not fit a model of the first file: {misfit or 'it is turned'}. "
                "Record every file with the same profile, mounting and settings."
            )
        return Chain(setup, stages=IMAGING)

    seen: dict[int, Observation] = {}
    records = follow(take.events(Stretch(stride=stride)), start)
    for _, record in with_progress(records, f"Reading {take.path.name}", take.frames // stride):
        if MOTION_ONLY in record.flags:
            raise UserError(
                f"{take.path} has no background, so someone still would not show. Run "
                "`twlive calibrate` before recording, or add `background` to a capture file."
            )
        # A capture file's `seq` is the place, which stays right when a bad frame is dropped.
        place = len(seen) if isinstance(take, Recording) else record.frame.seq
        seen[place] = Observation.of(record)
    return seen
