"""Every flag that the chain can give a frame, and the flaws of a real sensor in words."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from twlive.sensor.antennas import Pair
from twlive.sensor.frame import MAX_GAP_S
from twlive.support.arrays import Bools

FLAWS = ("interference", "noisy_pair", "dead_pair", "uneven_noise", "ripple", "jitter", "gain_jump")
INTERFERENCE, NOISY_PAIR, DEAD_PAIR, UNEVEN_NOISE, RIPPLE, JITTER, GAIN_JUMP = FLAWS
_LIMITS = ("no_background", "motion_only", "too_slow", "range_only", "uncalibrated")
NO_BACKGROUND, MOTION_ONLY, TOO_SLOW, RANGE_ONLY, UNCALIBRATED = _LIMITS
_CHANGES = ("background_mismatch", "room_changed", "sensor_moved")
BACKGROUND_MISMATCH, ROOM_CHANGED, SENSOR_MOVED = _CHANGES
_MISFITS = ("no_model", "unfamiliar", "other_wall")
NO_MODEL, UNFAMILIAR, OTHER_WALL = _MISFITS
OUT_OF_REACH = "out_of_reach"
FLAGS = (*FLAWS, *_LIMITS, *_CHANGES, *_MISFITS, OUT_OF_REACH)


class Fault(NamedTuple):
    """A flaw in the signals that a stage has noticed, and has dealt with as far as it can."""

    flag: str
    sentence: str
    """What it is and how to fix it, for the status and the doctor."""
    is_held: bool = True
    """Whether the status keeps it for a while, since it comes and goes from frame to frame."""


_REPLUG = "If that lasts after the sensor is plugged in again, the board may be damaged."
_SENTENCES = {
    INTERFERENCE: "Bursts of interference near {ghz:.2f} GHz are set aside. "
    "6 GHz Wi-Fi shares the band: move its router away, or change its channel.",
    NOISY_PAIR: "Far more noise than in the other pairs comes from {pairs}, which is set aside. "
    + _REPLUG,
    DEAD_PAIR: "No signal comes from {pairs}, which is set aside as dead. " + _REPLUG,
    UNEVEN_NOISE: "Noise is up to {db:.0f} dB higher as far as {range_m:.1f} m, so echoes there "
    "must be stronger to show. Try a powered USB hub, and keep metal away from the board.",
    RIPPLE: "The sensor has gained a ripple since calibration, which hides faint echoes near "
    "{range_m:.1f} m. Run `twlive calibrate` when the room is next empty.",
    JITTER: "The trigger jitters by {ps:.0f} ps, which is corrected in each frame. "
    "A powered USB hub may steady it.",
    GAIN_JUMP: "The signals' level has jumped by {db:+.0f} dB, so all that was learnt from earlier "
    "frames is forgotten. If that happens often, try another cable or a powered USB hub.",
    TOO_SLOW: f"Frames come over {MAX_GAP_S:g} s apart, and with no background nothing can show in "
    "them. Run `twlive calibrate`, or take frames faster.",
    UNCALIBRATED: "The antenna pairs do not add in phase, so directions are withheld. Fix that "
    "with `twlive calibrate --walk X,Z`, which takes a minute.",
}
_NAMED_PAIRS = 4


def fault(flag: str, **figures: object) -> Fault:
    return Fault(flag, _SENTENCES[flag].format(**figures))


def bad_pairs(flag: str, every_pair: Sequence[Pair], is_bad: Bools) -> Fault:
    """`flag` is `NOISY_PAIR` or `DEAD_PAIR`."""
    pairs = list(compress(every_pair, is_bad))
    named = ", ".join(f"tx={tx} rx={rx}" for tx, rx in pairs[:_NAMED_PAIRS])
    named += f" and {len(pairs) - _NAMED_PAIRS} more" if len(pairs) > _NAMED_PAIRS else ""
    return fault(flag, pairs=named)
