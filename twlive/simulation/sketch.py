"""Range profiles painted directly, for the many scenes that the detector learns from.

It has the full simulator's bodies and rooms, but no tones and no model of a wall. What a wall, a
board or another radar might do to an echo is drawn by lot instead, and more widely than it occurs.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from twlive.simulation.bodies import Body, Person, Reflector, Scatterers
from twlive.simulation.echoes import ECHO_M
from twlive.simulation.flaws import complex_normal
from twlive.simulation.motion import ease
from twlive.simulation.multipath import (
    DenseMultipath,
    EchoPaths,
    in_sensor_axes,
    length_and_direction,
    shadow,
    with_images,
)
from twlive.simulation.scenes import Scene
from twlive.simulation.wall_families import log_uniform
from twlive.simulation.waves import cos_sin
from twlive.support.arrays import Complexes, Reals
from twlive.support.jit import kernel

_NOISE = 0.006
"""A Walabot's, in one element and range bin, against the coupling. The sketch's unit."""
_TAPS, _SUBSTEPS = 8, 32
"""An echo is painted over so many range bins, from a table with so many steps to the bin."""
_NOISE_SAMPLES = 2**23


@dataclass(frozen=True)
class Instrument:
    """A radar, and all that lies between it and the room."""

    elements_m: Reals
    """(elements, 2, 3): each one's transmitter and receiver."""
    turns_s: Reals
    """(elements,): when each is measured, from mid-sweep."""
    wavelength_m: float
    range_m: Reals
    """(range bins,), evenly spaced."""
    gain_db: float
    """Of an echo over the noise, against a Walabot's with no wall."""
    blur_rad: float
    """The RMS error that the wall and the board put in an element's phase."""
    ribs_rad: float = 0.0
    """The most that upright ribs in the wall, such as studs, add to an antenna's phase."""
    shows_heights: bool = True
    """If not, all rows of antennas hear the same."""


class Sketch:
    """One take of one scene. Arrays are (frames, range bins, elements), in units of the noise."""

    def __init__(self, scene: Scene, radar: Instrument, times_s: Reals, rng: Generator) -> None:
        self._scene, self._radar, self._times_s, self._rng = scene, radar, times_s, rng
        self._shape = len(times_s), len(radar.range_m), len(radar.turns_s)
        self._pulse = _pulse(rng.uniform(0.85, 1.35), rng.uniform(0.5, 1.2))
        self._blur = rng.normal(size=self._shape[2])
        self._range_law, self._delay_m = rng.uniform(1.5, 2.1), rng.uniform(0, 0.12)
        self._multipath = DenseMultipath(scene.room, radar.wavelength_m, rng)
        self._is_corridor = rng.random() < 0.2

    def paint(self) -> tuple[Complexes, Complexes]:
        """All that the radar receives, and (range bins, elements) of the empty room."""
        rng, room = self._rng, self._scene.room
        things = [thing for thing in room.furniture if not isinstance(thing, Reflector)]
        bodies = {
            body: self._sample(body, self._times_s) for body in (*self._scene.bodies, *things)
        }
        casters = [
            self._seen(points) for body, points in bodies.items() if isinstance(body, Person)
        ]
        casters = [caster for caster in casters if caster.reflectivity.any()]
        whole, background = np.zeros(self._shape, "c8"), np.zeros((1, *self._shape[1:]), "c8")
        for body, (points_m, reflectivity) in bodies.items():
            # Real bodies may be a few glints, and may be much stronger or weaker than we think.
            glints = rng.lognormal(0, rng.uniform(0, 1.0), points_m.shape[1])
            glints *= 10 ** (rng.normal(0, 2.5) / 20) / np.sqrt(np.mean(glints**2))
            middle_m = in_sensor_axes(points_m.mean(axis=1, keepdims=True), self._scene.sensor)
            lit = shadow(middle_m, casters, room.shadow)
            blur = self._blur_for_a_body()
            self._add_body(whole, Scatterers(points_m, reflectivity * glints * lit), blur)
            if body in things:
                points_m, reflectivity = self._sample(body, np.array([-600.0]))
                self._add_body(background, Scatterers(points_m, reflectivity * glints), blur)
        if rng.random() < 0.4:  # An echo rings inside a wall.
            bins, ring = rng.integers(1, 6), complex_normal(rng, ()) * rng.uniform(0.03, 0.25)
            for profiles in whole, background:
                profiles[:, bins:] += ring * profiles[:, :-bins]
        static = self._add_room(whole, casters)
        self._add_noise(whole)
        return whole, background[0] + static + complex_normal(rng, static.shape) / 32**0.5

    def _sample(self, body: Body, times_s: Reals) -> Scatterers:
        points_m, reflectivity = body.scatterers(times_s)
        reflectivity = np.broadcast_to(reflectivity, points_m.shape[:-1])
        if len(away_s := times_s[~reflectivity.any(axis=1)]) and self._rng.random() < 0.6:
            # A door's frame hides someone by degrees.
            from_away_s = np.abs(times_s[:, None] - away_s).min(axis=1, keepdims=True)
            reflectivity = reflectivity * ease(from_away_s, 0, self._rng.uniform(0.5, 2.5))
        return Scatterers(points_m, reflectivity)

    def _seen(self, body: Scatterers) -> Scatterers:
        return Scatterers(in_sensor_axes(body.points_m, self._scene.sensor), body.reflectivity)

    def _blur_for_a_body(self) -> Reals:
        """Each is seen through another part of the wall. Ribs delay whole columns of antennas,
        which puts a copy of the body to either side of it."""
        own, x_m = self._rng.normal(size=len(self._blur)), self._radar.elements_m[..., 0]
        ribs = np.cos(2 * np.pi * (x_m / self._rng.uniform(0.05, 0.22) + self._rng.random()))
        grain_rad = self._radar.blur_rad * (self._blur + own) / 2**0.5
        return np.asarray(grain_rad + self._radar.ribs_rad * ribs.sum(axis=1))

    def _add_body(self, profiles: Complexes, body: Scatterers, blur: Reals) -> None:
        """Each leg of the way may be direct, or by one mirror. Then come the detours."""
        there = np.flatnonzero(body.reflectivity.any(axis=1))
        if not len(there):
            return
        frames = slice(there[0], there[-1] + 1)
        body = Scatterers(body.points_m[frames], body.reflectivity[frames])
        images_m, bounce = with_images(body.points_m, self._scene.room)
        seen_m = in_sensor_axes(images_m, self._scene.sensor).astype(np.float32)
        leg_m, way = length_and_direction(seen_m)
        field = bounce[:, None] * np.sqrt(way[..., 2].clip(0)) / leg_m ** (self._range_law / 2)
        mirrors = range(1, len(bounce))
        for a, b in [(0, 0), *((i, j) for k in mirrors for i, j in ((0, k), (k, 0), (k, k)))]:
            amplitude = body.reflectivity * (field[:, a] * field[:, b])
            paths = EchoPaths(amplitude, leg_m[:, a] + leg_m[:, b], way[:, a], way[:, b])
            self._add_paths(profiles, frames, paths, blur)
        paths = self._multipath.paths(self._seen(body))
        amplitude = paths.amplitude * (field[:, 0] ** 2).mean(axis=1, keepdims=True)
        if self._is_corridor:  # Every detour goes out and comes back by way of the body.
            toward = np.broadcast_to(paths.out[:, :1], paths.out.shape)
            paths = paths._replace(out=toward, back=toward)
        self._add_paths(profiles, frames, paths._replace(amplitude=amplitude), blur)

    def _add_paths(self, profiles: Complexes, frames: slice, paths: EchoPaths, blur: Reals) -> None:
        radar, length_m = self._radar, paths.length_m
        speed_m_s = np.zeros_like(length_m)
        speed_m_s[1:] = np.diff(length_m, axis=0) / np.diff(self._times_s[frames])[:, None]
        level = ECHO_M / _NOISE * 10 ** (radar.gain_db / 20)
        bin_m = radar.range_m[1] - radar.range_m[0]
        # What an element's phase, in turns, depends on: both directions, the speed, and its blur.
        antennas_m = (radar.elements_m[:, :, :2] * (1, radar.shows_heights)).reshape(-1, 4).T
        per_element = np.vstack([antennas_m, -radar.turns_s]) / radar.wavelength_m
        _paint(
            profiles[frames].view(np.float32),
            (level * paths.amplitude).astype(np.complex64),
            (-length_m / radar.wavelength_m).astype(np.float32),
            ((length_m / 2 + self._delay_m - radar.range_m[0]) / bin_m).astype(np.float32),
            np.ascontiguousarray(paths.out, np.float32),
            np.ascontiguousarray(paths.back, np.float32),
            speed_m_s.astype(np.float32),
            np.ascontiguousarray([*per_element, blur / (2 * np.pi)], np.float32),
            self._pulse,
        )

    def _add_room(self, whole: Complexes, casters: list[Scatterers]) -> Complexes:
        """Static echoes, which flutter, drift, shake and fall into shadow. Returns their mean."""
        rng, times_s, (frames, bins, elements) = self._rng, self._times_s, self._shape
        fixed = [thing for thing in self._scene.room.furniture if isinstance(thing, Reflector)]
        places_m = in_sensor_axes(np.array([[t.position_m for t in fixed]]), self._scene.sensor)
        range_m, way = length_and_direction(places_m[0, :, None])
        amplitude = np.array([[t.reflectivity] for t in fixed]) / range_m**self._range_law
        echoes = np.zeros((len(fixed), bins, elements), "c8")
        for echo, *path in zip(echoes, amplitude, 2 * range_m, way, way, strict=True):
            paths = EchoPaths(*(part[None] for part in path))
            self._add_paths(echo[None], slice(1), paths, self._blur_for_a_body())
        lit = shadow(places_m, casters, self._scene.room.shadow)

        # The board's ringing and the wall lie near, and the room's small things everywhere.
        near_m, range_m = rng.uniform(0.1, 1.1, (3, 1)), self._radar.range_m
        near = 10 ** rng.uniform(1, 2.8, (3, 1)) * np.exp(-(((range_m - near_m) / 0.12) ** 2))
        dense = 10 ** ((self._radar.gain_db + rng.triangular(-10, 5, 45) - 2 * range_m) / 20)
        rest = complex_normal(rng, (bins, elements)) * (near.sum(axis=0) + dense)[:, None]
        static = (rest + echoes.sum(axis=0)).astype("c8")

        flutter, memory_s = 10 ** (rng.uniform(-60, -33) / 20), log_uniform(rng, 0.02, 3)
        gain = 1 + flutter * self._wobble(memory_s, bins) * rng.uniform(0.1, 0.7)
        gain += 1j * flutter * self._wobble(memory_s, 1).real
        gain += 10 ** (rng.uniform(-50, -28) / 20) * self._wobble(200.0, 1)
        if rng.random() < 0.1:  # The receiver's gain and timing jump now and then.
            jumps = np.cumsum(rng.random(frames) < np.diff(times_s, prepend=times_s[0]) / 8)
            gain += log_uniform(rng, 0.003, 0.1) * complex_normal(rng, (frames, 1))[jumps]
        if rng.random() < 0.15:  # The wall shakes, at a rate that the frames alias.
            shaking = np.sin(2 * np.pi * rng.uniform(15, 50) * times_s) * rng.uniform(0, 0.04)
            gain += 1j * np.outer(shaking, np.abs(range_m - near_m[0]) < 0.25)
        # Fitting the coupling's drift spreads a little of every change over the static echoes.
        anchor = np.linalg.norm(static, axis=0) ** 2 + 10 ** rng.uniform(4, 7)
        leak = np.einsum("fbe,be->fe", whole, static.conj() / anchor) * (rng.random() < 0.5)
        whole += static * (gain.astype("c8")[..., None] - leak.astype("c8")[:, None])
        whole += np.tensordot(lit - 1, echoes, 1)
        return np.asarray(static)

    def _add_noise(self, whole: Complexes) -> None:
        """It is uneven in range, and at times much higher near the board."""
        rng, range_m = self._rng, self._radar.range_m
        level_db = rng.uniform(0, 2) * np.sin(rng.uniform(0.5, 3) * range_m + rng.uniform(0, 7))
        if rng.random() < 0.25:
            level_db += rng.uniform(0, 12) / (1 + (range_m / rng.uniform(0.7, 2.5)) ** 8)
        first = rng.integers(max(_NOISE_SAMPLES - whole.size, 1))
        noise = np.resize(_noise()[first : first + whole.size], whole.shape)
        whole += noise * (10 ** (level_db / 20)).astype(np.float32)[:, None]

    def _wobble(self, memory_s: float, count: int) -> Complexes:
        """(frames, count) of unit power, which forget their past in `memory_s`."""
        wobble = complex_normal(self._rng, (len(self._times_s), count))
        for frame, kept in enumerate(np.exp(-np.diff(self._times_s) / memory_s).tolist(), 1):
            wobble[frame] = kept * wobble[frame - 1] + (1 - kept**2) ** 0.5 * wobble[frame]
        return wobble


@cache
def _noise() -> Complexes:
    """Drawing noise would take longer than all the rest, so takes use stretches of one draw."""
    return complex_normal(np.random.default_rng(0), (_NOISE_SAMPLES,))


def _pulse(band: float, taper: float) -> Reals:
    """(substeps, taps): a point's echo, for a band in cycles a bin under a power of Hann."""
    cycles = np.linspace(-0.5, 0.5, 65)[1:-1]
    window = np.cos(np.pi * cycles) ** (2 * taper)
    bins = np.arange(_TAPS) - (_TAPS / 2 - 1) - np.arange(_SUBSTEPS)[:, None] / _SUBSTEPS
    pulse = np.cos(2 * np.pi * band * bins[..., None] * cycles) @ window / window.sum()
    return np.asarray(pulse, np.float32)


@kernel
def _paint(
    profiles: Reals,
    amplitude: Complexes,
    turns: Reals,
    bins: Reals,
    out: Reals,
    back: Reals,
    speed_m_s: Reals,
    per_element: Reals,
    pulse: Reals,
) -> None:
    """Add (frames, paths) plane waves to (frames, range bins, 2 × elements) interleaved parts."""
    wave = np.empty(profiles.shape[2], np.float32)
    tx_x, tx_y, rx_x = per_element[0], per_element[1], per_element[2]
    rx_y, late, blur = per_element[3], per_element[4], per_element[5]
    for frame in range(amplitude.shape[0]):
        for path in range(amplitude.shape[1]):
            real, imag = amplitude[frame, path].real, amplitude[frame, path].imag
            if abs(real) + abs(imag) < 0.002:  # far under the noise, even in their hundreds
                continue
            out_x, out_y = out[frame, path, 0], out[frame, path, 1]
            back_x, back_y = back[frame, path, 0], back[frame, path, 1]
            own, speed = turns[frame, path], speed_m_s[frame, path]
            for e in range(len(blur)):
                tilt = tx_x[e] * out_x + tx_y[e] * out_y + rx_x[e] * back_x + rx_y[e] * back_y
                cos, sin = cos_sin(own + tilt + late[e] * speed + blur[e])
                wave[2 * e], wave[2 * e + 1] = real * cos - imag * sin, real * sin + imag * cos
            below = np.floor(bins[frame, path])
            taps = pulse[int((bins[frame, path] - below) * _SUBSTEPS) % _SUBSTEPS]
            first = int(below) - (_TAPS // 2 - 1)
            for row in range(max(first, 0), min(first + _TAPS, profiles.shape[1])):
                weight = taps[row - first]
                for part in range(len(wave)):
                    profiles[frame, row, part] += weight * wave[part]
