"""Range compression: from a frame's tones to range profiles without the empty room."""

import math
from functools import lru_cache

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging import faults
from twlive.ranging.background import MISMATCH, BackgroundFit
from twlive.ranging.clutter import Clutter, RunningClutter, has_coupling
from twlive.ranging.noise import NoiseEstimator
from twlive.ranging.profiles import FLUTTER, Profiles, bin_energy
from twlive.ranging.ripple import RippleCanceller
from twlive.ranging.screening import BurstRemover, JitterMeter, find_noisy
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import gives_directions
from twlive.stage import Fault, Record, Stage
from twlive.support.arrays import BinsByElements, Bools, PairsByTones

MOST_DRIFT, DRIFT_MARGIN = 0.1, 1.5
"""The room's echoes may not drift with the coupling, so they may be left by as much as it has
drifted, and a margin. A fitted change beyond twice the most measured is not drift."""
_MOST_MISMATCH = 1e14
"""Much more than this would overflow float32 in a later stage."""


class RangeCompressor(Stage):
    def prepare(self) -> None:
        self._noise = NoiseEstimator()
        self._ripple: RippleCanceller | None = None
        self._clutter: Clutter | None = None
        if (background := self.setup.calibration.background) is not None:
            self._ripple = RippleCanceller(np.array(background, np.complex64), self.transform)

    def reset(self) -> None:
        self._jitter, self._bursts = JitterMeter(), BurstRemover()
        self._noise.reset()
        if self._ripple:
            self._ripple.reset()
        else:
            self._clutter = None

    def process(self, record: Record) -> None:
        clutter = self._choose_clutter(record.frame.tones)
        fit, found = self._compress(record, clutter)
        if self._ripple is None:
            record.flags.append(faults.NO_BACKGROUND)
        elif self._ripple.follow(record.tones, record.profiles, record.elapsed_s):
            self._noise.reset()
            self._bursts = BurstRemover()
            fit, found = self._compress(record, self._choose_clutter(record.frame.tones))
        if isinstance(clutter, RunningClutter):
            record.flags.append(faults.MOTION_ONLY)
            clutter.learn(record, is_wild=fit.mismatch > MISMATCH)
        if not fit.mismatch <= MISMATCH:  # NaN too, from a background that overflows
            record.flags.append(faults.BACKGROUND_MISMATCH)
        if not (self.transform.on_lattice and _gives_directions(record.profiles.live.tobytes())):
            record.flags.append(faults.RANGE_ONLY)
            record.has_directions = False
        if self._ripple and self._ripple.range_m is not None:
            found.append(faults.ripple(self._ripple.range_m))
        for fault in found:
            record.report(fault)

    def _choose_clutter(self, tones: PairsByTones) -> Clutter:
        """The background with its latest ripple. With none, a first frame gives the taper."""
        if self._ripple:
            if self._clutter is None or self._clutter.tones is not self._ripple.background:
                self._clutter = Clutter(self._ripple.background, self.transform)
        elif not isinstance(self._clutter, RunningClutter):
            # A whole array without its coupling has had its background subtracted by its owner.
            is_subtracted = self.transform.on_lattice and not has_coupling(tones)
            if self._clutter is None or not is_subtracted:
                own = RangeTransform(self.setup.sensor, tones, self.setup.calibration.correction)
                kind = Clutter if is_subtracted else RunningClutter
                self._clutter = kind(np.zeros_like(tones) if is_subtracted else tones, own)
        return self._clutter

    def _compress(self, record: Record, clutter: Clutter) -> tuple[BackgroundFit, list[Fault]]:
        """Equations 1 to 3, which give the record its `tones` and `profiles`."""
        sensor, transform, found = self.setup.sensor, clutter.transform, list[Fault]()
        fit = clutter.remove(record.frame.tones)
        if fit.mismatch > _MOST_MISMATCH:
            raise BadFrameError("the frame's values are far too large beside its background's")
        record.tones, blanked = self._bursts(fit.residual)
        echoes = transform(record.tones)
        live = self._set_bad_pairs_aside(echoes, fit.dead, found)
        count = int(np.count_nonzero(live)) or 1
        floor, noise, plateau = self._noise.measure(echoes, count, clutter.peak)
        if jitter_rad := self._jitter.measure(fit.turns):
            found.append(faults.jitter(jitter_rad / (math.pi * sum(sensor.band_hz))))
        if plateau:
            raised_db = 20 * math.log10(noise[: plateau + 1].max() / floor)
            found.append(faults.uneven_noise(transform.range_m[plateau], raised_db))

        # Jitter hides how far the phase has drifted.
        drift = MOST_DRIFT if jitter_rad else min(fit.drift, MOST_DRIFT)
        residue = math.hypot(FLUTTER, DRIFT_MARGIN * drift) * clutter.strongest_beam
        if blanked is not None:
            found.append(faults.interference(sensor.tone_hz[blanked]))
            # Stale tones spread each moving echo over all range bins, by their share of the window,
            # which is at most twice their share of the tones.
            power = np.maximum(bin_energy(echoes) / count - 2 * floor**2, 0).sum()
            residue = np.hypot(residue, float(2 * blanked.mean() * np.sqrt(power)))
        mono_ns = record.frame.mono_ns
        record.profiles = Profiles(
            echoes, clutter.echoes, transform.range_m, noise, live, mono_ns, floor, residue
        )
        return fit, found

    def _set_bad_pairs_aside(
        self, echoes: BinsByElements, dead_pairs: Bools, found: list[Fault]
    ) -> Bools:
        """Zero their elements, name them in `found`, and return the elements that are left."""
        transform = self.transform
        live: Bools = transform.filled
        if np.count_nonzero(dead_pairs) and (dead := dead_pairs[transform.order] & live).any():
            found.append(faults.dead_pairs([transform.pairs[i] for i in np.flatnonzero(dead)]))
            live = live & ~dead
        if (noisy := find_noisy(echoes, live)) is not None:
            found.append(faults.noisy_pairs([transform.pairs[i] for i in np.flatnonzero(noisy)]))
            live = live & ~noisy
        if live is not transform.filled:
            echoes[:, ~live] = 0
        return live


@lru_cache(maxsize=16)
def _gives_directions(live: bytes) -> bool:
    return gives_directions(np.frombuffer(live, bool))
