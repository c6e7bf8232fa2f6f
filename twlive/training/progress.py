"""Showing progress on stderr, and spreading work over the cores."""

import logging
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

from twlive.support.progress import with_progress
from twlive.training.admm import Iteration

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 8
"""The most results that each process makes before they are wanted."""


def solver_log(label: str) -> Callable[[Iteration], None]:
    def show(step: Iteration) -> None:
        if step.number % 10 == 0:
            held_out = f", held out {step.held_out:.4f}" if step.held_out else ""
            text = "%s: iteration %d, objective %.4f, residuals %.1e primal and %.1e dual%s"
            log.info(text, label, *step[:4], held_out)

    return show


def on_all_cores(work: Callable[[T], R], jobs: Sequence[T], label: str) -> Generator[R]:
    """`work` of each job, in order, from one process per core."""
    workers = min(len(os.sched_getaffinity(0)), len(jobs))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    later = (pool.submit(work, job) for job in jobs)
    try:
        begun = deque(islice(later, _AHEAD * workers))
        for _ in with_progress(jobs, label, len(jobs)):
            begun += islice(later, 1)
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threadpool_limits(1)
