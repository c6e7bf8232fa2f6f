"""NumPy's .npy and .npz files, read and written a frame at a time. `np.load` needs them whole.

A `UserError` from here does not name the file.
"""

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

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
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, OverflowError),
    *(ValueError, KeyError, TypeError, SyntaxError, TokenError),
)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        try:
            yield file
        except _DAMAGE as error:
            raise UserError(
                f"it is cut short, damaged or not a NumPy file ({str(error)[:80]!r}). "
                "Copy it again, or write it with numpy.savez."
            ) from error


def array_names(path: Path) -> list[str]:
    with _opened(path) as file, zipfile.ZipFile(file) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


class StoredArray:
    """An .npy file, or the array `name` of an archive. Nothing is read until it is needed."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self._path = path
        self._name = name
        self._block = -1, np.zeros(0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._header[0]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self._header[2].itemsize

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        shape, fortran, stored_type, offset = self._header
        with self._data() as (file, _):
            values = np.frombuffer(file.read(), stored_type, offset=offset)
            return values.reshape(shape, order="F" if fortran else "C")

    def read(self, indices: range) -> Iterator[NDArray[Any]]:
        """`array[i]` for each index."""
        shape, fortran, dtype, offset = self._header
        size = self.nbytes // shape[0]
        if fortran:
            count = max(_BLOCK_BYTES // size, 1)
            for index in indices:
                if self._block[0] != (first := index - index % count):
                    self._block = first, self._gather(first, min(count, shape[0] - first))
                yield self._block[1][index - first].copy()
            return
        with self._data() as (file, _):
            for index in indices:
                file.seek(offset + index * size)
                yield np.frombuffer(file.read(size), dtype).reshape(shape[1:])

    def _gather(self, first: int, count: int) -> NDArray[Any]:
        """`array[first:][:count]`. In Fortran order, each frame is spread over the whole array."""
        (frames, *rest), _, dtype, offset = self._header
        if count == frames:
            return np.asarray(self)
        if self._name and self.nbytes > MAX_ARCHIVED_FORTRAN_BYTES:
            raise UserError(
                f"`{self._name}` is in Fortran order, and past the limit of 2 GiB for that. "
                "Save numpy.ascontiguousarray of it."
            )
        block = np.empty((math.prod(rest), count), dtype)
        with self._data() as (file, _):
            for column, values in enumerate(block):
                file.seek(offset + (column * frames + first) * dtype.itemsize)
                values[:] = np.frombuffer(file.read(values.nbytes), dtype)
        return block.T.reshape(count, *rest, order="F")

    @cached_property
    def _header(self) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
        """The shape, whether it is in Fortran order, the type, and where the values begin."""
        with self._data() as (file, size):
            head = BytesIO(file.read(2**14))  # the header's stated length is not trusted further
            shape, fortran, dtype = _HEADER_READERS[npy.read_magic(head)](head)
        name = f"`{self._name}`" if self._name else "it"
        if dtype.hasobject:
            raise UserError(f"{name} holds pickled objects. {NO_PICKLES}")
        if dtype.kind not in "fiu":
            raise UserError(f"{name} holds {dtype.name} values. Save it as an array of floats.")
        if min(shape, default=0) < 0 or head.tell() + math.prod(shape) * dtype.itemsize != size:
            raise UserError(f"{name} is cut short or damaged. Copy or save it again.")
        return shape, fortran, dtype, head.tell()

    @contextmanager
    def _data(self) -> Iterator[tuple[IO[bytes], int]]:
        """The bytes of the .npy format, and how many there are."""
        with _opened(self._path) as file:
            if self._name is None:
                yield file, self._path.stat().st_size
                return
            with zipfile.ZipFile(file) as archive:
                _check_compression(self._path, info := archive.getinfo(f"{self._name}.npy"))
                with archive.open(info) as member:
                    yield member, info.file_size


def _check_compression(path: Path, info: zipfile.ZipInfo) -> None:
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UserError("it is compressed in a way that NumPy never uses. Use numpy.savez.")
    packed = min(info.compress_size, path.stat().st_size)
    if info.file_size > max(ANY_RATIO_BYTES, MAX_RATIO * packed):
        raise UserError(
            f"{info.filename!r} unpacks from {packed:,} to {info.file_size:,} bytes, past "
            f"the limit of {MAX_RATIO} times. If it is sound, write it with numpy.savez."
        )


def write_array(archive: zipfile.ZipFile, name: str, array: NDArray[Any]) -> None:
    write_pieces(archive, name, array.shape, array.dtype, [array])


def write_pieces(
    archive: zipfile.ZipFile,
    name: str,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    pieces: Iterable[NDArray[Any]],
) -> None:
    """Add an array of `shape` from consecutive pieces of it."""
    header = {"descr": npy.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        npy.write_array_header_1_0(file, header)
        for piece in pieces:
            file.write(np.asarray(piece, dtype).tobytes())
