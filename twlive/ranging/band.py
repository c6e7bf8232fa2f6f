"""Which tones a stream has. The SDK does not say, so the band is read from the signals."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from twlive.errors import BadFrameError, UserError
from twlive.ranging.tones import exact_tones, to_signals
from twlive.sensor.antennas import Pair
from twlive.sensor.description import WALABOT_PRO, SensorDescription
from twlive.support.arrays import Complexes, Ints, Reals

BAND_LIMITED = 1e-9
"""The most of its energy that a whole record has outside its band. Real ones have 1e-30."""

_HIDDEN_TONES = 8
"""How many tones at a tapered edge can plausibly have sunk into the rounding."""


def describe(signals: Reals, pairs: Sequence[Pair] | Ints, time_s: Reals) -> SensorDescription:
    """Find the rate from the time axis, and the band from (..., pairs, samples) signals.

    Saved ones may have been rounded, which blurs the band, or cut short, which is refused.
    """
    samples = len(time_s)
    if signals.shape[-2:] != (len(pairs), samples) or samples < 16:
        raise UserError(
            f"signals of shape {signals.shape} do not go with {len(pairs)} pairs and {samples} "
            "times. The shape must be (frames, pairs, samples), with GetSignal's whole record."
        )
    if not np.isfinite(signals).all():
        raise BadFrameError("the frame holds NaN or infinite samples")
    if not (traces := [row for row in signals.reshape(-1, samples) if row.any()]):
        raise BadFrameError("the frame's samples are all zero")
    # One at a time, because all at once would add 8 MB to a daemon's memory.
    scaled = (trace / np.abs(trace).max() for trace in (row.astype(float) for row in traces))
    spectra = np.fromiter(map(np.fft.rfft, scaled), (np.complex64, samples // 2 + 1), len(traces))
    power = (np.abs(spectra) ** 2).mean(axis=0, dtype=float)
    first, last = _find_band(power, len(traces))
    listed = tuple((int(tx), int(rx)) for tx, rx in pairs)
    sensor = SensorDescription(listed, samples, _rate_hz(time_s), first, last - first + 1)
    if samples != WALABOT_PRO.samples and _is_cut(spectra, sensor):  # no profile's is longer
        raise UserError(
            f"the signals are cut short, to {samples} samples, which smears the tones. "
            "Save every sample that GetSignal gives."
        )
    return _settle_edges(power, sensor)


def _rate_hz(time_s: Reals) -> float:
    time_s = time_s.astype(float)
    span_s = time_s[-1] - time_s[0] if np.isfinite(time_s).all() else 0.0
    if (
        span_s <= 0
        or np.abs(time_s - np.linspace(time_s[0], time_s[-1], len(time_s))).max() > span_s / 100
    ):
        raise UserError("the time axis does not rise in even steps. Save GetSignal's, unchanged.")
    return float(f"{(len(time_s) - 1) / span_s:.6g}")


def _find_band(mean: Reals, traces: int) -> tuple[int, int]:
    """The run of bins, round the strongest, that stands clear of rounding or added noise.

    `mean` is the mean power spectrum of so many `traces`.
    """
    mean[[0, -1]] = 0
    by_chance = 1 + 8 / np.sqrt(traces) + 16 / traces
    occupied = np.flatnonzero(mean > max(np.median(mean) * by_chance, mean.max() * 1e-10))
    # A null in the spectrum may hide a tone or two in the middle of the band.
    runs = np.split(occupied, np.flatnonzero(np.diff(occupied) > 3) + 1)
    band = max(runs, key=lambda run: mean[run].sum())
    if len(band) < 8:
        raise UserError(
            "the signals hold no band of stepped tones. Use GetSignal's amplitudes, unfiltered."
        )
    return int(band[0]), int(band[-1])


def out_of_band(sensor: SensorDescription, signals: Reals) -> float:
    """The share of the energy of (..., samples) signals that their tones do not hold."""
    with np.errstate(all="ignore"):
        lost = signals - to_signals(sensor, exact_tones(sensor, signals))
        return float(np.square(lost).sum() / np.square(signals).sum())


def same_band(known: SensorDescription, found: SensorDescription) -> bool:
    """A faint tone at a tapered band's edge may come and go. That must not void the background."""
    return (
        (known.pairs, known.samples, known.rate_hz) == (found.pairs, found.samples, found.rate_hz)
        and abs(known.bins.start - found.bins.start) <= 2
        and abs(known.bins.stop - found.bins.stop) <= 2
    )


def _is_cut(spectra: Complexes, sensor: SensorDescription) -> bool:
    """A whole record wraps round smoothly. A cut one has a click where its ends meet.

    The click is told from noise outside the band by being in phase at that one instant.
    """
    bins = max(
        np.arange(1, sensor.first_bin), np.arange(sensor.bins.stop, spectra.shape[1]), key=len
    )
    outside = spectra[:, bins] * np.exp(-1j * np.pi * bins / sensor.samples)
    energy = np.linalg.norm(outside) ** 2
    if len(bins) < 32 or energy < 1e-8 * np.linalg.norm(spectra) ** 2:
        return False
    return bool(np.abs(np.sign(outside).mean(axis=1)).mean() > 0.6)


def _settle_edges(power: Reals, sensor: SensorDescription) -> SensorDescription:
    """Rounding blurs the band's edges. Where it leaves one in doubt, PROF_SENSOR's is taken."""
    usual = WALABOT_PRO.bins
    if not math.isclose(sensor.step_hz, WALABOT_PRO.step_hz) or usual.stop >= len(power):
        return sensor
    faint = min(1000 * np.median(power), power[usual].max() / 50)

    def settled(found: int, known: int, inward: int) -> int:
        disputed = power[found : known : 1 if found < known else -1]
        plausible = (found - known) * inward <= _HIDDEN_TONES
        return known if plausible and (disputed < faint).all() else found

    first = settled(sensor.first_bin, usual.start, inward=1)
    last = settled(sensor.bins.stop - 1, usual.stop - 1, inward=-1)
    return replace(sensor, first_bin=first, tones=last - first + 1)
