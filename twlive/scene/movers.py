"""What moves in this frame, by its difference from the frame before."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.ranging.noise import noise_power
from twlive.ranging.profiles import Profiles
from twlive.result import Target
from twlive.scene.geometry import Geometry
from twlive.scene.signs import by_chance
from twlive.support.arrays import BinReals, BinsByElements, Reals
from twlive.support.jit import kernel

_NOISE, _USUAL, _MOVING, _MOVING_NEAR, _CHANGED_NEAR = range(5)
"""What is kept of each gate: the power of its noise; the usual energy of its difference; that
energy over the noise if it moves, and otherwise zero; the most of that within two gates; and the
same for any quick difference, however usual."""


@dataclass(frozen=True)
class MoverSettings:
    sigmas: float = 3.5
    """A difference is real from this many deviations of noise."""
    floor_s: float = 1.0
    """The noise floor is averaged over this long, since one pair has few gates to judge it by."""
    flutter: float = 0.03
    """The share of a static echo that may differ between two frames: three times a real one's."""
    unusual: float = 4.0
    """A gate moves when it differs by this many times what is usual beyond noise, which a fan or a
    breathing chest does not."""
    quick: float = 0.25
    """An echo is quick if it differs by this share of its own energy, and of what it has lately
    changed by in a second. A walker's is new in each frame, and a chest's gives about 0.1."""
    follow_db_s: float = 3.0
    """How fast the usual energy moves toward the median. A walker is gone before it gets far."""
    apart_m: float = 0.7
    """By range alone, nearer echoes than this are one body."""
    tail_db: float = 12.0
    """An echo this far under another, beyond what its range costs, is multipath or a sidelobe."""
    most: int = 8


class Detection(NamedTuple):
    """With no direction, x and y are zero and z is the range."""

    x_m: float
    y_m: float
    z_m: float
    snr_db: float
    moves: bool
    """Whether its gates differ unusually from the frame before."""
    is_quick: bool = True
    """Whether the difference is as strong as the echo, as a walker's or a fan's is."""


class Movers:
    def __init__(
        self, geometry: Geometry, stir: BinReals, settings: MoverSettings | None = None
    ) -> None:
        """`stir` is `Life.recent_stir`, which that stage keeps up to date."""
        self._stir = stir
        self._geometry, self._settings = geometry, settings or MoverSettings()
        gates = geometry.gates.stop - geometry.gates.start
        self._range_m = geometry.first_m + geometry.step_m * np.arange(gates)
        self._state = np.zeros((5, gates), np.float32)
        self.noise: BinReals = self._state[_NOISE]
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
        return [self._judge(target) for target in targets[: settings.most]]

    def moves(self, range_m: float) -> bool:
        """Whether anything near this range differs unusually from the frame before."""
        return self._at(_MOVING_NEAR, range_m) > 0

    def _judge(self, target: Target) -> Detection:
        range_m = math.hypot(target.x_m, target.y_m, target.z_m)
        quick = self._at(_CHANGED_NEAR, range_m) > self._settings.quick * 10 ** (target.snr_db / 10)
        return Detection(*target, quick and self.moves(range_m), quick)

    def _at(self, row: int, range_m: float) -> float:
        gate = round((range_m - self._geometry.first_m) / self._geometry.step_m)
        return float(self._state.item(row, gate)) if 0 <= gate < len(self.noise) else 0.0

    def _compare(self, profiles: Profiles, previous: Profiles, live: int) -> None:
        settings = self._settings
        elapsed_s = (profiles.mono_ns - previous.mono_ns) / 1e9
        self._frames += 1
        self._floor = _detect(
            profiles.echoes,
            previous.echoes,
            profiles.clutter,
            profiles.noise,
            self._stir,
            self._state,
            self._geometry.gates.start,
            live,
            float(profiles.floor) ** 2,
            self._floor,
            min(max(1 / self._frames, elapsed_s / settings.floor_s), 1.0),
            10 ** (settings.follow_db_s * elapsed_s / 10),
            settings.sigmas,
            settings.flutter,
            settings.unusual,
            settings.quick,
        )

    def _by_range(self) -> list[Detection]:
        settings, left = self._settings, self._state[_MOVING].copy()
        found: list[Detection] = []
        while len(found) < settings.most and left[peak := left.argmax()] > 0:
            behind_m = self._range_m - self._range_m[peak]
            body = np.abs(behind_m) < settings.apart_m / 2
            range_m = float(self._range_m[body] @ left[body] / left[body].sum())
            found.append(Detection(0.0, 0.0, range_m, 10 * math.log10(left[peak]), True))
            spreading = (range_m / np.maximum(self._range_m, range_m)) ** 4
            faint = left < left[peak] * spreading * 10 ** (-settings.tail_db / 10)
            left[faint | (np.abs(behind_m) < settings.apart_m)] = 0
        return found


@kernel
def _energies(
    echoes: BinsByElements,
    previous: BinsByElements,
    clutter: BinsByElements,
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
    echoes: BinsByElements,
    previous: BinsByElements,
    clutter: BinsByElements,
    raised: BinReals,
    stir: BinReals,
    state: Reals,
    first_gate: int,
    live: int,
    raised_floor: float,
    floor: float,
    floor_share: float,
    follow: float,
    sigmas: float,
    flutter: float,
    unusual: float,
    quick: float,
) -> float:
    """A CFAR test of each gate against noise, flutter and its own usual energy.

    The profiles' noise, `raised`, gives only its shape over range: where no clutter could be
    removed, static echoes lift its floor. The floor is measured on differences, and returned.
    """
    noise, usual, moving = state[_NOISE], state[_USUAL], state[_MOVING]
    energies = np.empty((2, len(noise)), np.float32)
    _energies(echoes, previous, clutter, first_gate, energies)
    floor += floor_share * (min(noise_power(energies[0], live), 2 * raised_floor) - floor)
    chance = live * by_chance(float(live), sigmas)
    for i in range(len(usual)):
        changed = energies[0, i]
        noise[i] = max(floor / raised_floor * np.float64(raised[first_gate + i]) ** 2, 1e-30)
        limit = chance * noise[i] + flutter**2 * energies[1, i]
        limit += unusual * max(usual[i] - live * noise[i], 0.0)
        # From here on, a difference counts only if it is quick.
        if changed - live * floor < quick * (stir[i] - live * floor):
            energies[0, i] = 0
        moving[i] = changed / noise[i] if energies[0, i] > limit else 0
        usual[i] *= follow if changed > usual[i] else 1 / follow
        usual[i] = max(usual[i], live * noise[i])
    for i in range(len(usual)):
        most_moving = most_changed = 0.0
        for near in range(max(i - 2, 0), min(i + 3, len(usual))):
            most_moving = max(most_moving, moving[near])
            most_changed = max(most_changed, energies[0, near] / max(floor, 1e-30))
        state[_MOVING_NEAR, i], state[_CHANGED_NEAR, i] = most_moving, most_changed
    return floor
