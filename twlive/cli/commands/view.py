import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twlive.cli.options import (
    Background,
    CalibrationFile,
    Endpoints,
    Key,
    ModelName,
    Port,
    ReplayConfig,
    ServerKey,
    connections,
)
from twlive.errors import UserError
from twlive.support.signals import stop_on_signals


def command(
    file: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="A take, or its parts. With none, it shows a stream."),
    ] = None,
    endpoints: Endpoints = None,
    port: Port = 8556,
    url: Annotated[
        str | None,
        Option(
            metavar="U",
            help="The page's address behind your reverse proxy, as in https://pi/radar/.",
        ),
    ] = None,
    socket: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Serve the proxy at this Unix socket and on no port. The address then lasts.",
        ),
    ] = None,
    lasting_token: Annotated[
        bool,
        Option(
            "--lasting-token",
            help="Keep the address after a restart. Only if you trust this machine's users.",
        ),
    ] = False,
    frame_in: Annotated[
        list[str] | None,
        Option(metavar="U", help="A site that may frame the page, such as Home Assistant."),
    ] = None,
    open_page: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    terminal: Annotated[
        bool, Option("--terminal", help="Draw in this terminal, and serve no page.")
    ] = False,
    key: Key = None,
    server_key: ServerKey = None,
    model: ModelName = None,
    calibration: CalibrationFile = None,
    background: Background = None,
    config: ReplayConfig = None,
) -> None:
    """Watch a stream, or review a take, on a web page that only you can open."""
    if file and (endpoints or key or server_key):
        raise UserError("give either a FILE or a stream's --endpoint and keys, not both.")
    if file and terminal:
        raise UserError(
            "a take's timeline needs the page. Leave out --terminal, or play the take with "
            "`twlive-replay FILE` and watch it with `twlive view --terminal`."
        )
    if not file and (model or calibration or background or config):
        raise UserError(
            "--model, --calibration, --background and --config are for a FILE. "
            "A stream is shown as its daemon made it."
        )
    if url and (terminal or open_page):
        # A proxy's connections are all its own, so a ticket could not be kept to one user.
        raise UserError("--url goes with neither --terminal nor --open. Open the printed address.")
    if socket and not url:
        raise UserError("only a reverse proxy can use --socket. Give its address with --url.")

    stop = stop_on_signals()
    endpoints, keys = connections(endpoints, key, server_key)
    from twlive.viewer.live import LiveSensors

    if terminal:
        from twlive.viewer.terminal import watch_in_terminal

        with LiveSensors(endpoints, keys) as sensors:
            watch_in_terminal(sensors, stop)
        return

    from twlive.viewer.listener import Proxy, listen, listen_at
    from twlive.viewer.server import Page
    from twlive.viewer.snapshot import Subject

    proxy = Proxy.at(url) if url else None
    framers = [Proxy.at(site, "--frame-in") for site in frame_in or ()]
    with ExitStack() as parts:
        listener = parts.enter_context(listen_at(socket) if socket else listen(port))
        subject: Subject
        if file:
            from twlive.sources.file import FileSource, replay_config
            from twlive.viewer.review.take import Review, processed

            source = FileSource(file, replay_config(config, model), calibration, background)
            subject = parts.enter_context(Review(source.take, processed(source)))
        else:
            subject = parts.enter_context(LiveSensors(endpoints, keys))
        page = Page(subject, listener, proxy, framers, lasting_token, sys.stdout.isatty())
        print(page.address, flush=True)
        if open_page:
            page.open_in_browser()
        page.serve(stop)
