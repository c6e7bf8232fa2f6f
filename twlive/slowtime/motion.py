"""Telling the gates in which something moves from those in which it only breathes."""

from dataclasses import dataclass

import numpy as np

from twlive.ranging.profiles import Profiles, gate_change, gate_energy
from twlive.stage import FrameClock
from twlive.support.arrays import Bools, GateReals, GatesByElements
from twlive.support.jit import kernel

BODY = np.array([1, 2, 3, 3, 3, 2, 1], np.float32) / 3
"""A body is this many gates deep, and they are pooled with these weights."""

_CORRELATED_GATES = 2.0
"""The range window makes neighbours' noise alike, which doubles the variance of their sum."""


@dataclass(frozen=True)
class MotionSettings:
    breathing_rad_s: float = 6.0
    """An echo moves if its phase turns faster than this, which is a chest at 2 cm/s."""
    least_turn_rad: float = 0.15
    most_turn_rad: float = 1.0
    """The limits of that turn over one frame, at high rates and at low ones."""
    change_sigmas: float = 4.5
    """The change must also be this many deviations above that of noise."""


class MotionDetector:
    def __init__(self, settings: MotionSettings | None = None) -> None:
        self._settings = settings or MotionSettings()
        self.reset()

    def reset(self) -> None:
        self._clock = FrameClock()

    def process(self, profiles: Profiles) -> Bools:
        """(gates,): where something has moved since the last frame. In a first one, nowhere."""
        settings, elapsed_s = self._settings, self._clock.tick(profiles.mono_ns)
        moving = np.zeros(len(profiles.echoes), bool)
        if elapsed_s > 0:
            turn_rad = settings.breathing_rad_s * elapsed_s
            _find_moving(
                profiles.echoes,
                self._previous,
                profiles.noise,
                profiles.live_count,
                min(max(turn_rad, settings.least_turn_rad), settings.most_turn_rad),
                settings.change_sigmas,
                moving,
            )
        self._previous: GatesByElements = profiles.echoes
        return moving


@kernel
def _find_moving(
    echoes: GatesByElements,
    previous: GatesByElements,
    noise: GateReals,
    live: int,
    turn_rad: float,
    sigmas: float,
    moving: Bools,
) -> None:
    """A turn of the phase by a small angle changes an echo by that angle times its amplitude."""
    energy, change = gate_energy(echoes), gate_change(echoes, previous)
    reach = len(BODY) // 2
    deviation = 2 * np.sqrt(_CORRELATED_GATES * live * (BODY**2).sum())
    for gate in range(reach, len(energy) - reach):
        signal = changed = 0.0
        for i in range(len(BODY)):
            near = gate - reach + i
            signal += BODY[i] * (energy[near] - live * noise[near] ** 2)
            changed += BODY[i] * (change[near] - 2 * live * noise[near] ** 2)
        moving[gate] = changed > max(turn_rad**2 * signal, sigmas * deviation * noise[gate] ** 2)
