"""`keep_gb`: deleting the oldest closed parts of one series, and nothing else."""

import fcntl
import logging
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mcap.records import Metadata

from twlive.files.recording.mcap_walk import McapFile

log = logging.getLogger(__name__)

_UNLABELLED = {"command": "run", "source": "walabot"}
"""Parts from release 0.3 name neither. They count as the real sensor's daemon's."""


class Series(NamedTuple):
    """Who makes a recording. Recorders that differ in any field leave each other's files alone."""

    sensor: str
    source: str = ""
    command: str = ""

    def label(self, path: Path) -> dict[str, str]:
        """The metadata of a deletable part. It holds the name, so a renamed part is kept."""
        return self._asdict() | {"expendable_as": path.name}

    def trim(self, oldest_first: Iterable[Path], keep_bytes: float) -> int:
        """Delete this series' oldest parts until the rest fit. Returns the size of the rest."""
        sizes = {path: size for path in oldest_first if (size := self._expendable_bytes(path))}
        kept_bytes = sum(sizes.values())
        for path, size in sizes.items():
            if kept_bytes > keep_bytes:
                path.unlink(missing_ok=True)
                log.info("deleted %s, the oldest part, to stay within keep_gb", path)
                kept_bytes -= size
        return kept_bytes

    def _expendable_bytes(self, path: Path) -> int:
        if not path.is_file() or path.is_symlink():
            return 0
        with suppress(OSError), McapFile(path) as part:
            fcntl.flock(part.file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # fails while it is recorded
            match list(islice(part.walk(), 2)):
                case [_, Metadata(metadata=found)]:
                    if self.label(path).items() <= (_UNLABELLED | found).items():
                        return path.stat().st_size
        return 0
