"""Noticing that the room no longer matches its background. It only ever looks, and never learns.

A moved chair and someone standing still both leave an echo that stays. But at 7 GHz a millimetre
turns an echo's phase by 17°, and nobody holds still to that: over 20 s a person's echo
wavers, and a chair's does not. A fan's echo changes too, but so fast that it averages away like
noise. Energies here are summed over the elements.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.calibration.state import DRIFT_LEFTOVER
from twlive.ranging.profiles import Profiles, gate_energy
from twlive.stage import Fault
from twlive.support.arrays import Bools, GateReals, GatesByElements, Ints, Reals
from twlive.support.jit import kernel

ROOM_CHANGED = "room_changed"
SENSOR_MOVED = "sensor_moved"


@dataclass(frozen=True)
class RoomWatchSettings:
    looks: int = 32
    """Behind each verdict. A look is the mean of the frames in `look_s`."""
    look_s: float = 0.7
    """Short against a breath, so that a look does not average it away."""
    verdict_every: int = 8
    """In looks."""
    shows: float = 10.0
    """A steady echo's energy over one frame's noise, 10 dB, from which it can be a target."""
    clear: float = 30.0
    """The same over one look's noise. In a fainter echo, someone's wavering could go unseen."""
    stray_sigmas: float = 3.1
    """How far the background's own noise may stray from its median, in amplitude."""
    wavering: float = 1.8
    """A living echo's variance over the noise's. With 32 looks, chance stays under this."""
    restless_sigmas: float = 6.0
    """The same for a gate's whole energy, in deviations of that of noise."""
    busy: float = 2.0
    """A gate holds a fan or a walker if its frames differ this much more than noise does."""
    fan_gates: int = 5
    """So many gates round a busy one are not judged."""
    slow: float = 2.5
    """How much more the looks may differ than they would if a gate's changes were all fast."""
    shake: float = 2e-3
    """The share of a lifeless echo's power that may waver with the sensor's drift."""
    flutter: float = 3e-4
    """The share of the background's that may. A real radar's is 1e-4."""
    drift: float = DRIFT_LEFTOVER
    """The share of the background's power that drift may leave behind."""
    body_m: float = 0.6
    """How far ahead of where someone wavers their body may reach."""
    wall_m: float = 0.5
    """An echo this near is the wall's, and changes only if the sensor moves."""
    widespread_m: float = 1.5
    """Changes that fill this much range are not one piece of furniture."""


class _Look(NamedTuple):
    mean: GatesByElements
    energy: GateReals
    """Of `mean`."""
    noise: GateReals
    """The power of noise in one element of one frame."""
    fast: GateReals
    """The variance among its frames, or zero where they are too few to tell."""
    frames: int


class _Window(NamedTuple):
    """The looks behind one verdict, taken together."""

    mean: GatesByElements
    steady: GateReals
    """The energy of `mean`."""
    varying: GateReals
    """The variance among the looks."""
    noise: GateReals
    fast: GateReals
    per_look: float
    """The share of a frame's noise that is left in a look."""

    @classmethod
    def of(cls, looks: Sequence[_Look]) -> "_Window":
        mean = np.zeros_like(looks[0].mean)
        for look in looks:
            mean += look.mean
        mean *= np.float32(1 / len(looks))
        steady = gate_energy(mean)
        energy, noise, fast = np.mean([(k.energy, k.noise, k.fast) for k in looks], axis=0)
        per_look = sum(1 / look.frames for look in looks) / len(looks)
        return cls(mean, steady, energy - steady, noise, fast, per_look)


class RoomWatch:
    """For a stream that has a background. `searched` are the gates whose changes matter."""

    def __init__(self, searched: Bools, settings: RoomWatchSettings | None = None) -> None:
        self._searched = searched
        self._settings = settings or RoomWatchSettings()
        self.reset()

    def reset(self) -> None:
        self._faults: tuple[Fault, ...] = ()
        self._change: GateReals = np.zeros(len(self._searched))
        self._looks: deque[_Look] = deque(maxlen=self._settings.looks)
        self._looks_taken = self._frames = 0

    def process(self, profiles: Profiles) -> tuple[Fault, ...]:
        if self._frames and profiles.mono_ns >= self._ends_ns:
            self._end_look(profiles)
        if not self._frames:
            self._ends_ns: float = profiles.mono_ns + 1e9 * self._settings.look_s
            self._sum: GatesByElements = np.zeros_like(profiles.echoes)
            self._energy: GateReals = np.zeros_like(profiles.noise)
        _accumulate(profiles.echoes, self._sum, self._energy)
        self._frames += 1
        return self._faults

    def _end_look(self, profiles: Profiles) -> None:
        frames, self._frames = self._frames, 0
        mean = self._sum * np.float32(1 / frames)
        energy = gate_energy(mean)
        fast = (self._energy - frames * energy) * (1 / (frames - 1) if frames > 2 else 0)
        self._looks.append(_Look(mean, energy, profiles.noise**2, fast, frames))
        self._looks_taken += 1
        is_due = self._looks_taken % self._settings.verdict_every == 0
        if is_due and len(self._looks) == self._settings.looks:
            self._judge(profiles)
            self._faults = self._conclude(profiles.range_m)

    def _judge(self, profiles: Profiles) -> None:
        """Bring `_change` up to date, in each gate where a change can be told from a person."""
        settings, window = self._settings, _Window.of(self._looks)
        live, noise = max(int(profiles.live.sum()), 1), window.noise
        static = gate_energy(profiles.clutter)

        # The background has noise of its own, which stays. Most gates hold nothing else.
        by_chance = np.median(window.steady / noise) * (1 + settings.stray_sigmas / live**0.5) ** 2
        faintest = max(settings.shows, settings.clear * window.per_look) + by_chance
        drifted = np.maximum(settings.drift * static, live * profiles.leftover**2)
        excess = np.maximum(window.steady - faintest * noise - drifted, 0) * self._searched

        tolerated = settings.shake * window.steady + settings.flutter * static + drifted / 4
        is_busy = window.fast > settings.busy * live * noise + tolerated
        restless = 1 + settings.restless_sigmas / np.sqrt(live * len(self._looks))
        expected = np.where(is_busy, settings.slow * window.fast, restless * live * noise)
        is_alive = window.varying > window.per_look * expected + tolerated
        if (strongest := np.flatnonzero((excess > excess.max() / 2) & ~is_busy)).size:
            limit = settings.wavering * window.per_look * noise + tolerated
            is_alive[strongest] |= self._wavering(window, strongest) > limit[strongest]

        # A body has parts that keep still, and it shadows and mirrors whatever lies behind it.
        # So from just ahead of anyone onward, the last verdict stands, as it does round a fan.
        range_m = profiles.range_m
        nearest_m = range_m[is_alive & self._searched].min(initial=np.inf)
        judged = range_m < nearest_m - settings.body_m
        judged &= ~np.convolve(is_busy, np.ones(settings.fan_gates, bool), "same")
        self._change[judged] = excess[judged]

    def _wavering(self, window: _Window, gates: Ints) -> Reals:
        """Added in step with the steady echo, the elements show a variance 16 dB fainter."""
        pattern = window.mean[gates].conj() / np.sqrt(window.steady[gates, None])
        in_step = (np.array([look.mean[gates] for look in self._looks]) * pattern).sum(axis=2)
        return np.asarray(in_step.var(axis=0))

    def _conclude(self, range_m: GateReals) -> tuple[Fault, ...]:
        changed_m = range_m[self._change > 0]
        if not len(changed_m):
            return ()
        mend = "Empty the room and run `twlive calibrate`."
        is_widespread = len(changed_m) * range_m[1] > self._settings.widespread_m
        if changed_m[0] < self._settings.wall_m or is_widespread:
            sentence = f"The sensor seems to have moved since it was calibrated. {mend}"
            return Fault(ROOM_CHANGED, sentence), Fault(SENSOR_MOVED, sentence)
        where_m = range_m[self._change.argmax()]
        sentence = f"Something {where_m:.1f} m away has come or gone since calibration. {mend}"
        return (Fault(ROOM_CHANGED, sentence),)


@kernel
def _accumulate(echoes: GatesByElements, total: GatesByElements, energy: GateReals) -> None:
    parts, sums = echoes.view(np.float32), total.view(np.float32)
    for gate in range(len(parts)):
        squares = np.float32(0)
        for i in range(parts.shape[1]):
            sums[gate, i] += parts[gate, i]
            squares += parts[gate, i] * parts[gate, i]
        energy[gate] += squares
