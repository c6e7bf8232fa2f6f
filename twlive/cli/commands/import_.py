import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from twlive.cli.options import Background, File
from twlive.errors import UserError
from twlive.support.progress import with_progress

if TYPE_CHECKING:
    from twlive.files.importers.layout import Supplied
    from twlive.sensor.antennas import Pair
    from twlive.sensor.description import SensorDescription

log = logging.getLogger(__name__)

_HARDWARE_BAND_HZ = (3.0e9, 10.6e9)
"""A little wider than the 3.3 to 10.3 GHz that any Walabot can send."""


def command(
    file: File,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The recording to make. By default FILE's name with .mcap."),
    ] = None,
    background: Background = None,
    pairs: Annotated[
        str | None,
        Option(
            metavar="sensor|TX-RX,...",
            help="The antenna pairs in FILE's order, where it does not name them. `sensor` is "
            "PROF_SENSOR's 40, by transmitter and then by receiver: 1-2,1-3,...,18-15.",
        ),
    ] = None,
    sample_rate: Annotated[
        float | None,
        Option(
            metavar="HZ",
            help="Samples a second, where FILE has no time axis: 102.4e9 for PROF_SENSOR.",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        Option(
            metavar="HZ",
            help="Frames a second. Without it, a file that has no timestamps gives no speed and "
            "no breathing rate.",
        ),
    ] = None,
) -> None:
    """Turn any table or array of amplitudes into a recording, which is small and quick to read."""
    if rate is not None and not 0.001 <= rate <= 1e6:
        raise typer.BadParameter("give 0.001 to 1000000 frames a second", param_hint="--rate")
    if sample_rate is not None and not 1e9 <= sample_rate <= 1e13:
        raise UserError(f"--sample-rate {sample_rate:g} is not in hertz. PROF_SENSOR's is 102.4e9.")
    from twlive.files.importers.layout import Supplied
    from twlive.files.recording.writer import write_recording
    from twlive.files.retime import at_rate, noting_no_time
    from twlive.files.take import open_take

    given = Supplied(None if pairs is None else _parse_pairs(pairs), sample_rate)
    take = open_take(file, background, given)
    _compare(given, take.sensor)
    named = take.path.resolve() if take.path.name in ("", "..") else take.path
    output = output or named.parent / f"{named.stem if named.is_file() else named.name}.mcap"
    events = at_rate(take.events(), rate) if rate else noting_no_time(take.events(), take.path)
    counted = with_progress(events, "importing frames", take.frames)
    frames = write_recording(output, counted, take.sensor_name)
    print(f"{output}: {frames} of {take.frames} frames")


def _parse_pairs(text: str) -> "tuple[Pair, ...]":
    from twlive.sensor.antennas import PRO_PAIRS
    from twlive.sensor.description import check_pairs

    if text.strip().lower() == "sensor":
        return PRO_PAIRS
    pairs = []
    for item in text.rstrip(", ").split(","):
        if not (ids := re.fullmatch(r"\s*(\d{1,4})\s*-\s*(\d{1,4})\s*", item)):
            raise UserError(f"--pairs holds {item[:40]!r}. Give `sensor`, or a list like 1-2,1-3.")
        pairs.append((int(ids[1]), int(ids[2])))
    check_pairs(tuple(pairs))
    return tuple(pairs)


def _compare(given: "Supplied", sensor: "SensorDescription") -> None:
    """Show what the options have led to, since nothing in the file can confirm them."""
    if given.pairs not in (None, sensor.pairs):
        log.warning("the file names other pairs than --pairs, or another order. Its own are used.")
    if abs((given.sample_rate_hz or sensor.rate_hz) / sensor.rate_hz - 1) > 1e-4:
        log.warning("the file's own time axis is used, not --sample-rate: %g Hz.", sensor.rate_hz)
    low_hz, high_hz = sensor.band_hz
    band = f"{low_hz / 1e9:.3f} to {high_hz / 1e9:.3f} GHz"
    if given.pairs or given.sample_rate_hz:
        log.info("pairs: %d; samples: %d; band: %s", len(sensor.pairs), sensor.samples, band)
    if given.sample_rate_hz and not _HARDWARE_BAND_HZ[0] < low_hz < high_hz < _HARDWARE_BAND_HZ[1]:
        raise UserError(
            f"at that --sample-rate the band would be {band}, which no Walabot sends. "
            "PROF_SENSOR has 102.4e9, and PROF_SENSOR_NARROW 51.2e9."
        )
