"""Changing a take as its events go by: its settings, its timing, its length."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from twlive.calibration import file
from twlive.calibration.file import SavedCalibration
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.files.base import Events, RecordedFrame
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import Setup
from twlive.room.plan import Room
from twlive.sensor.frame import NO_TIME, Frame
from twlive.sensor.mounting import Mounting
from twlive.stage import NamedStage

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Overrides:
    """What the user has chosen, over what a source says of itself. None keeps the source's own."""

    mounting: Mounting | None = None
    imaging: ImagingSettings | None = None
    room: Room | None = None
    calibration: SavedCalibration | None = None
    """Gives the array's correction and mounting. The source keeps its own background."""
    stages: tuple[NamedStage, ...] = ()

    def settle(self, setup: Setup) -> Setup:
        if saved := self.calibration and self.calibration.for_sensor(setup.sensor):
            if saved.calibration.correction is None:
                raise UserError(
                    "the calibration holds only a background, and a replay keeps the file's own. "
                    "Make one with `twlive calibrate --walk` or `--reflector`."
                )
            corrected = replace(setup.calibration, correction=saved.calibration.correction)
            setup = replace(setup, calibration=corrected, mounting=saved.mounting or setup.mounting)
        return replace(
            setup,
            mounting=self.mounting or setup.mounting,
            imaging=self.imaging or setup.imaging,
            room=self.room or setup.room,
            stages=self.stages,
        )

    def apply(self, events: Iterable[Setup | Frame]) -> Events:
        return (self.settle(event) if isinstance(event, Setup) else event for event in events)


NO_OVERRIDES = Overrides()


def read_calibration(path: Path) -> SavedCalibration:
    with path.open("rb") as stored:
        return file.loads(stored.read(file.MAX_BYTES), str(path))


def noting_models(events: Iterable[Setup | Frame], model: Model | None) -> Events:
    """Say, once for each, when the live run used another model than `model` or the shipped one."""
    in_use = (model or load_model("shipped")).id
    # Where the shipped model did not fit then, it does not fit now.
    noted = {"", in_use} if model else {"", in_use, "none"}
    for event in events:
        if isinstance(event, RecordedFrame) and event.model not in noted:
            noted.add(event.model)
            log.warning(
                "frame %d was recorded under the model %s, and this replay uses %s, so its clean "
                "images may differ from the live ones. --model names another.",
                *(event.seq, event.model, in_use),
            )
        yield event


def noting_no_time(events: Iterable[Setup | Frame], path: Path) -> Events:
    """Say once that the file does not tell its frames' times, and how to supply them."""
    is_noted = False
    for event in events:
        if not is_noted and isinstance(event, Frame) and NO_TIME in event.flags:
            is_noted = True
            log.warning(
                "%s does not tell when its frames were taken, or too coarsely, so they give no "
                "speed or breathing rate. `twlive import --rate HZ` supplies the times.",
                path,
            )
        yield event


def at_rate(events: Iterable[Setup | Frame], rate_hz: float) -> Events:
    """Time the triggers evenly from the first frame. A dropped frame still takes its turn."""
    first = None
    for event in events:
        if isinstance(event, Setup):
            yield event
        else:
            first = first or event
            age_ns = round((event.seq - first.seq) * 1e9 / rate_hz)
            time_ns, mono_ns = first.time_ns + age_ns, first.mono_ns + age_ns
            flags = tuple(flag for flag in event.flags if flag != NO_TIME)
            yield replace(event, time_ns=time_ns, mono_ns=mono_ns, flags=flags)
