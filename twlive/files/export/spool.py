"""Results kept on disk until the last is in.

An array's header needs the number of frames, and the pictures' scale needs their peaks, before
anything can be written.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_BLOCK_BYTES = 2**20


class Spool:
    """A growing array in a nameless file, which vanishes however the process ends.

    It lies beside the output, because the system's temporary folder may be held in memory.
    """

    def __init__(self, output: Path, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self.row = np.dtype((dtype, row_shape))
        self.rows = 0
        self._file = tempfile.TemporaryFile(dir=output.parent)  # noqa: SIM115

    def add(self, rows: object) -> None:
        data = np.ascontiguousarray(rows, self.row.base).data
        self.rows += self._file.write(data) // self.row.itemsize

    def blocks(self) -> Iterator[NDArray[Any]]:
        self._file.seek(0)
        while data := self._file.read(_BLOCK_BYTES // self.row.itemsize * self.row.itemsize):
            yield np.frombuffer(data, self.row)

    def close(self) -> None:
        self._file.close()
