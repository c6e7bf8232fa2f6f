"""Our table of antennas, which comes from a drawing, held against the SDK's own."""

import numpy as np

from twlive.sensor.antennas import ANTENNA_M
from twlive.service.doctor.finding import REFLECTOR, REPORT, Finding, judge
from twlive.support.arrays import Reals

_NAME = "antennas"
_UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001}
"""The vendor does not say which one GetAntennaLocation uses."""
_TOLERANCE_M = 0.002
"""A twentieth of a wavelength. Our table agrees with the vendor's drawing to 0.5 mm."""


def check_antennas(places: Reals | None, mirrored: bool) -> Finding:
    """`places` is (18, 3), in the SDK's units. `mirrored` is the mounting that is in force."""
    if places is None:
        detail = "the SDK does not say where they are, so only a reflector tells left from right"
        return Finding("note", _NAME, detail, REFLECTOR)
    ours_m = np.array(list(ANTENNA_M.values()))
    # Only the array's shape steers its beam, and the SDK's origin is not known.
    ours_m, places = ours_m - ours_m.mean(axis=0), places - places.mean(axis=0)
    errors_m = {
        (unit, sign): np.linalg.norm(places * unit_m * (sign, 1, 1) - ours_m, axis=1)
        for unit, unit_m in _UNITS_M.items()
        for sign in (1, -1)
    }
    unit, sign = min(errors_m, key=lambda reading: errors_m[reading].sum())
    worst = int(errors_m[unit, sign].argmax())
    worst_mm = 1e3 * errors_m[unit, sign][worst]
    if worst_mm > 1e3 * _TOLERANCE_M:
        detail = f"the SDK puts antenna {list(ANTENNA_M)[worst]} {worst_mm:.0f} mm from our place"
        return Finding("warn", _NAME, detail, f"Directions may be wrong. {REFLECTOR} {REPORT}")
    return judge(
        (sign < 0) == mirrored,
        _NAME,
        f"the SDK's places, read as {unit}, match ours to {worst_mm:.1f} mm, "
        f"with {'the other' if sign < 0 else 'the same'} sign of x",
        f"Left and right may be swapped. Set mirrored = {str(sign < 0).lower()} under [mounting], "
        "or let `twlive calibrate --reflector` settle it.",
    )
