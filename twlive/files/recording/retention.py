"""Keeping only the newest so many bytes of a recorder's own files."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mcap.records import Metadata

from twlive.files.recording.mcap_walk import open_mcap

EXPENDABLE_AS = "expendable_as"
"""The metadata key of a file recorded under `keep_gb`. It holds the name, so a rename saves it."""


def trim(oldest_first: Iterable[Path], sensor_name: str, keep_bytes: float) -> None:
    """Delete this sensor's oldest expendable files, until the rest of them fit."""
    sizes = {path: size for path in oldest_first if (size := _own_bytes(path, sensor_name))}
    excess_bytes = sum(sizes.values()) - keep_bytes
    for path, size in sizes.items():
        if excess_bytes > 0:
            path.unlink(missing_ok=True)
            excess_bytes -= size


def _own_bytes(path: Path, sensor_name: str) -> int:
    if path.is_file() and not path.is_symlink():
        with suppress(FileNotFoundError, PermissionError), open_mcap(path) as file:
            match list(islice(file.walk(), 2)):
                case [_, Metadata(metadata=found)] if found.get("sensor") == sensor_name:
                    return path.stat().st_size if found.get(EXPENDABLE_AS) == path.name else 0
    return 0
