"""Examples from a user's files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from twlive.denoise.model import Model
from twlive.errors import UserError
from twlive.files.base import Stretch, TakeFile
from twlive.files.recording.reader import Recording
from twlive.files.take import open_take
from twlive.pipeline import IMAGING, Chain, Setup
from twlive.ranging.faults import MOTION_ONLY
from twlive.sensor.frame import Frame
from twlive.support.progress import with_progress
from twlive.training.examples import Example, Observation

Files: TypeAlias = Sequence[tuple[Path, Path]]

_STRETCHES = 20
_FRAMES_PER_POSE = 40
"""A still pose's frames are nearly alike, so more would only outweigh the other poses."""


def read_examples(pairs: Files, poses: Files) -> tuple[Model, list[Example]]:
    """A blank model that describes the stream, and the examples of (wall, clear) files."""
    opened = [
        [(open_take(wall), open_take(clear)) for wall, clear in kind] for kind in (pairs, poses)
    ]
    for wall, clear in opened[0]:
        if wall.frames != clear.frames:
            raise UserError(
                f"--pair matches frame to frame, but {wall.path} has {wall.frames} frames and "
                f"{clear.path} has {clear.frames}. For one still pose recorded twice, use --pose."
            )
    reader = _Reader()
    examples: list[Example] = []
    stretch = max(1, -(-sum(wall.frames for wall, _ in opened[0]) // _STRETCHES))
    take = 0
    for wall, clear in opened[0]:
        walls, clears = reader.read(wall), reader.read(clear)
        # A walker's next frame is another scene, so these examples have no second clear capture.
        for index in sorted(walls.keys() & clears.keys()):
            examples.append(_example(walls[index], clears[index], take + index // stretch))
        take += -(-wall.frames // stretch)
    for take, files in enumerate(opened[1], start=take):  # noqa: B020
        seen, wanted = (
            list(reader.read(file, -(-file.frames // _FRAMES_PER_POSE)).values()) for file in files
        )
        for i in range(_FRAMES_PER_POSE):
            again = wanted[(i + len(wanted) // 2) % len(wanted)].raw if len(wanted) > 1 else None
            example = _example(seen[i % len(seen)], wanted[i % len(wanted)], take)
            examples.append(example._replace(again=again))
    if not reader.blank:
        raise UserError("there are no files. Give --pair WALL CLEAR or --pose WALL CLEAR.")
    return reader.blank, examples


def _example(wall: Observation, clear: Observation, take: int) -> Example:
    return Example((wall,), clear.raw, take, clear_steady=clear.steady)


class _Reader:
    """Checks that every file is of the same kind of stream as the first."""

    blank: Model | None = None

    def read(self, take: TakeFile, stride: int = 1) -> dict[int, Observation]:
        """Each frame, by its place in the file."""
        seen: dict[int, Observation] = {}
        events: Iterable[Setup | Frame] = take.events(Stretch(stride=stride))
        imager: Chain
        for event in with_progress(events, f"Reading {take.path.name}", take.frames // stride + 1):
            if isinstance(event, Setup):
                self._check(event, take.path)
                imager = Chain(event, stages=IMAGING)
                continue
            outputs = imager.run(event)
            if MOTION_ONLY in outputs.flags:
                raise UserError(
                    f"{take.path} has no background, so someone still would not show. Run "
                    "`twlive calibrate` before recording, or add `background` to a capture file."
                )
            # A capture file's `seq` is the place, which stays right when a bad frame is dropped.
            seen[len(seen) if isinstance(take, Recording) else event.seq] = Observation.of(outputs)
        return seen

    def _check(self, setup: Setup, path: Path) -> None:
        self.blank = self.blank or Model(setup.sensor, setup.imaging, setup.mounting.sideways)
        misfit = self.blank.misfit(setup.sensor, setup.imaging)
        if misfit or self.blank.sideways != setup.mounting.sideways:
            raise UserError(
                f"{path} does not fit a model of the first file: {misfit or 'it is turned'}. "
                "Record every file with the same profile, mounting and settings."
            )
