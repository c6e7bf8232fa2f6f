"""What is known about one sensor in one room."""

from dataclasses import dataclass

from twlive.support.arrays import Complexes


@dataclass(frozen=True, eq=False)
class Calibration:
    """Both arrays are (pairs, tones) complex64, in the order of the stream's description."""

    background: Complexes | None = None
    """The empty room, as the sensor gave it. Without one, only what moves is imaged."""
    correction: Complexes | None = None
    """Multiplies the tones once the background is off, to even out the pairs' delay and gain."""
