"""The chain of stages: a frame in, a result out.

The daemon, replay, export, the Python API and the trainer all come through here. `Imager.process`
is the method's first half, and `Pipeline.process` its second.
"""

import gc
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from twlive.calibration.coherence import UNCALIBRATED, CoherenceWatch
from twlive.calibration.state import Calibration
from twlive.calibration.watch import ROOM_CHANGED, SENSOR_MOVED, RoomWatch
from twlive.denoise.denoiser import OTHER_WALL, UNFAMILIAR, Denoised, Denoiser, compile_kernels
from twlive.denoise.model import Model
from twlive.denoise.store import load_model
from twlive.denoise.wall_echo import near_echoes
from twlive.errors import UserError
from twlive.imaging.cube import GateSelector
from twlive.imaging.lead import LeadCorrector
from twlive.imaging.picture import Picture, form_picture
from twlive.imaging.settings import ImagingSettings
from twlive.outputs import Outputs
from twlive.ranging import faults
from twlive.ranging.profiles import Profiles
from twlive.ranging.ranger import (
    BACKGROUND_MISMATCH,
    MOTION_ONLY,
    NO_BACKGROUND,
    RANGE_ONLY,
    Ranger,
)
from twlive.result import Result, Target
from twlive.room.plan import Room
from twlive.scene.geometry import Geometry
from twlive.scene.people import People
from twlive.sensor.description import WALABOT_PRO, SensorDescription
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting
from twlive.slowtime.integration import Integrator
from twlive.slowtime.motion import MotionDetector
from twlive.slowtime.mti import MtiFilter
from twlive.slowtime.schedule import ScheduleMeter
from twlive.slowtime.sweep import SweepCorrector
from twlive.stage import MAX_GAP_S, AddedStages, Fault, FaultLog, FrameClock, NamedStage, Stage

NO_MODEL = "no_model"
FLAGS = (
    *(NO_BACKGROUND, MOTION_ONLY, BACKGROUND_MISMATCH, RANGE_ONLY, NO_MODEL, UNFAMILIAR),
    *(OTHER_WALL, UNCALIBRATED, ROOM_CHANGED, SENSOR_MOVED, *faults.FLAGS),
)
"""Every flag that the pipeline can add to a frame's own."""

Place: TypeAlias = Literal["frame", "profiles", "result"]
"""Where in the chain a user's own stage can go."""


@dataclass(frozen=True)
class Setup:
    """Everything besides the frames and the model that decides the results."""

    sensor: SensorDescription
    calibration: Calibration = field(default_factory=Calibration)
    mounting: Mounting = field(default_factory=Mounting)
    imaging: ImagingSettings = field(default_factory=ImagingSettings)
    room: Room | None = None
    stages: tuple[NamedStage, ...] = ()
    """The user's own. No file stores them, so a recording never names code to run."""


class Imager:
    """From tones to pictures. It needs no model, so the trainer can use it by itself."""

    def __init__(self, setup: Setup) -> None:
        sensor, calibration = setup.sensor, setup.calibration
        self._settings = setup.imaging
        self._ranger = Ranger(sensor, calibration.background, calibration.correction)
        self.transform = transform = self._ranger.transform
        """It tells the gates' ranges and the pair behind each element."""
        self.added_to_frames: AddedStages[Frame] = AddedStages()
        self.added_to_profiles: AddedStages[Profiles] = AddedStages()
        self._mti = MtiFilter()
        self._motion = MotionDetector()
        self._schedule = ScheduleMeter(sensor, transform.pairs)
        self._sweep = SweepCorrector(transform.pairs)
        self._integrator = Integrator()
        self._select = GateSelector(sensor, transform.range_m, setup.mounting, setup.imaging)
        self._lead = LeadCorrector()
        self._clock = FrameClock()

    def reset(self) -> None:
        """Make the next frame the first of a new scene."""
        self._clock = FrameClock()

    def process(self, frame: Frame) -> Outputs:
        self._ranger.check(frame)  # A bad frame must leave no trace in any stage.
        has_past, gap_s = self._clock.has_ticked, self._clock.tick(frame.mono_ns)
        is_first = not (has_past and 0 <= gap_s <= MAX_GAP_S)
        if is_first:
            self._start_scene()

        tones, profiles, flags, found = self._ranger.process(self.added_to_frames.process(frame))
        shown = profiles = self.added_to_profiles.process(profiles)
        if MOTION_ONLY in flags:
            shown = self._mti.process(shown, is_wild=BACKGROUND_MISMATCH in flags)
            found += (faults.TOO_SLOW_FAULT,) if gap_s > MAX_GAP_S else ()
        if RANGE_ONLY in flags:
            integrated = shown
            raw = steady = form_picture(self._select.nothing(), self._settings)
        else:
            moving = self._motion.process(shown)
            is_in_step, lead_s = self._schedule.process(shown, moving)
            shown = self._sweep.process(shown, moving, is_in_step)
            # What is left of a frame without whatever holds still averages to nothing.
            integrated = shown if MOTION_ONLY in flags else self._integrator.process(shown, moving)
            raw = self._picture(shown)
            steady = raw if integrated is shown else self._picture(integrated)
            if len(raw.groups) and not len(steady.groups):
                steady = raw  # The mean has diluted a walker who is too faint to be seen moving.
            steady = self._lead.process(steady, lead_s, frame.mono_ns)
        outputs = Outputs(tones, profiles, shown, integrated, raw, steady, flags, (), is_first)
        return outputs.with_faults(found)

    def _picture(self, profiles: Profiles) -> Picture:
        return form_picture(self._select(profiles), self._settings)

    def _start_scene(self) -> None:
        slow_time = self._mti, self._motion, self._schedule, self._sweep, self._integrator
        added = self.added_to_frames, self.added_to_profiles
        for stage in (self._ranger, *slow_time, self._lead, *added):
            stage.reset()


class Pipeline:
    """Free of I/O. One thread may use it at a time."""

    def __init__(self, setup: Setup, model: Model | None = None, warm_up: bool = True) -> None:
        self.setup = setup
        self.outputs: Outputs | None = None
        """Each stage's output for the latest frame."""
        self._imager = Imager(setup)
        transform = self._imager.transform
        self._published = transform.usable & (transform.range_m <= setup.imaging.max_range_m)
        self._range_m = transform.range_m[self._published]
        searched = self._published & (transform.range_m >= setup.imaging.min_range_m)
        self._coherence = (
            CoherenceWatch(transform.pairs, searched) if transform.on_lattice else None
        )
        self._room_watch = RoomWatch(self._published)
        self._people = People(_geometry(setup, self._imager), setup.room)
        self._fault_log = FaultLog()
        self._added_to_results: AddedStages[Result] = AddedStages()
        self.use_model(model)
        if warm_up:
            _compile_kernels()

    def process(self, frame: Frame) -> Result:
        outputs = self._imager.process(frame)
        if outputs.is_first:
            self._start_scene()
        self.outputs = outputs = outputs.with_faults(self._watch(outputs))
        self._fault_log.note(outputs.faults, frame.mono_ns)
        clean = self._denoise(outputs)
        directions = RANGE_ONLY not in outputs.flags and UNCALIBRATED not in outputs.flags
        targets = tuple(Target(*group[:4]) for group in clean.groups.tolist() if directions)
        tracks, zones = self._people.process(outputs.profiles, targets if directions else None)
        result = Result(
            frame.seq,
            frame.time_ns,
            frame.mono_ns,
            outputs.raw.image,
            clean.image,
            targets,
            tuple(dict.fromkeys(frame.flags + outputs.flags + clean.flags)),
            self.model_id,
            outputs.shown.amplitude()[self._published],
            self._range_m,
            tracks,
            zones,
            "occupied" if tracks else "clear",
        )
        return self._added_to_results.process(result)

    def reset(self) -> None:
        """Make the next frame the first of a new scene."""
        self._imager.reset()

    @property
    def faults(self) -> tuple[str, ...]:
        """The flaws of the last few seconds' signals, each as a sentence with its mend."""
        return self._fault_log.sentences()

    def use_model(self, model: Model | None) -> None:
        """None is the shipped model where it fits. A named one that does not fit is refused."""
        chosen = model or load_model("shipped")
        misfit = chosen.misfit(self.setup.sensor, self.setup.imaging)
        if misfit and model:
            raise UserError(
                f"the model does not fit these signals: {misfit}. "
                "Use the shipped model, or make one for them with `twlive-train fit`."
            )
        self._denoiser = None if misfit else Denoiser(chosen)
        self.model_id = "none" if misfit else chosen.id

    def add_stage(self, stage: Stage[Any, Any], on: Place) -> None:
        places: dict[Place, AddedStages[Any]] = {
            "frame": self._imager.added_to_frames,
            "profiles": self._imager.added_to_profiles,
            "result": self._added_to_results,
        }
        places[on].add(stage)

    def _start_scene(self) -> None:
        watches = self._coherence, self._room_watch
        for stage in (*watches, self._denoiser, self._people, self._added_to_results):
            if stage:
                stage.reset()

    def _watch(self, outputs: Outputs) -> tuple[Fault, ...]:
        """Whether the background and the array's calibration still hold."""
        found = () if NO_BACKGROUND in outputs.flags else self._room_watch.process(outputs.profiles)
        if self._coherence and not {BACKGROUND_MISMATCH, RANGE_ONLY} & {*outputs.flags}:
            found += self._coherence.process(outputs.profiles)
        return found

    def _denoise(self, outputs: Outputs) -> Denoised:
        raw, steady = outputs.raw, outputs.steady
        if self._denoiser is None:
            return Denoised(raw.image, steady.groups, (NO_MODEL,))
        if self._denoiser.model.sideways != self.setup.mounting.sideways:
            return Denoised(raw.image, steady.groups, (UNFAMILIAR,))
        has_moved = SENSOR_MOVED in outputs.flags
        if wall_echo := self._denoiser.model.wall_echo:
            has_moved |= wall_echo.is_missing(near_echoes(outputs.profiles))
        return self._denoiser.process(raw, steady, outputs.profiles.mono_ns, has_moved)


def _geometry(setup: Setup, imager: Imager) -> Geometry:
    return Geometry.of(imager.transform, setup.sensor.wavelength_m, setup.mounting, setup.imaging)


@cache
def _compile_kernels() -> None:
    """Run each kernel on made-up frames, so that no real one waits for the compiler."""
    rng, shape = np.random.default_rng(0), (len(WALABOT_PRO.pairs), WALABOT_PRO.tones)
    setup = Setup(WALABOT_PRO, Calibration(np.ones(shape, np.complex64)))
    pipeline = Pipeline(setup, warm_up=False)
    for step in range(3):
        walker = 0.1 * np.exp(-1j * (np.arange(WALABOT_PRO.tones) + 2 * step))
        pipeline.process(
            Frame(step, 0, step * 250_000_000, 1 + walker + rng.normal(0, 0.01, shape))
        )
    assert pipeline.outputs
    People(_geometry(setup, Imager(setup))).compile_kernels(pipeline.outputs.profiles)
    compile_kernels(pipeline.outputs.raw, setup.imaging)
    del pipeline
    gc.collect()  # These stages hold 13 MB in reference cycles.
