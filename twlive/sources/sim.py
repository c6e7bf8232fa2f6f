"""The simulator as a source, in real time."""

import time
from itertools import count

from twlive.calibration.state import Calibration
from twlive.room.plan import Room, Zone, rectangle
from twlive.sensor.frame import SIMULATED, Frame
from twlive.setup import Setup
from twlive.simulation.hardware import SWEEP_S, Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.sources.protocol import Readings, Source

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

    kind = "sim"

    def __init__(self, rate_hz: float | None = None) -> None:
        self._radar = Radar(demo_scene(), hardware=Hardware(sweep_s=SWEEP_S))
        self._radar.tones()  # compiles now, so that `read` keeps to its timeout
        setup = Setup(self._radar.sensor, Calibration(self._radar.background()), room=_ROOM)
        self._readings = self._run(setup, period_ns=round(1e9 / (rate_hz or RATE_HZ)))

    def _run(self, setup: Setup, period_ns: int) -> Readings:
        yield setup
        first_ns = due_ns = time.monotonic_ns()
        for seq in count():
            time_ns, mono_ns = time.time_ns(), time.monotonic_ns()
            tones = self._radar.tones((mono_ns - first_ns) / 1e9)
            yield Frame(seq, time_ns, mono_ns, tones, (SIMULATED,))
            # Like a sensor, it does not make up for triggers that a stall has cost.
            due_ns = (mono_ns if mono_ns - due_ns > period_ns else due_ns) + period_ns
            yield from self._wait_until(due_ns / 1e9)
