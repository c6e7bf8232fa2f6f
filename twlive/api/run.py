"""`twlive.process`: every frame of a file, a simulation or the sensor, as results."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Self

from twlive.api.chain import Chain, FileName
from twlive.config.file import load_config
from twlive.config.settings import SOURCES
from twlive.errors import BadFrameError, UserError
from twlive.pipeline import Setup
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.simulation import Take
from twlive.sources.choice import open_source
from twlive.sources.file import FileSource
from twlive.sources.protocol import End, Outage
from twlive.sources.site import Site

log = logging.getLogger(__name__)

_Events = Generator[Setup | Frame, None, None]


def process(
    source: FileName | Take, *, model: FileName | None = None, calibration: FileName | None = None
) -> "Run":
    """The results for a file, "sim", "walabot" or a take from `twlive.simulation.simulate`.

    `model` and `calibration` name files, as `twlive-replay`'s options do. A file's results are
    those of its export.
    """
    return Run(source, model, calibration)


class Run(Chain, Iterator[Result]):
    """An iterator of results. `with`, or `close`, lets go of the sensor or the file at once."""

    def __init__(
        self, source: FileName | Take, model: FileName | None, calibration: FileName | None
    ) -> None:
        super().__init__(model, calibration)
        if isinstance(source, Take):
            self._events = _simulated(source)
        elif isinstance(source, str) and source in SOURCES:
            self._events = _live(source)
        else:
            self._events = _recorded(FileSource(Path(source), speed=None, model=self._model))

    def __next__(self) -> Result:
        for event in self._events:
            if isinstance(event, Setup):
                self._start(event)
                continue
            try:
                return self._process(event)
            except BadFrameError as error:
                log.warning("frame %d is dropped: %s", event.seq, error)
        raise StopIteration

    def close(self) -> None:
        self._events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _simulated(take: Take) -> _Events:
    yield take.setup()
    yield from take.frames()


def _recorded(source: FileSource) -> _Events:
    with closing(source):
        yield from source.events


def _live(name: str) -> _Events:
    """With the daemon's own config and calibration. A sensor that has once worked is waited for."""
    config = load_config(None, source=name)
    site, has_worked, waiting_for = Site(config), False, None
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
