"""A frame in, a result out. The daemon, replay, export and the trainer all come through here."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from twlive.calibration.state import Calibration
from twlive.denoise.evidence import evidence
from twlive.denoise.inference import Denoised, denoise
from twlive.denoise.model import Model
from twlive.denoise.patches import paste, patches, restore_peak
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.imaging.imager import BACKGROUND_MISMATCH, MOTION_ONLY, NO_BACKGROUND, Imager
from twlive.imaging.picture import form_picture
from twlive.imaging.settings import ImagingSettings
from twlive.result import Result, Target
from twlive.scene.room import Room
from twlive.sensor.description import WALABOT_PRO, SensorDescription
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting

NO_MODEL = "no_model"
UNFAMILIAR = "unfamiliar"
FLAGS = (NO_BACKGROUND, MOTION_ONLY, BACKGROUND_MISMATCH, NO_MODEL, UNFAMILIAR)
"""Every flag that the pipeline can add to a frame's own."""


@dataclass(frozen=True)
class Setup:
    """Everything besides the frames and the model that decides the results."""

    sensor: SensorDescription
    calibration: Calibration = field(default_factory=Calibration)
    mounting: Mounting = field(default_factory=Mounting)
    imaging: ImagingSettings = field(default_factory=ImagingSettings)
    room: Room | None = None

    def imager(self) -> Imager:
        """The pipeline's first half, whose cubes the trainer keeps in place of frames."""
        return Imager(self.sensor, self.calibration, self.mounting, self.imaging)


class Pipeline:
    """Free of I/O, and of state too once there is a background. One thread may use it at a time."""

    def __init__(self, setup: Setup, model: Model | None = None) -> None:
        self.setup = setup
        self._imager = setup.imager()
        self.use_model(model)
        _compile_kernels()

    def use_model(self, model: Model | None) -> None:
        """None is the shipped model where it fits. A named one that does not fit is refused."""
        chosen = model or load_model("shipped")
        misfit = chosen.misfit(self.setup.sensor, self.setup.imaging)
        if misfit and model:
            raise UserError(
                f"the model does not fit these signals: {misfit}. "
                "Use the shipped model, or make one for them with `twlive-train fit`."
            )
        self._model = None if misfit else chosen
        self.model_id = "none" if misfit else chosen.id

    def process(self, frame: Frame) -> Result:
        cube, flags = self._imager(frame)
        raw = form_picture(cube, self.setup.imaging)
        if self._model and self._model.sideways == self.setup.mounting.sideways:
            clean = denoise(self._model, raw)
        else:
            clean = Denoised(raw.image, raw.groups, familiar=False)
        if not clean.familiar:
            flags += (UNFAMILIAR if self._model else NO_MODEL,)
        targets = tuple(Target(*group[:4]) for group in clean.groups.tolist())
        stamps = frame.seq, frame.time_ns, frame.mono_ns
        return Result(*stamps, raw.image, clean.image, targets, frame.flags + flags, self.model_id)


@cache
def _compile_kernels() -> None:
    """Run each kernel once on a made-up frame, so that no real one waits for the compiler."""
    blank = np.ones((len(WALABOT_PRO.pairs), WALABOT_PRO.tones), np.complex64)
    setup = Setup(WALABOT_PRO, Calibration(blank))
    cube = setup.imager()(Frame(0, 0, 0, blank))[0]._replace(
        gates=np.full((1, 2, 40), 10, np.float32),
        range_m=np.ones(1),
        thresholds=np.ones(1, np.float32),
    )
    picture = form_picture(cube, setup.imaging)
    for patch in patches(picture, evidence(picture), setup.imaging):
        restore_peak(patch.pixels)
        paste(picture.image, patch, patch.pixels, 1.0)
