"""`twlive run`: the parts that a config asks for, put together round the loop."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing

from twlive.config.settings import HISTORY_FILES, Config
from twlive.config.state import claimed_folder
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.room.history.keeper import Keeper
from twlive.service.control import address
from twlive.service.control.requests import Requests
from twlive.service.control.server import ControlServer
from twlive.service.loop import Loop
from twlive.service.processor import Processor
from twlive.service.takes import open_tap
from twlive.sources.choice import open_source
from twlive.sources.site import Site
from twlive.stream.keys import load_server_keys
from twlive.stream.publisher import Publisher
from twlive.support.signals import unless_stopped

log = logging.getLogger(__name__)


def run_daemon(
    config: Config,
    stop: threading.Event,
    frames: int | None = None,
    on_start: Callable[[str], None] = lambda endpoint: None,
) -> None:
    """`on_start` is told where the stream will be, just before it begins."""
    kind = config.kind
    model = None if config.model is None else load_model(config.model)
    curve = config.curve
    keys = load_server_keys(curve.secret_key, curve.clients) if curve else None
    control = address.own_socket(config.control, is_real=kind == "walabot")
    recorder = None
    with ExitStack() as parts:
        publisher = parts.enter_context(
            Publisher(
                config.endpoint, sensor=config.name, source=kind, keys=keys, also_private=True
            )
        )
        server = parts.enter_context(ControlServer(control))
        folder = parts.enter_context(claimed_folder(config))
        site = Site(config, folder)
        processor = Processor(model, site)
        if config.history.days:
            keeper = Keeper(folder / HISTORY_FILES[kind], config.history.days)
            processor.history = parts.enter_context(closing(keeper))
        if config.record:
            recorder = parts.enter_context(closing(open_tap(config.record, config)))
            processor.recorder = recorder
            processor.attach(recorder)
        source = unless_stopped(lambda: open_source(config, model), stop)
        if source is None:
            return
        parts.enter_context(closing(source))
        loop = Loop(source, publisher, processor, stop, f"ipc://{control.absolute()}")
        places = {"endpoint": publisher.endpoint, "endpoints": publisher.endpoints}
        identity = {
            "sensor": config.name,
            "source": kind,
            "stream": publisher.origin.stream,
            **places,
        }
        requests = Requests(loop, site, identity, config.model)
        server.start(requests.answer)
        endpoints = " and ".join(publisher.endpoints)
        log.info("publishing %s at %s; control at ipc://%s", kind, endpoints, control)
        on_start(publisher.endpoint)
        loop.run(frames, on_end=requests.abandon_feeds)
    if recorder and recorder.error and not stop.is_set():
        raise UserError(f"the recording is incomplete: {recorder.error}")
