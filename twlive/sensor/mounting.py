"""How the board hangs, so that y stays up in the results."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from twlive.support.arrays import Reals

UsbSide: TypeAlias = Literal["down", "right", "up", "left"]
USB_SIDES: tuple[UsbSide, ...] = ("down", "right", "up", "left")


@dataclass(frozen=True)
class Mounting:
    usb: UsbSide = "down"
    """Where the USB connector points, as seen looking along the beam."""
    mirrored: bool = False
    """Whether the antennas' x coordinates have the other sign than `antennas.py` gives them."""

    def __str__(self) -> str:
        return f"USB {self.usb}, {'mirrored' if self.mirrored else 'not mirrored'}"

    @property
    def sideways(self) -> bool:
        return self.usb in ("left", "right")

    @property
    def board_to_room(self) -> Reals:
        """(3, 3) and orthogonal: `room = board_to_room @ board`."""
        cos, sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[USB_SIDES.index(self.usb)]
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], dtype=float)
        return np.asarray(turn * (-1 if self.mirrored else 1, 1, 1))
