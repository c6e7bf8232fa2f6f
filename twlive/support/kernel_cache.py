"""Where compiled kernels are kept for the next start.

numba renews a kernel only when its own file changes, so each module's folder is named by a hash of
that module and of all that it imports. numba also trusts what it finds, and a power cut can leave
machine code that aborts the process. So a file counts only once it is sealed with its checksum.

The cache lies in the package, where an install compiles it once for everyone. A user who cannot
write there gets a copy in their own cache folder. `NUMBA_CACHE_DIR` takes the place of both. A
cache is code, so a folder or a file that another user could have written is never used.
"""

import atexit
import hashlib
import logging
import os
import re
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)

_SEAL = "sealed.txt"
_ROOM_BYTES = 2**22
"""Several times what one module's kernels take."""
_IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*|.*)", re.MULTILINE)
_OWNERS = {0, os.geteuid(), Path(__file__).stat().st_uid}
"""Whoever owns this source could change it in any case."""

_in_use: dict[Path, set[str]] = {}
"""Each folder's seal, as this process last saw it."""


@cache
def folder_for(module: str) -> Path | None:
    """A folder that this user can write to, in which every file is whole and to be trusted."""
    source = Path(str(sys.modules[module].__file__))
    root = source.parents[module.count(".")]
    texts = sorted(_sources(root, source, {}).values())
    name = f"{module}-{hashlib.sha256(''.join(texts).encode()).hexdigest()[:16]}"
    installed = source.parent / "__pycache__" / name
    named = os.environ.get("NUMBA_CACHE_DIR")
    own = Path(named or os.environ.get("XDG_CACHE_HOME") or "~/.cache", "twlive")
    own = Path(os.path.realpath(os.path.expanduser(own)))  # noqa: PTH111 (a user may have no home)
    own = own / f"kernels-{zlib.crc32(os.fsencode(root)):08x}" / name
    for folder in (own,) if named else (installed, own):
        with suppress(OSError):
            if _prepare(folder, () if folder is installed else tuple(folder.parents)):
                if folder is own and not named and not _in_use[own]:
                    _copy(installed, own)
                return folder
    say_that_starts_will_be_slow()
    return None


@atexit.register
def seal() -> None:
    """List the checksum of each compiled file, and let everyone read them."""
    for folder, known in list(_in_use.items()):  # Another thread may still be importing.
        with suppress(OSError):
            files = {_line(path): path for path in folder.glob("*/*.nb[ic]")}
            if not files.keys() <= known:
                (folder / _SEAL).write_text("\n".join(files))
                for path in (*folder.rglob("*"), folder):
                    path.chmod(0o755 if path.is_dir() else 0o644)
                known.update(files)


@cache
def say_that_starts_will_be_slow() -> None:
    log.warning(
        "compiled kernels cannot be saved, so every start will be slow. "
        "Set NUMBA_CACHE_DIR to a folder with room, that only this user can write to."
    )


def _sources(root: Path, source: Path, found: dict[Path, str]) -> dict[Path, str]:
    """The text of `source`, and of each module of its package that it imports, however far."""
    found[source] = text = _text(source)
    for package, names in _IMPORT.findall(text):
        modules = [package, *(f"{package}.{name}" for name in re.findall(r"[\w.]+", names))]
        for module in modules:
            stem = f"{root}/{module.strip('.').replace('.', '/')}"
            is_ours = module.strip(".").split(".")[0] == source.relative_to(root).parts[0]
            if is_ours and (path := Path(f"{stem}.py")) not in found and path.is_file():
                _sources(root, path, found)
    return found


@cache
def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8")


def _prepare(folder: Path, above: tuple[Path, ...]) -> bool:
    """Make `folder`, and clear it of all but its sealed files. `above` must be safe too."""
    for parent in reversed(above):
        parent.mkdir(0o700, exist_ok=True)
        found = parent.stat()
        is_shared = found.st_mode & (0o002 if found.st_gid == os.getegid() else 0o022)
        if found.st_uid not in _OWNERS or (is_shared and not found.st_mode & stat.S_ISVTX):
            return False
    if not folder.exists():
        for outdated in folder.parent.glob(f"{folder.name.partition('-')[0]}-*"):
            if outdated != folder:
                shutil.rmtree(outdated, ignore_errors=True)
        folder.mkdir(0o700, parents=True, exist_ok=True)
    if not (_is_safe(folder) and os.access(folder, os.W_OK)):
        return False
    sealed = set(_sealed(folder))
    for path in folder.glob("*/*.nb[ic]"):
        if path not in sealed:
            path.unlink(missing_ok=True)
    _in_use[folder] = set(map(_line, sealed))
    return bool(sealed) or shutil.disk_usage(folder).free > _ROOM_BYTES


def _copy(installed: Path, own: Path) -> None:
    with suppress(OSError):
        for path in _sealed(installed):
            (own / path.parent.name).mkdir(exist_ok=True)
            draft = shutil.copyfile(path, own / path.parent.name / f"draft-{os.getpid()}")
            draft.replace(draft.with_name(path.name))


def _sealed(folder: Path) -> Iterator[Path]:
    if (listed := folder / _SEAL).exists() and _is_safe(folder) and _is_safe(listed):
        lines = listed.read_text(errors="replace").splitlines()
        for path in folder.glob("*/*.nb[ic]"):
            if _is_safe(path.parent) and _is_safe(path) and _line(path) in lines:
                yield path


def _line(path: Path) -> str:
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.parent.name}/{path.name}"


def _is_safe(path: Path) -> bool:
    found = path.lstat()
    return found.st_uid in _OWNERS and not found.st_mode & 0o022
