"""What the page shows of each frame, on disk, so that a long take costs little memory."""

import json
import os
import tempfile
import zlib
from array import array
from contextlib import ExitStack

from twlive.viewer.snapshot import Json


def spool_folder() -> str:
    """Raspberry Pi OS keeps /tmp in memory, and /var/tmp on the card."""
    return os.environ.get("TMPDIR") or "/var/tmp"


class FrameSpool:
    """One thread appends while others read.

    Its file has no name, so nobody else can open it, and it vanishes with the process.
    """

    def __init__(self, files: ExitStack) -> None:
        self._file = files.enter_context(tempfile.TemporaryFile(dir=spool_folder(), buffering=0))  # noqa: SIM115
        self._offsets = array("q", [0])

    def append(self, moment: Json, frame: Json) -> None:
        texts = (json.dumps(record, allow_nan=False).encode() for record in (moment, frame))
        data = b"".join(zlib.compress(text, level=1) for text in texts)
        while data:  # A disk that fills up first takes a part, and only then gives an error.
            data = data[os.write(self._file.fileno(), data) :]
        self._offsets.append(self._file.tell())

    def moment(self, index: int) -> Json:
        return dict(json.loads(zlib.decompressobj().decompress(self._read(index))))

    def frame(self, index: int) -> Json:
        (moment := zlib.decompressobj()).decompress(self._read(index))
        return dict(json.loads(zlib.decompress(moment.unused_data)))

    def _read(self, index: int) -> bytes:
        start, end = self._offsets[index : index + 2]
        return os.pread(self._file.fileno(), end - start, start)
