"""`twlive.process`: every frame of a file, a simulation or the sensor, as results."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from twlive.api.runner import FileName, Runner
from twlive.config.file import load_config
from twlive.config.settings import SOURCES, Config
from twlive.errors import UserError
from twlive.pipeline import Setup, follow
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.setup import Events
from twlive.simulation import Take
from twlive.sources.choice import open_source
from twlive.sources.file import FileSource, replay_config
from twlive.sources.overrides import overridden
from twlive.sources.protocol import End, Outage
from twlive.sources.site import Installation
from twlive.support.closing import Closing

log = logging.getLogger(__name__)


class Run(Runner, Closing, Iterator[Result]):
    """The results for a file or its parts, "sim", "walabot" or a take from the simulator.

    `model`, `calibration` and `config` name files, as `twlive-replay`'s options do. A file's
    results are those of its export. `with`, or `close`, lets go of the sensor or the file at once.
    """

    def __init__(
        self,
        source: FileName | Sequence[FileName] | Take,
        *,
        model: FileName | None = None,
        calibration: FileName | None = None,
        config: FileName | None = None,
    ) -> None:
        name = source if isinstance(source, str) and source in SOURCES else None
        path = Path(config) if config else None
        settings = load_config(path, source=name) if name else replay_config(path)
        super().__init__(model or (settings.model if config else None), calibration)
        if name:
            events = _live(settings, Installation(settings))
        elif isinstance(source, Take):
            events = _simulated(source)
        else:
            names = [source] if isinstance(source, str | os.PathLike) else source
            events = FileSource([*map(Path, names)]).events
        self._events = overridden(events, settings, self._saved)

    def __next__(self) -> Result:
        _, record = next(follow(self._events, self._start, self._chain))
        return self._deliver(record.result)

    def close(self) -> None:
        self._events.close()


process = Run


def _simulated(take: Take) -> Events:
    yield take.setup()
    yield from take.frames()


def _live(config: Config, site: Installation) -> Events:
    """With the daemon's own config and calibration. A sensor that has once worked is waited for."""
    has_worked, waiting_for = False, None
    with closing(open_source(config)) as source:
        while not isinstance(event := source.read(timeout_s=1.0), End):
            if isinstance(event, Setup):
                yield site.complete(event, log.warning)
            elif isinstance(event, Frame):
                has_worked, waiting_for = True, None
                yield event
            elif isinstance(event, Outage) and event != waiting_for:
                if not has_worked:
                    raise UserError(event.cause)
                waiting_for = event
                log.warning("waiting for the sensor: %s", event.cause)
