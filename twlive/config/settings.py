"""Every setting, with its default."""

import copy
import importlib
import os
import socket
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, StrictFloat, ValidationInfo, field_validator

from twlive.config.recording import RecordingConfig, RecordTo
from twlive.config.room import RoomConfig
from twlive.config.sensor import DenoiseConfig, ImagingConfig, MountingConfig, WalabotConfig
from twlive.config.table import AnyCase, FilePath, Table, expanded
from twlive.errors import UserError


class StageConfig(Table):
    name: str = Field(alias="class")
    on: Annotated[Literal["frame", "profiles", "result"], AnyCase]
    settings: dict[str, Any] = Field(default_factory=dict)
    """The class's keyword arguments."""

    def build(self) -> Any:
        module, _, name = self.name.partition(":")
        if not (module and name):
            raise UserError(f'in [[stages]], class is {self.name!r}. Write it as "module:Class".')
        try:
            kind = getattr(importlib.import_module(module), name)
            stage = kind(**copy.deepcopy(self.settings))
            _ = stage.process, stage.reset
        except Exception as error:  # Users' code may raise anything.
            fix = "Check its settings, and that it has `process` and `reset`."
            if isinstance(error, ModuleNotFoundError):
                fix = "Install the module beside twlive, or put its folder in PYTHONPATH."
            raise UserError(
                f"the stage {self.name} cannot be built: {type(error).__name__}: {error}. {fix}"
            ) from error
        return stage


SOURCES = ("walabot", "sim")
MODELS = ("shipped", "paper")  # the store's BUILT_IN, which `twlive status` must not import
HISTORY_FILES = {
    "walabot": "history.sqlite",
    "sim": "history-sim.sqlite",
    "replay": "history-replay.sqlite",
}
"""In the sensor's folder. Simulations and replays stay out of a real sensor's history."""


def user_state_dir() -> Path:
    return expanded(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "twlive"


def _default_state_dir() -> Path:
    return Path(os.environ.get("STATE_DIRECTORY") or user_state_dir())


class CurveConfig(Table):
    secret_key: FilePath
    clients: FilePath
    """The folder of the allowed clients' public keys."""


class HistoryConfig(Table):
    days: StrictFloat | None = Field(default=None, gt=0, le=3660)
    """Without it, none is kept."""


class Config(Table):
    name: str = Field(default_factory=socket.gethostname, min_length=1, max_length=64)
    source: str = Field(default="walabot", min_length=1)
    endpoint: str | None = None
    """Served as well as the private socket."""
    control: str | None = None
    model: str | None = Field(default=None, min_length=1)
    rate_hz: StrictFloat | None = Field(default=None, ge=0.01)
    state_dir: FilePath = Field(default_factory=_default_state_dir)
    record: RecordTo | None = None
    """After `state_dir`, which its validator reads."""
    walabot: WalabotConfig = Field(default_factory=WalabotConfig)
    mounting: MountingConfig | None = None
    """None leaves it to the reflector calibration."""
    imaging: ImagingConfig | None = None
    denoise: DenoiseConfig = Field(default_factory=DenoiseConfig)
    room: RoomConfig | None = None
    curve: CurveConfig | None = None
    recording: RecordingConfig = Field(default_factory=RecordingConfig)
    history: HistoryConfig = Field(default_factory=HistoryConfig)
    stages: tuple[StageConfig, ...] = ()
    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """Where it was read from."""
        return self._file

    def read_from(self, path: Path | None) -> Self:
        self._file = path and path.resolve()
        return self

    @property
    def kind(self) -> str:
        """Of the source, as messages name it."""
        return self.source if self.source in SOURCES else "replay"

    @field_validator("room")
    @classmethod
    def _within_range(cls, room: RoomConfig | None, info: ValidationInfo) -> RoomConfig | None:
        if room:
            imaging = info.data.get("imaging") or ImagingConfig()
            room.check_within(imaging.max_range_m, "Move it nearer, or raise imaging.max_range_m")
        return room


TABLES = {
    name: kind
    for name, field in Config.model_fields.items()
    for kind in (field.annotation, *get_args(field.annotation))
    if isinstance(kind, type) and issubclass(kind, Table)
}
KEYS = [key for key in Config.model_fields if key not in TABLES] + [
    f"{name}.{field.alias or key}"
    for name, table in TABLES.items()
    for key, field in table.model_fields.items()
]
