"""The doctor's checks, in the order in which things go wrong."""

import logging
from collections.abc import Iterator
from pathlib import Path

from twlive.config.settings import Config
from twlive.files.importers.capture import write_capture
from twlive.pipeline import Setup
from twlive.service.doctor.antennas import check_antennas
from twlive.service.doctor.finding import Finding
from twlive.service.doctor.host import Host, check_host
from twlive.service.doctor.probe import Burst, probe
from twlive.service.doctor.sandbox import check_sandbox
from twlive.service.doctor.signals import check_assumptions, check_flaws
from twlive.service.doctor.speed import check_speed
from twlive.sources.site import Installation
from twlive.sources.walabot.launch import Launch

log = logging.getLogger(__name__)


def examine(config: Config, frames: int, save: Path | None) -> Iterator[Finding]:
    host, launch = Host(), Launch(**config.walabot.model_dump())
    yield from check_host(host, launch)
    burst = yield from probe(host, launch, frames)
    log.info("Processing frames. The first time, compiling the kernels takes a while.")
    if burst:
        yield from _check_burst(config, burst)
        yield from check_sandbox(host, burst.written)
    if save and burst:
        ended_s = burst.trigger_s[:, 1]
        write_capture(save, burst.sensor, burst.tones, ended_s - ended_s[0])
        detail = f"{len(burst.tones)} frames are in {save}; they show whoever was in view"
        yield Finding("ok", "capture", detail)
    elif save:
        yield Finding("fail", "capture", "there are no good frames to save", "Fix the above.")
    yield check_speed(config)


def try_sensor(config: Config, frames: int) -> Iterator[Finding]:
    """Only whether the SDK gives frames. `check_sandbox` runs this as the service."""
    yield from probe(Host(), Launch(**config.walabot.model_dump()), frames)


def _check_burst(config: Config, burst: Burst) -> Iterator[Finding]:
    yield from check_assumptions(burst)
    complaints: list[str] = []
    site = Installation(config.model_copy(update={"source": "walabot"}))
    setup = site.complete(Setup(burst.sensor), complaints.append)
    for complaint in complaints:
        yield Finding("note", "calibration", f"left out: {complaint.partition('. ')[0]}")
    yield check_antennas(burst.antennas, setup.mounting.mirrored)
    yield from check_flaws(burst, setup)
