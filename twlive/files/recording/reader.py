"""Reading a recording: one file or its rotated parts, finished or not, whole or trimmed.

Damage costs only the frames that it touches.
"""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mcap.records import Header, Metadata

from twlive.errors import UserError
from twlive.files.base import WHOLE, NoGoodFrameError, Stretch, TakeFile
from twlive.files.recording import messages as form
from twlive.files.recording.mcap_walk import McapFile, McapMessage
from twlive.files.timeline import Timeline
from twlive.setup import Events, Setup
from twlive.support.arrays import Ints

_CHECKED_BYTES = 2**28
"""Up to this size, indexing checks every frame. Beyond, it reads only each frame's first bytes."""


class _Entry(NamedTuple):
    """A frame, and where its message lies."""

    seq: int
    mono_ns: int
    restarts: int
    """How many setups came after the first frame. Even a repeated one restarts the pipeline."""
    file: int
    chunk: int
    offset: int
    size: int


class Recording(TakeFile):
    """`files` may come in any order. Of twlive's own, opening reads only the first frames."""

    kind = "recording"

    def __init__(self, path: Path, files: Sequence[Path]) -> None:
        super().__init__(path)
        self._setups: dict[bytes, tuple[Path, McapMessage]] = {}
        """Where a sound copy of each setup lies, by its checksum."""
        self._originals: set[Path] = set()
        """The files that twlive wrote. A copy may be sorted by the Unix clock, which can jump."""
        self._files = self._in_order(files)
        try:
            self.sensor = next(event for event in self.events() if isinstance(event, Setup)).sensor
        except NoGoodFrameError as error:
            raise UserError(
                f"{path} holds no whole frame: it is cut short, damaged or not a twlive recording. "
                "Copy or record it again."
            ) from error

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self._index[:, 0], self._index[:, 1])

    def events(self, stretch: Stretch = WHOLE) -> Events:
        if stretch == WHOLE and self._originals.issuperset(self._files):
            entries = self._walk(self._files, check=False)
        else:
            entries = (_Entry(*self._index[index].tolist()) for index in self.indices(stretch))
        in_force, good = None, 0
        for number, in_file in groupby(entries, lambda entry: entry.file):
            with McapFile(self._files[number]) as file:
                for entry in in_file:
                    message = McapMessage(entry.chunk, entry.offset, entry.size)
                    try:
                        stored = form.unpack_frame(file.read(message))
                        if (entry.restarts, stored.setup_crc32) != in_force:
                            setup = self._setup(stored)
                            in_force = entry.restarts, stored.setup_crc32
                            yield setup
                        frame = stored.frame(setup.sensor)
                    except LookupError:
                        self._lose("frames are skipped whose setup is damaged or trimmed away.")
                    except (ValueError, UserError):
                        self._lose(_bad_frame(message), file.path)
                    else:
                        good += 1
                        yield frame
        self._finish(good, stretch)

    def _in_order(self, files: Sequence[Path]) -> list[Path]:
        """Those that hold a frame, by the clock that never goes back."""
        firsts = {path: first for path in files if (first := next(self._walk([path]), None))}
        ordered = sorted(firsts, key=lambda path: firsts[path].mono_ns)
        for before, after in pairwise(ordered):
            if firsts[after].seq <= firsts[before].seq:
                raise UserError(f"{before} and {after} are not parts of one take. Open each alone.")
        return ordered

    def _walk(self, files: Sequence[Path], check: bool = True) -> Iterator[_Entry]:
        restarts = 0
        for number, path in enumerate(files):
            has_begun = False  # the setup that opens a later part only repeats the one in force
            with McapFile(path) as file:
                for topic, message in self._messages(file):
                    if topic != form.FRAME_TOPIC:
                        restarts += has_begun and topic == form.SETUP_TOPIC
                        with suppress(ValueError):
                            crc32 = form.crc32_of(form.unwrap(file.read(message)))
                            self._setups.setdefault(crc32, (path, message))
                        continue
                    has_begun = True
                    try:
                        if check:
                            form.crc32_of(file.read(message))
                        yield _Entry(
                            *form.peek_stamps(message.head), restarts, number, *message[:3]
                        )
                    except ValueError:
                        self._lose(_bad_frame(message), path)

    def _messages(self, file: McapFile) -> Iterator[tuple[str, McapMessage]]:
        for record in file.walk():
            match record:
                case Header(library=form.LIBRARY):
                    self._originals.add(file.path)
                case Metadata(name=form.METADATA):
                    self._read_metadata(record.metadata)
                case str():
                    self._lose(record, file.path)
                case McapMessage() if topic := form.topic_of(record.head):
                    yield topic, record
                case McapMessage():
                    self._lose("messages that are damaged, or another program's, are skipped.")

    @cached_property
    def _index(self) -> Ints:
        """A row for each `_Entry`, in the order of `mono_ns`."""
        rows = array("q")
        check = sum(path.stat().st_size for path in self._files) <= _CHECKED_BYTES
        for entry in self._walk(self._files, check):
            rows.extend(entry)
        index = np.frombuffer(rows, np.int64).reshape(-1, len(_Entry._fields))
        order = np.argsort(index[:, 1], kind="stable")
        restarts = np.diff(index[:, 2], prepend=0)  # each stays with the frame that followed it
        index = index[order]
        index[:, 2] = np.cumsum(restarts[order])
        return index

    def _setup(self, frame: form.StoredFrame) -> Setup:
        if frame.setup_crc32 not in self._setups:
            _ = self._index  # a spare copy may lie further on
        if frame.setup_crc32 not in self._setups and frame.bare_setup:
            if form.crc32_of(frame.bare_setup) != frame.setup_crc32:
                self._lose("too little is left of it to hold its background, correction or room.")
            return form.unpack_setup(frame.bare_setup)
        path, message = self._setups[frame.setup_crc32]
        with McapFile(path) as file:
            return form.unpack_setup(form.unwrap(file.read(message)))

    def _read_metadata(self, metadata: dict[str, str]) -> None:
        version = metadata.get("format_version", "")
        if version.isdecimal() and version != str(form.VERSION):
            raise UserError(
                f"{self.path} has the recording format {version[:20]!r}, and this twlive reads "
                f"format {form.VERSION}. Upgrade twlive."
            )
        self.sensor_name = "".join(filter(str.isprintable, metadata.get("sensor", "")[:64]))


def _bad_frame(message: McapMessage) -> str:
    chunk = f" of the chunk at {message.chunk:,}" if message.chunk else ""
    return f"the frame at byte {message.offset:,}{chunk} is skipped: it is damaged, or holds NaN."
