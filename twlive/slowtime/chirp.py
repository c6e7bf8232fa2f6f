"""Measuring how far ahead of a walker their echo is (method.md, "Tone by tone").

If the sweep steps through the tones, a walker's Doppler phase passes for a delay, and the echo lies
where they will be a moment later: range-Doppler coupling. That moment, the lead, belongs to the
sensor, and is 0.17 s for a sweep of 40 ms. The same motion bends the phase across the band, which
blurs a point's echo in a way that no range does. One frame shows that poorly, so the bend is
fitted against the speed over many.
"""

from dataclasses import dataclass

import numpy as np

from twlive.arrays import Bools, Complexes, GateReals, GatesByElements
from twlive.jit import kernel
from twlive.ranging.profiles import Profiles, gate_energy
from twlive.sensor.antennas import LATTICE_SHAPE, LIGHT_M_S
from twlive.sensor.description import SensorDescription
from twlive.stage import FrameClock

_ROWS, _COLUMNS = LATTICE_SHAPE
_BEAMS = 16
_ELEVATIONS = np.exp(-2j * np.pi * np.outer(range(_ROWS), range(_BEAMS)) / _BEAMS).astype("c8")
_BENDS_RAD = np.linspace(-4, 4, 17)
"""The phase at the band's edges, against its middle."""
_BETWEEN_GATES = np.linspace(-0.6, 0.6, 9)
_POINT_GATES, _BODY_GATES = 2, 7
"""How far to each side a point's echo reaches, and a walker's."""
_LEAST_POWER = 25.0
"""Of a point that is worth fitting, over the noise."""
_MISFIT_OF_NOISE = 3.0
"""Noise in five gates, less what the fit takes up."""


@dataclass(frozen=True)
class ChirpSettings:
    top_speed_m_s: float = 1.5
    """A faster change of range is a corner or another person, and is clipped to this."""
    doubt: float = 150.0
    """Evidence for no lead at all that the walk must outweigh: about a second's worth."""
    memory: float = 20_000.0
    """Evidence beyond this, some minutes' worth, replaces the oldest."""
    blur_gain: float = 1.4
    """Neighbouring scatterers and the speed's own error lower the fitted slope by this factor."""
    least_lead_s: float = 0.07
    """One body's shape can pass for a lead of about this much."""


class ChirpMeter:
    def __init__(self, sensor: SensorDescription, settings: ChirpSettings | None = None) -> None:
        self._settings = settings or ChirpSettings()
        low_hz, high_hz = sensor.band_hz
        self._lead_per_sweep = (low_hz + high_hz) / 2 / (high_hz - low_hz)
        self._bend_per_metre_rad = -np.pi * (high_hz - low_hz) / LIGHT_M_S
        self._points = _point_responses()
        self.reset()

    def reset(self) -> None:
        self._clock = FrameClock()
        self._bend_by_speed = self._evidence = 0.0

    def process(self, profiles: Profiles, moving: Bools) -> float:
        """The lead in seconds, which is 0 until a walker has shown one."""
        settings, elapsed_s = self._settings, self._clock.tick(profiles.mono_ns)
        energy = gate_energy(profiles.echoes)
        if elapsed_s > 0 and moving.any():
            gates_moved, weight, bend_rad = _measure(
                profiles.echoes, energy, self._energy, profiles.noise, moving, self._points
            )
            speed_m_s = gates_moved * profiles.range_m[1] / elapsed_s
            speed_m_s = min(max(speed_m_s, -settings.top_speed_m_s), settings.top_speed_m_s)
            kept = min(1.0, settings.memory / (self._evidence or 1.0))
            self._bend_by_speed = kept * self._bend_by_speed + weight * bend_rad * speed_m_s
            self._evidence = kept * self._evidence + weight * speed_m_s**2
        self._energy: GateReals = energy
        slope = settings.blur_gain * self._bend_by_speed / (self._evidence + settings.doubt)
        # No sweep is longer than the time between frames.
        lead_s = min(slope / self._bend_per_metre_rad, elapsed_s) * self._lead_per_sweep
        return float(lead_s) if lead_s > settings.least_lead_s else 0.0


def _point_responses() -> Complexes:
    """(gates, bends × places): conjugated, of unit length, and under a Hann window."""
    band = np.linspace(-1, 1, 64)
    bent = np.cos(np.pi * band / 2) ** 2 * np.exp(1j * np.outer(_BENDS_RAD, band**2))
    apart = np.arange(-_POINT_GATES, _POINT_GATES + 1)[:, None] - _BETWEEN_GATES
    responses = np.einsum("bf,gpf->gbp", bent, np.exp(1j * np.pi * apart[..., None] * band))
    responses = (responses / np.linalg.norm(responses, axis=0)).reshape(len(apart), -1)
    return np.ascontiguousarray(responses.conj(), np.complex64)


@kernel
def _measure(
    echoes: GatesByElements,
    energy: GateReals,
    energy_before: GateReals,
    noise: GateReals,
    moving: Bools,
    points: Complexes,
) -> tuple[float, float, float]:
    """For the strongest walker: how many gates they have moved, the bend's weight, and the bend."""
    middle, most = 0, 0.0
    for gate in range(len(energy)):
        if moving[gate] and energy[gate] + energy_before[gate] > most:
            middle, most = gate, energy[gate] + energy_before[gate]
    first, last = max(middle - _BODY_GATES, 0), min(middle + _BODY_GATES + 1, len(energy))
    quiet = echoes.shape[1] * noise[middle] ** 2
    moved = _centre(energy[first:last], quiet) - _centre(energy_before[first:last], quiet)

    beams = _elevation_beams(echoes[first:last])
    power = (beams.real**2 + beams.imag**2) / np.float32(quiet)
    weight = weighted_rad = 0.0
    for gate in range(_POINT_GATES, len(beams) - _POINT_GATES):
        for beam in range(_BEAMS):
            around = max(power[gate - 1, beam], power[gate + 1, beam], power[gate, beam - 1])
            if power[gate, beam] > max(around, power[gate, (beam + 1) % _BEAMS], _LEAST_POWER):
                echo = beams[gate - _POINT_GATES : gate + _POINT_GATES + 1, beam]
                bend_rad, own_weight = _fit_point(echo, points, quiet)
                weight += own_weight
                weighted_rad += own_weight * bend_rad
    return moved, weight, weighted_rad / max(weight, 1e-9)


@kernel
def _centre(energy: GateReals, quiet: float) -> float:
    total, moment = 1e-30, 0.0
    for gate in range(len(energy)):
        total += max(energy[gate] - quiet, 0)
        moment += max(energy[gate] - quiet, 0) * gate
    return moment / total


@kernel
def _elevation_beams(echoes: GatesByElements) -> Complexes:
    """(gates, beams), at the azimuth of the gates' echoes as a whole."""
    step = np.complex64(1e-30)
    for gate in range(len(echoes)):
        for element in range(echoes.shape[1]):
            if element % _COLUMNS:
                step += echoes[gate, element] * echoes[gate, element - 1].conjugate()
    step /= abs(step)
    beams = np.zeros((len(echoes), _BEAMS), np.complex64)
    for gate in range(len(echoes)):
        for row in range(_ROWS):
            total = np.complex64(0)
            for column in range(_COLUMNS):
                total = total * step + echoes[gate, row * _COLUMNS + column]
            for beam in range(_BEAMS):
                beams[gate, beam] += total * _ELEVATIONS[row, beam]
    return beams


@kernel
def _fit_point(echo: Complexes, points: Complexes, noise_power: float) -> tuple[float, float]:
    """The bend of the point response that fits best, and a weight: the better, the higher."""
    matches = np.zeros(points.shape[1], np.complex64)
    energy = 0.0
    for gate in range(len(echo)):
        energy += echo[gate].real ** 2 + echo[gate].imag ** 2
        for i in range(len(matches)):
            matches[i] += echo[gate] * points[gate, i]
    best, explained = 0, 0.0
    for i in range(len(matches)):
        power = matches[i].real ** 2 + matches[i].imag ** 2
        if power > explained:
            best, explained = i, power
    misfit = max(energy - explained, 0) + _MISFIT_OF_NOISE * noise_power + 1e-3 * energy
    return _BENDS_RAD[best // len(_BETWEEN_GATES)], energy / misfit
