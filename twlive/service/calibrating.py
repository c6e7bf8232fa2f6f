"""`twlive calibrate`, from the client's side: measure from the daemon's feed, and hand it back."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twlive.arrays import Complexes
from twlive.calibration import file
from twlive.calibration.file import SavedCalibration
from twlive.calibration.stillness import MIN_FRAMES, newcomer_m, still_mean
from twlive.errors import UserError
from twlive.pipeline import Setup
from twlive.ranging.background import BackgroundRemover
from twlive.sensor.frame import Frame
from twlive.sensor.mounting import Mounting
from twlive.service.control.client import ask
from twlive.service.control.feed import subscribe
from twlive.sources.protocol import Outage

_MAX_FRAMES = 256


@dataclass(frozen=True)
class Measurement:
    setup: Setup
    """What was in force at the time."""
    mean: Complexes
    """(pairs, tones)"""
    tones: Complexes
    """(frames, pairs, tones)"""

    @property
    def newcomer_m(self) -> float | None:
        """The range of what stood out most from the background in force, if anything did."""
        background = self.setup.calibration.background
        return None if background is None else newcomer_m(self.setup.sensor, self.tones, background)

    @property
    def echo(self) -> Complexes:
        """What stood out from the background in force."""
        return BackgroundRemover(background_of(self.setup))(self.mean)[0]


def background_of(setup: Setup) -> Complexes:
    if setup.calibration.background is None:
        raise UserError(
            "a reflector is measured against the empty room, and there is no background yet. "
            "Take the reflector out and run `twlive calibrate` first."
        )
    return setup.calibration.background


def setup_in_force(control: Path) -> Setup:
    """Finds out before any countdown whether there is anything to calibrate."""
    return _collect(control, seconds=0, frames=1)[0]


def measure(control: Path, seconds: float) -> Measurement:
    """Average the room for `seconds`, and for at least MIN_FRAMES. UserError if anything moves."""
    setup, frames = _collect(control, seconds, MIN_FRAMES)
    tones = np.stack([frame.tones for frame in frames])
    return Measurement(setup, still_mean(setup.sensor, tones), tones)


def install(control: Path, measured: SavedCalibration) -> tuple[Mounting, str | None]:
    """The mounting now in force, and the reason if the calibration will not outlast the daemon."""
    reply = ask(control, {"command": "calibration"}, file.dumps(measured))
    return Mounting(**reply["mounting"]), reply["until_restart"]


def _collect(control: Path, seconds: float, frames: int) -> tuple[Setup, list[Frame]]:
    setup, kept = None, list[Frame]()
    spacing_ns = 1e9 * seconds / _MAX_FRAMES
    with subscribe(control, "calibrate") as daemon:
        for event in daemon.events:
            match event:
                case Outage(cause):
                    raise UserError(f"cannot calibrate while no frames come: {cause}")
                case Setup():
                    if setup is None or event.sensor != setup.sensor:
                        kept.clear()
                    setup = event
                case Frame() if not kept or event.mono_ns - kept[-1].mono_ns >= spacing_ns:
                    kept.append(event)
                    if len(kept) >= frames and event.mono_ns - kept[0].mono_ns >= 1e9 * seconds:
                        break
    assert setup is not None  # a feed gives one before any frame, and ends only by an error
    return setup, kept
