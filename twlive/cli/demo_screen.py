"""Showing the demo: on the page where there is a browser, and otherwise in the terminal."""

import logging
import os
import socket
import threading
import time
import webbrowser
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from twlive.support.closing import Closing
from twlive.support.signals import PATIENCE_S
from twlive.viewer.live import LiveSensors
from twlive.viewer.server import Address, serve_page
from twlive.viewer.terminal import LOG_REFRESH_S, watch_in_terminal

log = logging.getLogger(__name__)


class DemoScreen(Closing):
    """Both viewers are plain subscribers. One that ends, say on a closed pipe, sets `stop`."""

    def __init__(self, listener: socket.socket, stop: threading.Event, terminal: bool) -> None:
        self._listener = listener
        self._stop = stop
        self._in_browser = not terminal and _has_browser()
        self._threads = ThreadPoolExecutor(2, "demo-viewer")
        self._viewers: list[Future[None]] = []
        self._announced = threading.Event()
        self._drawn_s = 0.0

    def close(self) -> None:
        # However few the frames, stay until the terminal has drawn one.
        self._stop.wait(self._drawn_s - time.monotonic())
        self._stop.set()
        self._threads.shutdown()
        for viewer in self._viewers:
            viewer.result()

    def show(self, endpoint: str) -> None:
        self._start(partial(self._serve, endpoint))
        while not (self._announced.wait(PATIENCE_S) or self._stop.is_set()):
            pass
        if not self._in_browser:
            self._start(partial(watch_in_terminal, [endpoint], stop=self._stop, expected=True))
            self._drawn_s = time.monotonic() + LOG_REFRESH_S

    def _start(self, viewer: Callable[[], None]) -> None:
        self._viewers.append(self._threads.submit(viewer))
        self._viewers[-1].add_done_callback(lambda _: self._stop.set())

    def _serve(self, endpoint: str) -> None:
        with LiveSensors([endpoint], expected=True) as sensors:
            serve_page(sensors, self._listener, self._stop, self._announce)

    def _announce(self, address: Address) -> None:
        log.info("showing a simulated person behind a wall, until Ctrl-C, at %s", address.printed)
        self._announced.set()
        if self._in_browser and not webbrowser.open(address.once):
            log.warning("no browser would open the page; try `twlive demo --terminal`")


def _has_browser() -> bool:
    # Without a display, Python would settle for a text browser, which cannot show the page.
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        return False
    try:
        webbrowser.get()
    except webbrowser.Error:
        return False
    return True
