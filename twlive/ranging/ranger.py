"""The chain's first stage: from a frame's tones to range profiles without the room."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging import faults
from twlive.ranging.background import MISMATCH, BackgroundFit
from twlive.ranging.clutter import Clutter, RunningClutter, has_coupling
from twlive.ranging.jitter import JitterMeter, JitterSettings
from twlive.ranging.noise import NoiseEstimator, NoiseSettings
from twlive.ranging.profiles import Profiles, gate_energy
from twlive.ranging.ripple import RippleCanceller, RippleSettings
from twlive.ranging.screening import ScreeningSettings, find_bursts, find_noisy, is_finite
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import gives_directions
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import Frame
from twlive.stage import Fault, FrameClock
from twlive.support.arrays import Bools, GateReals, GatesByElements, PairsByTones

NO_BACKGROUND = "no_background"
MOTION_ONLY = "motion_only"
BACKGROUND_MISMATCH = "background_mismatch"
RANGE_ONLY = "range_only"


@dataclass(frozen=True)
class RangingSettings:
    clutter_memory_s: float = 20.0
    """Of the running mean that stands in for a background: two of the slowest breaths."""
    flutter: float = 0.04
    """The share of a static echo that may be left in any frame: four times a real one's flutter."""
    most_drift: float = 0.1
    """The room's echoes may not drift with the coupling, so they may be left by as much as it has
    drifted. A fitted change beyond this, twice the most measured, is not drift."""
    drift_margin: float = 1.5
    screening: ScreeningSettings = field(default_factory=ScreeningSettings)
    noise: NoiseSettings = field(default_factory=NoiseSettings)
    ripple: RippleSettings = field(default_factory=RippleSettings)
    jitter: JitterSettings = field(default_factory=JitterSettings)


class Ranged(NamedTuple):
    tones: PairsByTones
    """Without the background, and with interference blanked."""
    profiles: Profiles
    flags: tuple[str, ...]
    faults: tuple[Fault, ...]


class Ranger:
    def __init__(
        self,
        sensor: SensorDescription,
        background: PairsByTones | None = None,
        correction: PairsByTones | None = None,
        settings: RangingSettings | None = None,
    ) -> None:
        self._sensor, self._correction = sensor, correction
        self._settings = settings = settings or RangingSettings()
        self._noise = NoiseEstimator(settings.noise)
        self._jitter = JitterMeter(settings.jitter)
        self._ripple: RippleCanceller | None = None
        room = np.ones((len(sensor.pairs), sensor.tones), np.complex64)
        if background is not None:
            room = np.ascontiguousarray(background, np.complex64)
        self.transform = RangeTransform(sensor, room, correction)
        if background is not None:
            self._ripple = RippleCanceller(room, self.transform, settings.ripple)
        self._clutter = Clutter(room if self._ripple else np.zeros_like(room), self.transform)
        self.reset()

    def reset(self) -> None:
        self._clock, self._is_first = FrameClock(), True
        self._noise.reset()
        self._jitter.reset()
        if self._ripple:
            self._ripple.reset()

    def check(self, frame: Frame) -> None:
        """Raises BadFrameError for a frame that cannot be processed."""
        tones, shape = np.ascontiguousarray(frame.tones, np.complex64), self._clutter.tones.shape
        if tones.shape != shape:
            raise BadFrameError(f"the frame has {tones.shape} pairs and tones, not {shape}")
        if not is_finite(tones):
            raise BadFrameError("the frame holds NaN or infinite values")

    def process(self, frame: Frame) -> Ranged:
        """The frame must have passed `check`."""
        tones = np.ascontiguousarray(frame.tones, np.complex64)
        elapsed_s = self._clock.tick(frame.mono_ns)
        self._choose_clutter(tones)
        fit, ranged = self._remove_clutter(tones, frame.mono_ns)
        profiles = ranged.profiles
        if isinstance(self._clutter, RunningClutter):
            self._clutter.learn(tones, fit, profiles.echoes, elapsed_s)
        if self._ripple:
            if self._ripple.process(ranged.tones, profiles, elapsed_s):
                self._choose_clutter(tones)
                self._noise.reset()
                _, ranged = self._remove_clutter(tones, frame.mono_ns)
            if (range_m := self._ripple.range_m) is not None:
                ranged = ranged._replace(faults=(*ranged.faults, faults.ripple(range_m)))
        return ranged

    def _choose_clutter(self, tones: PairsByTones) -> None:
        """The background with its latest ripple. With none, a first frame gives the taper."""
        if self._ripple:
            if self._clutter.tones is not self._ripple.background:
                self._clutter = Clutter(self._ripple.background, self.transform)
            return
        if not self._is_first and isinstance(self._clutter, RunningClutter):
            return
        # A whole array without its coupling has had its background subtracted by its owner.
        if has_coupling(tones) or not self.transform.on_lattice:
            self.transform = RangeTransform(self._sensor, tones, self._correction)
            self._clutter = RunningClutter(tones, self.transform, self._settings.clutter_memory_s)
        elif self._is_first:
            self.transform = RangeTransform(self._sensor, tones, self._correction)
            self._clutter = Clutter(np.zeros_like(tones), self.transform)
        self._is_first = False

    def _remove_clutter(self, tones: PairsByTones, mono_ns: int) -> tuple[BackgroundFit, Ranged]:
        clutter, transform = self._clutter, self.transform
        found: list[Fault] = []
        fit = clutter.remove(tones)
        blanked = find_bursts(fit.residual, self._settings.screening)
        residual = (
            fit.residual * ~blanked if (has_bursts := np.count_nonzero(blanked)) else fit.residual
        )
        echoes = transform(residual)
        live = self._set_bad_pairs_aside(echoes, fit.dead, found)
        noise = self._noise.process(echoes, int(np.count_nonzero(live)) or 1, clutter.peak)
        if jitter_rad := self._jitter.process(fit.turns):
            found.append(faults.jitter(jitter_rad / (math.pi * sum(self._sensor.band_hz))))
        if gate := noise.plateau_gate:
            raised_db = 20 * math.log10(noise.by_gate[: gate + 1].max() / noise.floor)
            found.append(faults.uneven_noise(transform.range_m[gate], raised_db))

        # Jitter hides how far the phase has drifted.
        leftover = self._leftover(math.inf if jitter_rad else fit.drift)
        if has_bursts:
            found.append(faults.interference(self._sensor.tone_hz[blanked]))
            leftover = np.hypot(leftover, _blanking_sidelobe(echoes, blanked, live, noise.floor))
        profiles = Profiles(
            echoes,
            clutter.echoes,
            transform.range_m,
            noise.by_gate,
            live,
            mono_ns,
            noise.floor,
            leftover,
        )
        return fit, Ranged(residual, profiles, self._flags(fit, live), tuple(found))

    def _set_bad_pairs_aside(
        self, echoes: GatesByElements, dead_pairs: Bools, found: list[Fault]
    ) -> Bools:
        """Zero their elements, name them in `found`, and return the elements that are left."""
        transform = self.transform
        live: Bools = transform.filled
        if np.count_nonzero(dead_pairs) and (dead := dead_pairs[transform.order] & live).any():
            found.append(faults.dead_pairs([transform.pairs[i] for i in np.flatnonzero(dead)]))
            live = live & ~dead
        noisy = find_noisy(echoes, live, self._settings.screening.noisy_pair)
        if np.count_nonzero(noisy):
            found.append(faults.noisy_pairs([transform.pairs[i] for i in np.flatnonzero(noisy)]))
            live = live & ~noisy
        if live is not transform.filled:
            echoes[:, ~live] = 0
        return live

    def _leftover(self, drift: float) -> GateReals:
        settings = self._settings
        share = math.hypot(
            settings.flutter, settings.drift_margin * min(drift, settings.most_drift)
        )
        return share * self._clutter.strongest_beam

    def _flags(self, fit: BackgroundFit, live: Bools) -> tuple[str, ...]:
        flags = [] if self._ripple else [NO_BACKGROUND]
        if isinstance(self._clutter, RunningClutter):
            flags.append(MOTION_ONLY)
        if not fit.mismatch <= MISMATCH:  # NaN too, from a background that overflows
            flags.append(BACKGROUND_MISMATCH)
        if not (self.transform.on_lattice and _gives_directions(live.tobytes())):
            flags.append(RANGE_ONLY)
        return tuple(flags)


@lru_cache(maxsize=16)
def _gives_directions(live: bytes) -> bool:
    return gives_directions(np.frombuffer(live, bool))


def _blanking_sidelobe(
    echoes: GatesByElements, blanked: Bools, live: Bools, floor: float
) -> np.float32:
    """A gap in the band spreads each echo over all gates, by the gap's share of the window."""
    power = gate_energy(echoes) / (np.count_nonzero(live) or 1)
    total = np.maximum(power - 2 * floor**2, 0).sum()
    peak_of_a_hann_window = 2
    return np.float32(peak_of_a_hann_window * blanked.mean() * np.sqrt(total))
