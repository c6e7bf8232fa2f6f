"""Ending promptly, with status 0, on SIGTERM, Ctrl-C and a closed terminal."""

import _thread
import atexit
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

PATIENCE_S = 0.05
"""The longest that any wait goes without a look at the stop event."""

_ABANDONABLE = "twlive-abandonable"


def ending_signals() -> list[signal.Signals]:
    """SIGHUP is among them unless it is ignored, as under `nohup`."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGTERM, signal.SIGINT, *hang_up]


def stop_on_signals() -> threading.Event:
    """An event that the ending signals set. Call it first, from the main thread."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        # The interrupted code may hold the event's lock, so another thread has to set it.
        _thread.start_new_thread(stop.set, ())

    def leave() -> None:
        # Tearing the interpreter down under a thread that is inside LLVM can crash.
        if stop.is_set() and any(thread.name == _ABANDONABLE for thread in threading.enumerate()):
            os._exit(0)
        # Python restores the default handlers as it ends, and a second signal would then kill it.
        for number in ending_signals():
            signal.signal(number, signal.SIG_IGN)

    for number in ending_signals():
        signal.signal(number, handle)
    atexit.register(leave)
    return stop


def settle(outcome: Future[T], work: Callable[[], T]) -> None:
    """Do `work` for another thread, which gets its result or its error."""
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)


def abandonable(work: Callable[[], T]) -> Future[T]:
    """Start `work` in a thread that does not keep a stopped process from ending."""
    outcome: Future[T] = Future()
    threading.Thread(target=settle, args=(outcome, work), name=_ABANDONABLE, daemon=True).start()
    return outcome


def unless_stopped(
    work: Callable[[], T], stop: threading.Event, meanwhile: Callable[[], None] = lambda: None
) -> T | None:
    """Do what cannot be interrupted, such as compiling, in a thread that `stop` abandons."""
    outcome = abandonable(work)
    while wait([outcome], PATIENCE_S).not_done:
        if stop.is_set():
            return None
        meanwhile()
    return outcome.result()
