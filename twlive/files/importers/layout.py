"""Cutting an array of amplitudes into triggers, whichever way round it was saved.

Which axis holds the samples can be seen from the array. The order of the pairs cannot, and a
wrong one gives a wrong image, so it comes from the file or from the user.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from twlive.errors import BadFrameError, UserError
from twlive.files.importers.time_axis import MAX_RECORD_S, exact_time_axis
from twlive.sensor.antennas import Pair
from twlive.sensor.description import MAX_SAMPLES, WALABOT_PRO, check_pairs
from twlive.support.arrays import Bools, Reals

MAX_FRAMES = 2_000_000
MAX_FRAME_VALUES = 2**21
"""Pairs × samples. PROF_SENSOR has 327,680, and the short-range profile 626,688."""
MAX_WHOLE_BYTES = 2**28
"""Of a file that has to be read whole. A PROF_SENSOR trigger as text takes 8 MB."""
MIN_SAMPLES = 16


class Trigger(NamedTuple):
    pairs: tuple[Pair, ...]
    time_s: Reals
    """(samples,), exact."""
    signals: Reals
    """(pairs, samples)"""
    name: str = "it"
    """What an error message calls it: its file, if each trigger has its own."""


class Triggers(NamedTuple):
    """A file's frames, each of which is read only when it is asked for."""

    frames: int
    read: Callable[[int], Trigger]
    """A `BadFrameError` costs that frame alone."""

    @classmethod
    def of(cls, triggers: Sequence[Trigger | BadFrameError]) -> Self:
        def read(index: int) -> Trigger:
            if isinstance(trigger := triggers[index], BadFrameError):
                raise trigger
            return trigger

        return cls(len(triggers), read)

    def only(self) -> Trigger:
        """For a folder's file, or a slice of a long array, which has to be one frame."""
        if self.frames != 1:
            raise UserError(f"it holds {self.frames} triggers, and must hold one. Import it alone.")
        return self.read(0)


@dataclass(frozen=True)
class Supplied:
    """What goes with a file's amplitudes. The user's word counts only where the file is silent."""

    pairs: tuple[Pair, ...] | None = None
    sample_rate_hz: float | None = None
    times: Reals | None = None
    """The file's time axis as it was saved, in units of `unit_s`."""
    unit_s: float = 1.0

    def checked_pairs(self) -> tuple[Pair, ...]:
        """The pairs, once it is sure that the sample rate is known too."""
        lacking = {}
        if not self.pairs:
            lacking["its antenna pairs"] = "--pairs (`sensor`, or TX-RX,... in the file's order)"
        if self.times is None and not self.sample_rate_hz:
            lacking["a time axis in seconds"] = "--sample-rate (102.4e9 for PROF_SENSOR)"
        if lacking or not self.pairs:
            raise UserError(
                f"it holds amplitudes, but not {' or '.join(lacking)}. "
                f"Run `twlive import` on it with {' and '.join(lacking.values())}."
            )
        return self.pairs

    def records(self, length: int) -> list[tuple[int, int]]:
        """The start and the stop of each trigger's record, in a row of `length` samples."""
        if (times := self.times) is not None:
            again = np.flatnonzero((times[1:] < times[:-1]) & (times[1:] <= times[0])) + 1
            starts = again.tolist() if (len(again) + 1) * MIN_SAMPLES <= length else []
        else:
            # No profile's tones lie closer than PROF_SENSOR's, so none has a longer record.
            longest = round((self.sample_rate_hz or 0) / WALABOT_PRO.step_hz)
            starts = [*range(longest, length, longest)] if longest >= MIN_SAMPLES else []
        return list(pairwise([0, *starts, length]))

    def time_axis(self, start: int, stop: int) -> Reals:
        if self.times is not None:
            return exact_time_axis(self.times[start:stop], self.unit_s)
        assert self.sample_rate_hz  # `checked_pairs` has seen to it
        return np.arange(stop - start) / self.sample_rate_hz


def antenna_ids(values: Reals) -> tuple[Pair, ...]:
    """From (pairs, 2)."""
    if not (np.isfinite(values).all() and (values == values.round()).all()):
        raise UserError("its pairs must be whole antenna ids, as GetAntennaPairs gives them.")
    pairs = tuple((int(tx), int(rx)) for tx, rx in values)
    check_pairs(pairs)
    return pairs


def check_size(frames: int, pairs: int, samples: int) -> None:
    values = pairs * samples
    if frames > MAX_FRAMES or samples > MAX_SAMPLES or values > MAX_FRAME_VALUES:
        raise UserError(
            f"{frames:,} frames of {pairs:,} pairs and {samples:,} samples are past the limits of "
            f"{MAX_FRAMES:,} frames, {MAX_SAMPLES:,} samples and {MAX_FRAME_VALUES:,} values a "
            "frame. Save it as (frames, pairs, samples)."
        )


def from_rows(signals: Reals, given: Supplied) -> list[Trigger | BadFrameError]:
    """From (pairs, samples), where the samples may be those of one trigger after another."""
    pairs, records = given.checked_pairs(), given.records(signals.shape[1])
    check_size(len(records), len(pairs), records[0][1])
    triggers: list[Trigger | BadFrameError] = []
    for start, stop in records:
        try:
            triggers.append(Trigger(pairs, given.time_axis(start, stop), signals[:, start:stop]))
        except UserError as error:
            triggers.append(BadFrameError(str(error)))
    return triggers


def from_array(values: Reals, given: Supplied) -> Triggers:
    """From an array without labels. Its time axis may lie among the signals."""
    shape = values.shape
    if values.size < MIN_SAMPLES or not 1 <= values.ndim <= 4:
        raise UserError(f"its shape is {shape}. Save at least one frame of GetSignal's amplitudes.")
    axis = _sample_axis(shape, given.times)
    values = np.atleast_2d(values.T if axis == 0 else np.moveaxis(values, axis, -1))
    values, found_times = _without_axes(values, given)
    given = replace(given, times=found_times) if given.times is None else given
    pairs = given.checked_pairs()
    if values.ndim == 3 and values.shape[1] != len(pairs) == len(values):
        values = values.swapaxes(0, 1)
    length = values.shape[-1]
    if axis == 0 and values.shape[:-1] == (len(pairs),):
        return Triggers.of(from_rows(values, given))
    _, samples = given.records(length)[0]
    # Each row is one record, one whole frame, or the only row.
    rows_fit = length in (samples, len(pairs) * samples, values.size)
    pairs_fit = values.ndim == 2 or values.shape[1:-1] == (len(pairs),)
    if not (rows_fit and pairs_fit and values.size) or values.size % (len(pairs) * samples):
        raise UserError(
            f"its shape {shape} is no whole number of frames of {len(pairs)} pairs. "
            "Save it as (frames, pairs, samples), and list every pair that it holds."
        )
    frames = values.reshape(-1, len(pairs), samples)
    check_size(*frames.shape)
    time_s = given.time_axis(0, samples)
    return Triggers(len(frames), lambda index: Trigger(pairs, time_s, frames[index]))


def _sample_axis(shape: tuple[int, ...], times: Reals | None) -> int:
    """The one as long as `times`, else as a record, which is a power of two, else the longest."""
    if times is not None and len(times) not in shape:
        raise UserError(
            f"`time_s` has the shape {times.shape}, but the signals {shape}. "
            "Save GetSignal's time axis, and the signals as (frames, pairs, samples)."
        )

    def likelihood(axis: int) -> tuple[bool, bool, int, int]:
        size = shape[axis]
        is_record = size >= 2048 and size.bit_count() == 1
        return times is not None and size == len(times), is_record, size, axis

    return max(range(len(shape)), key=likelihood)


def _without_axes(values: Reals, given: Supplied) -> tuple[Reals, Reals | None]:
    """The amplitudes among (..., samples), and the time axis if it was among them too."""
    if values.ndim == 2 and values.shape[1] % 256 == 1 and (np.diff(values[:, 0]) > 0).all():
        values = values[:, 1:]  # each row starts with its number or its timestamp
    rising = _rise(values)
    axes = values[rising]
    times = next((axis for axis in axes if np.abs(axis).max() < MAX_RECORD_S), None)
    if times is None and given.sample_rate_hz:  # A sample's number starts again with each trigger.
        counters = (axis for axis in axes if axis[1] == axis[0] + 1 and axis[0] in axis[1:])
        times = next(((axis - axis[0]) / given.sample_rate_hz for axis in counters), None)
    if values.ndim > 2 and values.shape[-2] == 2 and rising[..., 1].all():
        return values[..., 0, :], times  # GetSignal's own answer: amplitudes, then times
    if values.ndim == 2 and len(axes):
        return values[~rising], times
    return values, None


def _rise(values: Reals) -> Bools:
    """A time axis or a row number falls only where a trigger starts. A signal falls often."""
    falls = np.count_nonzero(values[..., 1:] < values[..., :-1], axis=-1)
    return np.asarray((falls <= values.shape[-1] // 100) & (values[..., -1] > values[..., 0]))
