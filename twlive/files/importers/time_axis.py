"""The exact sample rate, from a time axis that was saved with few digits."""

from decimal import Decimal

import numpy as np

from twlive.errors import UserError
from twlive.support.arrays import Reals

MAX_RECORD_S = 1e-3
"""A record lasts about 80 ns, so a time axis that reaches this is not in seconds."""

# Relative errors that a time may have had before it was printed: none to speak of, float32
# arithmetic, and an earlier rounding to six digits.
_SLACKS = (1e-12, 2e-7, 1e-5)


def exact_time_axis(times: Reals, unit_s: float = 1) -> Reals:
    """(samples,) float64 and evenly spaced from 0: the axis of which `times` is a rounding.

    Each time confines the period to an interval, by the last digit that it shows. Thousands of
    them leave about one part in a million, even at three digits, and within that we take the
    roundest rate.
    """
    if len(times) < 2 or not (np.abs(times) < np.inf).all() or times[-1] <= times[0]:
        raise UserError(
            "the time axis does not rise. Save GetSignal's times with 3 digits or more."
        )
    exponents = [Decimal(str(time)).normalize().as_tuple().exponent for time in times]
    time_s = times.astype(np.float64) * unit_s
    if np.abs(time_s).max() > MAX_RECORD_S:
        raise UserError(
            f"the time axis reaches {np.abs(time_s).max():.4g} s, and a record lasts about 8e-8 s. "
            "Give it in seconds, as GetSignal does, or head it with its unit: `time_ns`."
        )
    rounding_s = np.where(time_s == 0, 0.0, 0.5 * unit_s * 10.0 ** np.array(exponents, dtype=float))
    steps = np.arange(len(time_s))
    for slack in _SLACKS:
        doubt_s = rounding_s + slack * np.abs(time_s)
        shortest_s = np.max((time_s - time_s[0] - doubt_s - doubt_s[0])[1:] / steps[1:])
        longest_s = np.min((time_s - time_s[0] + doubt_s + doubt_s[0])[1:] / steps[1:])
        if 1e-20 < shortest_s <= longest_s:
            return steps / _roundest_rate_hz(shortest_s, longest_s, len(time_s))
    raise UserError(
        "the time axis is not evenly spaced, so samples are missing or out of order. "
        "Save every sample that GetSignal gives."
    )


def _roundest_rate_hz(shortest_s: float, longest_s: float, samples: int) -> float:
    """The rate for which the rate itself, the tone step or the period has the fewest digits."""
    period_s = (shortest_s + longest_s) / 2
    for digits in range(10):
        rate_hz, step_hz, round_period_s = (
            float(f"{value:.{digits}e}")
            for value in (1 / period_s, 1 / period_s / samples, period_s)
        )
        for candidate_hz in (rate_hz, step_hz * samples, 1 / round_period_s):
            if shortest_s <= 1 / candidate_hz <= longest_s:
                return candidate_hz
    return 1 / period_s
