"""The band of saved signals, which unlike the sensor's own may be rounded or cut short."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from twlive.arrays import Complexes, Reals
from twlive.errors import BadFrameError, UserError
from twlive.ranging.tones import describe
from twlive.sensor.antennas import Pair
from twlive.sensor.description import WALABOT_PRO, SensorDescription

_VOTES = 3
_ATTEMPTS = 10
_HIDDEN_TONES = 8
"""How many tones at a tapered edge can plausibly have sunk into the rounding."""


class NoBandError(UserError):
    """No frame shows the band. The message does not name the file."""


def find_sensor(
    frames: Iterable[Reals | BadFrameError], pairs: tuple[Pair, ...], time_s: Reals
) -> SensorDescription:
    """The first few good (pairs, samples) frames vote, so that no single one decides."""
    votes: Counter[SensorDescription] = Counter()
    failures: list[UserError] = []
    unusable = None
    for signals in frames:
        if isinstance(signals, BadFrameError):
            unusable = unusable or signals
        elif np.isfinite(signals).all() and signals.any():
            try:
                votes[_describe(signals, pairs, time_s)] += 1
            except UserError as error:
                failures.append(error)
        if votes.total() == _VOTES or len(failures) == _ATTEMPTS:
            break
    if votes:
        return votes.most_common(1)[0][0]
    if failures or unusable:
        raise NoBandError(str(failures[0] if failures else unusable))
    raise NoBandError("the samples hold NaN or infinity, or are all zero. Capture them again.")


def _describe(signals: Reals, pairs: tuple[Pair, ...], time_s: Reals) -> SensorDescription:
    sensor = describe(signals, pairs, time_s)
    spectra = np.fft.rfft(signals / np.float64(np.abs(signals).max()))
    if _is_cut(spectra, sensor):
        raise UserError(
            f"its {sensor.samples} samples are cut from a longer record, which smears the tones. "
            "Save every sample that GetSignal gives."
        )
    return _settle_edges((np.abs(spectra) ** 2).mean(axis=0), sensor)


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
