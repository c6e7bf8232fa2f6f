"""The sum over scatterers that the simulator spends its time in."""

import numpy as np

from twlive.sensor.antennas import LIGHT_M_S
from twlive.support.arrays import Complexes, Ints, Reals
from twlive.support.jit import inlined, kernel

_LANES = 16
"""Rows of tones are padded to a multiple of this, so that every loop over them is vectorised."""

# Least-squares polynomials in x² for cos 2πx and sin(2πx) / x on ±½, good to 2 parts in 100,000.
_TURNS = 0.5 * np.cos(np.linspace(0.01, 1.56, 64))
_COS = tuple(np.polyfit(_TURNS**2, np.cos(2 * np.pi * _TURNS), 5).astype(np.float32))
_SIN = tuple(np.polyfit(_TURNS**2, np.sin(2 * np.pi * _TURNS) / _TURNS, 4).astype(np.float32))


def phasors(amplitude: Reals, path_m: Reals, tone_hz: Reals) -> Complexes:
    """(..., tones) complex64: `amplitude * exp(-j 2π f path / c)`."""
    waves = np.exp(-2j * np.pi / LIGHT_M_S * path_m[..., None] * tone_hz)
    return np.asarray(amplitude[..., None] * waves, np.complex64)


@kernel
def sum_echoes(
    points_m: Reals,
    reflectivity: Complexes,
    antennas_m: Reals,
    legs: Ints,
    ends: Ints,
    gain: Reals,
    excess_m: Reals,
    ripple: Complexes,
    ripple_of: Ints,
    tone_hz: Reals,
) -> Complexes:
    """(pairs, tones): one trigger's echoes of point scatterers, at evenly spaced tones.

    A leg is the way between one antenna and a scatterer while a pair is measured. A pair's echo
    is the product of its two legs' fields, and a field is summed over the scatterer's images in
    the side walls, of which the first is the scatterer itself.

    points_m: (instants, images, points, 3).
    reflectivity: (points,).
    legs: (legs, 3), each an antenna and the instants of its first and last tone.
    ends: (pairs, 2), each pair's two legs.
    gain, excess_m: (antennas, images, points), what the walls do to amplitude and path.
    ripple: (kinds, images, points, tones), the rest of what they do.
    ripple_of: (antennas,), the kind that each antenna sees.
    """
    tones = len(tone_hz)
    width = -(-tones // _LANES) * _LANES
    first_per_m, step_per_m = tone_hz[0] / LIGHT_M_S, (tone_hz[1] - tone_hz[0]) / LIGHT_M_S
    # Real and imaginary parts lie in separate rows, which is what vector instructions want.
    fields = np.zeros((len(legs), 2, width), np.float32)
    ripples = np.zeros((len(ripple), 2, width), np.float32)
    echoes = np.zeros((len(ends), 2, width), np.float32)
    for point in range(len(reflectivity)):
        if reflectivity[point] == 0:
            continue
        fields.fill(0)
        for image in range(points_m.shape[1]):
            for kind in range(len(ripple)):
                for f in range(tones):
                    value = ripple[kind, image, point, f]
                    ripples[kind, 0, f], ripples[kind, 1, f] = value.real, value.imag
            for leg in range(len(legs)):
                antenna, start, end = legs[leg, 0], legs[leg, 1], legs[leg, 2]
                square_m2 = last_m2 = 0.0
                for axis in range(3):
                    origin_m = antennas_m[antenna, axis]
                    square_m2 += (points_m[start, image, point, axis] - origin_m) ** 2
                    last_m2 += (points_m[end, image, point, axis] - origin_m) ** 2
                range_m, last_m = np.sqrt(square_m2), np.sqrt(last_m2)
                ahead = points_m[start, image, point, 2] / range_m
                path_m = range_m + excess_m[antenna, image, point]
                moved_m = (last_m - range_m) / (tones - 1)
                # A spherical wave under a broad antenna pattern. Both frequency and path grow
                # evenly from tone to tone, so the phase is a quadratic in the tone's number.
                _add_wave(
                    fields,
                    leg,
                    ripples,
                    ripple_of[antenna],
                    np.float32(gain[antenna, image, point] * np.sqrt(max(ahead, 0)) / range_m),
                    np.float32(first_per_m * path_m - np.floor(first_per_m * path_m)),
                    np.float32(step_per_m * path_m + first_per_m * moved_m),
                    np.float32(step_per_m * moved_m),
                )
        real, imag = np.float32(reflectivity[point].real), np.float32(reflectivity[point].imag)
        for pair in range(len(ends)):
            out, back = ends[pair, 0], ends[pair, 1]
            for f in range(width):
                a, b = fields[out, 0, f], fields[out, 1, f]
                c, d = fields[back, 0, f], fields[back, 1, f]
                echoes[pair, 0, f] += real * (a * c - b * d) - imag * (a * d + b * c)
                echoes[pair, 1, f] += real * (a * d + b * c) + imag * (a * c - b * d)
    result = np.empty((len(ends), tones), np.complex64)
    for pair in range(len(ends)):
        for f in range(tones):
            result[pair, f] = complex(echoes[pair, 0, f], echoes[pair, 1, f])
    return result


@kernel
def _add_wave(
    fields: Reals,
    leg: int,
    ripples: Reals,
    kind: int,
    amplitude: np.float32,
    turns: np.float32,
    slope: np.float32,
    curve: np.float32,
) -> None:
    """Add `amplitude * ripple[f] * exp(-j 2π (turns + slope f + curve f²))` at each tone f."""
    for f in range(fields.shape[2]):
        tone = np.float32(np.int32(f))
        cos, sin = cos_sin(turns + tone * (slope + tone * curve))
        real, imag = ripples[kind, 0, f], ripples[kind, 1, f]
        fields[leg, 0, f] += amplitude * (real * cos + imag * sin)
        fields[leg, 1, f] += amplitude * (imag * cos - real * sin)


@inlined
def cos_sin(turns: np.float32) -> tuple[np.float32, np.float32]:
    """By polynomials, which vectorise where the library's functions do not."""
    x = turns - np.rint(turns)
    s = x * x
    cos = ((((_COS[0] * s + _COS[1]) * s + _COS[2]) * s + _COS[3]) * s + _COS[4]) * s + _COS[5]
    return cos, x * ((((_SIN[0] * s + _SIN[1]) * s + _SIN[2]) * s + _SIN[3]) * s + _SIN[4])
