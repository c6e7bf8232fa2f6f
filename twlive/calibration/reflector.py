"""Each pair's delay, gain and phase, and the board's mounting, from a target at known places.

Once the exact path to place k is steered out, pair p's echo at frequency f should be

    a[k] · g[p] · exp(-2πj (f - centre) (delay[p] + offset[k]))

where a[k] and offset[k] take up the target's strength and the tape measure's error in range.
One place would fix g and delay. The others test them: under a wrong mounting, the places ask
for different phases.
"""

from dataclasses import dataclass

import numpy as np

from twlive.errors import UserError
from twlive.sensor.antennas import INTERNAL_DELAY_S, LIGHT_M_S, path_lengths_m
from twlive.sensor.description import SensorDescription
from twlive.sensor.mounting import USB_SIDES, Mounting
from twlive.support.arrays import Complexes, Reals

MIN_SPREAD_DEG = 10.0
MIN_COHERENCE = 0.8
_RANGE_M = (0.7, 5.0)
_DELAYS_S = np.linspace(-3e-9, 3e-9, 601)  # 45 cm either side of the stated range
_TIE = 0.1  # mountings whose coherences are this close cannot be told apart
MAX_BOOST = 4.0  # lifting a dead pair to the others' level would lift only its noise


@dataclass(frozen=True)
class ArrayFit:
    mounting: Mounting
    delay_s: Reals
    """(pairs,), beyond the nominal internal delay."""
    gain: Complexes
    """(pairs,) at the band's centre, with a median magnitude of 1 and a mean phase of 0."""
    correction: Complexes
    """(pairs, tones): undoes both."""
    coherence_before: float
    """1 if all pairs add in phase at the target; about 1/√pairs if their phases are random."""
    coherence: float
    """The same once corrected, each place by a fit to the other places alone."""


def check_places(places_m: Reals) -> None:
    """Refuse (places, 3) room coordinates that cannot settle the fit."""
    if len(places_m) < 2:
        raise UserError("one place cannot check itself. Give --reflector X,Y,Z two or more times.")
    ranges_m = np.linalg.norm(places_m, axis=1)
    x_m, y_m, z_m = places_m.T
    if not np.all((z_m > 0) & (ranges_m >= _RANGE_M[0]) & (ranges_m <= _RANGE_M[1])):
        raise UserError(
            f"each place must be ahead of the board and {_RANGE_M[0]:g} to {_RANGE_M[1]:g} m from "
            "it. Give metres: x right, y up, z ahead."
        )
    azimuth_deg, elevation_deg = np.ptp(
        np.degrees([np.arctan2(x_m, z_m), np.arcsin(y_m / ranges_m)]), axis=1
    )
    if min(azimuth_deg, elevation_deg) < MIN_SPREAD_DEG:
        raise UserError(
            f"the places span {azimuth_deg:.0f}° of azimuth and {elevation_deg:.0f}° of elevation. "
            f"Spread them over {MIN_SPREAD_DEG:.0f}° or more of both."
        )


def fit_array(
    sensor: SensorDescription, places_m: Reals, echoes: Complexes, expected: Mounting
) -> list[ArrayFit]:
    """The fit to (places, pairs, tones) echoes, then any that fit as well under other mountings.

    The echoes have the background removed and no correction applied. `expected` wins a tie.
    """
    check_places(places_m)
    if not echoes.any(axis=(1, 2)).all():
        raise UserError(
            "a place gave no echo. Check the coordinates, and that the target is there."
        )
    mountings = [Mounting(usb, mirrored) for usb in USB_SIDES for mirrored in (False, True)]
    fits = [_fit(sensor, places_m, echoes, mounting) for mounting in mountings]
    best = max(fit.coherence for fit in fits)
    if best < MIN_COHERENCE:
        raise UserError(
            f"the places do not agree under any mounting (coherence {best:.2f}, where "
            f"{MIN_COHERENCE} is needed). Check the coordinates and their order, and use one "
            "compact metal target, well clear of the floor and furniture."
        )
    tied = [fit for fit in fits if fit.coherence > best - _TIE]
    tied.sort(key=lambda fit: fit.mounting != expected)
    if len(tied) > 1 and tied[0].mounting != expected:
        raise UserError(
            f"the mounting is not as expected ({expected}), and these places cannot "
            f"tell whether it is {' or '.join(f'({fit.mounting})' for fit in tied)}. "
            "Add a place that is out of line with them."
        )
    return tied


def _fit(
    sensor: SensorDescription, places_m: Reals, echoes: Complexes, mounting: Mounting
) -> ArrayFit:
    flight_s = path_lengths_m(sensor.pairs, places_m @ mounting.board_to_room) / LIGHT_M_S
    steered = echoes * _advance(flight_s + INTERNAL_DELAY_S, sensor.tone_hz)
    detuning_hz = sensor.tone_hz - sensor.tone_hz.mean()

    profiles = steered @ _advance(_DELAYS_S, detuning_hz).T
    peak_s = _DELAYS_S[np.abs(profiles).argmax(axis=-1)]
    offset_s = np.median(peak_s - peak_s.mean(axis=0), axis=1, keepdims=True)
    delay_s = np.median(peak_s - offset_s, axis=0)

    amplitudes = (steered * _advance(delay_s + offset_s, detuning_hz)).sum(axis=-1)
    gain = _shared_gain(amplitudes)
    held_out = [
        _coherence(amplitudes[k] * _shared_gain(np.delete(amplitudes, k, axis=0)).conj())
        for k in range(len(amplitudes))
    ]
    boost = np.exp(-1j * np.angle(gain)) / np.maximum(np.abs(gain), 1 / MAX_BOOST)
    uncorrected = (steered * _advance(np.median(delay_s) + offset_s, detuning_hz)).sum(axis=-1)
    return ArrayFit(
        mounting=mounting,
        delay_s=delay_s,
        gain=gain,
        correction=(boost[:, None] * _advance(delay_s, detuning_hz)).astype(np.complex64),
        coherence_before=float(np.mean([_coherence(row) for row in uncorrected])),
        coherence=min(held_out),
    )


def _advance(delay_s: Reals, frequency_hz: Reals) -> Complexes:
    """(..., tones): the factor that undoes each delay."""
    return np.asarray(np.exp(2j * np.pi * delay_s[..., None] * frequency_hz))


def _shared_gain(amplitudes: Complexes) -> Complexes:
    """(pairs,): the best rank-one fit to (places, pairs), with every place weighing the same."""
    rows = amplitudes / np.linalg.norm(amplitudes, axis=1, keepdims=True)
    gain = np.linalg.svd(rows, full_matrices=False).Vh[0]
    return np.asarray(gain * np.exp(-1j * np.angle(gain.sum())) / np.median(np.abs(gain)))


def _coherence(amplitudes: Complexes) -> float:
    return float(np.abs(np.exp(1j * np.angle(amplitudes)).mean()))
