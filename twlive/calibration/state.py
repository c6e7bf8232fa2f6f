"""What is known about one sensor in one room."""

from dataclasses import dataclass
from typing import Self

from twlive.errors import UserError
from twlive.sensor.description import TONE_TYPE, SensorDescription
from twlive.support.arrays import Complexes


@dataclass(frozen=True, eq=False)
class Calibration:
    """Both arrays are (pairs, tones) complex64, in the order of the stream's description."""

    background: Complexes | None = None
    """The empty room, as the sensor gave it. Without one, only what moves is imaged."""
    correction: Complexes | None = None
    """Multiplies the tones once the background is off, to even out the pairs' delay and gain."""

    def required_background(self) -> Complexes:
        if self.background is None:
            raise UserError(
                "the array is measured against the empty room, and there is no background. Clear "
                "the room and run `twlive calibrate` first, or use `twlive import --background`."
            )
        return self.background

    def packed(self) -> dict[str, bytes | None]:
        arrays = vars(self).items()
        return {name: None if a is None else a.astype(TONE_TYPE).tobytes() for name, a in arrays}

    @classmethod
    def unpacked(cls, sensor: SensorDescription, *arrays: bytes | None) -> Self:
        return cls(*(None if data is None else sensor.unpack_tones(data) for data in arrays))
