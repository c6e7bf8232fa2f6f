"""Files of raw signals as takes: their tones, their background and their frames' times."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

import numpy as np

from twlive.arrays import Complexes, Ints, Reals
from twlive.calibration.state import Calibration
from twlive.errors import BadFrameError, UserError
from twlive.files.band import NoBandError, find_sensor
from twlive.files.base import ASSUMED_PERIOD_NS, WHOLE, Events, Part
from twlive.files.dropped import Dropped
from twlive.pipeline import Setup
from twlive.ranging.tones import ToneExtractor
from twlive.sensor.antennas import Pair
from twlive.sensor.frame import Frame

MAX_FRAMES = 2_000_000
MAX_FRAME_VALUES = 2**21
"""Pairs × samples. PROF_SENSOR has 327,680, and the short-range profile 626,688."""

_REFERENCE_FRAMES = 9


class Signals(Protocol):
    def __len__(self) -> int: ...

    def read(self, indices: range) -> Iterator[Reals | BadFrameError]:
        """Each frame as (pairs, samples) float32 or float64, or else what is wrong with it."""


class SignalTake:
    """A `Take` over GetSignal's amplitudes. A frame's `seq` is its index in the file."""

    sensor_name = ""

    def __init__(
        self,
        path: Path,
        kind: str,
        signals: Signals,
        pairs: tuple[Pair, ...],
        time_s: Reals,
        background: Signals | None = None,
        time_ns: Ints | None = None,
    ) -> None:
        self.path = path
        self.kind = kind
        self.frames = len(signals)
        self._signals = signals
        self._background = background
        self._time_ns = np.arange(self.frames) * ASSUMED_PERIOD_NS if time_ns is None else time_ns
        self._mono_ns = _never_back(self._time_ns)
        self.duration_s = float(self._mono_ns[-1] / 1e9)
        try:
            self.sensor = find_sensor(signals.read(range(self.frames)), pairs, time_s)
        except NoBandError as error:
            raise UserError(f"{path} has no good frame: {error}") from error

    def events(self, part: Part = WHOLE) -> Events:
        first, stop = np.searchsorted(self._mono_ns / 1e9, (part.start_s, part.end_s))
        good = 0
        dropped = Dropped(f"{self.path}: frame")
        for index, tones in self._tones(self._signals, range(first, stop, part.stride), dropped):
            if not good:
                yield self._setup
            good += 1
            yield Frame(index, int(self._time_ns[index]), int(self._mono_ns[index]), tones)
        dropped.finish(good, self.path, part)

    @cached_property
    def _setup(self) -> Setup:
        if self._background is None:
            return Setup(self.sensor)
        return Setup(self.sensor, Calibration(background=self._average(self._background)))

    def _tones(
        self, signals: Signals, indices: range, dropped: Dropped
    ) -> Iterator[tuple[int, Complexes]]:
        extract = ToneExtractor(self.sensor)
        for index, samples in zip(indices, signals.read(indices), strict=True):
            try:
                if isinstance(samples, BadFrameError):
                    raise samples
                tones = extract(samples)
            except BadFrameError as error:
                dropped.add(index, error)
            else:
                yield index, tones

    def _average(self, background: Signals) -> Complexes:
        """The mean of the good frames, less any that is wildly unlike the first few."""
        every = range(len(background))
        if not any(
            isinstance(frame, BadFrameError) or frame.any() for frame in background.read(every)
        ):
            # That is how a script says that it has taken the empty scene out already.
            return np.zeros((len(self.sensor.pairs), self.sensor.tones), np.complex64)
        dropped = Dropped(f"{self.path}: background frame")
        frames = self._tones(background, every, dropped)
        first = list(islice(frames, _REFERENCE_FRAMES))
        if not first:
            raise UserError(
                f"{self.path} has no good frame in its background. Capture the empty scene again."
            )
        stack = np.array([tones for _, tones in first], dtype=np.complex128)
        usual = np.median(stack.real, axis=0) + 1j * np.median(stack.imag, axis=0)
        spread = np.median(np.linalg.norm(stack - usual, axis=(1, 2)))
        # Drift moves a frame by about a twentieth of its size.
        limit = max(10 * spread, np.linalg.norm(usual) / 4)
        total, count = np.zeros_like(usual), 0
        for index, tones in chain(first, frames):
            if np.linalg.norm(tones - usual) > limit:
                dropped.add(index, BadFrameError("it is far from the other frames."))
            else:
                total += tones
                count += 1
        return np.asarray(total / count, dtype=np.complex64)


def _never_back(time_ns: Ints) -> Ints:
    """Time since the first frame, where a step back of the clock counts as one usual period."""
    steps_ns = np.diff(time_ns)
    forward_ns = steps_ns[steps_ns > 0]
    usual_ns = (
        np.quantile(forward_ns, 0.5, method="lower") if forward_ns.size else ASSUMED_PERIOD_NS
    )
    return np.concatenate(([0], np.cumsum(np.where(steps_ns < 0, usual_ns, steps_ns))))
