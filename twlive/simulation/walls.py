"""Walls parallel to the board: layered slabs, and uneven ones as a screen on a slab."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from twlive.sensor.antennas import LIGHT_M_S
from twlive.simulation.waves import phasors
from twlive.support.arrays import Complexes, Ints, Reals


class Passage(NamedTuple):
    """The one-way field beyond a wall over that in free space, from each antenna to each point.

    It is `gain * exp(-j 2π f excess / c) * ripple[ripple_of]`. Kept in these factors, it costs
    little more than free space does.
    """

    gain: Reals
    """(antennas, points)"""
    excess_m: Reals
    """(antennas, points): how much longer the path is."""
    ripple: Complexes
    """(kinds, points, tones) complex64: loss, and echoes inside the wall."""
    ripple_of: Ints
    """(antennas,): which kind each antenna sees."""


class Layer(NamedTuple):
    """One layer of a wall.

    permittivity: relative; loss makes its imaginary part negative.
    """

    thickness_m: float
    permittivity: complex


def slab_response(
    layers: tuple[Layer, ...], cos_incidence: Reals, tone_hz: Reals
) -> tuple[Complexes, Complexes]:
    """(angles, tones) transmission, over that of as much air, and reflection of a TE plane wave."""
    wavenumber = 2 * np.pi * tone_hz / LIGHT_M_S
    air = cos_incidence[:, None]
    # Carry the tangential E and H of a unit transmitted wave back to the near face.
    electric = np.ones((len(air), len(tone_hz)), complex)
    magnetic = air * electric
    for thickness_m, permittivity in reversed(layers):
        admittance = np.sqrt(permittivity - 1 + air**2 + 0j)
        phase = wavenumber * admittance * thickness_m
        electric, magnetic = (
            np.cos(phase) * electric + 1j * np.sin(phase) / admittance * magnetic,
            1j * np.sin(phase) * admittance * electric + np.cos(phase) * magnetic,
        )
    incident, reflected = (electric + magnetic / air) / 2, (electric - magnetic / air) / 2
    air_phase = wavenumber * air * sum(layer.thickness_m for layer in layers)
    return np.asarray(np.exp(1j * air_phase) / incident), np.asarray(reflected / incident)


def excess_path_m(layers: tuple[Layer, ...], cos_incidence: Reals) -> Reals:
    """How much longer the direct wave's path is than in air. Its slope is the refraction."""
    excess_m = np.zeros_like(cos_incidence)
    for thickness_m, permittivity in layers:
        excess_m += thickness_m * (
            np.sqrt(permittivity.real - 1 + cos_incidence**2) - cos_incidence
        )
    return excess_m


_TABLE_COSINES = np.linspace(0.02, 1.0, 50)


@lru_cache(maxsize=16)
def _ripple_table(
    layers: tuple[Layer, ...], low_hz: float, high_hz: float, tones: int
) -> Complexes:
    """Transmission less its bulk delay, which leaves something smooth enough to interpolate."""
    tone_hz = np.linspace(low_hz, high_hz, tones)
    advance = phasors(np.ones(1), -excess_path_m(layers, _TABLE_COSINES), tone_hz)
    return (slab_response(layers, _TABLE_COSINES, tone_hz)[0] * advance).astype(np.complex64)


PhaseScreen: TypeAlias = Callable[[Reals, Reals], tuple[Reals, Reals]]
"""From x and y on the wall to the amplitude factor and the extra path in metres there."""


@dataclass(frozen=True)
class Slab:
    """Parallel layers. A screen makes it uneven: each ray takes on the value where it crosses.

    Rays ignore diffraction inside the wall; `fdtd` has walls that do not.
    """

    standoff_m: float
    """From the board to the near face."""
    layers: tuple[Layer, ...]
    screen: PhaseScreen | None = None

    @property
    def thickness_m(self) -> float:
        return sum(layer.thickness_m for layer in self.layers)

    def passage(self, antennas_m: Reals, points_m: Reals, tone_hz: Reals) -> Passage:
        x_m, y_m, z_m = points_m.T[:, None] - antennas_m.T[..., None]
        cos_incidence = z_m / np.sqrt(x_m**2 + y_m**2 + z_m**2)
        gain, path_m = np.ones_like(z_m), excess_path_m(self.layers, cos_incidence)
        if self.screen:
            share = (self.standoff_m + self.thickness_m / 2) / z_m
            crossing_m = antennas_m[:, :1] + share * x_m, antennas_m[:, 1:2] + share * y_m
            gain[:], extra_m = self.screen(*crossing_m)
            path_m += extra_m
        table = _ripple_table(self.layers, tone_hz[0], tone_hz[-1], len(tone_hz))
        place = np.interp(cos_incidence.mean(axis=0), _TABLE_COSINES, np.arange(len(table)))
        below = np.minimum(place.astype(int), len(table) - 2)
        ripple = np.diff(table, axis=0)[below]
        ripple *= (place - below).astype(np.float32)[:, None]
        ripple += table[below]
        return Passage(gain, path_m, ripple[None], np.zeros(len(antennas_m), np.intp))

    def reflection(self, tone_hz: Reals) -> Complexes:
        """(tones,): the reflection coefficient at the near face, at normal incidence."""
        return np.asarray(slab_response(self.layers, np.ones(1), tone_hz)[1][0])
