"""Reels that other processes draw while the networks learn."""

import multiprocessing
import os
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from twlive.training.people.examples import Reel, reel

Order = tuple[tuple[int, ...], bool, int]
"""The arguments of `reel`."""
_AHEAD = 8
"""Reels in hand for each process."""


def drawn(orders: Iterable[Order]) -> Iterator[tuple[Reel, list[Reel]]]:
    """In the order given. Reels come through files, which is many times quicker than a pipe."""
    orders, cores = iter(orders), max(len(os.sched_getaffinity(0)) - 1, 1)
    pool = ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"))
    coming: deque[Future[Path]] = deque()
    with TemporaryDirectory() as folder:
        try:
            while True:
                for order in islice(orders, _AHEAD * cores - len(coming)):
                    coming.append(pool.submit(_draw, Path(folder), order))
                if not coming:
                    return
                with (path := coming.popleft().result()).open("rb") as file:
                    path.unlink()
                    yield pickle.load(file)
        finally:
            pool.shutdown(cancel_futures=True)


def _draw(folder: Path, order: Order) -> Path:
    with threadpool_limits(1), (path := folder / str(order)).open("wb") as file:
        pickle.dump(reel(*order), file, pickle.HIGHEST_PROTOCOL)
    return path
