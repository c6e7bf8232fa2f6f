"""The messages of a recording: msgpack maps that end in their own checksum."""

import zlib
from dataclasses import asdict
from typing import Annotated, Any

import msgpack
import numpy as np
from pydantic import BaseModel, Field

from twlive.calibration.state import Calibration
from twlive.imaging.settings import ImagingSettings
from twlive.room.plan import Room
from twlive.sensor.description import TONE_TYPE, SensorDescription
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting
from twlive.setup import Setup

VERSION = 1
LIBRARY = "twlive"
"""What the MCAP header names as the writer."""
METADATA = "twlive"
"""The name of the MCAP metadata record that holds `format_version` and `sensor`."""
SETUP_TOPIC = "setup"
FRAME_TOPIC = "tones"
SPARE_TOPIC = "spare"
"""The setup again, so that a file that has lost its start is still whole."""

_FIRST_KEYS = {SETUP_TOPIC: b"\xa6sensor", FRAME_TOPIC: b"\xa3seq", SPARE_TOPIC: b"\xa5spare"}
_CRC_BYTES = 4
_Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_Name = Annotated[str, Field(max_length=64, pattern=r"^\P{C}*$")]
"""No control characters. The length is checked apart: in the pattern, it would cost 6 MB."""


class _SetupMessage(BaseModel, defer_build=True):
    sensor: SensorDescription
    mounting: Mounting
    imaging: ImagingSettings
    room: Room | None = None
    background: bytes | None
    correction: bytes | None


class _Stamps(BaseModel, defer_build=True):
    seq: _Int64
    time_ns: _Int64
    mono_ns: _Int64


class StoredFrame(_Stamps):
    flags: tuple[_Name, ...]
    model: _Name = ""
    setup_crc32: bytes = Field(alias="setup")
    """A frame names its setup, so that it is never read under another."""
    bare_setup: bytes = b""
    """Its setup without arrays or room, so that even this frame alone can be read."""
    tones: bytes

    def frame(self, sensor: SensorDescription) -> Frame:
        tones = sensor.unpack_tones(self.tones)
        return Frame(self.seq, self.time_ns, self.mono_ns, tones, self.flags, self.model)


def pack_setup(setup: Setup) -> bytes:
    return _pack(
        sensor=asdict(setup.sensor),
        mounting=asdict(setup.mounting),
        imaging=asdict(setup.imaging),
        room=setup.room and asdict(setup.room),
        **setup.calibration.packed(),
    )


def pack_spare(setup_message: bytes) -> bytes:
    return _pack(spare=setup_message)


def pack_frame(frame: Frame, setup_message: bytes, bare_setup: bytes = b"") -> bytes:
    return _pack(
        seq=frame.seq,
        time_ns=frame.time_ns,
        mono_ns=frame.mono_ns,
        flags=frame.flags,
        model=frame.model,
        setup=setup_message[-_CRC_BYTES:],
        bare_setup=bare_setup,
        tones=frame.tones.astype(TONE_TYPE, copy=False).tobytes(),
    )


def _pack(**fields: Any) -> bytes:
    """The map's last value, `crc32`, is the checksum of every byte before it."""
    packed: bytes = msgpack.packb({**fields, "crc32": bytes(_CRC_BYTES)}, default=np.generic.item)
    body = packed[:-_CRC_BYTES]
    return body + zlib.crc32(body).to_bytes(_CRC_BYTES, "little")


# All that follows raises `ValueError` on damage.


def topic_of(message: bytes) -> str | None:
    """From its first key, since the MCAP record that names the channel may be lost."""
    return next((topic for topic, key in _FIRST_KEYS.items() if message.startswith(key, 1)), None)


def crc32_of(message: bytes) -> bytes:
    crc32 = message[-_CRC_BYTES:]
    if zlib.crc32(memoryview(message)[:-_CRC_BYTES]) != int.from_bytes(crc32, "little"):
        raise ValueError("wrong checksum")
    return crc32


def unwrap(message: bytes) -> bytes:
    """A setup's message, from itself or from its spare."""
    inner = _unpack(message)["spare"] if topic_of(message) == SPARE_TOPIC else message
    return inner if isinstance(inner, bytes) else b""


def unpack_setup(data: bytes) -> Setup:
    message = _SetupMessage.model_validate(_unpack(data))
    if not 0 <= message.imaging.min_range_m < message.imaging.max_range_m:
        raise ValueError("ranges out of order")
    calibration = Calibration.unpacked(message.sensor, message.background, message.correction)
    return Setup(message.sensor, calibration, message.mounting, message.imaging, room=message.room)


def unpack_frame(data: bytes) -> StoredFrame:
    return StoredFrame.model_validate(_unpack(data))


def peek_stamps(head: bytes) -> tuple[int, int]:
    """`seq` and `mono_ns`, unchecked, from a frame's first bytes."""
    try:
        fields = msgpack.unpackb(b"\x83" + head[1:])  # as a map of its first three keys alone
    except msgpack.ExtraData as more:
        fields = more.unpacked
    stamps = _Stamps.model_validate(fields)
    return stamps.seq, stamps.mono_ns


def _unpack(data: bytes) -> Any:
    crc32_of(data)
    return msgpack.unpackb(data, max_array_len=1024, max_map_len=64)
