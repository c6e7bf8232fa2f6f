"""What the user has chosen, over what a source says of itself."""

from dataclasses import dataclass, replace

from twlive.calibration.file import SavedCalibration
from twlive.errors import UserError
from twlive.imaging.settings import ImagingSettings, WallSetting
from twlive.room.plan import Room
from twlive.sensor.mounting import Mounting
from twlive.setup import NamedStage, Setup


@dataclass(frozen=True)
class Overrides:
    """None keeps the source's own."""

    mounting: Mounting | None = None
    imaging: ImagingSettings | None = None
    room: Room | None = None
    calibration: SavedCalibration | None = None
    """Gives the array's correction and mounting. The source keeps its own background."""
    stages: tuple[NamedStage, ...] = ()
    wall: WallSetting | None = None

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
            wall=self.wall or setup.wall,
        )


NO_OVERRIDES = Overrides()
