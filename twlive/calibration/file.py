"""The calibration file: one sensor's background, corrections and mounting, as versioned JSON."""

import base64
import hashlib
import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Base64Bytes, BaseModel

from twlive.calibration.state import Calibration
from twlive.errors import UserError
from twlive.sensor.description import SensorDescription
from twlive.sensor.mounting import Mounting

VERSION = 1
MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class SavedCalibration:
    sensor: SensorDescription
    calibration: Calibration
    mounting: Mounting | None = None
    """As the reflector showed it. None if none has been measured."""

    def for_sensor(self, sensor: SensorDescription) -> "SavedCalibration":
        """The same, with its rows in the order of `sensor`'s pairs."""
        if sensor_key(sensor) != sensor_key(self.sensor):
            raise UserError(
                "the calibration is for other pairs or tones than the sensor now gives. "
                "Run `twlive calibrate`."
            )
        rows = [self.sensor.pairs.index(pair) for pair in sensor.pairs]
        arrays = (self.calibration.background, self.calibration.correction)
        reordered = Calibration(*(None if array is None else array[rows] for array in arrays))
        return SavedCalibration(sensor, reordered, self.mounting)


def sensor_key(sensor: SensorDescription) -> str:
    """The same for two streams if one's background serves the other: pair order is left out."""
    facts = (
        [(int(tx), int(rx)) for tx, rx in sorted(sensor.pairs)],
        [int(count) for count in (sensor.samples, sensor.first_bin, sensor.tones)],
        round(sensor.rate_hz / 1e6),  # the rate comes from a time axis, with its rounding
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


class _Label(BaseModel, defer_build=True):
    format: Literal["twlive-calibration"]
    version: int


class _Content(_Label):
    sensor: SensorDescription
    mounting: Mounting | None
    background: Base64Bytes | None
    correction: Base64Bytes | None


def dumps(saved: SavedCalibration) -> bytes:
    fields: dict[str, Any] = {"format": "twlive-calibration", "version": VERSION}
    fields["sensor"] = asdict(saved.sensor)
    fields["mounting"] = saved.mounting and asdict(saved.mounting)
    for name, data in saved.calibration.packed().items():
        fields[name] = data and base64.b64encode(data).decode()
    return json.dumps(fields | {"crc32": _crc32(fields)}, separators=(",", ":")).encode()


def loads(data: bytes, name: str) -> SavedCalibration:
    """`name` says in a message where `data` came from."""
    try:
        version = _Label.model_validate_json(data).version
        if version != VERSION:
            raise UserError(
                f"{name} has format version {version}, and this twlive reads {VERSION}. "
                "Upgrade twlive, or run `twlive calibrate`."
            )
        content, fields = _Content.model_validate_json(data), json.loads(data)
        if "crc32" in fields and fields.pop("crc32") != _crc32(fields):
            raise ValueError("wrong checksum")
        calibration = Calibration.unpacked(content.sensor, content.background, content.correction)
        if not all(array is None or array.any() for array in vars(calibration).values()):
            raise ValueError("an array is all zero")
        return SavedCalibration(content.sensor, calibration, content.mounting)
    except ValueError as error:
        raise UserError(
            f"{name} is damaged, or is not a calibration. Run `twlive calibrate`."
        ) from error


def read_calibration(path: Path) -> SavedCalibration:
    with path.open("rb") as stored:
        return loads(stored.read(MAX_BYTES), str(path))


def _crc32(fields: dict[str, Any]) -> int:
    """Of the values, so that a file may be laid out anew."""
    return zlib.crc32(json.dumps(fields, sort_keys=True).encode())
