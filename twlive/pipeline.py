"""The chain: one ordered list of stages, which turns a frame into a result.

The daemon, replay, export, the Python API and the trainer all come through here. docs/method.md
gives the equations in the same order.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from twlive.denoise.denoiser import Denoising
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.errors import BadFrameError, UserError
from twlive.hooks import Hook, StageError, UsersStage
from twlive.people.stage import People
from twlive.ranging.transform import RangeTransform
from twlive.result import NOT_FORMED, Result
from twlive.room.plan import Outline, Room
from twlive.sensor.frame import Frame
from twlive.setup import Setup as Setup
from twlive.setup import StagePlace
from twlive.stage import Record, Stage
from twlive.stages.admission import Admission
from twlive.stages.coherence import CoherenceWatch
from twlive.stages.compression import RangeCompressor
from twlive.stages.former import ImageFormer
from twlive.stages.slow_time import SlowTimeFilter
from twlive.stages.watch import RoomWatch
from twlive.support.jit import compile_kernels

log = logging.getLogger(__name__)

_FAULTS_HELD_NS = 10_000_000_000
"""Some faults come and go from frame to frame, so each is remembered for this long."""


class ResultMaker(Stage):
    def prepare(self) -> None:
        bins = np.flatnonzero(self.transform.between(0, self.setup.imaging.max_range_m))
        self._published = slice(bins[0], bins[-1] + 1) if len(bins) else slice(0)
        self._range_m = self.transform.range_m[self._published].copy()
        self._noted_models = {""}

    def process(self, record: Record) -> None:
        frame, has_images = record.frame, record.wants_images
        if frame.model not in self._noted_models and frame.model != record.model_id:
            self._noted_models.add(frame.model)
            log.warning(
                "frame %d was recorded under the model %s, and this replay uses %s, so its clean "
                "images may differ from the live ones. --model names another.",
                *(frame.seq, frame.model, record.model_id),
            )
        record.result = Result(
            frame.seq,
            frame.time_ns,
            frame.mono_ns,
            record.raw.image if has_images else NOT_FORMED,
            record.clean if has_images else NOT_FORMED,
            record.targets,
            tuple(dict.fromkeys((*frame.flags, *record.flags))),
            record.model_id,
            record.shown.amplitude()[self._published],
            self._range_m,
            record.tracks,
            record.zones,
            record.occupancy,
            record.events,
            record.point_cloud if has_images else NOT_FORMED,
        )


STAGES: tuple[type[Stage], ...] = (
    RangeCompressor,  # tones to range profiles, without the empty room
    SlowTimeFilter,  # what moves, motion compensation and integration
    ImageFormer,  # CFAR, the angle FFT and CLEAN, of the frame and of its integration
    CoherenceWatch,  # whether the array's calibration still holds
    People,  # tracks, breathing, zones, occupancy and events
    RoomWatch,  # whether the background still holds
    Denoising,  # the clean image and the targets
    ResultMaker,
)
RANGING = STAGES[: STAGES.index(SlowTimeFilter)]
IMAGING = STAGES[: STAGES.index(CoherenceWatch)]
"""The trainers stop early, so that a model is fitted to exactly what it will be given."""
_AFTER_USERS_STAGE = {"frame": RangeCompressor, "profiles": SlowTimeFilter, "result": None}


class Chain:
    """Free of I/O. One thread may use it at a time."""

    def __init__(
        self, setup: Setup, model: Model | None = None, stages: Sequence[type[Stage]] = STAGES
    ) -> None:
        self.setup = setup
        sensor, reference = setup.sensor, setup.calibration.background
        if reference is None:
            reference = np.ones((len(sensor.pairs), sensor.tones), np.complex64)
        self.transform = RangeTransform(sensor, reference, setup.calibration.correction)
        self.stages = [stage(setup, self.transform) for stage in stages]
        self.use_model(model)
        self._has_result_hook = False
        for named in setup.stages:
            self.add_stage(named.build(), named.on, named.name)
        self.running: Stage | None = None
        """The stage that had the frame last, so that another thread can tell which one hangs."""
        self.outputs: Record | None = None
        """What each stage made of the latest frame."""
        self.wants_images = True
        """If not, frames cost far less, and results have `NOT_FORMED` in place of their images."""
        self.reset()
        self._noted: dict[str, tuple[str, int]] = {}
        self._now_ns = 0
        compile_kernels()

    def process(self, frame: Frame) -> Result:
        """BadFrameError costs this frame alone."""
        return self.run(frame).result

    def run(self, frame: Frame) -> Record:
        record = self._admission.admit(frame)
        record.model_id, self._now_ns = self.model_id, frame.mono_ns
        record.wants_images = self.wants_images or self._has_result_hook
        if record.is_first:
            for stage in self.stages:
                if record.is_restart or not stage.outlasts_gaps:
                    stage.reset()
        try:
            for stage in self.stages:
                self.running = stage
                stage.process(record)
        except StageError as error:
            self._noted["stage"] = f"A frame was lost, since {error}", frame.mono_ns
            raise
        for fault in record.faults:
            if fault.is_held:
                self._noted[fault.flag] = fault.sentence, frame.mono_ns
        self.outputs = record
        return record

    def reset(self) -> None:
        """Forget every earlier frame, and everyone in them."""
        self._admission = Admission(self.setup.sensor)

    @property
    def faults(self) -> tuple[str, ...]:
        """The flaws of the last few seconds' frames, each as a sentence with its fix."""
        noted, latest = list(self._noted.values()), self.outputs.faults if self.outputs else []
        held = [text for text, at_ns in noted if 0 <= self._now_ns - at_ns <= _FAULTS_HELD_NS]
        return *held, *(fault.sentence for fault in latest if not fault.is_held)

    @property
    def reach_m(self) -> Outline | None:
        """The part of the plan that the sensor sees. None while that is not known."""
        return next(each for each in self.stages if isinstance(each, People)).reach.outline_m

    def use_model(self, model: Model | None) -> None:
        """None is the shipped model where it fits. A named one that does not fit is refused."""
        chosen = model or load_model("shipped")
        misfit = chosen.misfit(self.setup.sensor, self.setup.imaging)
        if misfit and model:
            raise UserError(
                f"the model does not fit these signals: {misfit}. "
                "Use the shipped model, or make one for them with `twlive-train fit`."
            )
        for stage in self.stages:
            if isinstance(stage, Denoising):
                stage.model = None if misfit else chosen
        self.model_id = "none" if misfit else chosen.id

    def use_room(self, room: Room | None) -> None:
        """It disturbs no track."""
        self.setup = replace(self.setup, room=room)
        for stage in self.stages:
            if isinstance(stage, People):
                stage.use_room(room or Room())

    def add_stage(self, stage: UsersStage, on: StagePlace, name: str | None = None) -> None:
        kinds = [*map(type, self.stages), None]
        self.stages.insert(kinds.index(_AFTER_USERS_STAGE[on]), Hook(stage, on, name))
        self._has_result_hook |= on == "result"


Pipeline = Chain
"""The name under which programs have imported it. `twlive.Pipeline` is for a user's own signals."""


def follow(
    events: Iterable[Setup | Frame], start: Callable[[Setup], Chain], chain: Chain | None = None
) -> Iterator[tuple[Chain, Record]]:
    """A setup starts a chain for the frames after it, or redraws its room. Bad frames are lost."""
    for event in events:
        if isinstance(event, Setup):
            if chain and event.is_redrawn:
                chain.use_room(event.room)
            else:
                chain = start(event)
            continue
        assert chain, "a setup comes before any frame"
        try:
            record = chain.run(event)
        except BadFrameError as error:
            log.warning("frame %d is dropped: %s", event.seq, error)
        else:
            yield chain, record


def process_all(events: Iterable[Setup | Frame], model: Model | None = None) -> Iterator[Result]:
    return (record.result for _, record in follow(events, lambda setup: Chain(setup, model)))
