"""Taking the room out of a frame, by its background or else by what stays the same."""

import numpy as np

from twlive.arrays import Complexes
from twlive.calibration.state import Calibration
from twlive.errors import BadFrameError
from twlive.imaging.cube import Cube, GateSelector
from twlive.imaging.settings import ImagingSettings
from twlive.ranging.background import MISMATCH, BackgroundRemover
from twlive.ranging.gates import RangeGates
from twlive.ranging.motion import MotionFilter, has_coupling
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting

NO_BACKGROUND = "no_background"
MOTION_ONLY = "motion_only"
BACKGROUND_MISMATCH = "background_mismatch"


class Imager:
    def __init__(
        self,
        sensor: SensorDescription,
        calibration: Calibration,
        mounting: Mounting,
        settings: ImagingSettings,
    ) -> None:
        self._sensor, self._correction = sensor, calibration.correction
        self._mounting, self._settings = mounting, settings
        self._shape = (len(sensor.pairs), sensor.tones)
        self._remover: BackgroundRemover | None = None
        self._motion: MotionFilter | None = None
        self._started = False
        room = np.ones(self._shape, np.complex64)
        if calibration.background is not None:
            room = np.ascontiguousarray(calibration.background, np.complex64)
            self._remover = BackgroundRemover(room)
        self._select = self._selector(room)

    def __call__(self, frame: Frame) -> tuple[Cube, tuple[str, ...]]:
        """The frame without the room, and flags for how that went."""
        tones = np.ascontiguousarray(frame.tones, np.complex64)
        if tones.shape != self._shape:
            raise BadFrameError(f"the frame has {tones.shape} pairs and tones, not {self._shape}")
        flags: tuple[str, ...] = ()
        if self._remover:
            residual, drift = self._remover(tones)
        else:
            residual, drift = self._without_background(tones, frame.mono_ns)
            flags = (NO_BACKGROUND, MOTION_ONLY) if self._motion else (NO_BACKGROUND,)
        if not np.isfinite(drift):
            raise BadFrameError("the frame holds NaN or infinite values")
        if drift > MISMATCH:
            flags += (BACKGROUND_MISMATCH,)
        return self._select(residual, drift), flags

    def _without_background(self, tones: Complexes, mono_ns: int) -> tuple[Complexes, float]:
        if not np.isfinite(tones).all():
            return tones, np.nan
        if not self._motion and has_coupling(tones):
            self._motion, self._started = MotionFilter(), False
        if not self._started:
            self._select, self._started = self._selector(tones), True
        return self._motion(tones, mono_ns) if self._motion else (tones, 0.0)

    def _selector(self, room: Complexes) -> GateSelector:
        gates = RangeGates(self._sensor, room, self._correction)
        return GateSelector(gates, room, self._mounting, self._settings)
