"""Reels that other processes draw while the networks learn."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from twlive.training.people.examples import Reel, reel
from twlive.training.progress import on_all_cores

Order = tuple[tuple[int, ...], bool, int]
"""The arguments of `reel`."""


def drawn(orders: Sequence[Order]) -> Iterator[tuple[Reel, list[Reel]]]:
    """In the order given. Reels come through files, which is many times quicker than a pipe."""
    with (
        TemporaryDirectory() as folder,
        closing(on_all_cores(partial(_draw, folder), orders, "Simulating")) as paths,
    ):
        for path in paths:
            with path.open("rb") as file:
                path.unlink()
                yield pickle.load(file)


def _draw(folder: str, order: Order) -> Path:
    with (path := Path(folder, str(order))).open("wb") as file:
        pickle.dump(reel(*order), file, pickle.HIGHEST_PROTOCOL)
    return path
