"""What the user has chosen, over what a source says of itself."""

from contextlib import closing
from dataclasses import replace

from twlive.calibration.file import SavedCalibration
from twlive.config.settings import Config
from twlive.errors import UserError
from twlive.imaging.settings import ImagingSettings
from twlive.sensor.mounting import Mounting
from twlive.setup import Events, Setup


def check_stages(config: Config) -> None:
    """Report a mistake in one now, and not at the first frame."""
    for stage in config.stages:
        stage.build()


def configured(setup: Setup, config: Config) -> Setup:
    """How the real board hangs says nothing of the simulated one, so `sim` keeps its mounting."""
    if config.mounting and config.source != "sim":
        setup = replace(setup, mounting=Mounting(**dict(config.mounting)))
    if config.imaging:
        setup = replace(setup, imaging=ImagingSettings(**dict(config.imaging)))
    room = config.room.room() if config.room else setup.room
    return replace(setup, room=room, stages=config.stages, wall=config.denoise.wall)


def corrected(setup: Setup, saved: SavedCalibration | None) -> Setup:
    """With the array's correction and mounting from `saved`, and still its own background."""
    if saved is None:
        return setup
    if (correction := saved.for_sensor(setup.sensor).calibration.correction) is None:
        raise UserError(
            "the calibration holds only a background, and a replay keeps the file's own. "
            "Make one with `twlive calibrate --walk` or `--reflector`."
        )
    calibration = replace(setup.calibration, correction=correction)
    return replace(setup, calibration=calibration, mounting=saved.mounting or setup.mounting)


def overridden(events: Events, config: Config, saved: SavedCalibration | None) -> Events:
    with closing(events):
        for each in events:
            yield configured(corrected(each, saved), config) if isinstance(each, Setup) else each
