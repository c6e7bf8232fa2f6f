"""Writing a file without losing one.

An output replaces only an earlier output of its own kind, and only once it is complete.
"""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from twlive.errors import UserError, trying_to
from twlive.support.kinds import NEW, OWN, Kind

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_output(path: Path, kind: Kind) -> None:
    """Refuse now, before any long work, what `replacing` would refuse at its end."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK | os.X_OK)):
        raise UserError(
            f"cannot write {path}: its folder is missing or not writable. "
            "Name a file in a folder that you can write to."
        )
    if path.exists() and not path.is_file():
        raise UserError(f"cannot write {path}: it is not a regular file. Name a file.")
    if kind is NEW and os.path.lexists(path):
        raise NameTakenError(path)
    if kind is OWN or not path.exists():
        return
    found = path.stat()
    if found.st_size and not kind.describes(path):
        raise UserError(
            f"{path} exists and is not {kind.name}, so it is left alone. Choose another name."
        )
    # A rename ignores the file's permissions, and root has them all, so the bits are read too.
    if not (found.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise UserError(f"{path} is read-only, so it is left alone. Choose another name.")


def make_folder(path: Path, advice: str) -> None:
    """With its parents, unless it exists. `advice` ends the error's message."""
    with trying_to(f"make the folder {path}", advice):
        path.mkdir(parents=True, exist_ok=True)


class NameTakenError(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} exists, and this command never overwrites a file. Choose another name."
        )


@contextmanager
def replacing(path: Path, kind: Kind, mode: int = 0o600) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place once the block ends well. It is private by default."""
    check_output(path, kind)
    draft = path.with_name(f".{path.name[:48]}.{secrets.token_hex(4)}")
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with naming_a_full_disk(path), _open_draft(draft, mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            check_output(path, kind)  # long work gives others the time to take the name
            if not draft.exists():
                os.link(f"/proc/self/fd/{file.fileno()}", draft.name, dst_dir_fd=folder)
        draft.replace(path)
        os.fsync(folder)  # or a power cut could undo the rename
    finally:
        os.close(folder)
        draft.unlink(missing_ok=True)


def _open_draft(draft: Path, mode: int) -> BinaryIO:
    """It has no name yet, so that not even `kill -9` leaves it behind. FAT and NFS need one."""
    try:
        descriptor = os.open(draft.parent, os.O_RDWR | os.O_TMPFILE, mode)
    except OSError:
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
    return os.fdopen(descriptor, "w+b")


@contextmanager
def naming_a_full_disk(path: Path) -> Iterator[None]:
    """The system's error for a write that finds no room does not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise UserError(
            f"cannot write {path}: {error.strerror}. Free some space, or use another disk."
        ) from error
