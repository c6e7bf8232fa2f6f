"""NumPy's .npy and .npz files, read and written a frame at a time. `np.load` needs them whole.

A `UserError` from here does not name the file.
"""

import math
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from twlive.errors import UserError

MAX_RATIO = 100
"""How far an array above `ANY_RATIO_BYTES` may be compressed. Real signals reach about 1.1."""
ANY_RATIO_BYTES = 2**27
MAX_ARCHIVED_FORTRAN_BYTES = 2**31
"""An archive cannot skip, so it is read through once for each block of such an array."""
NO_PICKLES = (
    "Unpickling can run any code, so twlive never does. If you trust the file, convert it: "
    'numpy.save("take.npy", numpy.array(list(numpy.load(FILE, allow_pickle=True)), float)).'
)

_BLOCK_BYTES = 2**27
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
# What zipfile, zlib and NumPy's header parser raise on damage. RuntimeError is for encryption.
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, RuntimeError, OSError, OverflowError),
    *(ValueError, KeyError, TypeError, SyntaxError, TokenError),
)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UserError(
            f"it is cut short, damaged or not a NumPy file ({str(error)[:80]!r}). "
            "Copy it again, or write it with numpy.savez."
        ) from error


def array_names(path: Path) -> list[str]:
    with path.open("rb") as file, _naming_damage(), ZipFile(file) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


class StoredArray:
    """An .npy file, or the array `name` of an archive. Its values are read only when asked for."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self._file: IO[bytes] = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._name, size = name, path.stat().st_size
        with _naming_damage():
            if name:
                archive = ZipFile(self._file)
                _check_compression(path, info := archive.getinfo(f"{name}.npy"))
                self._file, size = archive.open(info), info.file_size
            head = BytesIO(self._file.read(2**14))  # the header's stated length is not trusted
            self.shape, self._is_fortran, dtype = _HEADER_READERS[npy.read_magic(head)](head)
        self.nbytes = math.prod(self.shape) * dtype.itemsize
        self._dtype, self._offset, self._block = dtype, head.tell(), (-1, np.zeros(0))
        subject = f"`{name}`" if name else "it"
        if dtype.hasobject:
            raise UserError(f"{subject} holds pickled objects. {NO_PICKLES}")
        if dtype.kind not in "fiu":
            raise UserError(f"{subject} holds {dtype.name} values. Save it as an array of floats.")
        if min(self.shape, default=0) < 0 or self._offset + self.nbytes != size:
            raise UserError(f"{subject} is cut short or damaged. Copy or save it again.")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._read(0, self.shape)

    def __getitem__(self, index: int) -> NDArray[Any]:
        if not self._is_fortran:
            return self._read(index * math.prod(self.shape[1:]), self.shape[1:])
        count = max(_BLOCK_BYTES * self.shape[0] // self.nbytes, 1)
        if self._block[0] != (first := index - index % count):
            self._block = first, self._gather(first, min(count, self.shape[0] - first))
        return np.array(self._block[1][index - first])

    def _gather(self, first: int, count: int) -> NDArray[Any]:
        """`array[first:][:count]`. In Fortran order, each frame is spread over the whole array."""
        frames, *rest = self.shape
        if count == frames:
            return np.asarray(self)
        if self._name and self.nbytes > MAX_ARCHIVED_FORTRAN_BYTES:
            raise UserError(
                f"`{self._name}` is in Fortran order, and past the limit of 2 GiB for that. "
                "Save numpy.ascontiguousarray of it."
            )
        block = np.empty((math.prod(rest), count), self._dtype)
        for column, values in enumerate(block):
            values[:] = self._read(column * frames + first, (count,))
        return block.T.reshape(count, *rest, order="F")

    def _read(self, first: int, shape: tuple[int, ...]) -> NDArray[Any]:
        """Values in the order in which they are stored, from the `first` on."""
        with _naming_damage():
            self._file.seek(self._offset + first * self._dtype.itemsize)
            data = self._file.read(math.prod(shape) * self._dtype.itemsize)
            values = np.frombuffer(data, self._dtype)
            return values.reshape(shape, order="F" if self._is_fortran else "C")


def _check_compression(path: Path, info: ZipInfo) -> None:
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise UserError("it is compressed in a way that NumPy never uses. Use numpy.savez.")
    packed = min(info.compress_size, path.stat().st_size)
    if info.file_size > max(ANY_RATIO_BYTES, MAX_RATIO * packed):
        raise UserError(
            f"{info.filename!r} unpacks from {packed:,} to {info.file_size:,} bytes, past "
            f"the limit of {MAX_RATIO} times. If it is sound, write it with numpy.savez."
        )


@contextmanager
def appending_array(
    file: IO[bytes], name: str, shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[IO[bytes]]:
    """Add an array to what `np.savez` wrote in `file`. The block writes its values, in C order."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with ZipFile(file, "a") as archive, archive.open(f"{name}.npy", "w", force_zip64=True) as array:
        npy.write_array_header_1_0(array, header)
        yield array
