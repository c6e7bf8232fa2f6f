"""The daemon's settings: a TOML file, under the command line's flags."""

import difflib
import os
import re
import socket
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictFloat,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from twlive.errors import UserError
from twlive.imaging.settings import ImagingSettings
from twlive.scene.room import (
    Outline,
    Room,
    SensorPose,
    Zone,
    area_m2,
    crosses_itself,
    outside_m,
    rectangle,
)
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.mounting import Mounting, UsbSide

DEFAULT_FILE = Path("/etc/twlive/config.toml")
MAX_FILE_BYTES = 65_536
SOURCES = ("walabot", "sim")
MODELS = ("shipped", "paper")  # the store's BUILT_IN, which `twlive status` must not import
FARTHEST_M = round(WALABOT_PRO.unambiguous_range_m)
"""A Walabot's record ends here."""
MIN_SPAN_M = 0.1
"""One range gate. A narrower span of ranges may fall between two."""
MIN_AREA_M2 = 0.01
MAX_CORNERS = MAX_ZONES = 32


def _expanded(path: Path | str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for a user with no home)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL")
    return Path(info.context or "") / _expanded(path)


FilePath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A relative path starts at the config file's folder: a service has no useful working folder."""


def _keeping_the_slash(name: str | Path, info: ValidationInfo) -> str:
    """A name that ends in a slash is a folder, and `Path` would drop the slash."""
    return str(_beside_the_file(Path(name), info)) + "/" * str(name).endswith("/")


_AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


def _default_state_dir() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd)
    return _expanded(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "twlive"


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class WalabotConfig(_Table):
    python: str | None = None
    """The interpreter that runs the SDK: a 32-bit one on a Pi."""
    library: FilePath | None = None
    binding: FilePath | None = None
    profile: Annotated[str, _AnyCase] = "sensor"


class MountingConfig(_Table):
    usb: Annotated[UsbSide, _AnyCase] = Mounting.usb
    mirrored: bool = Mounting.mirrored


class ImagingConfig(_Table):
    summation: Annotated[Literal["magnitude", "coherent"], _AnyCase] = ImagingSettings.summation
    min_range_m: StrictFloat = Field(default=ImagingSettings.min_range_m, ge=0)
    max_range_m: StrictFloat = ImagingSettings.max_range_m

    @model_validator(mode="after")
    def _ranges_in_order(self) -> Self:
        if self.max_range_m <= self.min_range_m:
            raise ValueError("max_range_m should be above min_range_m, and both are in metres")
        if self.min_range_m > FARTHEST_M - 1:
            raise ValueError(
                f"the sensor sees to {FARTHEST_M} m, so nothing would show. "
                f"Give min_range_m in metres, at most {FARTHEST_M - 1}"
            )
        if round(self.max_range_m - self.min_range_m, 6) < MIN_SPAN_M:
            raise ValueError(
                f"ranges are measured in steps of about {MIN_SPAN_M} m, so nothing might show. "
                "Set min_range_m and max_range_m at least that far apart"
            )
        return self


def _outline(corners_m: Outline) -> Outline:
    if not 2 <= len(corners_m) <= MAX_CORNERS:
        raise ValueError(
            f"it should be two opposite corners of a rectangle, or 3 to {MAX_CORNERS} corners "
            "in order, each as [x, z]"
        )
    outline_m = rectangle(*corners_m) if len(corners_m) == 2 else corners_m
    if crosses_itself(outline_m):
        raise ValueError("its sides cross. List the corners in order round the edge")
    if area_m2(outline_m) < MIN_AREA_M2:
        raise ValueError("it encloses nothing. Give corners that differ in both x and z")
    return outline_m


def _metres(value: float) -> float:
    if abs(value) >= 100:
        raise ValueError("it should be in metres, and under 100")
    return value


Metres = Annotated[StrictFloat, AfterValidator(_metres)]
Corners = Annotated[tuple[tuple[Metres, Metres], ...], AfterValidator(_outline)]
ZoneName = Annotated[str, Field(min_length=1, max_length=64)]


class RoomConfig(_Table):
    sensor_m: tuple[Metres, Metres] = SensorPose.place_m
    height_m: StrictFloat | None = Field(default=None, ge=0, le=FARTHEST_M)
    heading_deg: StrictFloat = Field(default=SensorPose.heading_deg, ge=-360, le=360)
    tilt_deg: StrictFloat = Field(default=SensorPose.tilt_deg, ge=-90, le=90)
    walls_m: Corners = ()
    zones: dict[ZoneName, Corners] = Field(default_factory=dict, max_length=MAX_ZONES)
    hold_s: StrictFloat = Field(default=Room.hold_s, ge=0, le=86_400)

    def room(self) -> Room:
        pose = SensorPose(self.sensor_m, self.height_m, self.heading_deg, self.tilt_deg)
        zones = tuple(Zone(name, outline_m) for name, outline_m in self.zones.items())
        return Room(pose, self.walls_m, zones, self.hold_s)

    @model_validator(mode="after")
    def _within_sight(self) -> Self:
        pose = self.room().sensor
        outlines = {f"the zone {name!r}": outline_m for name, outline_m in self.zones.items()}
        for what, outline_m in ({"the room": self.walls_m} | outlines).items():
            if outline_m and outside_m(outline_m, self.sensor_m) > FARTHEST_M:
                raise ValueError(
                    f"{what} is over {FARTHEST_M} m from the sensor, which cannot see so far. "
                    "Give its corners and sensor_m in metres"
                )
            if outline_m and all(pose.to_sensor(corner_m)[2] <= 0 for corner_m in outline_m):
                raise ValueError(
                    f"{what} is behind the sensor, so no one would be found there. "
                    "Check sensor_m and heading_deg"
                )
        return self


class CurveConfig(_Table):
    secret_key: FilePath
    clients: FilePath
    """The folder of the allowed clients' public keys."""


class RecordingConfig(_Table):
    rotate_mb: StrictFloat | None = Field(default=None, gt=0, le=1e9)
    rotate_s: StrictFloat | None = Field(default=None, gt=0, le=1e9)
    min_free_mb: StrictFloat | None = Field(default=None, ge=0, le=1e9)


class Config(_Table):
    name: str = Field(default_factory=socket.gethostname, min_length=1, max_length=64)
    source: str = Field(default="walabot", min_length=1)
    endpoint: str = "tcp://127.0.0.1:5556"
    control: str | None = None
    model: str | None = Field(default=None, min_length=1)
    record: Annotated[str | Path, AfterValidator(_keeping_the_slash)] | None = None
    rate_hz: StrictFloat | None = Field(default=None, ge=0.01)
    state_dir: FilePath = Field(default_factory=_default_state_dir)
    walabot: WalabotConfig = Field(default_factory=WalabotConfig)
    mounting: MountingConfig | None = None
    """None leaves it to the reflector calibration."""
    imaging: ImagingConfig | None = None
    room: RoomConfig | None = None
    curve: CurveConfig | None = None
    recording: RecordingConfig = Field(default_factory=RecordingConfig)


_TABLES: dict[str, type[_Table]] = {
    "walabot": WalabotConfig,
    "mounting": MountingConfig,
    "imaging": ImagingConfig,
    "room": RoomConfig,
    "curve": CurveConfig,
    "recording": RecordingConfig,
}
_POINTS = ("room.sensor_m", "room.walls_m", "room.zones.")
KEYS = (
    *(key for key in Config.model_fields if key not in _TABLES),
    *(f"{name}.{key}" for name, table in _TABLES.items() for key in table.model_fields),
)


def load_config(path: Path | None, **flags: object) -> Config:
    """The file's settings, or the default file's where it exists. A flag of None was not given."""
    if path is None and os.access(DEFAULT_FILE, os.F_OK):
        path = DEFAULT_FILE
    settings = _read(path) if path else {}
    given = {key: value for key, value in flags.items() if value is not None}
    given = {k: v.absolute() if isinstance(v, Path) else v for k, v in given.items()}
    try:
        return Config.model_validate(settings | given, context=path.parent if path else None)
    except ValidationError as error:
        # A mistyped key often explains the other complaints, such as a missing one.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        origin = "the command line" if first["loc"][0] in given else path
        raise UserError(f"{origin}: {_explain(first)}") from error


def recording_limits(**flags: float | None) -> RecordingConfig:
    try:
        return RecordingConfig.model_validate(flags)
    except ValidationError as error:
        raise UserError(f"the command line: {_explain(error.errors()[0])}") from error


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES} bytes. Name a TOML config file.")
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise UserError(
            f"cannot read {path}: {error.strerror}. Give --config a file that you can read."
        ) from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}. Mend it there.") from error
    for key, names in (("source", SOURCES), ("model", MODELS)):
        if isinstance(value := settings.get(key), str) and value:
            is_name = value.lower() in names
            settings[key] = (
                value.lower() if is_name else str(path.parent.absolute() / _expanded(value))
            )
    return settings


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown key {key!r}. The nearest is {_nearest(key)!r}."
    if error["type"] in ("missing", "too_long", "tuple_type") and key.startswith(_POINTS):
        return f"{key} is not as it should be: a point is [x, z], and an outline a list of points."
    if error["type"] == "missing":
        return f"{key} is missing. Add it."
    if error["type"] == "model_type":
        return f"{key} is a table. Write [{key}], with its keys on the lines below."
    demand = error["msg"].removeprefix("Value error, ")
    demand = re.sub(r"^[A-Z]\w+ should", "it should", demand)
    if error["type"] == "float_type" and isinstance(error["input"], str):
        demand += ", without quotes"
    if key in _TABLES:
        return f"in [{key}], {demand}."
    return f"{key} is {error['input']!r:.80}, but {demand}."


def _nearest(wrong: str) -> str:
    """The known key most like `wrong`, which may also stand in the wrong table."""

    def likeness(key: str) -> float:
        whole = difflib.SequenceMatcher(None, wrong.lower(), key).ratio()
        last = difflib.SequenceMatcher(None, wrong.lower().split(".")[-1], key.split(".")[-1])
        return whole + 2 * last.ratio()

    return max((*KEYS, *_TABLES), key=likeness)
