"""What `twlive info` says about a take. It works with any number of pairs."""

import heapq
import math
import statistics
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from twlive.files.base import WHOLE, Part, RecordedFrame, TakeFile
from twlive.files.dropped import NoGoodFrameError
from twlive.files.timeline import Gap
from twlive.pipeline import Setup
from twlive.ranging.background import BackgroundRemover
from twlive.ranging.strongest import strongest_echo_m
from twlive.sensor.antennas import MISSING, gives_directions, lattice_order
from twlive.sensor.frame import Frame

_SAMPLED_FRAMES = 16


@dataclass(frozen=True)
class Summary:
    format: str
    frames: int
    duration_s: float
    pairs: int
    samples: int
    sample_rate_hz: float
    tones: int
    band_hz: tuple[float, float]
    background: bool
    strongest_echo_m: float | None
    model: str | None
    """The id of the model that was in use when the recording began."""
    missing_frames: int
    gaps: list[Gap]
    range_only: bool
    """Whether the pairs are too few to give a direction."""

    def fields(self) -> dict[str, object]:
        fields = asdict(self) | {"gaps": [gap._asdict() for gap in self.gaps]}
        return {key: value for key, value in fields.items() if value is not None}


def summarise(take: TakeFile) -> Summary:
    sensor = take.sensor
    # Of the three fullest frames the middle range is taken, so that one wild frame does not count.
    fullest = _fullest(take)
    echo_m = round(statistics.median_low(range_m for _, range_m in fullest), 3) if fullest else None
    first = next(event for event in take.events() if isinstance(event, Frame))
    gaps = take.timeline.gaps()
    return Summary(
        format=take.kind,
        frames=take.frames,
        duration_s=take.duration_s,
        pairs=len(sensor.pairs),
        samples=sensor.samples,
        sample_rate_hz=sensor.rate_hz,
        tones=sensor.tones,
        band_hz=sensor.band_hz,
        background=bool(fullest),
        strongest_echo_m=echo_m,
        model=first.model if isinstance(first, RecordedFrame) and first.model else None,
        missing_frames=sum(gap.missing for gap in gaps),
        gaps=gaps,
        range_only=not gives_directions(lattice_order(sensor.pairs) != MISSING),
    )


def _fullest(take: TakeFile) -> list[tuple[float, float]]:
    """The three largest of `_echoes`, among a few frames from all over the take."""
    sample = Part(stride=math.ceil(take.frames / _SAMPLED_FRAMES))
    try:
        return heapq.nlargest(3, _echoes(take.events(sample)))
    except NoGoodFrameError:
        if sample == WHOLE:
            raise
        return heapq.nlargest(3, _echoes(take.events()))


def _echoes(events: Iterator[Setup | Frame]) -> Iterator[tuple[float, float]]:
    """For each frame that has a background: the size of what is left, and its strongest range."""
    for event in events:
        if isinstance(event, Setup):
            sensor, background = event.sensor, event.calibration.background
        elif background is not None:
            residual, _ = BackgroundRemover(background)(event.tones)
            size = float(np.linalg.norm(residual.astype(complex)))
            yield size, strongest_echo_m(sensor, event.tones, background)
