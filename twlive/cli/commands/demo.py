import logging
from typing import Annotated

from typer import Option

from twlive.cli.options import Frames, Port, Publish
from twlive.support.signals import stop_on_signals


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
    from twlive.cli.demo_screen import DemoScreen
    from twlive.config.settings import Config
    from twlive.service.daemon import run_daemon
    from twlive.viewer.listener import listen

    # The picture shows the state, and a log line would tear it.
    logging.getLogger("twlive.service.health").setLevel(logging.WARNING)
    config = Config(name="demo", source="sim", endpoint=endpoint)
    config = config.model_copy(update={"state_dir": config.state_dir / "demo"})
    with listen(port) as listener, DemoScreen(listener, stop, terminal) as screen:
        run_daemon(config, stop, frames, on_start=screen.show)
