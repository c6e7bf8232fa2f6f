"""A continuous take of a scene, with the truth about its people."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from twlive.calibration.state import Calibration
from twlive.files.recording.writer import write_recording
from twlive.pipeline import Setup
from twlive.room.plan import Room, SensorPose
from twlive.sensor.frame import SIMULATED, Frame
from twlive.simulation.bodies import Person, Truth
from twlive.simulation.hardware import SWEEP_S, Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene
from twlive.support.arrays import Complexes, Reals

_BATCH = 16
"""Frames simulated at once: enough to spread Python's overhead, few enough to stay in cache."""


@dataclass(frozen=True, eq=False)
class Take:
    """Iterating gives `(frame, people)`, made as they are needed and the same every time."""

    scene: Scene
    times_s: Reals
    hardware: Hardware
    seed: int = 0

    def __len__(self) -> int:
        return len(self.times_s)

    def __iter__(self) -> Iterator[tuple[Frame, tuple[Truth, ...]]]:
        return zip(self.frames(), self.people, strict=True)

    def frames(self) -> Iterator[Frame]:
        radar = Radar(self.scene, self.seed, self.hardware)
        for first in range(0, len(self), _BATCH):
            for seq, tones in enumerate(radar.sweeps(self.times_s[first : first + _BATCH]), first):
                stamp_ns = round(self.times_s[seq] * 1e9)
                yield Frame(seq, stamp_ns, stamp_ns, tones)

    @cached_property
    def people(self) -> list[tuple[Truth, ...]]:
        """For each frame, everyone who is there."""
        persons = [body for body in self.scene.bodies if isinstance(body, Person)]
        truths = [person.truths(self.times_s, index) for index, person in enumerate(persons)]
        return [tuple(filter(None, (own[i] for own in truths))) for i in range(len(self))]

    @cached_property
    def background(self) -> Complexes:
        """(pairs, tones): the mean of 32 triggers of the room, ten minutes before time 0."""
        return Radar(self.scene, self.seed, self.hardware, take=1).background()

    def setup(self, background: bool = True) -> Setup:
        """What a `Pipeline` needs to process these frames."""
        calibration = Calibration(self.background) if background else Calibration()
        pose = self.scene.sensor
        room = None if pose == SensorPose() else Room(pose)
        return Setup(self.hardware.sensor, calibration, self.hardware.mounting, room=room)

    def save(self, path: str | Path) -> None:
        """Write a new recording, with the pose and the background. The sensor has its name."""
        setup = replace(self.setup(), room=Room(self.scene.sensor))
        frames = (replace(frame, flags=(SIMULATED,)) for frame in self.frames())
        write_recording(Path(path), chain([setup], frames), Path(path).stem)


def simulate(
    scene: Scene,
    seconds: float,
    rate_hz: float = 20.0,
    hardware: Hardware | None = None,
    seed: int = 0,
    uneven: float = 0.0,
    start_s: float = 0.0,
) -> Take:
    """A take from a board that, unless one is given, is sound and has a 40 ms sweep.

    `seed` fixes the board and its noise. Each gap between frames is up to `uneven`, a share below
    1, longer or shorter than the rate says.
    """
    if not (seconds > 0 and rate_hz > 0 and 0 <= uneven < 1):
        raise ValueError("seconds and rate_hz must be above 0, and uneven from 0 to below 1")
    frames = max(round(seconds * rate_hz), 1)
    slips = np.random.default_rng([seed, 1]).uniform(-uneven, uneven, frames - 1)
    times_s = start_s + (np.arange(frames) + np.append(0, np.cumsum(slips))) / rate_hz
    return Take(scene, times_s, hardware or Hardware(sweep_s=SWEEP_S), seed)
