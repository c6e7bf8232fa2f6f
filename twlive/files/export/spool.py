"""Results kept on disk until the last is in.

An array's header needs the number of frames, and the pictures' scale needs their peaks, before
anything can be written.
"""

import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from twlive.result import IMAGE_SHAPE, Result
from twlive.support.arrays import Reals

_BLOCK_BYTES = 2**20


class Column:
    """A growing array in a nameless file, which vanishes however the process ends."""

    def __init__(self, file: IO[bytes], dtype: DTypeLike, row_shape: tuple[int, ...]) -> None:
        self.dtype = np.dtype(dtype)
        self._row_shape = row_shape
        self._row_bytes = math.prod(row_shape) * self.dtype.itemsize
        self._file = file
        self._bytes = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self._bytes // self._row_bytes, *self._row_shape

    def add(self, rows: object) -> None:
        self._bytes += self._file.write(np.asarray(rows, self.dtype).tobytes())

    def blocks(self) -> Iterator[NDArray[Any]]:
        self._file.seek(0)
        while data := self._file.read(_BLOCK_BYTES // self._row_bytes * self._row_bytes):
            yield np.frombuffer(data, self.dtype).reshape(-1, *self._row_shape)

    def __iter__(self) -> Iterator[Any]:
        for block in self.blocks():
            yield from block


class Spool:
    """`folder` is the output's, because the system's temporary folder may be held in memory."""

    def __init__(self, folder: Path, images: bool = True) -> None:
        self.frames = 0
        self.flags: Counter[str] = Counter()
        """How many frames carry each flag."""
        self._files = ExitStack()
        self._images = images

        def column(dtype: str, *row_shape: int) -> Column:
            file = self._files.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            return Column(file, dtype, row_shape)

        self.raw, self.clean = column("<f4", *IMAGE_SHAPE), column("<f4", *IMAGE_SHAPE)
        self.seq, self.time_ns, self.mono_ns = column("<i8"), column("<i8"), column("<i8")
        self.targets = column("<f8", 5)
        """Frame index, x, y and z in metres, and SNR in dB."""
        self.tracks = column("<f8", 7)
        """Frame index, id, x, y, z and range in metres, and breaths a minute. None is NaN."""
        self.range_m: Reals = np.zeros(0)
        """The first frame's range axis, which serves for all."""
        self.profile = column("<f4")
        """Each frame's gates, one frame after another."""

    def add(self, result: Result) -> None:
        if self._images:
            self.raw.add(result.raw)
            self.clean.add(result.clean)
            self.profile.add(self._on_one_axis(result))
        self.seq.add(result.seq)
        self.time_ns.add(result.time_ns)
        self.mono_ns.add(result.mono_ns)
        self.targets.add([(self.frames, *target) for target in result.targets])
        for track in result.tracks:
            place_m = track.x_m, track.y_m, track.z_m, track.range_m
            self.tracks.add([self.frames, track.id, *place_m, track.breaths_per_minute])
        self.flags.update(result.flags)
        self.frames += 1

    def _on_one_axis(self, result: Result) -> Reals:
        """The gates move if the sensor or its settings change within a take."""
        if not self.frames:
            self.range_m = result.range_m
        if np.array_equal(result.range_m, self.range_m):
            return result.profile
        return np.asarray(np.interp(self.range_m, result.range_m, result.profile, 0, 0))

    def close(self) -> None:
        self._files.close()
