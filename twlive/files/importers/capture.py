"""Capture files: GetSignal's amplitudes as named arrays, as a user's own script saves them."""

import json
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from twlive.errors import UserError
from twlive.files.importers.layout import (
    MAX_FRAMES,
    MAX_WHOLE_BYTES,
    Supplied,
    Trigger,
    Triggers,
    antenna_ids,
    check_size,
    from_array,
    only,
)
from twlive.files.importers.signal_take import Content
from twlive.files.importers.time_axis import exact_time_axis
from twlive.files.npz import StoredArray, write_array, write_pieces
from twlive.ranging.tones import to_signals
from twlive.sensor.antennas import ANTENNA_M, Pair
from twlive.sensor.description import MAX_SAMPLES, SensorDescription
from twlive.support.arrays import Complexes, Reals
from twlive.support.atomic import replacing
from twlive.support.kinds import NEW

_MAX_PAIRS = len(ANTENNA_M) ** 2


def write_capture(
    path: Path,
    sensor: SensorDescription,
    tones: Complexes,
    timestamps_s: Reals | None = None,
    background: Complexes | None = None,
) -> None:
    """Write (frames, pairs, tones) as float32 signals, one frame in memory at a time.

    `background` is (frames, pairs, tones) too, or one frame as (pairs, tones).
    """
    with replacing(path, NEW) as file, zipfile.ZipFile(file, "w") as archive:
        write_array(archive, "pairs", np.array(sensor.pairs))
        write_array(archive, "time_s", sensor.time_s)
        if timestamps_s is not None:
            write_array(archive, "timestamps_s", np.asarray(timestamps_s, dtype=np.float64))
        for name, stack in (("signals", tones), ("background", background)):
            if stack is not None:
                stack = stack.reshape(-1, len(sensor.pairs), sensor.tones)
                shape = (len(stack), len(sensor.pairs), sensor.samples)
                signals = (to_signals(sensor, frame) for frame in stack)
                write_pieces(archive, name, shape, np.float32, signals)


class _Loaded:
    """An array in memory, with the face of a `StoredArray`."""

    def __init__(self, values: Any) -> None:
        self._values = values

    @property
    def shape(self) -> tuple[int, ...]:
        return self.whole().shape

    nbytes = 0
    """What reading it whole would add to the memory in use."""

    def whole(self) -> Reals:
        try:
            self._values = np.asarray(self._values, float)
        except (ValueError, TypeError, OverflowError) as error:
            raise UserError("its lists must hold numbers, and be of equal lengths.") from error
        return np.asarray(self._values)

    def read(self, indices: range) -> Iterator[Reals]:
        return (self.whole()[index] for index in indices)


def read_json(path: Path) -> dict[str, _Loaded]:
    """An object with a capture file's keys, or nested lists, which `print` may have written."""
    lists = re.sub(rb"\]\s*\[", b"],[", path.read_bytes().translate(bytes.maketrans(b"()", b"[]")))
    try:
        printed = json.loads(f"[{lists.decode('utf-8-sig')}]")
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"it is not JSON ({str(error)[:80]!r}). Write it with json.dump."
        ) from error
    content = printed[0] if len(printed) == 1 else printed
    named = content if isinstance(content, dict) else {"signals": content}
    return {name: _Loaded(values) for name, values in named.items()}


def read_arrays(arrays: Mapping[str, StoredArray | _Loaded], given: Supplied) -> Content:
    """A lone array is the signals, whatever its name. A `UserError` does not name the file."""
    if "signals" not in arrays and len(arrays) != 1:
        raise UserError(
            "it has no `signals` array. A capture file holds `signals` (frames, pairs, samples), "
            "`pairs` (pairs, 2) and `time_s` (samples,)."
        )
    if len(arrays) == 1:
        arrays = {"signals": next(iter(arrays.values()))}

    def small(name: str, most_rows: int, *row_shape: int) -> Reals | None:
        if name not in arrays:
            return None
        shape = arrays[name].shape
        if not (shape and shape[1:] == row_shape and 0 < shape[0] <= most_rows):
            due = ", ".join(map(str, [f"up to {most_rows}", *row_shape]))
            raise UserError(f"`{name}` has the shape {shape}, where ({due}) is due. Save it so.")
        return arrays[name].whole()

    ids, times = small("pairs", _MAX_PAIRS, 2), small("time_s", MAX_SAMPLES)
    pairs = None if ids is None else antenna_ids(ids)
    signals = _triggers(arrays["signals"], pairs, times, given)
    stamps_s = small("timestamps_s", MAX_FRAMES)
    if stamps_s is not None and len(stamps_s) != signals.frames:
        raise UserError(
            f"`timestamps_s` has the shape {stamps_s.shape}, for {signals.frames} frames. "
            "Save one for each, or leave the array out."
        )
    background = None
    if "background" in arrays and 0 not in arrays["background"].shape:
        try:
            background = _triggers(arrays["background"], pairs, times, given)
        except UserError as error:
            raise UserError(f"`background`: {error}") from error
    with np.errstate(all="ignore"):  # a stamp that does not convert is mended later
        stamps_s = None if stamps_s is None else stamps_s.astype(np.float64)
    return Content("capture file", signals, background, stamps_s)


def _triggers(
    array: StoredArray | _Loaded,
    pairs: tuple[Pair, ...] | None,
    times: Reals | None,
    given: Supplied,
) -> Triggers:
    """The usual layout, or a large array, is read a frame at a time along its first axis."""
    shape = array.shape
    if pairs and times is not None and shape[1:] == (len(pairs), len(times)) and shape[0]:
        check_size(*shape)
        trigger = partial(Trigger, pairs, exact_time_axis(times))
        return Triggers(shape[0], lambda indices: map(trigger, array.read(indices)))
    if array.nbytes <= MAX_WHOLE_BYTES:
        return from_array(array.whole(), given, pairs, times)
    check_size(shape[0], math.prod(shape[1:-1]), shape[-1])

    def read(indices: range) -> Iterator[Trigger]:
        return (only(from_array(frame, given, pairs, times)) for frame in array.read(indices))

    return Triggers(shape[0], read)
