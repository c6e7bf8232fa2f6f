"""Writing one recording file."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from mcap.writer import Writer

from twlive.files.recording import messages as form
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame
from twlive.support.atomic import replacing
from twlive.support.kinds import NEW

_SPARE_AFTER_FRAMES = 8
"""Far enough, at 350 kB, that one bad spot on the disk does not hit a setup and its spare."""
_OVERHEAD_BYTES = 1200
"""Room for a frame's other fields, and for the summary that ends a file."""


def write_recording(path: Path, events: Iterable[Setup | Frame], sensor_name: str) -> int:
    """Write all of `events`, which start with a setup, or nothing. Returns the number of frames."""
    with replacing(path, NEW) as file:
        writer = RecordingWriter(file, sensor_name)
        for event in events:
            if isinstance(event, Setup):
                setup = event
            else:
                writer.write(setup, event)
        writer.finish()
    return writer.frames


class RecordingWriter:
    """Hands every frame to the operating system as it comes, so a killed process loses none.

    There are no chunks. Tones hardly compress, a cut chunk loses all of its frames, and the
    library's index of chunks would grow in memory for as long as the recording lasts.
    """

    def __init__(self, file: BinaryIO, sensor_name: str) -> None:
        self._file = file
        self._mcap = Writer(file, use_chunking=False)
        self._mcap.start()
        self._mcap.add_metadata(
            form.METADATA, {"format_version": str(form.VERSION), "sensor": sensor_name}
        )
        self._channels = {
            topic: self._mcap.register_channel(topic, "msgpack", schema_id=0)
            for topic in (form.SETUP_TOPIC, form.FRAME_TOPIC, form.SPARE_TOPIC)
        }
        file.flush()
        self._setup: Setup | None = None
        self._setup_message = self._spare = b""
        self._spare_due = 0
        self._first: Frame | None = None
        self._stamps = 0, 0, 0
        """MCAP's log time, publish time and sequence, of the newest frame."""
        self.frames = 0

    def age_s(self, frame: Frame) -> float:
        """How long after the file's first frame `frame` was triggered."""
        return (frame.mono_ns - (self._first or frame).mono_ns) / 1e9

    def size_with(self, frame: Frame) -> int:
        """The bytes that the file would have if it were finished after `frame`."""
        return self._file.tell() + frame.tones.nbytes + len(self._spare) + _OVERHEAD_BYTES

    def write(self, setup: Setup, frame: Frame) -> None:
        """Add `frame`, after `setup` if that has changed."""
        if setup is not self._setup or self.frames == self._spare_due:
            self._add_spare()
        first = self._first = self._first or frame
        # MCAP tools sort by the log time, so it must not follow a jump of the Unix clock.
        log_ns = max(first.time_ns, 0) + max(frame.mono_ns - first.mono_ns, 0)
        self._stamps = log_ns, max(frame.time_ns, 0), frame.seq % 2**32
        if setup is not self._setup:
            self._setup, self._setup_message = setup, form.pack_setup(setup)
            self._add(form.SETUP_TOPIC, self._setup_message)
            self._spare = form.pack_spare(self._setup_message)
            self._spare_due = self.frames + _SPARE_AFTER_FRAMES
        self._add(form.FRAME_TOPIC, form.pack_frame(frame, self._setup_message))
        self._file.flush()
        self.frames += 1

    def finish(self) -> None:
        """Add MCAP's summary. Our own reader does not need it."""
        self._add_spare()
        self._mcap.finish()  # type: ignore[no-untyped-call]

    def _add_spare(self) -> None:
        if self._spare:
            self._add(form.SPARE_TOPIC, self._spare)
            self._spare = b""

    def _add(self, topic: str, data: bytes) -> None:
        log_ns, publish_ns, sequence = self._stamps
        self._mcap.add_message(self._channels[topic], log_ns, data, publish_ns, sequence)
