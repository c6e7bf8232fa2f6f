"""The pipeline in force: what it is built from, who gets a copy of its input, how it is doing."""

import time
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, TypeAlias

from twlive.config.drawing import revision
from twlive.denoise.model import Model
from twlive.errors import BadFrameError, UserError
from twlive.files.recording.recorder import Recorder
from twlive.hooks import StageError
from twlive.pipeline import Chain, Setup
from twlive.ranging.faults import BACKGROUND_MISMATCH, ROOM_CHANGED, UNCALIBRATED
from twlive.result import Result
from twlive.room.plan import Room
from twlive.sensor.frame import Frame
from twlive.service.control.feed import Feed
from twlive.service.health import Health, State
from twlive.service.progress import Report
from twlive.sources.protocol import Outage
from twlive.sources.site import Installation
from twlive.stream.messages import ROOM_UNREADABLE

if TYPE_CHECKING:
    from twlive.room.history.keeper import Keeper

_BAD_RUN = 3
"""This many bad frames in a row are an outage."""
_UNUSABLE = "every frame is unusable"
Tap: TypeAlias = Recorder | Feed
"""It gets a copy of the pipeline's input on the loop's thread, so it must never block."""


class Processor:
    """Without a `site`, the source's setups and frames are taken as they come, as in a replay."""

    def __init__(self, model: Model | None = None, site: Installation | None = None) -> None:
        self.history: Keeper | None = None
        self.recorder: Recorder | None = None
        self.health = Health()
        self.pipeline: Chain | None = None
        self._model = model
        self._model_is_demanded = model is not None
        self._site = site
        self._taps: tuple[Tap, ...] = ()
        self._lost_by_ended_takes = self._unrecorded = 0
        self._outage: Outage | None = None
        self._bad_run = 0
        self.calibration: tuple[Report, float] | None = None
        """The newest report of one, and when it came. Any thread may set it."""

    def build(self, setup: Setup) -> Chain:
        """The pipeline for a source's setup. Only a model that the user named has to fit."""
        if self._site is None:
            return Chain(setup, self._model)
        setup = self._site.complete(setup, self.health.complain)
        if self._model_is_demanded:
            return Chain(setup, self._model)
        pipeline = Chain(setup)
        try:
            if model := self._model or self._site.stored_model():
                pipeline.use_model(model)
            self._model = model
        except UserError as error:
            self._model = None
            self.health.complain(f"the model chosen with `twlive model` is set aside: {error}")
        return pipeline

    def adopt(self, pipeline: Chain) -> None:
        self.health.flags, self.health.occupancy = (), "unknown"
        self.pipeline = pipeline
        self._copy_to_taps(pipeline.setup)

    def restart(self, setup: Setup) -> None:
        self.adopt(Chain(setup, self._model))

    @property
    def room(self) -> Room | None:
        """It is known even before the sensor has been found."""
        if pipeline := self.pipeline:
            return pipeline.setup.room
        return self._site.room if self._site else None

    def reread_room(self) -> None:
        if self._site:
            self._site.reread_room()
            self.use_room(self._site.room or self.room)

    def use_room(self, room: Room | None) -> None:
        if (pipeline := self.pipeline) and room != pipeline.setup.room:
            pipeline.use_room(room)
            for tap in self._taps:
                if tap.purpose == "record":  # a calibration would take it for a restart
                    tap.write(pipeline.setup)

    def redraw(self, setup: Setup) -> None:
        """Follow a file whose room changes, unless the daemon has a room of its own."""
        settled = self._site.complete(setup, self.health.complain) if self._site else setup
        self.use_room(settled.room)

    def use_model(self, model: Model | None) -> str:
        """Returns its id."""
        pipeline = self.current()
        pipeline.use_model(model)
        self._model, self._model_is_demanded = model, False
        return pipeline.model_id

    def current(self) -> Chain:
        if self.pipeline is None:
            cause = self._outage.cause if self._outage else "Try again in a moment."
            raise UserError(f"the daemon has not seen its sensor yet: {cause}")
        return self.pipeline

    def attach(self, tap: Tap) -> None:
        self._taps += (tap,)
        if self.pipeline:
            tap.write(self.pipeline.setup)
        if self._outage:
            tap.write(self._outage)

    def detach(self, tap: Tap) -> None:
        if tap in self._taps and tap.purpose == "record":
            self._lost_by_ended_takes += tap.lost
        self._taps = tuple(other for other in self._taps if other is not tap)

    def abandon_feeds(self) -> None:
        for tap in self._taps:
            if isinstance(tap, Feed):
                tap.abandon()

    def interrupt(self, outage: Outage) -> None:
        self.health.remember(outage.cause)
        self.health.occupancy = "unknown"
        if self.history:
            self.history.interrupt()
        if outage != self._outage:
            self._outage = outage
            self._copy_to_taps(outage)
            self.health.announce(*self._state())

    def process(self, frame: Frame) -> Result | None:
        """None for a bad frame. One that only a user's stage has failed on is still recorded."""
        try:
            result = self.current().process(frame)
        except BadFrameError as error:
            if isinstance(error, StageError):
                self._copy_to_taps(replace(frame, model=self.current().model_id))
            self.health.dropped(frame.seq)
            self.health.complain(f"dropped frame {frame.seq}: {error}")
            self._bad_run += 1
            is_reported = self._outage and self._outage.cause.startswith(_UNUSABLE)
            if self._bad_run >= _BAD_RUN and not is_reported:
                self.interrupt(Outage(f"{_UNUSABLE}: {error}"))
            return None
        self._outage, self._bad_run = None, 0
        if self._site and self._site.is_room_lost:
            occupancy = "unknown" if result.occupancy == "clear" else result.occupancy
            return replace(result, flags=(*result.flags, ROOM_UNREADABLE), occupancy=occupancy)
        return result

    def follow_up(self, frame: Frame, result: Result) -> None:
        """What can wait until a good frame's result has gone out."""
        if self._taps:
            self._copy_to_taps(replace(frame, model=self.current().model_id))
        clip = self.recorder.note(result) if self.recorder else None
        if self.history:
            self.history.add(result, clip)

    def review(self, now_s: float) -> None:
        """Once before each status message."""
        self.health.close_window(now_s)
        self.reread_room()
        for tap in self._taps:
            if tap.error:
                self.health.remember(f"the recording has stopped: {tap.error}")
                self.detach(tap)
        self._count_unrecorded()
        self.health.announce(*self._state())

    def status(self) -> dict[str, object]:
        (state, cause), pipeline, room = self._state(), self.pipeline, self.room
        heard = self.calibration
        faults = (
            *(pipeline.faults if pipeline else ()),
            self.history and self.history.fault,
            self._site and self._site.room_file.fault,
        )
        return {
            "state": state,
            "cause": cause,
            "model": pipeline.model_id if pipeline else None,
            "recording": any(tap.purpose == "record" for tap in self._taps),
            "unrecorded": self._unrecorded,
            "faults": list(dict.fromkeys(filter(None, faults))),
            "history": self.history is not None,
            "history_file": self.history and str(self.history.path.absolute()),
            "room": room and room.describe(),
            "plan": room and asdict(room),
            "plan_revision": revision(room),
            "pose": room and asdict(room.sensor),
            "reach_m": pipeline and pipeline.reach_m,
            "calibration": heard and dict(heard[0].later(time.monotonic() - heard[1])),
            **self.health.figures(),
        }

    def _count_unrecorded(self) -> None:
        takes = [tap for tap in self._taps if tap.purpose == "record"]
        unrecorded = self._lost_by_ended_takes + sum(tap.lost for tap in takes)
        if unrecorded > self._unrecorded:
            self.health.complain(
                f"{unrecorded} frames are missing from a recording that does not keep up"
            )
        self._unrecorded = unrecorded

    def _copy_to_taps(self, event: Setup | Frame | Outage) -> None:
        for tap in self._taps:
            tap.write(event)

    def _state(self) -> tuple[State, str | None]:
        if outage := self._outage:
            return "no_sensor", outage.cause
        if self.pipeline is None or not self.health.frames:
            return "starting", None
        if any(tap.purpose == "calibrate" for tap in self._taps):
            return "calibrating", None
        if self.pipeline.setup.calibration.background is None:
            if not (self._site and self._site.is_live):
                return "no_background", "the file holds no background of the empty room."
            return "no_background", "only what moves is imaged. Run `twlive calibrate`."
        outputs = self.pipeline.outputs
        found = {fault.flag: fault.sentence for fault in outputs.faults} if outputs else {}
        if BACKGROUND_MISMATCH in self.health.flags:
            return "room_changed", "the background is unlike these signals. Run `twlive calibrate`."
        if ROOM_CHANGED in found:
            return "room_changed", found[ROOM_CHANGED]
        if UNCALIBRATED in found:
            return "uncalibrated", found[UNCALIBRATED]
        return "running", None
