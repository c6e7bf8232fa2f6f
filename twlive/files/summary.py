"""What `twlive info` says about a take. It works with any number of pairs."""

import heapq
import math
import statistics
from itertools import islice
from typing import Any

import numpy as np

from twlive.files.base import NoGoodFrameError, Stretch, TakeFile, under_setups
from twlive.ranging.background import fit_background
from twlive.ranging.profiles import bin_energy
from twlive.ranging.transform import RangeTransform, bin_spacing_m
from twlive.sensor.antennas import LIGHT_M_S, MISSING, gives_directions, lattice_order
from twlive.sensor.description import SensorDescription
from twlive.sensor.frame import NO_TIME, Frame
from twlive.setup import Setup
from twlive.support.arrays import PairsByTones

_SAMPLED_FRAMES = 16
_STEPS_PER_BIN = 16


def summarise(take: TakeFile) -> dict[str, Any]:
    """The keys are those of `twlive info --json`, in docs/files.md."""
    try:
        stride = math.ceil(take.frames / _SAMPLED_FRAMES)
        sample = list(under_setups(take.events(Stretch(stride=stride))))
    except NoGoodFrameError:
        sample = list(islice(under_setups(take.events()), _SAMPLED_FRAMES))
    sensor, gaps, (_, first) = take.sensor, take.timeline.gaps(), sample[0]
    echo_m = _echo_m(sample)
    fields = {
        "format": take.kind,
        "frames": take.frames,
        "duration_s": take.duration_s,
        "no_time": any(NO_TIME in frame.flags for _, frame in sample),
        "pairs": len(sensor.pairs),
        "samples": sensor.samples,
        "sample_rate_hz": sensor.rate_hz,
        "tones": sensor.tones,
        "band_hz": sensor.band_hz,
        "background": echo_m is not None,
        "strongest_echo_m": echo_m,
        "model": first.model or None,
        "missing_frames": sum(gap.missing for gap in gaps),
        "gaps": [gap._asdict() for gap in gaps],
        "range_only": not gives_directions(lattice_order(sensor.pairs) != MISSING),
    }
    return {key: value for key, value in fields.items() if value is not None}


def _echo_m(sample: list[tuple[Setup, Frame]]) -> float | None:
    """The middle range of the three fullest frames, so that one wild frame does not count."""
    echoes = []
    for setup, frame in sample:
        if (background := setup.calibration.background) is not None:
            residual = fit_background(frame.tones, background).residual
            size = float(np.linalg.norm(residual.astype(complex)))
            echoes.append((size, strongest_echo_m(setup.sensor, frame.tones, background)))
    ranges_m = [range_m for _, range_m in heapq.nlargest(3, echoes)]
    return round(statistics.median_low(ranges_m), 3) if ranges_m else None


def strongest_echo_m(
    sensor: SensorDescription, tones: PairsByTones, background: PairsByTones
) -> float:
    """Where the tones differ most from the background, less the internal delay."""
    residual = fit_background(tones, background).residual
    transform = RangeTransform(sensor, background)
    # Bringing every echo nearer by part of a range bin samples the profile between the range bins.
    shifts_m = np.arange(_STEPS_PER_BIN) / _STEPS_PER_BIN * bin_spacing_m(sensor)
    nearer = np.exp(4j * np.pi * np.outer(shifts_m, sensor.tone_hz) / LIGHT_M_S)
    energy = np.array([bin_energy(transform(residual * turn)) for turn in nearer])
    shift, range_bin = np.unravel_index(np.argmax(energy * transform.usable), energy.shape)
    return float(transform.range_m[range_bin] + shifts_m[shift])
