"""Which frames may enter the chain, and how each follows on from the last.

Every later stage learns from what it is given, so a wild frame has to be stopped here. People can
change a frame beyond recognition, but not its noise floor. A frame is therefore wild if it is
unlike the last one and its floor has jumped as well.
"""

import logging
import math

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging.faults import GAIN_JUMP, fault
from twlive.ranging.profiles import inner, power_of
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import MAX_GAP_S, Frame
from twlive.stage import Record
from twlive.support.arrays import Complex1, PairsByTones
from twlive.support.jit import kernel

log = logging.getLogger(__name__)

_ALIKE = 0.25
"""The share of a frame's energy by which the next may differ. With the coupling it is under 0.1."""
_JUMP_DB = 15.0
"""The floor of a single pair strays by half as much."""
_LASTING_FRAMES = 3
"""So many frames in a row at a new level are no glitch."""
_LEVEL_KEPT_S = 30.0
"""For as long as any stage remembers a frame."""
_OUT_OF_ORDER_S = 1.0
"""A time further back than this is a clock that has started again."""


class Admission:
    def __init__(self, sensor: SensorDescription) -> None:
        self._shape = len(sensor.pairs), sensor.tones
        self._last: Frame | None = None
        self._gap_s = 0.0
        self._steady_frames = 0
        self._wild: list[PairsByTones] = []
        """The frames that were refused since the last good one, while they share a level."""

    def admit(self, frame: Frame) -> Record:
        """The frame's record, or BadFrameError."""
        # A copy, since the caller may fill the same array with its next frame.
        tones = np.array(frame.tones, np.complex64, order="C")
        if tones.shape != self._shape:
            raise BadFrameError(f"the frame has {tones.shape} pairs and tones, not {self._shape}")
        gap_s = (frame.mono_ns - self._last.mono_ns) / 1e9 if self._last else 0.0
        if -_OUT_OF_ORDER_S <= gap_s < 0:
            raise BadFrameError(f"the frame's time is {-gap_s:.3g} s before the last one's")
        is_known = self._last and 0 <= gap_s <= _LEVEL_KEPT_S
        jump_db = _jump_db(self._last.tones if self._last and is_known else tones, tones)
        if jump_db:
            self._refuse_unless_lasting(tones, jump_db)
        if gap_s < 0:
            log.warning("time has gone back by %.1f s, so everyone is looked for afresh", -gap_s)

        own = Frame(frame.seq, frame.time_ns, frame.mono_ns, tones, frame.flags, frame.model)
        record = Record(own)
        record.is_restart = self._last is None or gap_s < 0 or jump_db != 0
        record.is_first = record.is_restart or gap_s > MAX_GAP_S
        record.elapsed_s = 0.0 if record.is_first else gap_s
        record.is_too_slow = min(gap_s, self._gap_s) > MAX_GAP_S
        if jump_db:
            record.report(fault(GAIN_JUMP, db=jump_db))
        self._steady_frames = self._steady_frames + 1 if is_known and not jump_db else 1
        self._last, self._gap_s, self._wild = record.frame, gap_s, []
        return record

    def _refuse_unless_lasting(self, tones: PairsByTones, jump_db: float) -> None:
        """The level before must have lasted too: after a single frame, no jump is refused."""
        if self._wild and _jump_db(self._wild[-1], tones):
            self._wild.clear()
        self._wild.append(tones)
        if len(self._wild) < min(self._steady_frames, _LASTING_FRAMES):
            raise BadFrameError(
                f"the frame's level is {jump_db:+.0f} dB from that of the frames before it"
            )


def _jump_db(before: PairsByTones, tones: PairsByTones) -> float:
    """How far the noise floor has jumped, or 0."""
    if _are_alike(tones.ravel(), before.ravel()):
        return 0.0
    if not np.isfinite(tones).all():
        raise BadFrameError("the frame holds NaN or infinite values")
    jump_db = _floor_db(tones) - _floor_db(before)
    return jump_db if abs(jump_db) > _JUMP_DB else 0.0


@kernel
def _are_alike(tones: Complex1, before: Complex1) -> bool:
    """Their phases may differ, as they do with jitter."""
    match, energy = inner(tones, before), np.float64(power_of(tones))
    apart = energy + power_of(before) - 2 * math.hypot(match.real, match.imag)
    return bool(apart < _ALIKE * energy < math.inf)


def _floor_db(tones: PairsByTones) -> float:
    """The lower quartile of the range bins' energies."""
    echoes = np.fft.ifft(tones * np.hanning(tones.shape[1]))
    energy = np.sort((np.abs(echoes) ** 2).sum(axis=0))
    return 10 * math.log10(energy[len(energy) // 4] + 1e-300)
