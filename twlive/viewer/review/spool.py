"""Numbered records on disk, so that a take of any length costs the same memory."""

import json
import os
import struct
import tempfile
import zlib
from bisect import bisect_right
from contextlib import ExitStack
from typing import BinaryIO

from twlive.viewer.snapshot import Json

_ENTRY = struct.Struct("<dQI")
"""A record's time in seconds, and its offset and size in bytes."""


def spool_folder() -> str:
    """Raspberry Pi OS keeps /tmp in memory, and /var/tmp on the card."""
    return os.environ.get("TMPDIR") or "/var/tmp"


class Spool:
    """One thread appends, in order of time, while others read.

    Its files have no name, so nobody else can open them, and they vanish with the process.
    """

    def __init__(self, files: ExitStack) -> None:
        self._entries, self._records = _nameless_file(files), _nameless_file(files)
        self._count = 0

    def append(self, t_s: float, record: Json) -> None:
        data = zlib.compress(json.dumps(record, allow_nan=False).encode(), level=1)
        offset = self._records.tell()
        _write(self._records, data)
        _write(self._entries, _ENTRY.pack(t_s, offset, len(data)))
        self._count += 1

    def read(self, index: int) -> Json:
        _, offset, size = self._entry(index)
        record: Json = json.loads(zlib.decompress(os.pread(self._records.fileno(), size, offset)))
        return record

    def time_s(self, index: int) -> float:
        return self._entry(index)[0]

    def count_until(self, t_s: float) -> int:
        """How many records have a time of `t_s` or earlier."""
        return bisect_right(range(self._count), t_s, key=self.time_s)

    def _entry(self, index: int) -> tuple[float, int, int]:
        return _ENTRY.unpack(os.pread(self._entries.fileno(), _ENTRY.size, index * _ENTRY.size))


def _nameless_file(files: ExitStack) -> BinaryIO:
    return files.enter_context(tempfile.TemporaryFile(dir=spool_folder(), buffering=0))


def _write(file: BinaryIO, data: bytes) -> None:
    """A disk that fills up first takes a part, and only then gives an error."""
    while data:
        data = data[file.write(data) :]
