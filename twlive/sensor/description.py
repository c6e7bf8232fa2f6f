"""What a stream's signals look like: which pairs, which tones, which time axis."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from twlive.errors import UserError
from twlive.sensor.antennas import ANTENNA_M, LIGHT_M_S, PRO_PAIRS, Pair
from twlive.support.arrays import PairsByTones, Reals

MAX_SAMPLES = 65_536
MAX_TONES = 2_048
TONE_TYPE = np.dtype("<c8")
"""As files store them."""


@dataclass(frozen=True)
class SensorDescription:
    """A signal is the inverse real FFT of `tones` consecutive bins, from `first_bin` up."""

    pairs: tuple[Pair, ...]
    samples: int
    rate_hz: float
    first_bin: int
    tones: int

    def __post_init__(self) -> None:
        check_pairs(self.pairs)
        if not (math.isfinite(self.rate_hz) and 1e9 <= self.rate_hz <= 1e13):
            raise UserError(
                f"a sample rate of {self.rate_hz:.4g} Hz is not a Walabot's (about 1e11). "
                "Give the time axis in seconds, as GetSignal does."
            )
        if not (self.samples <= MAX_SAMPLES and 2 <= self.tones <= MAX_TONES):
            raise UserError(
                f"{self.tones} tones in {self.samples} samples is outside the limits of 2 to "
                f"{MAX_TONES} tones and {MAX_SAMPLES} samples. Use GetSignal's signals unchanged."
            )
        if not 0 < self.first_bin <= (self.samples + 1) // 2 - self.tones:
            raise UserError(
                f"{self.tones} tones from bin {self.first_bin} do not fit in {self.samples} "
                "samples. Use GetSignal's signals unchanged."
            )

    @property
    def step_hz(self) -> float:
        return self.rate_hz / self.samples

    @property
    def bins(self) -> slice:
        return slice(self.first_bin, self.first_bin + self.tones)

    @property
    def tone_hz(self) -> Reals:
        return np.arange(self.bins.start, self.bins.stop) * self.step_hz

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.bins.start * self.step_hz, (self.bins.stop - 1) * self.step_hz

    @property
    def wavelength_m(self) -> float:
        """At the band's centre."""
        return 2 * LIGHT_M_S / sum(self.band_hz)

    @property
    def time_s(self) -> Reals:
        return np.arange(self.samples) / self.rate_hz

    @property
    def unambiguous_range_m(self) -> float:
        return LIGHT_M_S / (2 * self.step_hz)

    def unpack_tones(self, data: bytes) -> PairsByTones:
        """ValueError if they are too few, too many or not finite."""
        stored = np.frombuffer(data, TONE_TYPE).reshape(len(self.pairs), self.tones)
        if not np.isfinite(stored.view("<f4")).all():
            raise ValueError("tones are not finite")
        return stored.astype(np.complex64)


def check_pairs(pairs: tuple[Pair, ...]) -> None:
    """Refuse an empty list, an unknown antenna or a repeated pair."""
    if not pairs:
        raise UserError("there are no antenna pairs. List them as GetAntennaPairs does.")
    for (tx, rx), count in Counter(pairs).items():
        for antenna in (tx, rx):
            if antenna not in ANTENNA_M:
                raise UserError(
                    f"unknown antenna {antenna} in the pair tx={tx} rx={rx}. "
                    "A Walabot Pro's antennas are 1 to 18, as GetAntennaPairs numbers them."
                )
        if count > 1:
            raise UserError(f"the pair tx={tx} rx={rx} is listed {count} times. List it once.")


WALABOT_PRO = SensorDescription(PRO_PAIRS, samples=8192, rate_hz=102.4e9, first_bin=504, tones=137)
"""PROF_SENSOR as users report it. Only the simulator assumes this; a stream describes itself."""
