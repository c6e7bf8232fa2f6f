"""`twlive.process`: every frame of a file, a simulation or the sensor, as results."""

import logging
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from twlive.api.runner import FileName, Runner
from twlive.config.file import load_config
from twlive.config.settings import SOURCES, Config
from twlive.errors import UserError
from twlive.pipeline import Setup, follow
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.simulation import Take
from twlive.sources.choice import open_source
from twlive.sources.file import FileSource, replay_config
from twlive.sources.protocol import End, Outage
from twlive.sources.site import Installation, config_overrides
from twlive.support.closing import Closing

log = logging.getLogger(__name__)

_Events = Generator[Setup | Frame, None, None]
Origin = FileName | Sequence[FileName] | Take


def process(
    source: Origin,
    *,
    model: FileName | None = None,
    calibration: FileName | None = None,
    config: FileName | None = None,
) -> "Results":
    """The results for a file or its parts, "sim", "walabot" or a take from the simulator.

    `model`, `calibration` and `config` name files, as `twlive-replay`'s options do. A file's
    results are those of its export.
    """
    return Results(source, model, calibration, config)


class Results(Runner, Closing, Iterator[Result]):
    """An iterator of results. `with`, or `close`, lets go of the sensor or the file at once."""

    def __init__(
        self,
        source: Origin,
        model: FileName | None,
        calibration: FileName | None,
        config: FileName | None,
    ) -> None:
        name = source if isinstance(source, str) and source in SOURCES else None
        path = Path(config) if config else None
        settings = load_config(path, source=name) if name else replay_config(path)
        super().__init__(model or (settings.model if config else None), calibration)
        overrides = config_overrides(settings)
        if name:
            self._events = _live(settings)
        elif isinstance(source, Take):
            self._events = _simulated(overrides.settle(source.setup()), source)
        else:
            names = [source] if isinstance(source, str | os.PathLike) else source
            paths = [Path(each) for each in names]
            file = FileSource(paths, speed=None, overrides=overrides, model=self._model)
            self._events = _recorded(file)

    def __next__(self) -> Result:
        _, record = next(follow(self._events, self._start, self._chain))
        return self._deliver(record.result)

    def close(self) -> None:
        self._events.close()


def _simulated(setup: Setup, take: Take) -> _Events:
    yield setup
    yield from take.frames()


def _recorded(source: FileSource) -> _Events:
    with closing(source):
        yield from source.events


def _live(config: Config) -> _Events:
    """With the daemon's own config and calibration. A sensor that has once worked is waited for."""
    site, has_worked, waiting_for = Installation(config), False, None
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
