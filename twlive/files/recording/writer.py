"""Writing one recording file."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from mcap.writer import Writer

from twlive.calibration.state import Calibration
from twlive.files.base import under_setups
from twlive.files.recording import messages as form
from twlive.sensor.frame import Frame
from twlive.setup import Setup
from twlive.support.atomic import replacing
from twlive.support.kinds import NEW

SPARE_EVERY_FRAMES = 16
"""So any stretch this long holds its setup. A background adds 6 %, and a correction as much."""
_OVERHEAD_BYTES = 1200
"""Room for a frame's other fields, and for the summary that ends a file."""


def write_recording(path: Path, events: Iterable[Setup | Frame], sensor_name: str) -> int:
    """Write all of `events`, which start with a setup, or nothing. Returns the number of frames."""
    with replacing(path, NEW) as file:
        writer = RecordingWriter(file, {"sensor": sensor_name})
        for setup, frame in under_setups(events):
            writer.write(setup, frame)
        writer.finish()
    return writer.frames


class RecordingWriter:
    """Hands every frame to the operating system as it comes, so a killed process loses none.

    There are no chunks. Tones hardly compress, a cut chunk loses all of its frames, and the
    library's index of chunks would grow in memory for as long as the recording lasts.
    """

    def __init__(self, file: BinaryIO, metadata: dict[str, str]) -> None:
        self._file = file
        self._mcap = Writer(file, use_chunking=False)
        self._mcap.start(library=form.LIBRARY)
        self._mcap.add_metadata(form.METADATA, {"format_version": str(form.VERSION), **metadata})
        self._channels = {
            topic: self._mcap.register_channel(topic, "msgpack", schema_id=0)
            for topic in (form.SETUP_TOPIC, form.FRAME_TOPIC, form.SPARE_TOPIC)
        }
        file.flush()
        self._setup: Setup | None = None
        self._setup_message = self._bare_setup = b""
        self._frames_since_spare = self._time_ns = self._sequence = self.frames = 0

    def size_with(self, frame: Frame) -> int:
        """The bytes that the file would have if it were finished after `frame`."""
        setups_bytes = len(self._setup_message) + len(self._bare_setup)
        return self._file.tell() + frame.tones.nbytes + setups_bytes + _OVERHEAD_BYTES

    def write(self, setup: Setup, frame: Frame) -> None:
        """Add `frame`, after `setup` if that has changed."""
        if setup is not self._setup:
            self._add_spare()
        self._time_ns, self._sequence = max(frame.time_ns, 0), frame.seq % 2**32
        if setup is not self._setup:
            self._setup, self._setup_message = setup, form.pack_setup(setup)
            self._bare_setup = form.pack_setup(replace(setup, calibration=Calibration(), room=None))
            self._add(form.SETUP_TOPIC, self._setup_message)
        self._add(form.FRAME_TOPIC, form.pack_frame(frame, self._setup_message, self._bare_setup))
        self.frames += 1
        self._frames_since_spare += 1
        if self._frames_since_spare == SPARE_EVERY_FRAMES:
            self._add_spare()
        self._file.flush()

    def finish(self) -> None:
        """Add MCAP's summary. Our own reader does not need it."""
        self._add_spare()
        self._mcap.finish()  # type: ignore[no-untyped-call]

    def _add_spare(self) -> None:
        if self._frames_since_spare:
            self._add(form.SPARE_TOPIC, form.pack_spare(self._setup_message))
            self._frames_since_spare = 0

    def _add(self, topic: str, data: bytes) -> None:
        time_ns = self._time_ns
        self._mcap.add_message(self._channels[topic], time_ns, data, time_ns, self._sequence)
