"""Takes a short burst from the sensor, through the same worker and checks as the daemon."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from twlive.errors import BadFrameError
from twlive.ranging.band import out_of_band
from twlive.sensor.antennas import ANTENNA_M, MISSING, Pair, gives_directions, lattice_order
from twlive.sensor.description import SensorDescription
from twlive.service.doctor.finding import Finding, judge
from twlive.service.doctor.host import Host, check_holders, written_folders
from twlive.sources.walabot.advice import CHECK_THE_POWER
from twlive.sources.walabot.launch import Launch
from twlive.sources.walabot.process import WorkerProcess
from twlive.sources.walabot.replies import Captured, Loaded, Located, SensorError, Started
from twlive.sources.walabot.screen import Screen, check_board
from twlive.support.arrays import Complexes, Reals

T = TypeVar("T")
PATIENCE_S = 20.0


@dataclass(frozen=True)
class Burst:
    """The good frames of a few consecutive triggers."""

    sensor: SensorDescription
    tones: Complexes
    """(frames, pairs, tones)"""
    trigger_s: Reals
    """(frames, 3): when Trigger began, when it ended, and when the last GetSignal did."""
    first_time_s: float
    """Where the time axis starts."""
    out_of_band: float
    """The share of the signals' energy that the tones do not hold."""
    antennas: Reals | None = None
    """(18, 3): where the SDK says that they are, in its own units."""
    written: tuple[Path, ...] = ()
    """The folders in which the SDK has a file open for writing."""


def probe(host: Host, launch: Launch, frames: int) -> Generator[Finding, None, Burst | None]:
    """Reports each step as it is passed, and returns the burst unless one failed."""
    step = "SDK"
    try:
        with closing(WorkerProcess(launch)) as worker:
            loaded = _answer(worker, Loaded)
            stack = ", with the executable stack that it needs" * loaded.executable_stack
            yield Finding("ok", step, f"generation {loaded.generation}, {loaded.binding}{stack}")
            yield judge(
                loaded.library is not None,
                "C buffers",
                loaded.library or "out of reach, so every frame goes through Python lists",
                "Name the SDK's libWalabotAPI.so as `library` under [walabot] in the config.",
            )
            step = "sensor"
            started = _answer(worker, Started)
            yield Finding("ok", step, f"connected, version {started.version or 'not given'}")
            step = "board"
            check_board(started.pairs)
            yield _array(started.pairs)
            step = "frames"
            burst = yield from _capture(worker, frames)
            written = tuple(written_folders(host, worker.pid))
            return burst and replace(burst, antennas=_locate(worker), written=written)
    except SensorError as error:
        cause, _, fix = str(error).partition(". ")
        yield Finding("fail", step, cause, fix)
    if step == "sensor":
        yield check_holders(host)
    return None


def _answer(worker: WorkerProcess, kind: type[T]) -> T:
    if isinstance(reply := worker.receive(PATIENCE_S), kind):
        return reply
    raise SensorError(f"the SDK did not answer in {PATIENCE_S:g} s. {CHECK_THE_POWER}")


def _array(pairs: tuple[Pair, ...]) -> Finding:
    filled = lattice_order(pairs) != MISSING
    outcome = "Images will be blurred" if gives_directions(filled) else "There will be ranges only"
    return judge(
        bool(filled.all()),
        "board",
        f"its {len(pairs)} pairs fill {filled.sum()} of the {len(filled)} places in the 8×5 array",
        f'{outcome}. Set profile = "sensor" under [walabot].',
    )


def _locate(worker: WorkerProcess) -> Reals | None:
    """It comes last, and may fail, because the vendor does not document the call."""
    with suppress(SensorError):
        _answer(worker, Captured)  # the frame that was already asked for
        worker.locate(list(ANTENNA_M))
        places = np.array(_answer(worker, Located).places)
        if len(places) == len(ANTENNA_M) and np.isfinite(places).all() and places.any():
            return places
    return None


def _capture(worker: WorkerProcess, frames: int) -> Generator[Finding, None, Burst | None]:
    screen = Screen()
    good, trigger_ns, faults = [], [], []
    first_time_s = lost = 0.0
    worker.request()
    for _ in range(frames + 1):
        captured = _answer(worker, Captured)
        try:
            signals, time_s = worker.take(captured)
            if (tones := screen.tones(worker.pairs, signals, time_s)) is not None:
                good.append(tones)
                trigger_ns.append((captured.begun_ns, captured.ended_ns, captured.read_ns))
            elif screen.sensor:
                first_time_s, lost = float(time_s[0]), out_of_band(screen.sensor, signals)
        except BadFrameError as error:
            faults.append(str(error))
    usable = len(good) >= 2
    yield judge(
        not faults,
        "frames",
        f"{len(good)} of {frames} are good" + "".join(f": {fault}" for fault in faults[-1:]),
        f"Unplug the Walabot and plug it in again. {CHECK_THE_POWER}",
        "warn" if usable else "fail",
    )
    if not (usable and screen.sensor):
        return None
    return Burst(screen.sensor, np.array(good), np.array(trigger_ns) / 1e9, first_time_s, lost)
