"""What moves in this frame, by its difference from the frame before."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.arrays import GateReals, GatesByElements, Reals
from twlive.jit import kernel
from twlive.ranging.noise import noise_power
from twlive.ranging.profiles import Profiles
from twlive.result import Target
from twlive.scene.geometry import Geometry
from twlive.scene.signs import by_chance

_NOISE, _USUAL, _MOVING, _NEAR = range(4)
"""What is kept of each gate: the power of its noise, the usual energy of its difference, that
energy over the noise if it moves and otherwise zero, and the most of that within two gates."""


@dataclass(frozen=True)
class MoverSettings:
    sigmas: float = 4.5
    """A difference is real from this many deviations of noise."""
    floor_s: float = 1.0
    """The noise floor is averaged over this long, since one pair has few gates to judge it by."""
    flutter: float = 0.03
    """The share of a static echo that may differ between two frames: three times a real one's."""
    unusual: float = 4.0
    """A gate moves when it differs by this many times its usual energy, which a fan or a
    breathing chest does not."""
    rise_db_s: float = 3.0
    fall_db_s: float = 6.0
    """How fast the usual energy follows. A walker is gone before it has risen far."""
    apart_m: float = 0.7
    """By range alone, nearer echoes than this are one body."""
    tail_db: float = 12.0
    """An echo this far under a nearer one, beyond what its range costs, is that one's multipath."""
    most: int = 8


class Detection(NamedTuple):
    """With no direction, x and y are zero and z is the range."""

    x_m: float
    y_m: float
    z_m: float
    snr_db: float
    moves: bool
    """Whether its gates differ unusually from the frame before."""


class Movers:
    def __init__(self, geometry: Geometry, settings: MoverSettings | None = None) -> None:
        self._geometry, self._settings = geometry, settings or MoverSettings()
        gates = geometry.gates.stop - geometry.gates.start
        self._range_m = geometry.first_m + geometry.step_m * np.arange(gates)
        self._energies = np.zeros((2, gates), np.float32)
        self._state = np.zeros((4, gates), np.float32)
        self._moving, self._near = self._state[_MOVING], self._state[_NEAR]
        self.noise: GateReals = self._state[_NOISE]
        """The power of noise in one element of one frame."""
        self.reset()

    def reset(self) -> None:
        self._previous: Profiles | None = None
        self._state[:], self._floor, self._frames = 0, 0.0, 0

    def process(
        self, profiles: Profiles, live: int, targets: Sequence[Target] | None
    ) -> list[Detection]:
        """`targets` is None where there are no directions, and the ranges are then found here."""
        settings, previous = self._settings, self._previous
        self._previous = profiles
        if previous is not None:
            self._compare(profiles, previous, live)
        if targets is None:
            return self._by_range()
        return [
            Detection(*target, self.moves(math.hypot(*target[:3])))
            for target in targets[: settings.most]
        ]

    def moves(self, range_m: float) -> bool:
        """Whether anything near this range differs unusually from the frame before."""
        gate = round((range_m - self._geometry.first_m) / self._geometry.step_m)
        return 0 <= gate < len(self._near) and self._near.item(gate) > 0

    def _compare(self, profiles: Profiles, previous: Profiles, live: int) -> None:
        settings, gates = self._settings, self._geometry.gates
        elapsed_s = (profiles.mono_ns - previous.mono_ns) / 1e9
        _energies(profiles.echoes, previous.echoes, profiles.clutter, gates.start, self._energies)
        # Where no clutter could be removed, static echoes raise the profiles' own floor.
        self._frames += 1
        share = min(max(1 / self._frames, elapsed_s / settings.floor_s), 1.0)
        floor = min(noise_power(self._energies[0], live), 2 * profiles.floor**2)
        self._floor += share * (floor - self._floor)
        _detect(
            self._energies,
            profiles.noise[gates],
            self._floor / profiles.floor**2,
            live,
            (settings.sigmas, settings.flutter, settings.unusual),
            (
                10 ** (settings.rise_db_s * elapsed_s / 10),
                10 ** (-settings.fall_db_s * elapsed_s / 10),
            ),
            self._state,
        )

    def _by_range(self) -> list[Detection]:
        settings, left = self._settings, self._moving.copy()
        found: list[Detection] = []
        while len(found) < settings.most and left[peak := left.argmax()] > 0:
            behind_m = self._range_m - self._range_m[peak]
            body = np.abs(behind_m) < settings.apart_m / 2
            range_m = float(self._range_m[body] @ left[body] / left[body].sum())
            found.append(Detection(0.0, 0.0, range_m, 10 * math.log10(left[peak]), True))
            spreading = np.minimum((range_m / self._range_m) ** 4, 1.0)
            faint = left < left[peak] * spreading * 10 ** (-settings.tail_db / 10)
            left[faint | (np.abs(behind_m) < settings.apart_m)] = 0
        return found


@kernel
def _energies(
    echoes: GatesByElements,
    previous: GatesByElements,
    clutter: GatesByElements,
    first_gate: int,
    out: Reals,
) -> None:
    """Fill (2, gates) with half the energy of each gate's difference, and its whole energy."""
    new, old, static = echoes.view(np.float32), previous.view(np.float32), clutter.view(np.float32)
    for i in range(out.shape[1]):
        gate = np.uint64(first_gate + i)
        changed = whole = np.float32(0)
        for part in range(new.shape[1]):
            changed += (new[gate, part] - old[gate, part]) ** 2
            whole += (new[gate, part] + static[gate, part]) ** 2
        out[0, i], out[1, i] = changed / 2, whole


@kernel
def _detect(
    energies: Reals,
    raised: GateReals,
    scale: float,
    live: int,
    limits: tuple[float, float, float],
    follow: tuple[float, float],
    state: Reals,
) -> None:
    """A CFAR test of each gate against noise, flutter and its own usual energy."""
    sigmas, flutter, unusual = limits
    chance = live * by_chance(live, sigmas)
    noise, usual, moving, near = state[_NOISE], state[_USUAL], state[_MOVING], state[_NEAR]
    for i in range(len(usual)):
        changed = energies[0, i]
        noise[i] = max(scale * np.float64(raised[i]) ** 2, 1e-30)
        limit = max(chance * noise[i] + flutter**2 * energies[1, i], unusual * usual[i])
        moving[i] = changed / noise[i] if changed > limit else 0
        usual[i] *= follow[0] if changed > usual[i] else follow[1]
        usual[i] = max(usual[i], live * noise[i] / unusual)
    for i in range(len(usual)):
        near[i] = 0
        for other in range(max(i - 2, 0), min(i + 3, len(usual))):
            near[i] = max(near[i], moving[other])
