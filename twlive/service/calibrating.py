"""`twlive calibrate`, from the client's side: measure from the daemon's feed, and hand it back."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from twlive.calibration import file
from twlive.calibration.file import SavedCalibration
from twlive.calibration.stillness import MIN_FRAMES, Scan
from twlive.calibration.walk.fit import WalkFit, fit_walk
from twlive.calibration.walk.spot import StandingSpot
from twlive.errors import UntimedError, UserError
from twlive.files.base import TakeFile
from twlive.pipeline import Setup
from twlive.room.plan import TRUNK_HEIGHT_M, SensorPose
from twlive.sensor.frame import NO_TIME, Frame
from twlive.sensor.mounting import Mounting
from twlive.service.control.client import ask
from twlive.service.control.feed import subscribe
from twlive.service.progress import ABANDONED, CalibrationKind, Phase, Report
from twlive.sources.protocol import Outage
from twlive.support.arrays import Complexes, Reals

_SCAN_FRAMES = 256
"""Frames are thinned to about this many, however long a measurement lasts."""
_WALK_FRAMES = 1500
_LONGEST_WALK_S = 180.0
"""Of a take, no more than this is read."""


class Reporter:
    """Tells the daemon how one calibration is going. An error in its block is the refusal."""

    def __init__(self, control: Path, kind: CalibrationKind) -> None:
        self._control, self._kind = control, kind

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error:
            self.say("refused", str(error) if isinstance(error, UserError) else ABANDONED)

    def say(self, phase: Phase, message: str, lasts_s: float | None = None) -> None:
        report = Report(kind=self._kind, phase=phase, remaining_s=lasts_s, message=message)
        with suppress(UserError):  # If the daemon has gone, the measurement itself says so.
            ask(self._control, {"command": "progress", **report.model_dump()}, timeout_s=5)


def setup_in_force(control: Path) -> Setup:
    """Finds out before any countdown whether there is anything to calibrate."""
    with subscribe(control, "calibrate") as daemon:
        return _collect(daemon.events, seconds=0, fewest=1, most=1)[0]


def measure(control: Path, seconds: float) -> tuple[Setup, Scan, float | None, bool]:
    """What is in force; the room for `seconds` and at least MIN_FRAMES; its `person_m`; and
    whether the tracker, which can see someone fainter, has anyone there at the end."""
    with subscribe(control, "calibrate") as daemon:
        before = ask(control, {"command": "status"})["occupancy"]
        setup, tones, time_s = _collect(daemon.events, seconds, MIN_FRAMES, _SCAN_FRAMES)
        after = ask(control, {"command": "status"})["occupancy"]
    searched_m = setup.imaging.min_range_m, setup.imaging.max_range_m
    scan = Scan(setup.sensor, tones, time_s, searched_m)
    return setup, scan, scan.person_m(is_clear=before == after == "clear"), after == "occupied"


def watch_walk(control: Path, seconds: float) -> tuple[Setup, Complexes, Reals]:
    """What is in force, and the next `seconds` as (frames, pairs, tones) with their times."""
    with subscribe(control, "calibrate") as daemon:
        return _collect(daemon.events, seconds, 2, _WALK_FRAMES)


def read_walk(take: TakeFile) -> tuple[Setup, Complexes, Reals]:
    """The same from a file."""
    seconds = min(take.duration_s, _LONGEST_WALK_S)
    if any(isinstance(e, Frame) and NO_TIME in e.flags for e in islice(take.events(), 2)):
        raise UntimedError(take.path)
    return _collect(take.events(), seconds, 2, _WALK_FRAMES)


def learn_from_walk(
    place_m: tuple[float, float], setup: Setup, tones: Complexes, time_s: Reals
) -> WalkFit:
    """The config's pose of the sensor, where it has one, helps to aim the array upward."""
    pose = setup.room.sensor if setup.room else SensorPose()
    trunk_m = 0.0 if pose.height_m is None else TRUNK_HEIGHT_M - pose.height_m
    spot = StandingSpot(*place_m, trunk_m, pose.tilt_deg)
    return fit_walk(setup.sensor, setup.calibration, setup.mounting, spot, tones, time_s)


def install(control: Path, measured: SavedCalibration) -> tuple[Mounting, str | None]:
    """The mounting now in force, and the reason if the calibration will not outlast the daemon."""
    reply = ask(control, {"command": "calibration"}, file.dumps(measured))
    return Mounting(**reply["mounting"]), reply["until_restart"]


def _collect(
    events: Iterable[Setup | Frame | Outage | None], seconds: float, fewest: int, most: int
) -> tuple[Setup, Complexes, Reals]:
    """The last setup, and the tones and times of the frames that it fits."""
    setup, kept = None, list[Frame]()
    spacing_ns = 1e9 * seconds / most
    for event in events:
        match event:
            case Outage(cause):
                raise UserError(f"cannot calibrate while no frames come: {cause}")
            case Setup():
                if setup is None or event.sensor != setup.sensor:
                    kept.clear()
                setup = event
            case Frame() if not kept or event.mono_ns - kept[-1].mono_ns >= spacing_ns:
                kept.append(event)
                if len(kept) >= fewest and event.mono_ns - kept[0].mono_ns >= 1e9 * seconds:
                    break
    if setup is None or not kept:
        raise UserError("no frames follow the last change of pairs or tones. Measure again.")
    time_s = np.array([frame.mono_ns - kept[0].mono_ns for frame in kept]) / 1e9
    return setup, np.stack([frame.tones for frame in kept]), time_s
