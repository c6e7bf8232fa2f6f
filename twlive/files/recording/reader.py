"""Reading a recording, finished or not. Damage costs only the frames that it touches."""

from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from mcap.records import Metadata

from twlive.errors import UserError
from twlive.files.base import WHOLE, Events, Part, TakeFile
from twlive.files.dropped import Dropped, NoGoodFrameError
from twlive.files.recording import messages as form
from twlive.files.recording.mcap_walk import Damage, McapFile, Message
from twlive.files.timeline import Timeline
from twlive.pipeline import Setup
from twlive.support.arrays import Ints

_CHECKED_BYTES = 2**28
"""Up to this size, indexing checks every frame. Beyond, it reads only each frame's first bytes."""


class Recording(TakeFile):
    """Opening it reads only as far as the first good frame."""

    kind = "recording"

    def __init__(self, path: Path) -> None:
        self.path = path
        self._dropped = Dropped(path)
        self._setups: dict[bytes, Message] = {}
        """Where a sound copy of each setup lies, by its checksum."""
        try:
            with closing(self.events()) as events:
                self.sensor = next(event for event in events if isinstance(event, Setup)).sensor
        except NoGoodFrameError as error:
            raise UserError(
                f"{path} holds no whole frame: it is cut short, damaged or not a twlive recording. "
                "Copy or record it again."
            ) from error

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self._index[:, 0], self._index[:, 1])

    def events(self, part: Part = WHOLE) -> Events:
        in_force, good = None, 0
        with self._open() as file:
            for start, message in self._frames(file) if part == WHOLE else self._indexed(part):
                try:
                    stored = form.unpack_frame(file.read(message))
                    if (start, stored.setup_crc32) != in_force:
                        setup = self._setup(file, stored.setup_crc32)
                        in_force = start, stored.setup_crc32
                        yield setup
                    frame = stored.frame(setup.sensor)
                except LookupError:
                    self._drop(message, "the setup that it was taken under is damaged")
                except (ValueError, UserError):
                    self._drop(message)
                else:
                    good += 1
                    yield frame
        self._dropped.finish(good, part)

    @contextmanager
    def _open(self) -> Iterator[McapFile]:
        with self.path.open("rb") as file:
            yield McapFile(file)

    def _frames(self, file: McapFile) -> Iterator[tuple[int, Message]]:
        """Each frame, and how many setups came before it: even a repeated one is a fresh start."""
        starts = 0
        for record in file.walk():
            if isinstance(record, Metadata):
                self._read_metadata(record)
            elif isinstance(record, Damage):
                self._dropped.say(_describe(record))
            elif (topic := form.topic_of(record.head)) == form.FRAME_TOPIC:
                yield starts, record
            elif topic:
                starts += topic == form.SETUP_TOPIC
                with suppress(ValueError):
                    self._setups.setdefault(form.crc32_of(form.unwrap(file.read(record))), record)
            else:
                self._dropped.say("messages that are damaged, or another program's, are skipped.")

    @cached_property
    def _index(self) -> Ints:
        """(frames, 6): seq, mono_ns, the setups before it, and its `Message`."""
        rows = array("q")
        check = self.path.stat().st_size <= _CHECKED_BYTES
        with self._open() as file:
            for start, message in self._frames(file):
                try:
                    stamps = form.peek_stamps(message.head)
                    if check:
                        form.crc32_of(file.read(message))
                    rows.extend((*stamps, start, *message[:3]))
                except ValueError:
                    self._drop(message)
        return np.frombuffer(rows, np.int64).reshape(-1, 6)

    def _indexed(self, part: Part) -> Iterator[tuple[int, Message]]:
        for index in self.indices(part):
            _, _, start, chunk, offset, size = self._index[index].tolist()
            yield start, Message(chunk, offset, size)

    def _setup(self, file: McapFile, crc32: bytes) -> Setup:
        if crc32 not in self._setups:
            _ = self._index  # its spare copy lies further on
        return form.unpack_setup(form.unwrap(file.read(self._setups[crc32])))

    def _drop(self, message: Message, cause: str = "it is damaged, or its tones are NaN") -> None:
        place = f"byte {message.offset:,}" + f" of the chunk at {message.chunk:,}" * bool(
            message.chunk
        )
        self._dropped.say(f"the frame at {place} is skipped: {cause}.")

    def _read_metadata(self, record: Metadata) -> None:
        if record.name != form.METADATA:
            return
        version = record.metadata.get("format_version", "")
        if version.isdecimal() and version != str(form.VERSION):
            raise UserError(
                f"{self.path} has the recording format {version[:20]!r}, and this twlive reads "
                f"format {form.VERSION}. Upgrade twlive."
            )
        self.sensor_name = "".join(filter(str.isprintable, record.metadata.get("sensor", "")[:64]))


def _describe(damage: Damage) -> str:
    if damage.resumed is None:
        return (
            f"it is unfinished, cut or damaged at byte {damage.offset:,}, and is read up to there."
        )
    if damage.resumed == damage.offset:
        return f"it is damaged near byte {damage.offset:,}. The frames there are skipped."
    return f"bytes {damage.offset:,} to {damage.resumed:,} are damaged. Their frames are skipped."
