import logging
import os
import threading
import webbrowser
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from typing import Annotated

from typer import Option

from twlive.cli.options import Frames, Port, Publish
from twlive.support.signals import stop_on_signals

log = logging.getLogger(__name__)


def command(
    endpoint: Publish = None,
    frames: Frames = None,
    port: Port = 0,
    terminal: Annotated[
        bool, Option("--terminal", help="Draw in the terminal even if there is a browser.")
    ] = False,
) -> None:
    """Watch a simulated person behind a wall, live. It needs no sensor and reads no config."""
    stop = stop_on_signals()
    from twlive.config.settings import Config
    from twlive.service.daemon import run_daemon
    from twlive.viewer.listener import listen
    from twlive.viewer.live import LiveSensors
    from twlive.viewer.server import Page
    from twlive.viewer.terminal import watch_in_terminal

    # The picture shows the state, and a log line would tear it.
    logging.getLogger("twlive.service.health").setLevel(logging.WARNING)
    config = Config(name="demo", source="sim", endpoint=endpoint)
    config = config.model_copy(update={"state_dir": config.state_dir / "demo"})

    def show(stream: str) -> None:
        """The page and the terminal are both plain subscribers."""
        page = Page(viewers.enter_context(LiveSensors([stream], expected=True)), listener)
        log.info("showing a simulated person behind a wall, until Ctrl-C, at %s", page.address)
        viewers.enter_context(_in_background(lambda: page.serve(stop), stop))
        if terminal or not _has_browser():
            sensors = viewers.enter_context(LiveSensors([stream], expected=True))
            viewers.enter_context(_in_background(lambda: watch_in_terminal(sensors, stop), stop))
        else:
            page.open_in_browser()

    with listen(port) as listener, ExitStack() as viewers:
        run_daemon(config, stop, frames, on_start=show)


@contextmanager
def _in_background(viewer: Callable[[], None], stop: threading.Event) -> Iterator[None]:
    """Leaving the block sets `stop`. So does a viewer that ends first, say on a closed pipe."""
    with futures.ThreadPoolExecutor(1, "demo-viewer") as thread:
        running = thread.submit(viewer)
        running.add_done_callback(lambda _: stop.set())
        try:
            yield
        finally:
            stop.set()
        running.result()


def _has_browser() -> bool:
    # Without a display, Python would settle for a text browser, which cannot show the page.
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        return False
    try:
        webbrowser.get()
    except webbrowser.Error:
        return False
    return True
