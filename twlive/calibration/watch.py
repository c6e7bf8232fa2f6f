"""Noticing that the room no longer matches its background. It only ever looks, and never learns.

A moved chair and someone standing still both leave an echo that stays. But at 7 GHz a millimetre
turns an echo's phase by 17°, and nobody holds still to that: over 20 s a person's echo
wavers, and a chair's does not. A fan's echo changes too, but so fast that it averages away like
noise. Energies here are summed over the elements.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twlive.ranging.faults import NO_BACKGROUND, ROOM_CHANGED, SENSOR_MOVED
from twlive.ranging.profiles import FLUTTER, Profiles, bin_energy
from twlive.stage import Fault, Record, Stage
from twlive.support.arrays import BinReals, BinsByElements, Ints, Reals

_LOOKS, _VERDICT_EVERY = 32, 8
"""The looks behind each verdict, and between two."""
_LOOK_S = 0.7
"""A look is the mean of this long: short against a breath, so as not to average it away."""
_SHOWS = 10.0
"""A steady echo's energy over one frame's noise, 10 dB, from which it can be a target."""
_CLEAR = 30.0
"""The same over one look's noise. In a fainter echo, someone's wavering could go unseen."""
_STRAY_SIGMAS = 3.1
"""How far the background's own noise may stray from its median, in amplitude."""
_WAVERING = 1.8
"""A living echo's variance over the noise's. With 32 looks, chance stays under this."""
_RESTLESS_SIGMAS = 6.0
"""The same for a range bin's whole energy, in deviations of that of noise."""
_BUSY, _FAN_BINS = 2.0, 5
"""A range bin holds a fan or a walker if its frames differ this much more than noise does, and so
many round it are not judged."""
_SLOW = 2.5
"""How much more the looks may differ than they would if a range bin's changes were all fast."""
_BODY_M = 0.6
"""How far ahead of where someone is their body may reach."""
_WALL_M = 0.5
"""An echo this near is the wall's, and changes only if the sensor moves."""
_WIDESPREAD_M = 1.5
"""Changes that fill this much range are not one piece of furniture."""


class _Look(NamedTuple):
    mean: BinsByElements
    energy: BinReals
    """Of `mean`."""
    noise: BinReals
    """The power of noise in one element of one frame."""
    fast: BinReals
    """The variance among its frames, or zero where they are too few to tell."""
    frames: int


class _Window(NamedTuple):
    """The looks behind one verdict, taken together."""

    mean: BinsByElements
    steady: BinReals
    """The energy of `mean`."""
    varying: BinReals
    """The variance among the looks."""
    noise: BinReals
    fast: BinReals
    per_look: float
    """The share of a frame's noise that is left in a look."""

    @classmethod
    def of(cls, looks: Sequence[_Look]) -> "_Window":
        mean = np.zeros_like(looks[0].mean)
        for look in looks:
            mean += look.mean
        mean *= np.float32(1 / len(looks))
        steady = bin_energy(mean)
        energy, noise, fast = np.mean([(k.energy, k.noise, k.fast) for k in looks], axis=0)
        per_look = sum(1 / look.frames for look in looks) / len(looks)
        return cls(mean, steady, energy - steady, noise, fast, per_look)


class RoomWatch(Stage):
    def prepare(self) -> None:
        self._searched = self.transform.between(0, self.setup.imaging.max_range_m)

    def reset(self) -> None:
        self._faults: tuple[Fault, ...] = ()
        self._change: BinReals = np.zeros(len(self._searched))
        self._looks: deque[_Look] = deque(maxlen=_LOOKS)
        self._looks_taken = self._frames = 0

    def process(self, record: Record) -> None:
        if NO_BACKGROUND in record.flags:
            return
        profiles = record.profiles
        if self._frames and profiles.mono_ns >= self._ends_ns:
            self._end_look(profiles)
        if not self._frames:
            self._ends_ns: float = profiles.mono_ns + 1e9 * _LOOK_S
            self._sum: BinsByElements = np.zeros_like(profiles.echoes)
            self._energy: BinReals = np.zeros_like(profiles.noise)
        self._sum += profiles.echoes
        self._energy += profiles.energy
        self._frames += 1
        for fault in self._faults:
            record.report(fault)

    def _end_look(self, profiles: Profiles) -> None:
        frames, self._frames = self._frames, 0
        mean = self._sum * np.float32(1 / frames)
        energy = bin_energy(mean)
        fast = (self._energy - frames * energy) * (1 / (frames - 1) if frames > 2 else 0)
        self._looks.append(_Look(mean, energy, profiles.noise**2, fast, frames))
        self._looks_taken += 1
        is_due = self._looks_taken % _VERDICT_EVERY == 0
        if is_due and len(self._looks) == _LOOKS:
            self._judge(profiles)
            self._faults = self._conclude(profiles.range_m)

    def _judge(self, profiles: Profiles) -> None:
        """Bring `_change` up to date, in each bin where a change can be told from a person."""
        window = _Window.of(self._looks)
        live, noise = max(int(profiles.live.sum()), 1), window.noise
        static = bin_energy(profiles.clutter)

        # The background has noise of its own, which stays. Most range bins hold nothing else.
        by_chance = np.median(window.steady / noise) * (1 + _STRAY_SIGMAS / live**0.5) ** 2
        faintest = max(_SHOWS, _CLEAR * window.per_look) + by_chance
        drifted = np.maximum(FLUTTER**2 * static, live * profiles.leftover**2)
        excess = np.maximum(window.steady - faintest * noise - drifted, 0) * self._searched

        tolerated = FLUTTER**2 * (window.steady + static / 4) + drifted / 4
        is_busy = window.fast > _BUSY * live * noise + tolerated
        restless = 1 + _RESTLESS_SIGMAS / np.sqrt(live * len(self._looks))
        expected = np.where(is_busy, _SLOW * window.fast, restless * live * noise)
        is_alive = window.varying > window.per_look * expected + tolerated
        if (strongest := np.flatnonzero((excess > excess.max() / 2) & ~is_busy)).size:
            limit = _WAVERING * window.per_look * noise + tolerated
            is_alive[strongest] |= self._wavering(window, strongest) > limit[strongest]

        # A body has parts that keep still, and it shadows and mirrors whatever lies behind it.
        # So from just ahead of anyone onward, the last verdict stands, as it does round a fan.
        range_m = profiles.range_m
        nearest_m = range_m[is_alive & self._searched].min(initial=np.inf)
        judged = range_m < nearest_m - _BODY_M
        judged &= ~np.convolve(is_busy, np.ones(_FAN_BINS, bool), "same")
        self._change[judged] = excess[judged]

    def _wavering(self, window: _Window, bins: Ints) -> Reals:
        """Added in step with the steady echo, the elements show a variance 16 dB fainter."""
        pattern = window.mean[bins].conj() / np.sqrt(window.steady[bins, None])
        in_step = (np.array([look.mean[bins] for look in self._looks]) * pattern).sum(axis=2)
        return np.asarray(in_step.var(axis=0))

    def _conclude(self, range_m: BinReals) -> tuple[Fault, ...]:
        changed_m = range_m[self._change > 0]
        if not len(changed_m):
            return ()
        mend = "Empty the room and run `twlive calibrate`."
        is_widespread = len(changed_m) * range_m[1] > _WIDESPREAD_M
        if changed_m[0] < _WALL_M or is_widespread:
            sentence = f"The sensor seems to have moved since it was calibrated. {mend}"
            return Fault(ROOM_CHANGED, sentence), Fault(SENSOR_MOVED, sentence)
        where_m = range_m[self._change.argmax()]
        sentence = f"Something {where_m:.1f} m away has come or gone since calibration. {mend}"
        return (Fault(ROOM_CHANGED, sentence),)
