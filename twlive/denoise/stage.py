"""The denoiser as a stage of the chain, with whichever model the frame's record names."""

from twlive.denoise.denoiser import Denoised, Denoiser
from twlive.denoise.wall_echo import near_echoes
from twlive.ranging.faults import NO_MODEL, SENSOR_MOVED, UNFAMILIAR
from twlive.result import Target
from twlive.stage import Record, Stage


class Denoising(Stage):
    def reset(self) -> None:
        self._denoiser: Denoiser | None = None

    def process(self, record: Record) -> None:
        record.clean, groups, flags = self._denoise(record)
        record.flags += flags
        if record.has_directions:
            record.targets = tuple(Target(*group[:4]) for group in groups.tolist())

    def _denoise(self, record: Record) -> Denoised:
        raw, steady, model = record.raw, record.steady, record.model
        if model is None:
            return Denoised(raw.image, steady.groups, (NO_MODEL,))
        if model.sideways != self.setup.mounting.sideways:
            return Denoised(raw.image, steady.groups, (UNFAMILIAR,))
        if self._denoiser is None or self._denoiser.model is not model:
            self._denoiser = Denoiser(model)
        has_moved = SENSOR_MOVED in record.flags
        if model.wall_echo:
            has_moved |= model.wall_echo.is_missing(near_echoes(record.profiles))
        return self._denoiser.process(raw, steady, record.frame.mono_ns, has_moved)
