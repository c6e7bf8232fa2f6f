"""Turns the sensor's signals into tones, and lets no bad frame through."""

import numpy as np

from twlive.errors import BadFrameError, UserError
from twlive.ranging.band import describe, same_band
from twlive.ranging.tones import ToneExtractor
from twlive.sensor.antennas import Pair
from twlive.sensor.description import WALABOT_PRO, SensorDescription, check_pairs
from twlive.sources.walabot.replies import SensorError
from twlive.support.arrays import Complexes, Reals


def check_board(pairs: tuple[Pair, ...]) -> None:
    """Refuse a board that gives no raw signals, or has antennas that we do not know."""
    if len(pairs) == 43 and pairs[0] == (4, 1):
        raise SensorError(
            "this is the 15-antenna Walabot, which gives no raw signals. "
            "Use the 18-antenna Pro, which is also sold as the Developer."
        )
    try:
        check_pairs(pairs)
    except UserError as error:
        raise SensorError(
            f"the sensor's {len(pairs)} antenna pairs are not a Walabot Pro's: {error}"
        ) from error


class Screen:
    """Outlives the workers, so that it knows what this sensor's good frames look like."""

    def __init__(self) -> None:
        self.sensor: SensorDescription | None = None
        self._extract: ToneExtractor | None = None
        self._last_tones: Complexes | None = None
        # Compiled now, the kernels cannot hold up the loop when a sensor appears.
        ToneExtractor(WALABOT_PRO)(np.ones((len(WALABOT_PRO.pairs), WALABOT_PRO.samples)))

    def reconnected(self) -> None:
        self._extract = None

    def tones(self, pairs: tuple[Pair, ...], signals: Reals, time_s: Reals) -> Complexes | None:
        """(pairs, tones) from (pairs, samples). Raises BadFrameError.

        A connection's first frame gives None. It describes the sensor, but only a second frame
        can show that the sensor is not frozen.
        """
        if self.sensor and len(time_s) < self.sensor.samples:
            raise BadFrameError(f"the signals are cut short, to {len(time_s)} samples")
        if self._extract is None:
            try:
                found = describe(signals, pairs, time_s)
            except UserError as error:
                raise BadFrameError(str(error).partition(". ")[0]) from error
            sensor = self.sensor if self.sensor and same_band(self.sensor, found) else found
            extract = ToneExtractor(sensor)
            self._last_tones = extract(signals)
            self.sensor, self._extract = sensor, extract
            return None
        tones, last = self._extract(signals), self._last_tones
        self._last_tones = tones
        # A receiver's noise never repeats.
        if last is not None and np.array_equal(tones, last):
            raise BadFrameError("the sensor is frozen on one frame")
        return tones
