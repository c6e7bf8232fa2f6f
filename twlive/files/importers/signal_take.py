"""Files of raw signals as takes: their tones, their background and their frames' times."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twlive.calibration.state import Calibration
from twlive.errors import BadFrameError, UserError, about
from twlive.files.base import WHOLE, Events, Stretch, TakeFile
from twlive.files.importers.layout import Trigger, Triggers
from twlive.files.timeline import Timeline, fix_timestamps
from twlive.pipeline import Setup
from twlive.ranging.band import NoBandError, find_sensor
from twlive.ranging.tones import ToneExtractor
from twlive.sensor.frame import NO_TIME, Frame
from twlive.support.arrays import Complexes, Reals

log = logging.getLogger(__name__)

LAYOUT_VOTES = 3
"""The first few frames vote on the pairs and the time axis, since any one may be cut."""
_LAYOUT_ATTEMPTS = 20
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
        frames = self._signals.frames
        try:
            self._pairs, self._time_s, *_ = self._usual_trigger()
            signals = self._read(self._signals, range(frames))
            self.sensor = find_sensor(signals, self._pairs, self._time_s)
        except NoBandError as error:
            raise UserError(f"{path} has no good frame: {error}") from error
        self._take_times(np.full(frames, np.nan) if timestamps_s is None else timestamps_s)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(np.arange(self._signals.frames), self._time_ns)

    def events(self, stretch: Stretch = WHOLE) -> Events:
        good = 0
        for index, tones in self._tones(self._signals, self.indices(stretch), "frame"):
            if not good:
                yield self._setup
            good += 1
            times_ns = int(self._time_ns[index]), int(self.timeline.age_ns[index])
            yield Frame(index, *times_ns, tones, (NO_TIME,) if self._is_untimed[index] else ())
        self._finish(good, stretch)

    def _usual_trigger(self) -> Trigger:
        first = range(min(self._signals.frames, _LAYOUT_ATTEMPTS))
        good = (found for found in self._signals.read(first) if isinstance(found, Trigger))
        triggers = list(islice(good, LAYOUT_VOTES))
        if not triggers:
            raise NoBandError(str(next(self._signals.read(first))))
        votes = Counter(trigger.signals.shape for trigger in triggers)
        return max(triggers, key=lambda found: (votes[found.signals.shape], found.signals.size))

    def _take_times(self, timestamps_s: Reals) -> None:
        self._time_ns, fixed, self._is_untimed = fix_timestamps(timestamps_s)
        if len(fixed):
            log.warning(
                "%s: frame %d has a bad timestamp, %.16g%s. Its time is taken from its neighbours.",
                *(self.path, fixed[0], timestamps_s[fixed[0]]),
                f", as do {len(fixed) - 1} more" * (len(fixed) > 1),
            )

    def _read(self, triggers: Triggers, indices: range) -> Iterator[Reals | BadFrameError]:
        """Each frame as (pairs, samples) floats in the take's order, or else what is wrong."""
        with about(self.path):
            for trigger in triggers.read(indices):
                yield self._conform(trigger) if isinstance(trigger, Trigger) else trigger

    def _conform(self, trigger: Trigger) -> Reals | BadFrameError:
        pairs, time_s, signals, name = trigger
        if len(time_s) != len(self._time_s):
            return BadFrameError(
                f"{name} has {len(time_s)} samples and the take {len(self._time_s)}. "
                "It is cut, or from another profile."
            )
        if set(pairs) != set(self._pairs) or abs(time_s[-1] - self._time_s[-1]) > 1e-4 * time_s[-1]:
            return BadFrameError(f"{name} has other pairs or another sample rate than the take.")
        if pairs != self._pairs:
            signals = signals[[pairs.index(pair) for pair in self._pairs]]
        with np.errstate(all="ignore"):  # what does not convert is a bad frame later on
            return np.ascontiguousarray(signals, "f4" if np.can_cast(signals.dtype, "f4") else "f8")

    def _tones(
        self, triggers: Triggers, indices: range, noun: str
    ) -> Iterator[tuple[int, Complexes]]:
        extract = ToneExtractor(self.sensor)
        for index, signals in zip(indices, self._read(triggers, indices), strict=True):
            try:
                if isinstance(signals, BadFrameError):
                    raise signals
                tones = extract(signals)
            except BadFrameError as error:
                self._lose(f"{noun} {index} is dropped: {error}")
            else:
                yield index, tones

    @cached_property
    def _setup(self) -> Setup:
        if self._background is None:
            return Setup(self.sensor)
        return Setup(self.sensor, Calibration(background=self._average(self._background)))

    def _average(self, background: Triggers) -> Complexes:
        """The mean of the good frames, less any that is wildly unlike the first few."""
        every = range(background.frames)
        signals = self._read(background, every)
        if not any(isinstance(frame, BadFrameError) or frame.any() for frame in signals):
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
