"""The simulator as a source, in real time."""

import time

from twlive.calibration.state import Calibration
from twlive.room.plan import Room, Zone, rectangle
from twlive.sensor.frame import SIMULATED, Frame
from twlive.setup import Setup
from twlive.simulation.hardware import SWEEP_S, Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.sources.protocol import Reading, Source, SourceKind, wait_until

RATE_HZ = 20.0
_ROOM = Room(
    walls_m=rectangle((-2.0, 0.08), (2.0, 4.3)),
    zones=(
        Zone("chair", rectangle((-0.9, 1.5), (0.1, 2.4))),
        Zone("doorway", rectangle((-1.5, 2.6), (-0.4, 3.4))),
    ),
)
"""The plan of `demo_scene`, whose near wall is the planks."""


class SimSource(Source):
    """`demo_scene`, with a 40 ms sweep. The setup brings the room's background with it."""

    kind: SourceKind = "sim"

    def __init__(self, rate_hz: float | None = None) -> None:
        self._radar = Radar(demo_scene(), hardware=Hardware(sweep_s=SWEEP_S))
        self._radar.tones()  # compiles now, so that `read` keeps to its timeout
        calibration = Calibration(self._radar.background())
        self._setup: Setup | None = Setup(self._radar.sensor, calibration, room=_ROOM)
        self._period_ns = round(1e9 / (rate_hz or RATE_HZ))
        self._seq = 0
        self._first_ns = self._due_ns = 0

    def read(self, timeout_s: float) -> Reading | None:
        if self._setup:
            setup, self._setup = self._setup, None
            return setup
        if not wait_until(self._due_ns / 1e9, timeout_s):
            return None
        time_ns, mono_ns = time.time_ns(), time.monotonic_ns()
        self._first_ns = self._first_ns or mono_ns
        # Like a sensor, it does not make up for triggers that a stall has cost.
        late = mono_ns - self._due_ns > self._period_ns
        self._due_ns = (mono_ns if late else self._due_ns) + self._period_ns
        tones = self._radar.tones((mono_ns - self._first_ns) / 1e9)
        self._seq += 1
        return Frame(self._seq - 1, time_ns, mono_ns, tones, (SIMULATED,))
