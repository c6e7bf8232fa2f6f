"""One trigger of the sensor."""

from dataclasses import dataclass

from twlive.support.arrays import Complexes

MAX_GAP_S = 5.0
"""Frames further apart than this are separate scenes: no image is carried from one to the next."""
NO_TIME = "no_time"
"""The flag of a frame that has no timestamp in its file. It then gives no rate and no speed."""
SIMULATED = "simulated"
"""A flag, unlike the source's name, goes with a frame into recordings and their replays."""


@dataclass(frozen=True, slots=True)
class Frame:
    seq: int
    """One per trigger, so a lost frame leaves a gap."""
    time_ns: int
    """Unix time, which can jump."""
    mono_ns: int
    """Never goes back within a stream."""
    tones: Complexes
    """(pairs, tones) complex64, in the description's order: `rfft(signal)[bins] * 2 / samples`."""
    flags: tuple[str, ...] = ()
    """What the source or the service knows about this frame. The pipeline adds its own."""
    model: str = ""
    """In a recording, the id of the model that the live run processed it with."""
