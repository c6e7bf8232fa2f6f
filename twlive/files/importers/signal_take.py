"""Files of raw signals as takes: their tones, their background and their frames' times."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twlive.calibration.state import Calibration
from twlive.errors import BadFrameError, UserError, about
from twlive.files.base import WHOLE, Stretch, TakeFile
from twlive.files.importers.layout import Trigger, Triggers
from twlive.files.timeline import Timeline, fix_timestamps
from twlive.ranging.band import describe
from twlive.ranging.tones import ToneExtractor
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import NO_TIME, Frame
from twlive.setup import Events, Setup
from twlive.support.arrays import Complexes, Reals

log = logging.getLogger(__name__)

VOTES = 3
"""So many good frames vote on the pairs, the record and the band, since one may be cut or wild."""
_ATTEMPTS = 20
_REFERENCE_FRAMES = 9


class Content(NamedTuple):
    kind: str
    signals: Triggers
    background: Triggers | None = None
    timestamps_s: Reals | None = None


class SignalTake(TakeFile):
    """A frame's `seq` is its index in the file."""

    def __init__(self, path: Path, content: Content) -> None:
        super().__init__(path)
        self.kind, self._signals, self._background, timestamps_s = content
        self.sensor = self._find_sensor()
        stamps_s = np.full(self._signals.frames, np.nan) if timestamps_s is None else timestamps_s
        self._time_ns, fixed, self._is_untimed = fix_timestamps(stamps_s)
        if len(fixed):
            log.warning(
                "%s: frame %d has a bad timestamp, %.16g%s. Its time is taken from its neighbours.",
                *(self.path, fixed[0], stamps_s[fixed[0]]),
                f", as do {len(fixed) - 1} more" * (len(fixed) > 1),
            )

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(np.arange(self._signals.frames), self._time_ns)

    def events(self, stretch: Stretch = WHOLE) -> Events:
        good = 0
        for index, tones in self._tones(self._signals, self.indices(stretch), "frame"):
            if not good:
                yield self._setup
            good += 1
            times_ns = int(self._time_ns[index]), int(self.timeline.age_ns[index])
            yield Frame(index, *times_ns, tones, (NO_TIME,) if self._is_untimed[index] else ())
        self._finish(good, stretch)

    def _find_sensor(self) -> SensorDescription:
        votes, failures = Counter[SensorDescription](), []
        for index in range(self._signals.frames):
            try:
                pairs, time_s, signals, _ = self._signals.read(index)
                if np.isfinite(signals).all() and signals.any():
                    votes[describe(signals, pairs, time_s)] += 1
            except UserError as error:
                failures.append(error)
            if votes.total() == VOTES or len(failures) == _ATTEMPTS:
                break
        if not votes:
            blank = "the samples hold NaN or infinity, or are all zero. Capture them again."
            raise UserError(f"{self.path} has no good frame: {failures[0] if failures else blank}")
        return max(votes, key=lambda sensor: (votes[sensor], len(sensor.pairs) * sensor.samples))

    def _conform(self, trigger: Trigger) -> Reals:
        """(pairs, samples), in the take's order of pairs."""
        (pairs, time_s, signals, name), sensor = trigger, self.sensor
        if len(time_s) != sensor.samples:
            raise BadFrameError(
                f"{name} has {len(time_s)} samples and the take {sensor.samples}. "
                "It is cut, or from another profile."
            )
        if set(pairs) != set(sensor.pairs) or abs(time_s[1] * sensor.rate_hz - 1) > 1e-4:
            raise BadFrameError(f"{name} has other pairs or another sample rate than the take.")
        if pairs != sensor.pairs:
            signals = signals[[pairs.index(pair) for pair in sensor.pairs]]
        with np.errstate(all="ignore"):  # what does not convert is a bad frame later on
            return np.ascontiguousarray(signals, "f4" if np.can_cast(signals.dtype, "f4") else "f8")

    def _tones(
        self, triggers: Triggers, indices: range, noun: str
    ) -> Iterator[tuple[int, Complexes]]:
        extract = ToneExtractor(self.sensor)
        with about(self.path):
            for index in indices:
                try:
                    yield index, extract(self._conform(triggers.read(index)))
                except BadFrameError as error:
                    self._lose(f"{noun} {index} is dropped: {error}")

    @cached_property
    def _setup(self) -> Setup:
        if self._background is None:
            return Setup(self.sensor)
        return Setup(self.sensor, Calibration(background=self._average(self._background)))

    def _average(self, background: Triggers) -> Complexes:
        """The mean of the good frames, less any that is wildly unlike the first few."""
        every = range(background.frames)
        with about(self.path), suppress(BadFrameError):
            if not any(background.read(index).signals.any() for index in every):
                # That is how a script says that it has taken the empty scene out already.
                return np.zeros((len(self.sensor.pairs), self.sensor.tones), np.complex64)
        frames = self._tones(background, every, "background frame")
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
                self._lose(f"background frame {index} is dropped: it is far from the rest.")
            else:
                total += tones
                count += 1
        return np.asarray(total / count, dtype=np.complex64)
