"""What the page shows of each frame, on disk, so that a long take costs little memory."""

import os
import tempfile
from array import array
from typing import Literal

import msgpack
import numpy as np
from zstandard import ZstdCompressor, ZstdDecompressor, decompress

from twlive.errors import trying_to
from twlive.viewer.snapshot import Json


def spool_folder() -> str:
    """Raspberry Pi OS keeps /tmp in memory, and /var/tmp on the card."""
    return os.environ.get("TMPDIR") or "/var/tmp"


class FrameSpool:
    """One thread appends while others read.

    Its file has no name, so nobody else can open it, and it vanishes with the process.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=spool_folder(), buffering=0)  # noqa: SIM115
        self._offsets = array("q", [0])
        self._pack = msgpack.Packer(default=np.generic.item).pack
        self._compress = ZstdCompressor(level=1).compress

    def close(self) -> None:
        self._file.close()

    def append(self, moment: Json, frame: Json) -> None:
        data = b"".join(self._compress(self._pack(record)) for record in (moment, frame))
        fix = "Make room there, or name another folder in `TMPDIR`."
        with trying_to(f"keep the results in {spool_folder()}", fix):
            while data:  # A disk that fills up first takes a part, and only then gives an error.
                data = data[os.write(self._file.fileno(), data) :]
        self._offsets.append(self._file.tell())

    def read(self, index: int, part: Literal["moment", "frame"]) -> Json:
        start, end = self._offsets[index : index + 2]
        first = ZstdDecompressor().decompressobj()
        packed = first.decompress(os.pread(self._file.fileno(), end - start, start))
        return dict(msgpack.unpackb(packed if part == "moment" else decompress(first.unused_data)))
