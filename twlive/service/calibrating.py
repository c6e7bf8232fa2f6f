"""`twlive calibrate`, from the client's side: measure from the daemon's feed, and hand it back."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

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
from twlive.service.progress import ABANDONED, REPEAT_S, Kind, Phase, Report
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


class Reporter:
    """Keeps the daemon's status up with one calibration. An error in its block is the refusal."""

    def __init__(self, control: Path, kind: Kind) -> None:
        self._control, self._kind = control, kind
        self._step: tuple[Phase, str, float | None] | None = None
        self._turn = threading.Lock()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._repeat, name="reporter", daemon=True).start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._ended.set()
        if error:
            self.say("refused", str(error) if isinstance(error, UserError) else ABANDONED)

    def say(self, phase: Phase, message: str, lasts_s: float | None = None) -> None:
        with self._turn:
            self._step = phase, message, None if lasts_s is None else time.monotonic() + lasts_s
            self._send(*self._step)

    def _repeat(self) -> None:
        while not self._ended.wait(REPEAT_S):
            with self._turn:
                if self._step and self._step[0] in ("countdown", "measuring"):
                    self._send(*self._step)

    def _send(self, phase: Phase, message: str, ends_s: float | None) -> None:
        remaining_s = None if ends_s is None else max(ends_s - time.monotonic(), 0)
        report = Report(kind=self._kind, phase=phase, remaining_s=remaining_s, message=message)
        # If the daemon has gone, the measurement itself says so.
        with suppress(UserError):
            ask(self._control, {"command": "progress", **report.model_dump()}, timeout_s=5)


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
