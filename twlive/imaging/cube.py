"""The gates that hold something, each with its CFAR threshold (method.md, equation 7)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.imaging.settings import ImagingSettings
from twlive.ranging.profiles import Profiles, gate_energy
from twlive.sensor.antennas import ELEMENTS, PITCH_M
from twlive.sensor.description import SensorDescription
from twlive.sensor.mounting import Mounting
from twlive.support.arrays import Bools, GateReals, GatesByElements, Reals
from twlive.support.jit import kernel


@dataclass(frozen=True)
class DetectionSettings:
    threshold: float = 4.0
    """Times the RMS of noise in one beam of one gate. Noise passes it in one frame of 300."""
    main_lobe_gates: int = 2
    """An echo fills this many gates to each side of its own."""
    first_sidelobe: float = 0.042
    """A bound on the window's sidelobes just past that, as an amplitude. It is generous, since the
    sensor's taper is only estimated, and falls with the square of the distance."""


class Cube(NamedTuple):
    gates: Reals
    """(n, 2, 40) real and imaginary planes, in noise floors: the RMS of one frame's noise in one
    beam of a gate."""
    range_m: Reals
    """(n,), from the array's centre."""
    thresholds: Reals
    """(n,): the weakest amplitude that counts as a scatterer."""
    sine_per_cycle: float
    """From a phase step between elements to a direction cosine."""
    board_to_room: Reals
    live: Bools = np.ones(ELEMENTS, bool)
    """(40,): the elements that are not missing."""


class GateSelector:
    """Keeps no state, so one serves for both single and integrated frames."""

    def __init__(
        self,
        sensor: SensorDescription,
        range_m: GateReals,
        mounting: Mounting,
        imaging: ImagingSettings,
        settings: DetectionSettings | None = None,
    ) -> None:
        settings = settings or DetectionSettings()
        self._threshold = settings.threshold
        self._searched = (imaging.min_range_m <= range_m) & (range_m <= imaging.max_range_m)
        self._geometry = sensor.wavelength_m / PITCH_M, mounting.board_to_room
        # The record wraps round. Laying the distances out twice gives every gate one run of them.
        count, first = len(range_m), settings.main_lobe_gates + 1
        apart = np.minimum(np.arange(2 * count) % count, -np.arange(2 * count) % count)
        sidelobes = settings.first_sidelobe * (first / np.maximum(apart, 1)) ** 2
        self._sidelobe_power = np.where(apart >= first, sidelobes**2, 0).astype(np.float32)

    def __call__(self, profiles: Profiles) -> Cube:
        gates, range_m, thresholds = _select(
            profiles.echoes,
            profiles.range_m,
            profiles.noise,
            profiles.leftover,
            self._searched,
            self._sidelobe_power,
            profiles.live_count,
            profiles.floor,
            self._threshold,
        )
        return Cube(gates, range_m, thresholds, *self._geometry, profiles.live)

    def nothing(self) -> Cube:
        """For pairs that give no direction."""
        gates = np.empty((0, 2, ELEMENTS), np.float32)
        return Cube(gates, np.empty(0), np.empty(0, np.float32), *self._geometry)


@kernel
def _select(
    echoes: GatesByElements,
    range_m: GateReals,
    noise: GateReals,
    leftover: GateReals,
    searched: Bools,
    sidelobe_power: Reals,
    live: int,
    floor: float,
    factor: float,
) -> tuple[Reals, Reals, Reals]:
    """An echo must stand above noise, other gates' sidelobes and what the clutter may have left."""
    count = len(echoes)
    power = gate_energy(echoes) / np.float32(live)
    beam_floor = floor / np.sqrt(live)
    # A gate within one deviation of noise holds nothing that reaches the threshold, save by luck.
    quiet = 1 + 1 / np.sqrt(live)
    kept, thresholds = np.zeros(count, np.bool_), np.empty(count, np.float32)
    found = 0
    for gate in range(count):
        if searched[gate] and power[gate] > quiet * noise[gate] ** 2:
            lobes = sidelobe_power[count - gate : 2 * count - gate]
            leaked = np.float32(0)
            for other in range(count):
                leaked += power[other] * lobes[other]
            limit = (factor * noise[gate]) ** 2 / live + leaked + leftover[gate] ** 2
            if limit < power[gate]:
                kept[gate], thresholds[found] = True, np.sqrt(limit) / beam_floor
                found += 1
    planes = np.empty((found, 2, echoes.shape[1]), np.float32)
    kept_m = np.empty(found)
    scale, row = np.float32(1 / beam_floor), 0
    for gate in range(count):
        if kept[gate]:
            for element in range(echoes.shape[1]):
                planes[row, 0, element] = echoes[gate, element].real * scale
                planes[row, 1, element] = echoes[gate, element].imag * scale
            kept_m[row] = range_m[gate]
            row += 1
    return planes, kept_m, thresholds[:found]
