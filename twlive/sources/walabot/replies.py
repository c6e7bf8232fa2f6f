"""What the SDK worker says. Closed code shares its process, so nothing is taken on trust."""

from contextlib import suppress
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, Field, ValidationError

from twlive.errors import UserError

MAX_PACKET_BYTES = 16_384

_Natural: TypeAlias = Annotated[int, Field(ge=0, lt=2**63)]


class SensorError(UserError):
    """The worker is of no more use. A new one may do better."""


class Loaded(BaseModel):
    """The binding is imported and has loaded its library."""

    kind: Literal["loaded"]
    generation: Literal["1.0", "1.2"]
    binding: str
    library: str | None
    """None if the C buffers are out of reach, so that signals come through Python lists."""
    executable_stack: bool = False


class Started(BaseModel):
    """The sensor is connected and waits for a trigger."""

    kind: Literal["started"]
    version: str
    pairs: tuple[tuple[int, int], ...]


class Captured(BaseModel):
    """A frame is in the shared memory. The times are on the monotonic clock."""

    kind: Literal["captured"]
    begun_ns: _Natural
    ended_ns: _Natural
    """When Trigger was called, and when it returned."""
    read_ns: _Natural
    """When the last GetSignal returned. The SDK may still be sweeping during those calls."""
    lengths: list[_Natural]
    """Samples in each pair's signal. The frame is whole only if they are all the same."""


class Located(BaseModel):
    """Where the SDK says that the antennas are, or nothing if it does not say."""

    kind: Literal["located"]
    places: list[tuple[float, float, float]]


class Failed(BaseModel):
    """The error with which the worker ends."""

    kind: Literal["failed"]
    step: str
    """An SDK function's name, or `import` or `profile`."""
    text: str
    code: int | None
    extended: int | None = None
    """A second code, which only the vendor can read."""


Reply: TypeAlias = Loaded | Started | Captured | Located


def parse_reply(packet: bytes, expected: type[Reply]) -> Reply | Failed:
    for kind in (expected, Failed):
        with suppress(ValidationError):
            return kind.model_validate_json(packet, strict=True)
    raise SensorError(f"the SDK worker sent a garbled reply, {packet[:60]!r}. Run `twlive doctor`.")
