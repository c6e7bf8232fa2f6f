"""Noticing that the room no longer matches its background. It only ever looks, and never learns.

A moved chair and someone standing still both leave an echo that stays. But at 7 GHz a millimetre
turns an echo's phase by 17°, and nobody holds still to that: over 20 s a person's echo
wavers, and a chair's does not. A fan's echo changes too, but so fast that it averages away like
noise. A sleeper may waver too little to tell, so whoever the tracker has seen come to rest is
taken to stay until something moves there. Energies here are summed over the elements.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from twlive.ranging.faults import NO_BACKGROUND, ROOM_CHANGED, SENSOR_MOVED
from twlive.ranging.profiles import FLUTTER, Profiles, bin_energy
from twlive.result import Track
from twlive.stage import Fault, Record, Stage
from twlive.support.arrays import BinReals, BinsByElements, Bools

_LOOKS, _VERDICT_EVERY = 32, 8
"""The looks behind each verdict, and between two."""
_LOOK_S = 0.7
"""A look is the mean of this long: short against a breath, so as not to average it away."""
_SHOWS = 10.0
"""A steady echo's energy over one frame's noise, 10 dB, from which it can be a target."""
_CLEAR = 100.0
"""The same over one look's noise. In a fainter echo, a sleeper's breath could go unseen."""
_STRAY_SIGMAS = 3.1
"""How far the background's own noise may stray from its median, in amplitude."""
_LIVING_SIGMAS, _DOUBT_SIGMAS = 4.8, 3.0
"""How far an echo's variance is above the noise's, in deviations, if it is surely someone's, and
if a verdict on it has to wait."""
_MOST_VERDICTS = 32
"""That variance is averaged over up to three minutes."""
_STAYED_LOOKS = 50
"""Someone who was seen at rest for 35 s, longer than a track outlives its person, is taken to be
there until something moves there."""
_RESTLESS_SIGMAS = 6.0
"""The same for a range bin's whole energy, in deviations of that of noise."""
_BUSY, _FAN_BINS = 2.0, 5
"""A range bin holds a fan or a walker if its frames differ this much more than noise does, and so
many round it are not judged."""
_SLOW = 2.5
"""How much more the looks may differ than they would if a range bin's changes were all fast."""
_BODY_M = 0.6
"""How far ahead of where someone is their body may reach."""
_LYING_M = 2.0
"""Or, where the echoes join up, how far it may reach when they lie down."""
_JOINED = np.ones(7, bool)
"""Echoes join up across two range bins in which the parts of a body cancel."""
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
    outlasts_gaps = True  # for who has stayed, though the looks begin again

    def prepare(self) -> None:
        self._searched = self.transform.between(0, self.setup.imaging.max_range_m)

    def reset(self) -> None:
        self._stayed_looks = np.zeros(len(self._searched), int)
        """In how many looks each range bin has shown someone since anything moved in it."""
        self._start_scene()

    def _start_scene(self) -> None:
        self._quiet_looks, self._verdicts = np.zeros((2, len(self._searched)), int)
        self._wavering = np.zeros(len(self._searched))
        self._faults: tuple[Fault, ...] = ()
        self._change: BinReals = np.zeros(len(self._searched))
        self._looks: deque[_Look] = deque(maxlen=_LOOKS)
        self._looks_taken = self._frames = 0

    def process(self, record: Record) -> None:
        if NO_BACKGROUND in record.flags:
            return
        if record.is_first:
            self._start_scene()
        if record.has_motion:
            self._quiet_looks[record.moving] = self._stayed_looks[record.moving] = 0
        profiles = record.profiles
        if self._frames and profiles.mono_ns >= self._ends_ns:
            self._end_look(profiles, record.tracks)
        if not self._frames:
            self._ends_ns: float = profiles.mono_ns + 1e9 * _LOOK_S
            self._sum: BinsByElements = np.zeros_like(profiles.echoes)
            self._energy: BinReals = np.zeros_like(profiles.noise)
        self._sum += profiles.echoes
        self._energy += profiles.energy
        self._frames += 1
        for fault in self._faults:
            record.report(fault)

    def _end_look(self, profiles: Profiles, tracks: tuple[Track, ...]) -> None:
        self._is_tracked = np.zeros(len(self._searched), bool)
        for track in tracks:
            near = np.abs(profiles.range_m - track.range_m) < _BODY_M / 3
            self._is_tracked |= near
            self._stayed_looks += near & (track.unseen_s == 0)
        self._quiet_looks += 1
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
        drifted = np.maximum(FLUTTER**2 * static, live * profiles.leftover**2)
        added = (window.steady - by_chance * noise - drifted) * self._searched
        is_changed = added > 0
        excess = np.maximum(added - max(_SHOWS, _CLEAR * window.per_look) * noise, 0)

        tolerated = FLUTTER**2 * (window.steady + static / 4) + drifted / 4
        is_busy = window.fast > _BUSY * live * noise + tolerated
        restless = 1 + _RESTLESS_SIGMAS / np.sqrt(live * len(self._looks))
        expected = np.where(is_busy, _SLOW * window.fast, restless * live * noise)
        is_alive = window.varying > window.per_look * expected + tolerated
        is_quiet = (self._quiet_looks >= _LOOKS) & ~is_alive
        tested = np.convolve(is_changed, _JOINED, "same") & ~is_busy & (window.steady > 0)
        sigmas = self._wavering_sigmas(window, tested, tolerated, is_quiet)
        is_resting = is_quiet & (sigmas > _LIVING_SIGMAS) | (self._stayed_looks >= _STAYED_LOOKS)
        # Someone at rest may be out of sight by now, and once they have gone they leave no echo.
        resting = self._bodies(is_resting, is_changed)
        is_alive |= (
            sigmas > np.where(is_changed, _DOUBT_SIGMAS, _LIVING_SIGMAS)
        ) | self._is_tracked

        # A body has parts that keep still, and it shadows and mirrors whatever lies behind it.
        # So from just ahead of anyone onward, the last verdict stands, as it does round a fan.
        range_m = profiles.range_m
        nearest_m = range_m[is_alive & self._searched].min(initial=np.inf) - _BODY_M
        parts = resting | self._bodies(is_alive & self._searched, is_changed)
        judged = range_m < range_m[parts].min(initial=nearest_m)
        judged &= ~np.convolve(is_busy, np.ones(_FAN_BINS, bool), "same")
        self._change[judged] = excess[judged]
        self._change[resting] = 0

    def _wavering_sigmas(
        self, window: _Window, tested: Bools, tolerated: BinReals, is_quiet: Bools
    ) -> BinReals:
        """Added in step with the steady echo, the elements show a variance 16 dB fainter.

        It is averaged for as long as nothing moves there, which in time finds a faint breath.
        """
        pattern = window.mean[tested].conj() / np.sqrt(window.steady[tested, None])
        in_step = (np.array([look.mean[tested] for look in self._looks]) * pattern).sum(axis=2)
        shiver = np.convolve(tolerated, (1, 1, 1), "same")  # It spills onto an echo's flanks.
        ratio = (in_step.var(axis=0) - shiver[tested]) / (window.per_look * window.noise[tested])
        self._verdicts = np.minimum(self._verdicts + 1, _MOST_VERDICTS) * (tested & is_quiet)
        verdicts = np.maximum(self._verdicts, 1)
        self._wavering[tested] += (ratio - self._wavering[tested]) / verdicts[tested]
        looks = _LOOKS + _VERDICT_EVERY * (verdicts - 1)
        return np.asarray(tested * (self._wavering - 1) * np.sqrt(looks))

    def _bodies(self, signs: Bools, is_changed: Bools) -> Bools:
        """The changed range bins that hang together with a sign of life, as a lying body's do."""
        range_m = self.transform.range_m
        apart_m = np.abs(range_m - range_m[signs, None]).min(axis=0, initial=np.inf)
        may_belong = is_changed & (apart_m < _LYING_M) & ((range_m > _WALL_M) | (apart_m < _BODY_M))
        body = may_belong & np.convolve(signs, _JOINED, "same")
        while (grown := may_belong & np.convolve(body, _JOINED, "same")).sum() > body.sum():
            body = grown
        return np.asarray(body)

    def _conclude(self, range_m: BinReals) -> tuple[Fault, ...]:
        changed_m = range_m[self._change > 0]
        if not len(changed_m):
            return ()
        fix = "Empty the room and run `twlive calibrate`."
        is_widespread = len(changed_m) * range_m[1] > _WIDESPREAD_M
        if changed_m[0] < _WALL_M or is_widespread:
            sentence = f"The sensor seems to have moved since it was calibrated. {fix}"
            return Fault(ROOM_CHANGED, sentence), Fault(SENSOR_MOVED, sentence)
        where_m = range_m[self._change.argmax()]
        sentence = f"Something {where_m:.1f} m away has come or gone since calibration. {fix}"
        return (Fault(ROOM_CHANGED, sentence),)
