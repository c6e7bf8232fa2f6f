"""`twlive.Pipeline`: a user's own signals, a frame at a time."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from twlive.api.runner import FileName, Runner
from twlive.calibration.state import Calibration
from twlive.errors import BadFrameError, UserError, about
from twlive.ranging.band import describe
from twlive.ranging.tones import ToneExtractor
from twlive.result import Result
from twlive.sensor.antennas import Pair
from twlive.sensor.description import check_pairs
from twlive.sensor.frame import Frame
from twlive.setup import Setup
from twlive.sources.overrides import corrected
from twlive.support.arrays import Reals


class Pipeline(Runner):
    """The daemon's own chain, for signals that a script has from GetSignal.

    `pairs` are (transmitter, receiver) ids and `time_s` is GetSignal's time axis. `background` is
    the empty scene, as (frames, pairs, samples) or one frame; without it only what moves is
    imaged. `model` and `calibration` name files.
    """

    def __init__(
        self,
        pairs: Sequence[Pair],
        time_s: ArrayLike,
        *,
        background: ArrayLike | None = None,
        model: FileName | None = None,
        calibration: FileName | None = None,
    ) -> None:
        super().__init__(model, calibration)
        self._pairs = tuple((int(tx), int(rx)) for tx, rx in pairs)
        check_pairs(self._pairs)
        self._time_s = np.asarray(time_s, float).ravel()
        self._seq = 0
        self._first_ns: int | None = None
        if background is not None:
            empty = np.asarray(background)
            frames = empty if empty.ndim == 3 and len(empty) else empty[None]
            sensor = describe(self._checked(frames[0]), self._pairs, self._time_s)
            mean = np.mean([*map(ToneExtractor(sensor), frames)], axis=0, dtype=complex)
            self._begin(Setup(sensor, Calibration(mean.astype(np.complex64))))

    def process(self, signals: ArrayLike, timestamp_s: float) -> Result:
        """`signals` is (pairs, samples), and `timestamp_s` the trigger's time on any steady clock.

        BadFrameError refuses this frame alone: the next is processed as if it had been lost. That
        includes a frame whose time is up to a second before the last one's.
        """
        seq, self._seq = self._seq, self._seq + 1
        with about(f"frame {seq}", BadFrameError):
            signals = self._checked(signals)
            if not math.isfinite(timestamp_s):
                raise UserError(f"its timestamp is {timestamp_s}")
            sensor = None if self._chain else describe(signals, self._pairs, self._time_s)
        if sensor:  # With no background, the band is read from the first good frame.
            self._begin(Setup(sensor))
        assert self._chain
        time_ns = round(timestamp_s * 1e9)
        self._first_ns = time_ns if self._first_ns is None else self._first_ns
        frame = Frame(seq, time_ns, time_ns - self._first_ns, self._extract(signals))
        return self._deliver(self._chain.process(frame))

    def reset(self) -> None:
        """Forget every earlier frame, and everyone in them."""
        if self._chain:
            self._chain.reset()

    def _begin(self, setup: Setup) -> None:
        self._extract = ToneExtractor(setup.sensor)
        self._start(corrected(setup, self._saved))

    def _checked(self, frame: ArrayLike) -> Reals:
        signals, shape = np.asarray(frame), (len(self._pairs), len(self._time_s))
        if signals.shape != shape or signals.dtype.kind not in "fiu":
            raise UserError(
                f"a frame must be real amplitudes of shape {shape}, one row for each pair, "
                f"not {signals.dtype} of shape {signals.shape}."
            )
        return signals
