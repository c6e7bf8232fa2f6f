"""Noticing that the room no longer matches its background. The background is never changed.

A moved chair and someone who keeps still both leave an echo that stays, and the tracker tells them
apart. So the room is judged only in front of everyone that it has found, and only where the echo
is steady, as a fan's is not. Energies here are summed over the elements.
"""

import math

import numpy as np

from twlive.ranging.faults import NO_BACKGROUND, RIPPLE, ROOM_CHANGED, SENSOR_MOVED
from twlive.ranging.profiles import FLUTTER, Profiles, bin_energy
from twlive.stage import Fault, Record, Stage
from twlive.support.arrays import BinReals, Complexes, Reals

_SAMPLE_S, _VERDICT_S, _FEWEST_SAMPLES = 0.45, 22.0, 16
"""The time between the frames that are sampled, and what one verdict rests on. The tracker finds a
sleeper in 20 s."""
_SHOWS = 15.0
"""A steady echo's energy over one frame's noise, 12 dB, from which it can be a target."""
_STRAY_SIGMAS = 3.1
"""How far the background's own noise may stray from its median, in amplitude."""
_WAVER_SIGMAS = 4.0
"""An echo is not steady if it varies by this many deviations more than noise and flutter do."""
_BODY_M, _LYING_M = 0.6, 2.0
"""How far in front of someone their body may reach, and how far if its echoes join up."""
_JOINED_M = 0.3
"""Echoes join up across two range bins in which the parts of a body cancel."""
_WALL_M = 0.5
"""An echo this near is the wall's, and changes only if the sensor moves."""
_WIDESPREAD_M = 1.5
"""Changes that fill this much range are not one piece of furniture."""


class RoomWatch(Stage):
    def reset(self) -> None:
        self._change: BinReals = np.zeros(len(self.transform.range_m))
        """Each range bin's new energy, when it was last judged."""
        self._faults: tuple[Fault, ...] = ()
        self._samples: list[tuple[int, BinReals, BinReals]] = []
        """Each one's time, noise and energy. Their echoes are only summed, which saves 4 MB."""
        self._sum: Complexes
        self._nearest_m, self._due_ns = math.inf, -math.inf

    def process(self, record: Record) -> None:
        profiles, samples = record.profiles, self._samples
        if profiles.mono_ns >= self._due_ns and not {NO_BACKGROUND, RIPPLE} & {*record.flags}:
            self._due_ns = profiles.mono_ns + 1e9 * _SAMPLE_S
            self._nearest_m = min([self._nearest_m, *(track.range_m for track in record.tracks)])
            self._sum = self._sum + profiles.echoes if samples else profiles.echoes
            samples.append((profiles.mono_ns, profiles.noise, profiles.energy))
            lasted_s = (profiles.mono_ns - samples[0][0]) / 1e9
            if lasted_s >= _VERDICT_S and len(samples) >= _FEWEST_SAMPLES:
                self._judge(profiles)
                self._faults, self._samples, self._nearest_m = self._conclude(), [], math.inf
        for fault in self._faults:
            record.report(fault)

    def _judge(self, profiles: Profiles) -> None:
        """Bring `_change` up to date. Behind someone, the last verdict stands."""
        samples, live, range_m = self._samples, profiles.live_count, profiles.range_m
        rms, energy = np.mean([sample[1:] for sample in samples], axis=0)
        steady = bin_energy(self._sum / len(samples))
        noise, varying = rms**2, energy - steady
        drifted = np.maximum(FLUTTER**2 * bin_energy(profiles.clutter), live * profiles.leftover**2)
        # The background has noise of its own, which stays. Most range bins hold nothing else.
        by_chance = np.median(steady / noise) * (1 + _STRAY_SIGMAS / live**0.5) ** 2
        added = (steady - by_chance * noise - drifted) * (range_m <= self.setup.imaging.max_range_m)
        of_noise = live * noise * (1 + _WAVER_SIGMAS / math.sqrt(live * len(samples)))
        wavers = varying > of_noise + FLUTTER**2 * steady + drifted / 2

        judged = range_m < self._front_m(range_m[added > 0])
        judged &= ~np.convolve(wavers, np.ones(5, bool), "same") & self.transform.usable
        self._change[judged] = np.maximum(added - _SHOWS * noise, 0)[judged]

    def _front_m(self, echoes_m: Reals) -> float:
        """Where the nearest person's body begins: the last of the new echoes that join up to it."""
        front_m, least_m = self._nearest_m - _BODY_M, max(self._nearest_m - _LYING_M, _WALL_M)
        for echo_m in reversed(echoes_m):
            if max(front_m - _JOINED_M, least_m) < echo_m < front_m:
                front_m = echo_m
        return front_m

    def _conclude(self) -> tuple[Fault, ...]:
        range_m = self.transform.range_m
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
