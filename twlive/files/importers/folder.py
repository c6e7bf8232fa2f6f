"""A folder as a take: one trigger a file, in the natural order of their names."""

import re
from collections.abc import Iterator
from pathlib import Path

from twlive.errors import UserError

_SUFFIXES = ((".csv", ".tsv"), (".npy",), (".json",), (".txt", ".dat"))
"""Only the first of these that a folder has counts, so that its notes are no triggers."""
# Walabot-Data-Saver writes the SDK's own images beside the signals.
_SAVER_IMAGES = ("_im_2d", "_im_3d", "_im_2d_axes", "_im_3d_axes")
_SAVER_NAME = re.compile(r"(.*)_\d+_signals")
_NUMBERED_NAME = re.compile(r"(.*?)[\W_]*(\d{4}[\d\W_T]*|\d+)\D*")
"""A prefix, then a counter or a date and time."""


def files_of(path: Path, but: list[Path] | None = None) -> list[Path]:
    """The triggers of a folder, or of FOLDER/PREFIX where the folder holds several captures."""
    if not path.exists():
        listed = _listed(path.parent) if path.parent.is_dir() else []
        if files := [file for file in listed if _prefix(file) == path.name]:
            return files
        raise UserError(
            f"{path} does not exist. Name a recording, a capture file, a table or a folder of them."
        )
    if not path.is_dir():
        return [path]
    taken = {file.resolve() for file in but or []}
    files = [file for file in _listed(path) if file.resolve() not in taken]
    if not files:
        raise UserError(f"{path} holds no trigger. Name a file, or a folder with a .csv for each.")
    if len(prefixes := sorted(set(map(_prefix, files)))) > 1:
        raise UserError(
            f"{path} holds {len(prefixes)} captures, with the prefixes "
            f"{', '.join(map(repr, prefixes[:20]))}. "
            f"Pick one by putting its prefix after the folder: {str(path / prefixes[-1])!r}."
        )
    return files


def background_in(folder: Path) -> Path | None:
    found = (path for path in sorted(folder.iterdir()) if path.stem.lower() == "background")
    return next((path for path in found if path.is_dir() or path in _listed(folder)), None)


def _listed(folder: Path) -> list[Path]:
    def with_suffix(suffixes: tuple[str, ...]) -> Iterator[Path]:
        for path in folder.iterdir():
            # macOS and office programs leave hidden files and locks beside the real ones.
            other = path.name.startswith((".", "~$")) or path.stem.endswith(_SAVER_IMAGES)
            if not other and path.suffix.lower() in suffixes and path.is_file():
                yield path

    groups = (sorted(with_suffix(suffixes), key=_natural_order) for suffixes in _SUFFIXES)
    return next(filter(None, groups), [])


def _prefix(path: Path) -> str:
    name = _SAVER_NAME.fullmatch(path.stem) or _NUMBERED_NAME.fullmatch(path.stem)
    return name[1] if name else ""


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    """Sorts `take_2` before `take_10`."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
