"""A folder as a take: a recording's rotated parts, or a file for each trigger or each pair."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from twlive.errors import UserError
from twlive.files.export import kinds
from twlive.files.importers.pair_files import named_pairs

_SUFFIXES = ((".csv", ".tsv"), (".npy",), (".json",), (".txt", ".dat"))
"""Only the first of these that a folder has counts, so that its notes are no triggers."""
# Walabot-Data-Saver writes the SDK's own images beside the signals.
_SAVER_IMAGES = ("_im_2d", "_im_3d", "_im_2d_axes", "_im_3d_axes")
_SAVER_NAME = re.compile(r"(.*)_\d+_signals")
_NUMBERED_NAME = re.compile(r"(.*?)[\W_]*(\d{4}[\d\W_T]*|\d+)\D*")
"""A prefix, then a counter or a date and time."""
_PART_NUMBER = re.compile(r"-\d{4,5}$")
"""Six digits are the time of day, in the name of a take."""


def files_of(path: Path, but: Sequence[Path] = ()) -> list[Path]:
    """The files of a folder, or of FOLDER/PREFIX where the folder holds several takes."""
    if not path.exists():
        if path.parent.is_dir():
            takes = _recordings(path.parent) | _grouped(_listed(path.parent), _prefix)
            if path.name in takes:
                return takes[path.name]
        raise UserError(
            f"{path} does not exist. Name a recording, a capture file, a table or a folder of them."
        )
    if not path.is_dir():
        return [path]
    taken = {file.resolve() for file in but}
    listed = [file for file in _listed(path) if file.resolve() not in taken]
    triggers = {"": listed} if named_pairs(listed) else _grouped(listed, _prefix)
    # Triggers may have their import beside them, and a recording its notes.
    takes = max(_recordings(path), triggers, key=lambda found: sum(map(len, found.values())))
    if not takes:
        raise UserError(f"{path} holds no take. Name a file, or a folder of .mcap or .csv files.")
    if len(prefixes := sorted(takes)) > 1:
        raise UserError(
            f"{path} holds {len(prefixes)} takes, with the prefixes "
            f"{', '.join(map(repr, prefixes[-20:]))}. "
            f"Pick one by putting its prefix after the folder: {str(path / prefixes[-1])!r}."
        )
    return takes[prefixes[0]]


def background_in(folder: Path) -> Path | None:
    found = (path for path in sorted(folder.iterdir()) if path.stem.lower() == "background")
    return next((path for path in found if path.is_dir() or path in _listed(folder)), None)


def _listed(folder: Path) -> list[Path]:
    return next(filter(None, (_with_suffix(folder, suffixes) for suffixes in _SUFFIXES)), [])


def _with_suffix(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix.lower() in suffixes)
    # macOS and office programs leave hidden files and locks beside the real ones.
    shown = (path for path in files if path.is_file() and not path.name.startswith((".", "~$")))
    return sorted(
        (path for path in shown if not path.stem.endswith(_SAVER_IMAGES)), key=natural_order
    )


def _recordings(folder: Path) -> dict[str, list[Path]]:
    files = [path for path in _with_suffix(folder, (".mcap",)) if not kinds.SCENE.describes(path)]
    takes = {path.stem: _PART_NUMBER.sub("", path.stem) for path in files}
    firsts = set(takes.values())  # whose own names may end in a number
    return _grouped(files, lambda path: path.stem if path.stem in firsts else takes[path.stem])


def _grouped(files: list[Path], prefix: Callable[[Path], str]) -> dict[str, list[Path]]:
    takes: dict[str, list[Path]] = {}
    for file in files:
        takes.setdefault(prefix(file), []).append(file)
    return takes


def _prefix(path: Path) -> str:
    name = _SAVER_NAME.fullmatch(path.stem) or _NUMBERED_NAME.fullmatch(path.stem)
    return name[1] if name else ""


def natural_order(path: Path) -> tuple[list[int | str], str]:
    """Sorts `take_2` before `take_10`."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
