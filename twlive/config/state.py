"""Which folder of `state_dir` holds a sensor's calibration, model, drawn room and history.

The first sensor has `state_dir` itself, so the files of earlier releases stay where they are. Each
later one has a folder under `sensors/`. A note in the folder names its owner, for each kind of
source. A sensor is recognised by its name or by its config file, so either one can change.
"""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple, Self

from twlive.config.settings import Config
from twlive.errors import trying_to
from twlive.support.atomic import replacing
from twlive.support.kinds import OWN


class Owner(NamedTuple):
    """None stands for what the user has not set."""

    name: str | None = None
    config_file: str | None = None
    endpoint: str | None = None

    @classmethod
    def of(cls, config: Config) -> Self:
        name = config.name if "name" in config.model_fields_set else None
        return cls(name, str(config.file) if config.file else None, config.endpoint)

    def likeness(self, other: Self) -> tuple[bool, ...]:
        return tuple(ours == theirs is not None for ours, theirs in zip(self, other, strict=True))

    def may_be(self, other: Self) -> bool:
        """One with no name and no config file, or none that still exists, may be any sensor."""
        is_anonymous = not (
            self.name or (self.config_file and os.access(self.config_file, os.F_OK))
        )
        has_name, has_file, _ = self.likeness(other)
        return has_name or has_file or is_anonymous


def owners(state_dir: Path, kind: str) -> dict[Path, Owner]:
    """Each sensor's folder, with `state_dir` first."""
    others = sorted(note.parent for note in state_dir.glob(f"sensors/*/{_note_name(kind)}"))
    found = dict.fromkeys((state_dir, *others), Owner())
    for folder in found:
        with suppress(OSError, ValueError, TypeError):  # with no note, it is anonymous
            names = json.loads((folder / _note_name(kind)).read_bytes())
            found[folder] = Owner(*(name and str(name) for name in Owner(**names)))
    return found


def sensor_folders(config: Config) -> list[Path]:
    """Those that may be this sensor's, the likeliest first."""
    sensor, found = Owner.of(config), owners(config.state_dir, config.kind)
    folders = (folder for folder, owner in found.items() if owner.may_be(sensor))
    return sorted(folders, key=lambda folder: found[folder].likeness(sensor), reverse=True)


@contextmanager
def claimed_folder(config: Config) -> Iterator[Path]:
    """The sensor's folder, which no other daemon gets while the block lasts."""
    stem = re.sub(r"[^\w-]", "_", config.name)[:40]
    numbered = (config.state_dir / "sensors" / f"{stem}-{number}" for number in count(1))
    taken = owners(config.state_dir, config.kind)
    with ExitStack() as lock:
        for folder in chain(sensor_folders(config), (new for new in numbered if new not in taken)):
            try:
                _claim(folder, config, lock)
            except BlockingIOError:  # a running daemon has it
                continue
            except OSError:  # it is reported once something has to be written there
                pass
            yield folder
            return


def store(path: Path, content: bytes, aside: Path | None = None) -> None:
    """Write a file of a sensor's folder. With `aside`, the old one is kept under that name."""
    fix = "Set state_dir to a folder that the daemon can write to, on a disk with free space."
    with trying_to(f"write {path}", fix):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path, OWN) as draft:
            draft.write(content)
            if aside:
                path.rename(aside)


def _claim(folder: Path, config: Config, lock: ExitStack) -> None:
    for each in (config.state_dir, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    note = lock.enter_context((folder / _note_name(config.kind)).open("a+b", buffering=0))
    fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
    content = json.dumps(Owner.of(config)._asdict()).encode()
    note.seek(0)
    if note.read() != content:
        note.truncate(0)
        note.write(content)
        os.fsync(note.fileno())


def _note_name(kind: str) -> str:
    return f"owner-{kind}.json"
