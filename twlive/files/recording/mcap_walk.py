"""Walking an MCAP file that may be cut, damaged or still growing.

The library's indexed reader needs a finished file. Its stream reader believes every length that
it meets, and cannot go on past damage. So we step from record to record, search for the next one
where that fails, and leave the library to unpack chunks, headers and metadata.
"""

import os
import re
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Chunk, Header, Metadata
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from zstandard import ZstdError

from twlive.support.closing import Closing

MAX_MESSAGE_BYTES = 2**24
"""The largest setup that a sensor description allows takes 11 MB."""
MAX_CHUNK_BYTES = 2**26
"""Of a compressed chunk, before and after unpacking. The MCAP tools write 4 MiB by default."""
HEAD_BYTES = 64

_RECORD_HEAD = struct.Struct("<BQ")  # opcode, length
_MESSAGE_FIELDS = 22  # channel, sequence, log time, publish time
_CHUNK_FIELDS = 28  # start time, end time, unpacked size, checksum; then the compression's name
_PLAIN_CHUNK_FIELDS = _CHUNK_FIELDS + 4 + 8  # an empty name, and the size of the records
_RECORD_START = re.compile(
    rb"\x05.{3}\0{5}.{22}[\x81-\x8f][\xa1-\xbf][a-z]"  # a message that is a msgpack map
    rb"|\x06.{4}\0{4}.{28}(\x04\0\0\0zstd|\x03\0\0\0lz4)",  # a compressed chunk
    re.DOTALL,
)
_LAST_OPCODE = max(Opcode)
_SEARCH_BYTES = 2**16
_DAMAGE = (McapError, struct.error, ValueError, ZstdError, RuntimeError, MemoryError, OverflowError)


class McapMessage(NamedTuple):
    """Where a message's data lies."""

    chunk: int
    """The offset of the compressed chunk that holds it, or 0 if it lies in the file itself."""
    offset: int
    size: int
    head: bytes = b""
    """Its first `HEAD_BYTES`."""


_Records: TypeAlias = Iterator[Header | Metadata | McapMessage | str]


class McapFile(Closing):
    def __init__(self, path: Path) -> None:
        self.path, self.file = path, path.open("rb")
        self._unpacked = 0, BytesIO()

    def close(self) -> None:
        self.file.close()

    def walk(self) -> _Records:
        """In the file's order, with a sentence for each damaged stretch. A message is unchecked."""
        return self._records(self.file, len(MCAP0_MAGIC), chunk=0)

    def read(self, message: McapMessage) -> bytes:
        return _read(self._unpack(message.chunk) if message.chunk else self.file, *message[1:3])

    def _records(self, file: BinaryIO, offset: int, chunk: int) -> _Records:
        end = file.seek(0, os.SEEK_END)
        # A damaged length leads us astray only after its record, so a search starts inside that.
        search_from = offset
        while not (chunk and offset == end):
            try:
                head = _read(file, offset, _RECORD_HEAD.size + _MESSAGE_FIELDS + HEAD_BYTES)
                opcode, length = _RECORD_HEAD.unpack_from(head)
                body, fields = offset + _RECORD_HEAD.size, head[_RECORD_HEAD.size :]
                if opcode == Opcode.DATA_END and length == 4:
                    return
                if opcode == Opcode.CHUNK and fields[_CHUNK_FIELDS:].startswith(bytes(4)):
                    length = _PLAIN_CHUNK_FIELDS  # not compressed, so step inside it
                elif not 0 < opcode <= _LAST_OPCODE or length > end - body:
                    raise ValueError("zeros, as a power cut leaves, or a cut record")
                elif opcode == Opcode.CHUNK and not chunk:
                    yield from self._records(self._unpack(offset), 0, chunk=offset)
                    offset = search_from = body + length
                    continue
                elif opcode == Opcode.MESSAGE:
                    size, data = length - _MESSAGE_FIELDS, fields[_MESSAGE_FIELDS:]
                    if not (0 <= size <= MAX_MESSAGE_BYTES and any(data)):
                        raise ValueError("no message is this long, or starts with zeros")
                    yield McapMessage(chunk, body + _MESSAGE_FIELDS, size, data[:size])
                elif opcode in (Opcode.HEADER, Opcode.METADATA) and length <= MAX_MESSAGE_BYTES:
                    kind = Header if opcode == Opcode.HEADER else Metadata
                    yield kind.read(ReadDataStream(BytesIO(_read(file, body, length))))
                offset, search_from = body + length, offset + 1
            except _DAMAGE:
                resumed = _next_record(file, search_from)
                if chunk:
                    yield f"it is damaged near byte {chunk:,}. The frames there are skipped."
                elif resumed is None:
                    yield f"it is unfinished, cut or damaged at byte {offset:,}, and ends there."
                elif resumed != offset:
                    first, last = sorted((offset, resumed))
                    yield f"bytes {first:,} to {last:,} are damaged. Their frames are skipped."
                if resumed is None:
                    return
                offset, search_from = resumed, resumed + 1

    def _unpack(self, offset: int) -> BinaryIO:
        """The records of the compressed chunk at `offset`. The last one unpacked is kept."""
        if self._unpacked[0] != offset:
            _, length = _RECORD_HEAD.unpack(_read(self.file, offset, _RECORD_HEAD.size))
            packed = BytesIO(self.file.read(min(length, MAX_CHUNK_BYTES)))
            chunk = Chunk.read(ReadDataStream(packed))
            if chunk.uncompressed_size > MAX_CHUNK_BYTES or packed.tell() != length:
                raise ValueError("a chunk is too long, or its lengths disagree")
            records, size = get_chunk_data_stream(chunk)
            self._unpacked = offset, BytesIO(records.read(size))
        return self._unpacked[1]


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _next_record(file: BinaryIO, offset: int) -> int | None:
    while block := _read(file, offset, _SEARCH_BYTES + HEAD_BYTES):
        if found := _RECORD_START.search(block):
            return offset + found.start()
        offset += _SEARCH_BYTES
    return None
