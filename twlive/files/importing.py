"""Turning any take into a recording."""

from collections.abc import Iterable
from pathlib import Path

from twlive.atomic import replacing
from twlive.files.recording_writer import RecordingWriter
from twlive.kinds import NEW
from twlive.pipeline import Setup
from twlive.sensor.frame import Frame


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
