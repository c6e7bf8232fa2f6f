"""What a daemon knows of its installation: the config, and what it has kept in the state folder."""

import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from twlive.calibration import file
from twlive.calibration.file import SavedCalibration, read_calibration
from twlive.calibration.state import Calibration
from twlive.config.drawing import as_toml, read_drawing
from twlive.config.settings import SOURCES, Config
from twlive.config.state import sensor_folders
from twlive.denoise.model import Model
from twlive.denoise.store import BUILT_IN, load_model
from twlive.errors import UserError
from twlive.imaging.settings import ImagingSettings
from twlive.pipeline import Setup
from twlive.room.plan import Room
from twlive.sensor.description import SensorDescription
from twlive.sensor.mounting import Mounting
from twlive.sources.overrides import Overrides
from twlive.stage import NamedStage
from twlive.support.atomic import replacing
from twlive.support.kinds import OWN

_MODEL_CHOICE = "model.txt"
_MODEL_FILE = "model.safetensors"


def config_overrides(config: Config) -> Overrides:
    for stage in config.stages:
        stage.build()  # A mistake is told now, and not once the sensor has been found.
    return Overrides(
        Mounting(**config.mounting.model_dump()) if config.mounting else None,
        ImagingSettings(**config.imaging.model_dump()) if config.imaging else None,
        config.room.room() if config.room else None,
        stages=tuple(NamedStage(stage.name, stage.on, stage.build) for stage in config.stages),
    )


class Site:
    """Only a real sensor keeps a calibration and a model. Each source has a drawing of its own.

    A daemon gives the `folder` that it has claimed. Anything else reads the likeliest one.
    """

    def __init__(self, config: Config, folder: Path | None = None) -> None:
        folder = folder or next(iter(sensor_folders(config)), config.state_dir)
        self.is_live = config.source in SOURCES
        self.folder = folder if config.source == "walabot" else None
        self._overrides = config_overrides(config)
        if config.source == "sim":  # how the real board hangs says nothing of the simulated one
            self._overrides = replace(self._overrides, mounting=None)
        self._measured_mounting: Mounting | None = None
        self._drawing = None if config.room else folder / _drawing_name(config)

    def complete(self, setup: Setup, complain: Callable[[str], None]) -> Setup:
        """A source's setup, with the config's settings and any calibration that was kept."""
        self._measured_mounting = None
        if self.folder:
            path = self.folder / _calibration_name(setup.sensor)
            try:
                saved = read_calibration(path)
                setup = self.calibrated(setup, saved)
                self._measured_mounting = saved.mounting
            except FileNotFoundError:
                pass
            except OSError as error:
                complain(f"cannot read {path}: {error.strerror}. Let the daemon's user read it.")
            except UserError as error:
                complain(str(error))
        if self._overrides.room is None and self._drawing and os.access(self._drawing, os.F_OK):
            try:
                self._overrides = replace(self._overrides, room=read_drawing(self._drawing))
            except UserError as error:
                complain(f"the room that was drawn is set aside: {error}")
        return self._overrides.settle(setup)

    def keep_room(self, room: Room) -> None:
        """It holds for as long as the daemon runs. A UserError says why it will not hold longer."""
        self._overrides = replace(self._overrides, room=room)
        if not self._drawing:
            raise UserError(
                "the config has a `[room]`, which counts at each start. Remove that table, "
                "or copy this drawing over it as TOML."
            )
        _store(self._drawing, as_toml(room).encode())

    def calibrated(self, setup: Setup, saved: SavedCalibration) -> Setup:
        calibration = saved.for_sensor(setup.sensor).calibration
        return self._overrides.settle(
            replace(setup, calibration=calibration, mounting=saved.mounting or setup.mounting)
        )

    def keep_calibration(self, setup: Setup, measured: SavedCalibration) -> SavedCalibration:
        """Store what was measured, with whatever it leaves out taken from the setup in force."""
        new, old = measured.for_sensor(setup.sensor).calibration, setup.calibration
        calibration = Calibration(
            old.background if new.background is None else new.background,
            old.correction if new.correction is None else new.correction,
        )
        mounting = measured.mounting or self._measured_mounting
        saved = SavedCalibration(setup.sensor, calibration, mounting)
        if self.folder:
            _store(self.folder / _calibration_name(setup.sensor), file.dumps(saved))
        self._measured_mounting = mounting
        return saved

    def stored_model(self) -> Model | None:
        if not self.folder:
            return None
        try:
            choice = (self.folder / _MODEL_CHOICE).read_text(errors="replace")
            if choice == "shipped":
                return None
            if choice not in (*BUILT_IN, _MODEL_FILE):
                raise UserError(
                    f"{self.folder / _MODEL_CHOICE} is damaged. Choose the model again."
                )
            return load_model(choice if choice in BUILT_IN else str(self.folder / _MODEL_FILE))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UserError(f"cannot read {error.filename}: {error.strerror}.") from error

    def keep_model(self, model: str | bytes) -> None:
        """Store a built-in model's name, or a model file's content."""
        if self.folder:
            if isinstance(model, bytes):
                _store(self.folder / _MODEL_FILE, model)
                model = _MODEL_FILE
            _store(self.folder / _MODEL_CHOICE, model.encode())


def _calibration_name(sensor: SensorDescription) -> str:
    return f"calibration-{file.sensor_key(sensor)}.json"


def _drawing_name(config: Config) -> str:
    if config.kind == "replay":
        return f"room-replay-{zlib.crc32(bytes(Path(config.source).resolve())):08x}.toml"
    return "room.toml" if config.kind == "walabot" else "room-sim.toml"


def _store(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path, OWN) as draft:
            draft.write(content)
    except OSError as error:
        raise UserError(
            f"cannot write {path}: {error.strerror}. "
            "Set state_dir to a folder that the daemon can write to, on a disk with free space."
        ) from error
