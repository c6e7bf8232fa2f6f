"""A folder with one file for each antenna pair, each of which holds every trigger."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from twlive.errors import BadFrameError, UserError, about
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
    named = named_pairs(files)
    supplied = [replace(given, pairs=(pair,)) for pair in named] or [given] * len(files)
    try:
        first, second = (each.read(0).pairs for each in map(read, files[:2], supplied))
    except UserError:
        if not named:
            return None  # a bad trigger costs only itself
    else:
        if first == second or len(first + second) > 2:
            return None
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise UserError(f"{files[0].parent} is past {MAX_BYTES >> 30} GiB. Split it up.")
    by_file = dict(zip(files, map(read, files, supplied), strict=True))
    return Triggers(max(each.frames for each in by_file.values()), partial(_joined, by_file))


def _joined(by_file: dict[Path, Triggers], index: int) -> Trigger:
    parts: list[Trigger] = []
    for file, triggers in by_file.items():
        with about(repr(file.name), BadFrameError):
            if index >= triggers.frames:
                raise BadFrameError("it ends early.")
            parts.append(triggers.read(index))
            if not np.array_equal(parts[-1].time_s, parts[0].time_s):
                raise BadFrameError("it has other samples than the first file.")
    pairs = tuple(pair for part in parts for pair in part.pairs)
    return Trigger(pairs, parts[0].time_s, np.concatenate([part.signals for part in parts]))


def are_swapped(triggers: Triggers) -> bool:
    """With as many triggers as pairs, only the signals tell which is which.

    The antennas' coupling makes a pair look much the same at every trigger, and unlike any other.
    """
    with suppress(BadFrameError):
        if len(first := triggers.read(0).signals.astype(float)) == triggers.frames > 1:
            second = triggers.read(1).signals
            if second.shape == first.shape:
                across = np.linalg.norm(np.diff(first, axis=0), axis=1)
                onward = np.linalg.norm(second - first, axis=1)
                return bool(np.median(across) < _ALIKE * np.median(onward))
    return False
