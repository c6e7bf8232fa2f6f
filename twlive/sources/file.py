"""A file as a source: at its recorded pace or any other, whole or in part, once or looped."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, cycle, islice
from pathlib import Path

from threadpoolctl import threadpool_limits

from twlive.calibration.file import read_calibration
from twlive.config.file import load_config
from twlive.config.settings import Config
from twlive.denoise.store import load_model
from twlive.files.base import WHOLE, Files, Stretch, TakeFile
from twlive.files.retime import noting_no_time
from twlive.files.take import open_take
from twlive.files.timeline import ASSUMED_PERIOD_NS
from twlive.pipeline import Setup, process_all
from twlive.result import Result
from twlive.sensor.frame import Frame
from twlive.setup import Events
from twlive.sources.overrides import check_stages, overridden
from twlive.sources.protocol import Readings, Source
from twlive.support.progress import with_progress

log = logging.getLogger(__name__)

MAX_PAUSE_S = 5.0
"""A longer gap in the file is waited for only this long. It keeps its length in `mono_ns`."""

CACHE_BYTES = 2**25
"""A looped file whose tones fit in this is read once: about 750 frames of PROF_SENSOR."""

_FRAME_OVERHEAD_BYTES = 500
_MAX_CATCH_UP_S = 0.1


class FileSource(Source):
    """`speed` multiplies the recorded pace, and None is as fast as frames are read.

    Each round of a loop repeats the recorded `seq` and `time_ns`, while `mono_ns` runs on.
    """

    kind = "replay"

    def __init__(
        self,
        path: Files,
        config: Config | None = None,
        calibration: Path | None = None,
        background: Path | None = None,
        *,
        speed: float | None = 1.0,
        loop: bool = False,
        stretch: Stretch = WHOLE,
    ) -> None:
        config, saved = config or Config(), read_calibration(calibration) if calibration else None
        self.model = load_model(config.model) if config.model else None
        self.take, self._stretch = open_take(path, background), stretch
        events = _rounds(self.take, stretch) if loop else self.take.events(stretch)
        events = overridden(noting_no_time(_monotonic(events), self.take.path), config, saved)
        # Reaching the first frame is the slow step and the one that may fail, so it is done here.
        self.events = (event for event in chain([next(events), next(events)], events))
        """What `read` gives, for a caller that wants it unpaced."""
        self._readings = self.events if speed is None else self._paced(speed)

    def results(self, label: str, frames: int | None = None) -> Iterator[Result]:
        """Those of the first `frames`, unpaced, with their progress shown under `label`."""
        total = frames or (self.take.frames if self._stretch == WHOLE else None)
        # As in the daemon: a frame's matrices are too small to gain from a second core.
        with closing(self), threadpool_limits(1):
            results = islice(process_all(self.events, self.model), frames)
            yield from with_progress(results, label, total)

    def close(self) -> None:
        self.events.close()

    def _paced(self, speed: float) -> Readings:
        due_s, last_ns = -math.inf, None
        for event in self.events:
            if isinstance(event, Frame):
                gap_s = 0 if last_ns is None else (event.mono_ns - last_ns) / 1e9
                if gap_s > MAX_PAUSE_S:
                    log.info("shortening a gap of %.1f s before frame %d", gap_s, event.seq)
                due_s, last_ns = due_s + min(gap_s, MAX_PAUSE_S) / speed, event.mono_ns
                # After a stall, such as the wait for a subscriber, carry on rather than race.
                if time.monotonic() - due_s > _MAX_CATCH_UP_S:
                    due_s = time.monotonic()
                yield from self._wait_until(due_s)
            yield event


def replay_config(path: Path | None, model: str | None = None) -> Config:
    """The daemon's config file is not read unasked: its endpoint and keys are the daemon's."""
    model = model or None
    config = load_config(path, source="replay", model=model) if path else Config(model=model)
    check_stages(config)
    return config


def _rounds(take: TakeFile, stretch: Stretch) -> Events:
    frame_bytes = 8 * len(take.sensor.pairs) * take.sensor.tones + _FRAME_OVERHEAD_BYTES
    if len(take.indices(stretch)) * frame_bytes <= CACHE_BYTES:
        yield from cycle(take.events(stretch))
    while True:
        yield from take.events(stretch)


def _monotonic(events: Events) -> Events:
    """Shift `mono_ns` wherever it would go back, and leave out setups that change nothing."""
    setup, last, shift_ns, period_ns = None, None, 0, ASSUMED_PERIOD_NS
    for event in events:
        if isinstance(event, Setup):
            if event is not setup:
                is_redrawn = setup is not None and event.differs_only_in_room(setup)
                yield replace(event, is_redrawn=True) if is_redrawn else event
                setup = event
            continue
        if last is not None:
            step_ns = event.mono_ns - last.mono_ns
            if step_ns < 0 or (step_ns == 0 and event.seq <= last.seq):
                shift_ns += period_ns - step_ns
            elif 0 < step_ns <= MAX_PAUSE_S * 1e9:
                period_ns = step_ns
        last = event
        yield replace(event, mono_ns=event.mono_ns + shift_ns) if shift_ns else event
