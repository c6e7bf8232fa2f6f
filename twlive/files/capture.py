"""Capture files: GetSignal's amplitudes in an .npz archive, as a user's own script saves them."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from twlive.arrays import Complexes, Ints, Reals
from twlive.atomic import replacing
from twlive.errors import UserError
from twlive.files.npz import StoredArray, array_names, write_array, write_pieces
from twlive.files.signal_take import MAX_FRAME_VALUES, MAX_FRAMES, Signals, SignalTake
from twlive.files.time_axis import exact_time_axis
from twlive.kinds import NEW
from twlive.ranging.tones import to_signals
from twlive.sensor.antennas import ANTENNA_M, Pair
from twlive.sensor.description import MAX_SAMPLES, SensorDescription, check_pairs

_MAX_PAIRS = len(ANTENNA_M) ** 2
_MAX_TIMESTAMP_S = 4.5e9  # the year 2112; twice this still fits 64 bits of nanoseconds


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


def open_capture(path: Path) -> SignalTake:
    names = array_names(path)
    for name in ("signals", "pairs", "time_s"):
        if name not in names:
            raise UserError(
                f"{path} has no `{name}` array. A capture file holds `signals` (frames, pairs, "
                "samples), `pairs` (pairs, 2) and `time_s` (samples,)."
            )
    signals = _signals(path)
    frames, pair_count, samples = signals.shape
    pairs = _shaped(path, "pairs", (pair_count, 2), signals).whole()
    time_s = _shaped(path, "time_s", (samples,), signals).whole()
    timestamps_s = None
    if "timestamps_s" in names:
        timestamps_s = _shaped(path, "timestamps_s", (frames,), signals).whole()
    try:
        layout = _antenna_ids(pairs), exact_time_axis(time_s)
        time_ns = None if timestamps_s is None else _nanoseconds(timestamps_s)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    background = _background(path, signals) if "background" in names else None
    return SignalTake(path, "capture file", signals, *layout, background, time_ns)


def _signals(path: Path) -> StoredArray:
    signals = StoredArray(path, "signals")
    if len(signals.shape) != 3 or 0 in signals.shape:
        raise UserError(
            f"{path}: `signals` has the shape {signals.shape}. "
            "Save it as (frames, pairs, samples), with at least one frame."
        )
    frames, pairs, samples = signals.shape
    if (
        frames > MAX_FRAMES
        or pairs > _MAX_PAIRS
        or samples > MAX_SAMPLES
        or pairs * samples > MAX_FRAME_VALUES
    ):
        raise UserError(
            f"{path}: `signals` has the shape {signals.shape}, past the limits of {MAX_FRAMES:,} "
            f"frames, {_MAX_PAIRS} pairs, {MAX_SAMPLES:,} samples and {MAX_FRAME_VALUES:,} values "
            "a frame. Save it as (frames, pairs, samples)."
        )
    return signals


def _shaped(path: Path, name: str, shape: tuple[int, ...], signals: StoredArray) -> StoredArray:
    array = StoredArray(path, name)
    if array.shape != shape:
        raise UserError(
            f"{path}: `{name}` has the shape {array.shape}, but `signals` is {signals.shape} as "
            f"(frames, pairs, samples). Save `{name}` as {shape}."
        )
    return array


class _OneFrame:
    """A background that the user has already averaged to (pairs, samples)."""

    def __init__(self, array: StoredArray) -> None:
        self._array = array

    def __len__(self) -> int:
        return 1

    def read(self, indices: range) -> Iterator[Reals]:
        return (np.ascontiguousarray(self._array.whole(), np.float64) for _ in indices)


def _background(path: Path, signals: StoredArray) -> Signals | None:
    background = StoredArray(path, "background")
    if background.shape == signals.shape[1:]:
        return _OneFrame(background)
    if 0 in background.shape:
        return None
    if background.shape[1:] != signals.shape[1:] or len(background) > MAX_FRAMES:
        raise UserError(
            f"{path}: `background` has the shape {background.shape}, but `signals` is "
            f"{signals.shape}. Save both as (frames, pairs, samples), from the same profile."
        )
    return background


def _antenna_ids(values: Reals) -> tuple[Pair, ...]:
    if not (np.isfinite(values).all() and (values == values.round()).all()):
        raise UserError("`pairs` must hold whole antenna ids, as GetAntennaPairs gives them.")
    pairs = tuple((int(tx), int(rx)) for tx, rx in values)
    check_pairs(pairs)
    return pairs


def _nanoseconds(timestamps_s: Reals) -> Ints:
    """Rounded to microseconds, which is all that a float holds of a Unix time."""
    timestamps_s = timestamps_s.astype(np.float64)
    wrong = np.flatnonzero(~(np.abs(timestamps_s) < _MAX_TIMESTAMP_S))
    if wrong.size:
        raise UserError(
            f"`timestamps_s` is {timestamps_s[wrong[0]]:g} at frame {wrong[0]}. Give seconds, "
            "as time.time() or time.monotonic() does, or leave the array out."
        )
    return np.asarray(np.round(timestamps_s * 1e6), dtype=np.int64) * 1000
