"""Range compression: from a frame's tones to range profiles without the empty room."""

import math
from functools import lru_cache

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging import faults
from twlive.ranging.background import MISMATCH
from twlive.ranging.clutter import Clutter, RunningClutter, has_coupling
from twlive.ranging.faults import fault
from twlive.ranging.profiles import FLUTTER, Profiles, bin_energy, count_of, noise_power, power_of
from twlive.ranging.ripple import RippleMeter
from twlive.ranging.screening import BurstRemover, JitterMeter, find_noisy
from twlive.ranging.transform import RangeTransform
from twlive.sensor.antennas import gives_directions
from twlive.stage import Record, Stage
from twlive.support.arrays import BinsByElements, Bools, Complex2, Float1, PairsByTones
from twlive.support.jit import kernel

MOST_DRIFT, DRIFT_MARGIN = 0.1, 1.5
"""The room's echoes may not drift with the coupling, so they may be left by as much as it has
drifted, and a margin. A fitted change beyond twice the most measured is not drift."""
_MOST_MISMATCH = 1e14
"""Much more than this would overflow float32 in a later stage."""
_ROUNDING = 1e-6
"""float32 leaves this share of the strongest echo in every range bin, even with no noise at all."""


class RangeCompressor(Stage):
    def reset(self) -> None:
        self._jitter, self._bursts = JitterMeter(), BurstRemover()
        self._clutter: Clutter | None = None
        self._ripple: RippleMeter | None = None
        if (background := self.setup.calibration.background) is not None:
            self._clutter = Clutter(np.array(background, np.complex64, order="C"), self.transform)
            self._ripple = RippleMeter(self._clutter)

    def process(self, record: Record) -> None:
        """Equations 1 and 2, which give the record its `tones` and `profiles`."""
        clutter = self._clutter
        if clutter is None or self.setup.calibration.background is None:
            clutter = self._clutter = self._without_background(record.frame.tones)
            record.flags.append(faults.NO_BACKGROUND)
        sensor, range_m = self.setup.sensor, self.transform.range_m
        fit = clutter.remove(record.frame.tones)
        if fit.mismatch > _MOST_MISMATCH:
            raise BadFrameError("the frame's values are far too large beside its background's")
        record.tones, blanked = self._bursts(fit.residual)
        echoes = clutter.transform(record.tones)
        live = self._set_bad_pairs_aside(record, echoes, fit.dead)
        count, noise = count_of(live) or 1, np.empty(len(echoes), np.float32)
        floor = _noise_floor(echoes, count, clutter.peak, noise)
        if jitter_rad := self._jitter.measure(fit.turns):
            jitter_s = jitter_rad / (math.pi * sum(sensor.band_hz))
            record.report(fault(faults.JITTER, ps=1e12 * jitter_s))

        # Jitter hides how far the phase has drifted.
        drift = MOST_DRIFT if jitter_rad else min(fit.drift, MOST_DRIFT)
        residue = math.hypot(FLUTTER, DRIFT_MARGIN * drift) * clutter.strongest_beam
        if blanked is not None:
            record.report(fault(faults.INTERFERENCE, ghz=np.median(sensor.tone_hz[blanked]) / 1e9))
            # Stale tones spread each moving echo over all range bins, by their share of the window,
            # which is at most twice their share of the tones.
            power = np.maximum(bin_energy(echoes) / count - 2 * floor**2, 0).sum()
            residue = np.hypot(residue, float(2 * blanked.mean() * np.sqrt(power)))
        if self._ripple:
            copy_bin, residue = self._ripple(echoes, floor, residue)
            if copy_bin:
                record.report(fault(faults.RIPPLE, range_m=range_m[copy_bin]))
        record.profiles = Profiles(
            echoes, clutter.echoes, range_m, noise, live, record.frame.mono_ns, floor, residue
        )

        if isinstance(clutter, RunningClutter):
            record.flags.append(faults.MOTION_ONLY)
            is_wild = fit.mismatch > MISMATCH
            clutter.learn(record.frame.tones, record.tones, echoes, record.elapsed_s, is_wild)
        if not fit.mismatch <= MISMATCH:  # NaN too, from a background that overflows
            record.flags.append(faults.BACKGROUND_MISMATCH)
        if not (self.transform.on_lattice and _gives_directions(live.tobytes())):
            record.flags.append(faults.RANGE_ONLY)
            record.has_directions = False

    def _without_background(self, tones: PairsByTones) -> Clutter:
        """The clutter is a running mean, or zero. Either way the first frame gives the taper."""
        if isinstance(self._clutter, RunningClutter):
            return self._clutter
        # A whole array without its coupling has had its background subtracted by its owner.
        is_subtracted = self.transform.on_lattice and not has_coupling(tones)
        if self._clutter and is_subtracted:
            return self._clutter
        own = RangeTransform(self.setup.sensor, tones, self.setup.calibration.correction)
        return Clutter(np.zeros_like(tones), own) if is_subtracted else RunningClutter(tones, own)

    def _set_bad_pairs_aside(self, record: Record, echoes: BinsByElements, dead: Bools) -> Bools:
        """Zero their elements, report them, and return the elements that are left."""
        live: Bools = self.transform.filled
        if count_of(dead) and (dead := dead[self.transform.order] & live).any():
            record.report(faults.bad_pairs(faults.DEAD_PAIR, self.transform.pairs, dead))
            live = live & ~dead
        if (noisy := find_noisy(echoes, live)) is not None:
            record.report(faults.bad_pairs(faults.NOISY_PAIR, self.transform.pairs, noisy))
            live = live & ~noisy
        if live is not self.transform.filled:
            echoes[:, ~live] = 0
        return live


@lru_cache(maxsize=16)
def _gives_directions(live: bytes) -> bool:
    return gives_directions(np.frombuffer(live, bool))


@kernel
def _noise_floor(echoes: Complex2, live: int, strongest: float, noise: Float1) -> float:
    """One element's RMS, which also fills `noise`. `strongest` is the clutter's peak."""
    total = 0.0
    for i in range(len(echoes)):
        noise[i] = power_of(echoes[i])
        total += noise[i]
    rounding = _ROUNDING**2 * max(strongest**2, total / live) + 1e-30
    floor = math.sqrt(max(noise_power(noise, live), rounding))
    for i in range(len(echoes)):
        noise[i] = floor
    return floor
