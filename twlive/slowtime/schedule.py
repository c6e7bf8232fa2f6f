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

import numpy as np

from twlive.ranging.profiles import Profiles, power_of
from twlive.sensor.antennas import LATTICE_SHAPE, LIGHT_M_S
from twlive.stage import Record, Stage
from twlive.support.arrays import (
    Bool1,
    Complex2,
    Complexes,
    Float1,
)
from twlive.support.jit import inlined, kernel

_TOP_SPEED_M_S = 1.5
"""A faster change of range is a corner or another person, and is clipped to this."""
_MEMORY_S = 120.0
"""Of walking."""
_IN_STEP = 0.6
"""The mean cosine of a walker's phase from one transmitter to the next. Under this they take
turns, so each steps through its tones in a quarter of the sweep, and the lead is slight."""
_REST_S = 0.4
"""The time between looks while they do."""
_SEAMLESS = 0.85
"""Above this cosine, steps would move a walker less than correcting them does."""
_SEAM_DOUBT = 1.0
"""In (m/s)²: it takes six looks at someone who comes or goes at 1 m/s to outweigh it."""
_LEAD_DOUBT = 150.0
"""Evidence for no lead at all that the walk must outweigh: about a second's worth."""
_BLUR_GAIN = 1.4
"""Neighbouring scatterers and the speed's own error lower the fitted slope by this factor."""
_LEAST_LEAD_S = 0.07
"""One body's shape can pass for a lead of about this much."""
_POINT_BINS, _BODY_BINS = 2, 7
"""How far to each side a point's echo reaches, and a walker's."""
_LEAST_POWER = 25.0
"""Of a point that is worth fitting, over the noise."""
_MISFIT = 3.0
"""Noise in five range bins, less what the fit takes up."""

_ROWS, _COLUMNS = LATTICE_SHAPE
_BEAMS = 16
_CYCLES = np.outer(range(_ROWS), range(-1, _BEAMS + 1)) / _BEAMS
_ELEVATIONS = np.exp(-2j * np.pi * _CYCLES).astype(np.complex64)
"""(rows, beams), with the last beam repeated before the first, and the first after the last."""
_BENDS_RAD = np.linspace(-4, 4, 17)
"""The phase at the band's edges, against its middle."""
_BETWEEN_BINS = np.linspace(-0.6, 0.6, 9)


class ScheduleMeter(Stage):
    def prepare(self) -> None:
        self._seams = np.diff([tx for tx, _ in self.transform.pairs], prepend=0) != 0
        """(elements,): those whose neighbour to the left has another transmitter."""
        low_hz, high_hz = self.setup.sensor.band_hz
        self._lead_per_sweep = (low_hz + high_hz) / 2 / (high_hz - low_hz)
        self._bend_per_metre_rad = -math.pi * (high_hz - low_hz) / LIGHT_M_S

    def reset(self) -> None:
        self._line = _Line()
        self._in_step = self._tested = self._rested_s = 0.0
        self._sweep_s: float | None = 0.0
        """Over the tones. None if the transmitters take turns."""

    def process(self, record: Record) -> None:
        # Once the transmitters are known to take turns, a look now and then is enough.
        self._rested_s += record.elapsed_s
        is_due = self._sweep_s is not None or self._rested_s > _REST_S
        if is_due and record.has_motion:
            record.is_in_step = self._look(record)
            self._rested_s = 0.0
        self._previous: Profiles = record.shown
        # No sweep is longer than the time between frames.
        lead_s = min(self._sweep_s or 0.0, record.elapsed_s) * self._lead_per_sweep
        record.lead_s = lead_s if lead_s > _LEAST_LEAD_S else 0.0

    def _look(self, record: Record) -> bool:
        """Whether the strongest walker shows the transmitters in step, as earlier looks did."""
        shown, kept = record.shown, math.exp(-record.elapsed_s / _MEMORY_S)
        first, after, noise, bins_moved, step, in_step = _find_walker(
            shown.echoes, self._previous.echoes, shown.noise, record.moving, self._seams
        )
        speed_m_s = bins_moved * float(shown.range_m[1]) / record.elapsed_s
        speed_m_s = min(max(speed_m_s, -_TOP_SPEED_M_S), _TOP_SPEED_M_S)
        self._in_step = kept * self._in_step + in_step * speed_m_s**2
        self._tested = kept * self._tested + speed_m_s**2
        self._sweep_s = None
        if self._in_step > _IN_STEP * self._tested:
            beams = np.zeros((after - first, _BEAMS + 2), np.complex64)
            bend_rad, weight = _bend(shown.echoes[first:after], step, noise, beams)
            slope = _BLUR_GAIN * self._line.slope_with(speed_m_s, bend_rad, weight, kept)
            self._sweep_s = slope / self._bend_per_metre_rad
        return bool(min(in_step, self._in_step / (self._tested + _SEAM_DOUBT)) > _SEAMLESS)


class _Line:
    """A ridge regression. Its offset takes up the bend that a body's own shape gives."""

    def __init__(self) -> None:
        self._sums = [1e-9, 0.0, 0.0, 0.0, 0.0]

    def slope_with(self, x: float, y: float, weight: float, kept: float) -> float:
        terms = zip(self._sums, (1, x, y, x * x, x * y), strict=True)
        total, x, y, xx, xy = self._sums = [kept * old + weight * new for old, new in terms]
        return (xy - x * y / total) / (xx - x * x / total + _LEAD_DOUBT)


@kernel
def _find_walker(
    echoes: Complex2, previous: Complex2, noise: Float1, moving: Bool1, seams: Bool1
) -> tuple[int, int, float, float, complex, float]:
    """The strongest walker's range bins, their noise, how many bins the walker has moved, the mean
    phasor from column to column within a transmitter, and its cosine with that at the seams."""
    middle, most = 0, np.float32(0)
    for i in range(len(echoes)):
        if moving[i] and power_of(echoes[i]) + power_of(previous[i]) > most:
            middle, most = i, power_of(echoes[i]) + power_of(previous[i])
    first, after = max(middle - _BODY_BINS, 0), min(middle + _BODY_BINS + 1, len(echoes))
    quiet = len(seams) * np.float64(noise[middle]) ** 2
    now = before = 1e-30
    now_at = before_at = 0.0
    step = seam = 1e-30 + 0j
    for i in range(first, after):
        new, old = max(power_of(echoes[i]) - quiet, 0.0), max(power_of(previous[i]) - quiet, 0.0)
        now, now_at = now + new, now_at + new * (i - first)
        before, before_at = before + old, before_at + old * (i - first)
        for element in range(len(seams)):
            if element % _COLUMNS and seams[element]:
                seam += echoes[i, element] * echoes[i, element - 1].conjugate()
            elif element % _COLUMNS:
                step += echoes[i, element] * echoes[i, element - 1].conjugate()
    step *= 1 / math.hypot(step.real, step.imag)
    in_step = (seam * step.conjugate()).real / math.hypot(seam.real, seam.imag)
    return first, after, quiet, now_at / now - before_at / before, step, in_step


@kernel
def _bend(waves: Complex2, step: complex, noise: float, beams: Complex2) -> tuple[float, float]:
    """The mean bend of the peaks in range and elevation at the azimuth of `step`, and its weight.

    Each peak takes the bend of the point response that fits it best, and counts by how well.
    """
    for i in range(len(waves)):
        for row in range(_ROWS):
            along = np.complex64(0)
            for column in range(_COLUMNS):
                along = along * np.complex64(step) + waves[i, row * _COLUMNS + column]
            for beam in range(_BEAMS + 2):
                beams[i, beam] += along * _ELEVATIONS[row, beam]
    total, weighted_rad = 1e-9, 0.0
    for i in range(_POINT_BINS, len(beams) - _POINT_BINS):
        for beam in range(1, _BEAMS + 1):
            around = max(_size(beams[i - 1, beam]), _size(beams[i + 1, beam]))
            around = max(around, max(_size(beams[i, beam - 1]), _size(beams[i, beam + 1])))
            if _size(beams[i, beam]) <= max(around, _LEAST_POWER * noise):
                continue
            best, explained, energy = 0, 0.0, 0.0
            for response in range(_POINTS.shape[1]):
                match = np.complex64(0)
                for near in range(2 * _POINT_BINS + 1):
                    match += beams[i - _POINT_BINS + near, beam] * _POINTS[near, response]
                if _size(match) > explained:
                    best, explained = response, _size(match)
            for near in range(i - _POINT_BINS, i + _POINT_BINS + 1):
                energy += _size(beams[near, beam])
            weight = energy / (max(energy - explained, 0.0) + _MISFIT * noise + 1e-3 * energy)
            total += weight
            weighted_rad += weight * _BENDS_RAD[best // len(_BETWEEN_BINS)]
    return weighted_rad / total, total


@inlined
def _size(echo: np.complex64) -> float:
    return np.float64(echo.real * echo.real + echo.imag * echo.imag)


def _point_responses() -> Complexes:
    """(range bins, bends × places): conjugated, of unit length, and under a Hann window."""
    band = np.linspace(-1, 1, 64)
    bent = np.cos(np.pi * band / 2) ** 2 * np.exp(1j * np.outer(_BENDS_RAD, band**2))
    apart = np.arange(-_POINT_BINS, _POINT_BINS + 1)[:, None] - _BETWEEN_BINS
    responses = np.einsum("bf,gpf->gbp", bent, np.exp(1j * np.pi * apart[..., None] * band))
    responses = (responses / np.linalg.norm(responses, axis=0)).reshape(len(apart), -1)
    return np.ascontiguousarray(responses.conj(), np.complex64)


_POINTS = _point_responses()
