"""Capture files: GetSignal's amplitudes as named arrays, as a user's own script saves them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from twlive.errors import UserError, about
from twlive.files.importers.layout import (
    MAX_FRAMES,
    MAX_WHOLE_BYTES,
    Supplied,
    Trigger,
    Triggers,
    antenna_ids,
    check_size,
    from_array,
)
from twlive.files.importers.signal_take import Content
from twlive.files.npz import StoredArray, appending_array
from twlive.ranging.tones import to_signals
from twlive.sensor.antennas import ANTENNA_M
from twlive.sensor.description import MAX_SAMPLES, SensorDescription
from twlive.support.arrays import Complexes, Reals
from twlive.support.atomic import replacing
from twlive.support.kinds import NEW

_Array: TypeAlias = StoredArray | Reals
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
    small: dict[str, Any] = {"pairs": sensor.pairs, "time_s": sensor.time_s}
    if timestamps_s is not None:
        small["timestamps_s"] = np.asarray(timestamps_s, np.float64)
    with replacing(path, NEW) as file:
        np.savez(file, **small)
        for name, stack in (("signals", tones), ("background", background)):
            if stack is not None:
                stack = stack.reshape(-1, len(sensor.pairs), sensor.tones)
                shape = (len(stack), len(sensor.pairs), sensor.samples)
                with appending_array(file, name, shape, "<f4") as array:
                    for frame in stack:
                        array.write(to_signals(sensor, frame).astype("<f4").tobytes())


def read_arrays(names: Sequence[str], load: Callable[[str], _Array], given: Supplied) -> Content:
    """A lone array is the signals, whatever its name. A `UserError` does not name the file."""
    if len(names) == 1:
        return Content("capture file", _triggers(load(names[0]), given))
    if "signals" not in names:
        raise UserError(
            "it has no `signals` array. A capture file holds `signals` (frames, pairs, samples), "
            "`pairs` (pairs, 2) and `time_s` (samples,)."
        )

    def small(name: str, most_rows: int, *row_shape: int) -> Reals | None:
        if name not in names:
            return None
        shape = (array := load(name)).shape
        if not (shape and shape[1:] == row_shape and 0 < shape[0] <= most_rows):
            due = ", ".join(map(str, [f"up to {most_rows}", *row_shape]))
            raise UserError(f"`{name}` has the shape {shape}, and must be ({due}).")
        return np.asarray(array)

    ids, times = small("pairs", _MAX_PAIRS, 2), small("time_s", MAX_SAMPLES)
    given = replace(given, pairs=given.pairs if ids is None else antenna_ids(ids), times=times)
    signals = _triggers(load("signals"), given)
    stamps_s = small("timestamps_s", MAX_FRAMES)
    if stamps_s is not None and len(stamps_s) != signals.frames:
        raise UserError(
            f"`timestamps_s` has the shape {stamps_s.shape}, for {signals.frames} frames. "
            "Save one for each, or leave the array out."
        )
    background = None
    if "background" in names and 0 not in (empty := load("background")).shape:
        with about("`background`"):
            background = _triggers(empty, given)
    with np.errstate(all="ignore"):  # a stamp that does not convert is fixed later
        stamps_s = None if stamps_s is None else stamps_s.astype(np.float64)
    return Content("capture file", signals, background, stamps_s)


def _triggers(array: _Array, given: Supplied) -> Triggers:
    """The usual layout, or a large array, is read a frame at a time along its first axis."""
    shape, pairs, times = array.shape, given.pairs, given.times
    if pairs and times is not None and shape[1:] == (len(pairs), len(times)) and shape[0]:
        check_size(*shape)
        time_s = given.time_axis(0, len(times))
        return Triggers(shape[0], lambda index: Trigger(pairs, time_s, array[index]))
    if array.nbytes <= MAX_WHOLE_BYTES:
        return from_array(np.asarray(array), given)
    check_size(shape[0], math.prod(shape[1:-1]), shape[-1])
    return Triggers(shape[0], lambda index: from_array(array[index], given).only())
