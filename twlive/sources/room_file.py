"""The file that holds a drawn room. Its owner may also edit it by hand, at any time."""

import logging
from pathlib import Path

from twlive.config.drawing import as_toml, read_drawing
from twlive.config.state import store
from twlive.errors import UserError
from twlive.room.plan import Room

log = logging.getLogger(__name__)


class RoomFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None
        """Why it cannot be read."""
        self._known: tuple[int, ...] | None = None

    def read_if_changed(self) -> Room | None:
        if (version := self._version()) == self._known:
            return None
        self._known, self.fault = version, None
        try:
            return None if version is None else read_drawing(self.path)
        except UserError as error:
            self.fault = f"The drawn room cannot be read: {error}"
            log.warning("%s", self.fault)
            return None

    def write(self, room: Room) -> None:
        """A file that has not been read is someone's work, so it is kept under another name."""
        is_unread = (version := self._version()) != self._known
        aside = self.path.with_suffix(f".{version[0]}.toml") if version and is_unread else None
        store(self.path, as_toml(room).encode(), aside)
        self._known = self._version()

    def _version(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:  # reading it gives the cause
            return ()
        return found.st_ctime_ns, found.st_size, found.st_ino
