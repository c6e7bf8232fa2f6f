"""`twlive run` and `twlive-replay`: the parts that a config asks for, put round the loop."""

import ctypes
import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from twlive.config.settings import HISTORY_FILES, Config
from twlive.config.state import claimed_folder
from twlive.denoise.store import load_model
from twlive.errors import UserError
from twlive.service.control import address
from twlive.service.control.requests import Requests
from twlive.service.control.server import ControlServer
from twlive.service.loop import Loop
from twlive.service.processor import Processor
from twlive.service.takes import open_tap
from twlive.sources.choice import open_source
from twlive.sources.site import Installation
from twlive.stream.keys import ServerKeys, load_server_keys
from twlive.stream.publisher import Publisher
from twlive.support.signals import unless_stopped

if TYPE_CHECKING:  # A real sensor's daemon does without the importers.
    from twlive.sources.file import FileSource

log = logging.getLogger(__name__)

_M_ARENA_MAX = -8


def run_daemon(
    config: Config,
    stop: threading.Event,
    frames: int | None = None,
    on_start: Callable[[str], None] = lambda endpoint: None,
) -> None:
    """`on_start` is called with the stream's endpoint, just before it begins."""
    _share_one_heap()
    kind = config.kind
    model = None if config.model is None else load_model(config.model)
    keys = _keys(config)
    control = address.own_socket(config.control, is_real=kind == "walabot")
    with ExitStack() as parts:
        publisher = parts.enter_context(
            Publisher(
                config.endpoint, sensor=config.name, source=kind, keys=keys, also_private=True
            )
        )
        server = parts.enter_context(ControlServer(control))
        folder = parts.enter_context(claimed_folder(config))
        site = Installation(config, folder)
        processor = Processor(model, site)
        if config.history.days:
            from twlive.room.history.keeper import Keeper  # SQLite takes over a megabyte.

            keeper = Keeper(folder / HISTORY_FILES[kind], config.history.days)
            processor.history = parts.enter_context(closing(keeper))
        if config.record:
            processor.recorder = parts.enter_context(open_tap(config.record, config))
            processor.attach(processor.recorder)
        source = unless_stopped(lambda: open_source(config), stop)
        if source is None:
            return
        parts.enter_context(closing(source))
        loop = Loop(source, publisher, processor, stop, f"ipc://{control.absolute()}")
        origin = publisher.origin.names()
        identity = {**origin, "endpoint": publisher.endpoint, "endpoints": publisher.endpoints}
        server.start(Requests(loop, site, identity, config.model).answer)
        endpoints = " and ".join(publisher.endpoints)
        log.info("publishing %s at %s; control at ipc://%s", kind, endpoints, control)
        on_start(publisher.endpoint)
        loop.run(frames)
    if (recorder := processor.recorder) and recorder.error and not stop.is_set():
        raise UserError(f"the recording is incomplete: {recorder.error}")


def run_replay(
    source: "FileSource",
    config: Config,
    endpoint: str | None,
    lossless: bool,
    stop: threading.Event,
    frames: int | None,
) -> None:
    """The same loop with no control socket and no state, under the name that the file has."""
    _share_one_heap()
    name = ("name" not in config.model_fields_set and source.take.sensor_name) or config.name
    publisher = Publisher(
        endpoint, sensor=name, source=source.kind, keys=_keys(config), lossless=lossless, stop=stop
    )
    with closing(source), publisher:
        waiting = ", once a subscriber comes" if lossless else ""
        log.info("replaying %s on %s%s", source.take.path, publisher.endpoint, waiting)
        count = Loop(source, publisher, Processor(source.model), stop).run(frames)
    log.info("frames published: %d", count)


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, which would cost 3 MB."""
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _keys(config: Config) -> ServerKeys | None:
    return load_server_keys(config.curve.secret_key, config.curve.clients) if config.curve else None
