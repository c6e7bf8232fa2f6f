"""What differs from one board, and one day, to the next."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from twlive.sensor.antennas import Pair
from twlive.sensor.description import WALABOT_PRO, SensorDescription
from twlive.sensor.mounting import Mounting
from twlive.simulation.flaws import Flaws
from twlive.support.arrays import Reals

SWEEP_S = 0.04
"""A plausible sweep: one project's logs show a PROF_SENSOR frame every 54 ms."""


@dataclass(frozen=True)
class Hardware:
    """One board.

    noise_db: RMS of one capture's envelope, so that two captures differ by -43 dB.
    drift: as a share of the measured worst case.
    drift_all: whether echoes drift with the coupling, as they do if the cause is the receiver.
    pair_delay_s: RMS of each pair's own delay; then the same for its phase and its log gain.
    sweep_s: how long one trigger takes. A frame's time is the middle of its sweep.
    schedule: what takes turns during the sweep: the transmitters in rising order, the pairs as
        listed, or the tones with all pairs at once. A tuple lists the transmitters in an order of
        its own.
    """

    sensor: SensorDescription = WALABOT_PRO
    gain: float = 1.0
    noise_db: float = -46.0
    drift: float = 1.0
    drift_all: bool = True
    taper: Literal["none", "edges", "hann"] = "edges"
    pair_delay_s: float = 0.0
    pair_phase_rad: float = 0.0
    pair_gain: float = 0.0
    sweep_s: float = 0.0
    mounting: Mounting = field(default_factory=Mounting)
    schedule: Literal["transmitters", "pairs", "tones"] | tuple[int, ...] = "transmitters"
    flaws: Flaws = field(default_factory=Flaws)

    def with_pairs(self, pairs: Iterable[Pair]) -> "Hardware":
        """The same board, of which only these pairs are read."""
        return replace(self, sensor=replace(self.sensor, pairs=tuple(pairs)))

    def turns_s(self) -> Reals:
        """(pairs, 2): when each pair's first and last tone are measured, from mid-sweep."""
        transmitters = [tx for tx, _ in self.sensor.pairs]
        if self.schedule == "tones":
            return np.tile([-self.sweep_s / 2, self.sweep_s / 2], (len(transmitters), 1))
        if self.schedule == "pairs":
            turn, turns = np.arange(len(transmitters)), len(transmitters)
        else:
            order = sorted(set(transmitters)) if self.schedule == "transmitters" else self.schedule
            if not set(transmitters) <= set(order):
                raise ValueError(
                    f"the schedule {self.schedule!r} must be 'transmitters', 'pairs', 'tones' or "
                    f"a tuple that holds each of {sorted(set(transmitters))}"
                )
            turn, turns = np.array([order.index(tx) for tx in transmitters]), len(order)
        return np.repeat(self.sweep_s * ((turn[:, None] + 0.5) / turns - 0.5), 2, axis=1)


def random_hardware(rng: Generator) -> Hardware:
    """A sound board with no sweep."""
    return Hardware(
        noise_db=rng.uniform(-56, -40),
        drift=rng.uniform(0.3, 1.2),
        drift_all=bool(rng.random() < 0.7),
        taper=("none", "edges", "hann")[rng.integers(3)],
    )
