"""What a daemon knows of its installation: the config, and what it has kept in the state folder."""

import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from twlive.calibration import file
from twlive.calibration.file import SavedCalibration, read_calibration
from twlive.calibration.state import Calibration
from twlive.config.drawing import RoomFile
from twlive.config.settings import SOURCES, Config
from twlive.config.state import sensor_folders, store
from twlive.denoise.model import Model
from twlive.denoise.store import BUILT_IN, load_model
from twlive.errors import UserError, trying_to
from twlive.imaging.settings import ImagingSettings
from twlive.room.plan import Room
from twlive.sensor.description import SensorDescription
from twlive.sensor.mounting import Mounting
from twlive.setup import Setup
from twlive.sources.overrides import check_stages, configured

_MODEL_CHOICE = "model.txt"
_MODEL_FILE = "model.safetensors"
_CONFIG_COUNTS = (
    "the config has a `[room]`, which counts at each start. This drawing is stored, "
    "and counts once you remove that table."
)


class Installation:
    """Only a real sensor keeps a calibration and a model. Each source has a drawing of its own.

    A daemon gives the `folder` that it has claimed. Anything else reads the likeliest one.
    """

    def __init__(self, config: Config, folder: Path | None = None) -> None:
        folder = folder or next(iter(sensor_folders(config)), config.state_dir)
        self.is_live = config.source in SOURCES
        self.folder = folder if config.source == "walabot" else None
        self._config = config
        check_stages(config)
        self._measured_mounting: Mounting | None = None
        self.range_m = (config.imaging or ImagingSettings).max_range_m
        self.room = config.room.room() if config.room else None
        """The config's, or the drawn one."""
        self.room_file = RoomFile(folder / _drawing_name(config))
        self.reread_room()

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
        room = None if self.is_room_lost else self.room or setup.room
        return replace(configured(setup, self._config), room=room)

    @property
    def is_room_lost(self) -> bool:
        return self.room is None and self.room_file.fault is not None

    def reread_room(self) -> None:
        if not self._config.room:
            self.room = self.room_file.read_if_changed() or self.room

    def keep_room(self, room: Room) -> str | None:
        """Use it and store it. Returns the reason, if it will not be used after a restart."""
        self.room = room
        try:
            self.room_file.write(room)
        except UserError as error:
            return str(error)
        return _CONFIG_COUNTS if self._config.room else None

    def calibrated(self, setup: Setup, saved: SavedCalibration) -> Setup:
        calibration = saved.for_sensor(setup.sensor).calibration
        setup = replace(setup, calibration=calibration, mounting=saved.mounting or setup.mounting)
        return replace(configured(setup, self._config), room=self.room or setup.room)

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
            store(self.folder / _calibration_name(setup.sensor), file.dumps(saved))
        self._measured_mounting = mounting
        return saved

    def stored_model(self) -> Model | None:
        if not (self.folder and os.access(note := self.folder / _MODEL_CHOICE, os.F_OK)):
            return None
        with trying_to(f"read {note}", "Let the daemon's user read it."):
            choice = note.read_text(errors="replace")
            if choice not in (*BUILT_IN, _MODEL_FILE):
                raise UserError(f"{note} is damaged. Choose the model again.")
            name = choice if choice in BUILT_IN else str(self.folder / _MODEL_FILE)
            return None if choice == "shipped" else load_model(name)

    def keep_model(self, model: str | bytes) -> None:
        """Store a built-in model's name, or a model file's content."""
        if self.folder:
            if isinstance(model, bytes):
                store(self.folder / _MODEL_FILE, model)
                model = _MODEL_FILE
            store(self.folder / _MODEL_CHOICE, model.encode())


def _calibration_name(sensor: SensorDescription) -> str:
    return f"calibration-{file.sensor_key(sensor)}.json"


def _drawing_name(config: Config) -> str:
    if config.kind == "replay":
        return f"room-replay-{zlib.crc32(bytes(Path(config.source).resolve())):08x}.toml"
    return "room.toml" if config.kind == "walabot" else "room-sim.toml"
