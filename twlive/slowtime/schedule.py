"""Learning from walkers how the sensor sweeps, which the SDK does not say (method.md, "The sweep").

If the transmitters take turns, a walker's wavefront has a step in phase at each seam between their
elements. If it has none, the sweep is short, or all pairs listen at once.

If the sweep steps through the tones, a walker's Doppler phase passes for a delay, and the echo lies
where they will be a moment later: range-Doppler coupling. That moment, the lead, belongs to the
sensor, and is 0.17 s for a sweep of 40 ms. The same motion bends the phase across the band, which
blurs a point's echo in a way that no range does. One frame shows that poorly, so the bend is
fitted against the speed over many.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twlive.ranging.profiles import Profiles, gate_energy
from twlive.sensor.antennas import LATTICE_SHAPE, LIGHT_M_S, Pair
from twlive.sensor.description import SensorDescription
from twlive.stage import FrameClock
from twlive.support.arrays import Bools, Complexes, GateReals, GatesByElements
from twlive.support.jit import kernel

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
class ScheduleSettings:
    top_speed_m_s: float = 1.5
    """A faster change of range is a corner or another person, and is clipped to this."""
    doubt: float = 150.0
    """Evidence for no lead at all that the walk must outweigh: about a second's worth."""
    memory_s: float = 120.0
    """Of walking."""
    in_step: float = 0.6
    """The mean cosine of a walker's phase from one transmitter to the next. Under this they take
    turns, so each steps through its tones in a quarter of the sweep, and the lead is slight."""
    rest_s: float = 0.4
    """The time between looks while they do."""
    seamless: float = 0.85
    """Above this cosine, steps would move a walker less than mending them does."""
    seam_doubt: float = 1.0
    """In (m/s)²: it takes six looks at someone who comes or goes at 1 m/s to outweigh it."""
    blur_gain: float = 1.4
    """Neighbouring scatterers and the speed's own error lower the fitted slope by this factor."""
    least_lead_s: float = 0.07
    """One body's shape can pass for a lead of about this much."""


class Schedule(NamedTuple):
    is_in_step: bool
    """Whether the transmitters are known to see this frame's walker with one phase."""
    lead_s: float
    """0 until a walker has shown one."""


class ScheduleMeter:
    def __init__(
        self,
        sensor: SensorDescription,
        pairs: Sequence[Pair],
        settings: ScheduleSettings | None = None,
    ) -> None:
        """`pairs` are those of the lattice's elements."""
        self._seams = np.diff([tx for tx, _ in pairs], prepend=0) != 0
        """(elements,): those whose neighbour to the left has another transmitter."""
        self._settings = settings or ScheduleSettings()
        low_hz, high_hz = sensor.band_hz
        self._lead_per_sweep = (low_hz + high_hz) / 2 / (high_hz - low_hz)
        self._bend_per_metre_rad = -math.pi * (high_hz - low_hz) / LIGHT_M_S
        self._points = _point_responses()
        self.reset()

    def reset(self) -> None:
        self._clock = FrameClock()
        self._fit = _LineFit()
        self._in_step = self._tested = 0.0
        self._sweep_s: float | None = 0.0
        """Over the tones. None if the transmitters take turns."""
        self._rested_s = 0.0

    def process(self, profiles: Profiles, moving: Bools) -> Schedule:
        elapsed_s, is_in_step = self._clock.tick(profiles.mono_ns), False
        # Once the transmitters are known to take turns, a look now and then is enough.
        self._rested_s += elapsed_s
        is_due = self._sweep_s is not None or self._rested_s > self._settings.rest_s
        if is_due and elapsed_s > 0 and np.count_nonzero(moving):
            is_in_step = self._learn(profiles, moving, elapsed_s)
            self._rested_s = 0.0
        self._previous: GatesByElements = profiles.echoes
        # No sweep is longer than the time between frames.
        lead_s = min(self._sweep_s or 0.0, elapsed_s) * self._lead_per_sweep
        return Schedule(is_in_step, lead_s if lead_s > self._settings.least_lead_s else 0.0)

    def _learn(self, profiles: Profiles, moving: Bools, elapsed_s: float) -> bool:
        """Returns whether the transmitters are in step, in this look and in those before it."""
        settings = self._settings
        gates_moved, in_step, weight, bend_rad = _measure(
            profiles.echoes, self._previous, profiles.noise, moving, self._seams, self._points
        )
        speed_m_s = gates_moved * float(profiles.range_m[1]) / elapsed_s
        speed_m_s = min(max(speed_m_s, -settings.top_speed_m_s), settings.top_speed_m_s)
        kept = math.exp(-elapsed_s / settings.memory_s)
        self._fit.add(speed_m_s, bend_rad, weight, kept)
        self._in_step = kept * self._in_step + in_step * speed_m_s**2
        self._tested = kept * self._tested + speed_m_s**2
        self._sweep_s = None
        if self._in_step > settings.in_step * self._tested:
            slope = settings.blur_gain * self._fit.slope(settings.doubt)
            self._sweep_s = slope / self._bend_per_metre_rad
        usual = self._in_step / (self._tested + settings.seam_doubt)
        return min(in_step, usual) > settings.seamless


@dataclass
class _LineFit:
    """Weighted least squares. The line's offset takes up the bend that a body's own shape gives."""

    weight: float = 1e-9
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    xy: float = 0.0

    def add(self, x: float, y: float, weight: float, kept: float) -> None:
        self.weight = kept * self.weight + weight
        self.x, self.y = kept * self.x + weight * x, kept * self.y + weight * y
        self.xx, self.xy = kept * self.xx + weight * x * x, kept * self.xy + weight * x * y

    def slope(self, ridge: float) -> float:
        spread = self.xx - self.x**2 / self.weight
        return (self.xy - self.x * self.y / self.weight) / (spread + ridge)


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
    previous: GatesByElements,
    noise: GateReals,
    moving: Bools,
    seams: Bools,
    points: Complexes,
) -> tuple[float, float, float, float]:
    """For the strongest walker: the gates moved, the cosine of the phase across the transmitters'
    seams, the bend's weight, and the bend."""
    energy, energy_before = gate_energy(echoes), gate_energy(previous)
    middle, most = 0, 0.0
    for gate in range(len(energy)):
        if moving[gate] and energy[gate] + energy_before[gate] > most:
            middle, most = gate, energy[gate] + energy_before[gate]
    first, last = max(middle - _BODY_GATES, 0), min(middle + _BODY_GATES + 1, len(energy))
    quiet = echoes.shape[1] * noise[middle] ** 2
    moved = _centre(energy[first:last], quiet) - _centre(energy_before[first:last], quiet)

    step, seam_step = _steps_across(echoes[first:last], seams)
    beams = _elevation_beams(echoes[first:last], step)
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
    return moved, float((seam_step / step).real), weight, weighted_rad / max(weight, 1e-9)


@kernel
def _centre(energy: GateReals, quiet: float) -> float:
    total, moment = 1e-30, 0.0
    for gate in range(len(energy)):
        total += max(energy[gate] - quiet, 0)
        moment += max(energy[gate] - quiet, 0) * gate
    return moment / total


@kernel
def _steps_across(echoes: GatesByElements, seams: Bools) -> tuple[np.complex64, np.complex64]:
    """The mean phasor from one column to the next, within a transmitter and at the seams."""
    steps = np.full(2, 1e-30, np.complex64)
    for gate in range(len(echoes)):
        for element in range(echoes.shape[1]):
            if element % _COLUMNS:
                left = echoes[gate, element - 1]
                steps[int(seams[element])] += echoes[gate, element] * left.conjugate()
    return steps[0] / abs(steps[0]), steps[1] / abs(steps[1])


@kernel
def _elevation_beams(echoes: GatesByElements, step: np.complex64) -> Complexes:
    """(gates, beams), at the azimuth that has this `step` from column to column."""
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
