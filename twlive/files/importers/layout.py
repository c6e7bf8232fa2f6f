"""Cutting an array of amplitudes into triggers, whichever way round it was saved.

Which axis holds the samples can be seen from the array. The order of the pairs cannot, and a
wrong one gives a wrong image, so it comes from the file or from the user.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
    """What the user has said of a file, for where the file itself is silent."""

    pairs: tuple[Pair, ...] | None = None
    sample_rate_hz: float | None = None

    def complete(self, pairs: tuple[Pair, ...] | None, has_times: bool) -> tuple[Pair, ...]:
        """The pairs, once it is sure that the sample rate is known too."""
        pairs = pairs or self.pairs
        lacking = {}
        if not pairs:
            lacking["its antenna pairs"] = "--pairs (`sensor`, or TX-RX,... in the file's order)"
        if not (has_times or self.sample_rate_hz):
            lacking["a time axis in seconds"] = "--sample-rate (102.4e9 for PROF_SENSOR)"
        if lacking or not pairs:
            raise UserError(
                f"it holds amplitudes, but not {' or '.join(lacking)}. "
                f"Run `twlive import` on it with {' and '.join(lacking.values())}."
            )
        return pairs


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


def from_rows(
    signals: Reals, pairs: tuple[Pair, ...], times: Reals | None, given: Supplied, unit_s: float = 1
) -> list[Trigger | BadFrameError]:
    """From (pairs, samples), where the samples may be those of one trigger after another."""
    given.complete(pairs, times is not None)
    starts = _record_starts(signals.shape[1], times, given)
    check_size(len(starts), len(pairs), starts[1] if len(starts) > 1 else signals.shape[1])
    triggers: list[Trigger | BadFrameError] = []
    for start, stop in zip(starts, [*starts[1:], signals.shape[1]], strict=True):
        try:
            time_s = _time_axis(
                stop - start, None if times is None else times[start:stop], given, unit_s
            )
            triggers.append(Trigger(pairs, time_s, signals[:, start:stop]))
        except UserError as error:
            triggers.append(BadFrameError(str(error)))
    return triggers


def from_array(
    values: Reals,
    given: Supplied,
    pairs: tuple[Pair, ...] | None = None,
    times: Reals | None = None,
) -> Triggers:
    """From an array without labels. Its time axis may lie among the signals."""
    shape = values.shape
    if values.size < MIN_SAMPLES or not 1 <= values.ndim <= 4:
        raise UserError(f"its shape is {shape}. Save at least one frame of GetSignal's amplitudes.")
    axis = _sample_axis(shape, times)
    values = np.atleast_2d(values.T if axis == 0 else np.moveaxis(values, axis, -1))
    values, found_times = _without_axes(values, given)
    times = found_times if times is None else times
    pairs = given.complete(pairs, times is not None)
    if values.ndim == 3 and values.shape[1] != len(pairs) == len(values):
        values = values.swapaxes(0, 1)
    length = values.shape[-1]
    if axis == 0 and values.shape[:-1] == (len(pairs),):
        return Triggers.of(from_rows(values, pairs, times, given))
    starts = _record_starts(length, times, given)
    samples = starts[1] if len(starts) > 1 else length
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
    time_s = _time_axis(samples, None if times is None else times[:samples], given)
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


def _record_starts(length: int, times: Reals | None, given: Supplied) -> list[int]:
    if times is not None:
        again = (times[1:] < times[:-1]) & (times[1:] <= times[0])
        starts = np.flatnonzero(again) + 1
        return [0, *starts.tolist()] if (len(starts) + 1) * MIN_SAMPLES <= length else [0]
    # No profile's tones lie closer than PROF_SENSOR's, so no record lasts longer than its own.
    longest = round((given.sample_rate_hz or 0) / WALABOT_PRO.step_hz)
    return list(range(0, length, longest)) if length > longest >= MIN_SAMPLES else [0]


def _time_axis(samples: int, times: Reals | None, given: Supplied, unit_s: float = 1) -> Reals:
    if times is not None:
        return exact_time_axis(times, unit_s)
    assert given.sample_rate_hz  # `Supplied.complete` has seen to it
    return np.arange(samples) / given.sample_rate_hz
