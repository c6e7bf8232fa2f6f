"""A folder with one file for each antenna pair, each of which holds every trigger."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from twlive.errors import BadFrameError, UserError
from twlive.files.importers.layout import Supplied, Trigger, Triggers
from twlive.sensor.antennas import ANTENNA_M, Pair

ADVICE = "If each file holds one pair, name it after that pair, as in 4-2.csv."
MAX_BYTES = 2**30
"""Of all the files together, since tables are read whole."""

_NAMES = (r".*tx\D?(\d+)\D*rx\D?(\d+).*", r"(?!.*rx)\D*(\d+)\D+(\d+)\D*")
_ALIKE = 0.25
"""Two triggers of one pair differ by less than this share of what two pairs differ by."""


def named_pairs(files: Sequence[Path]) -> list[Pair]:
    """Each file's pair, if they are all named like `4-2` or `hall_tx4_rx2`, and no two alike."""
    pairs = []
    for file in files:
        names = (re.fullmatch(form, file.stem.lower()) for form in _NAMES)
        tx, rx = next((map(int, name.groups()) for name in names if name), (0, 0))
        if tx == rx or not {tx, rx} <= ANTENNA_M.keys() or (tx, rx) in pairs:
            return []
        pairs.append((tx, rx))
    return pairs


def read_pair_files(
    files: Sequence[Path], given: Supplied, read: Callable[[Path, Supplied], Triggers]
) -> Triggers | None:
    """None unless the files' names or headers show that each holds another pair."""
    supplied = [replace(given, pairs=(pair,)) for pair in named_pairs(files)]
    try:
        heads = [
            next(read(file, own).read(range(1)))
            for file, own in zip(files[:2], supplied or [given] * 2, strict=False)
        ]
    except UserError:
        if supplied:
            raise
        return None  # a bad trigger costs only itself
    match heads:
        case [Trigger(pairs=[first]), Trigger(pairs=[second])] if first != second:
            if sum(file.stat().st_size for file in files) > MAX_BYTES:
                raise UserError(f"{files[0].parent} is past {MAX_BYTES >> 30} GiB. Split it up.")
        case _:
            return None
    by_pair = list(map(read, files, supplied or [given] * len(files)))

    def read_together(indices: range) -> Iterator[Trigger | BadFrameError]:
        for index in indices:
            yield _joined(files, by_pair, index)

    return Triggers(max(each.frames for each in by_pair), read_together)


def _joined(files: Sequence[Path], by_pair: list[Triggers], index: int) -> Trigger | BadFrameError:
    parts: list[Trigger] = []
    for file, triggers in zip(files, by_pair, strict=True):
        part = next(triggers.read(range(triggers.frames)[index : index + 1]), "it ends early.")
        if not isinstance(part, Trigger):
            return BadFrameError(f"{file.name!r}: {part}")
        if parts and not np.array_equal(part.time_s, parts[0].time_s):
            return BadFrameError(f"{file.name!r} has other samples than {files[0].name!r}.")
        parts.append(part)
    pairs = tuple(pair for part in parts for pair in part.pairs)
    return Trigger(pairs, parts[0].time_s, np.concatenate([part.signals for part in parts]))


def are_swapped(triggers: Triggers) -> bool:
    """With as many triggers as pairs, only the signals tell which is which.

    The antennas' coupling makes a pair look much the same at every trigger, and unlike any other.
    """
    match list(triggers.read(range(min(triggers.frames, 2)))):
        case [Trigger(signals=first), Trigger(signals=second)] if first.shape == second.shape:
            across = np.linalg.norm(np.diff(first.astype(float), axis=0), axis=1)
            onward = np.linalg.norm(second.astype(float) - first, axis=1)
            return len(first) == triggers.frames and np.median(across) < _ALIKE * np.median(onward)
    return False
