"""What bodies send back to each pair, through the wall and by way of the room, during a sweep."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from twlive.sensor.antennas import ANTENNA_M, LIGHT_M_S
from twlive.simulation.bodies import Body, Person, Reflector, Scatterers
from twlive.simulation.hardware import Hardware
from twlive.simulation.multipath import (
    DenseMultipath,
    in_sensor_axes,
    length_and_direction,
    shadow,
    unit_phasors,
    with_images,
)
from twlive.simulation.scenes import Scene
from twlive.simulation.walls import Passage
from twlive.simulation.waves import sum_echoes
from twlive.support.arrays import Complexes, Reals

ECHO_M = 0.3
"""A scatterer of 1 m² straight ahead at 1 m, against the coupling: a chest at 2 m is -28 dB."""


class Echoes:
    """One board's view of one scene."""

    def __init__(self, scene: Scene, hardware: Hardware, rng: Generator) -> None:
        self._scene, self._tone_hz = scene, hardware.sensor.tone_hz
        ids, antennas = np.unique(hardware.sensor.pairs, return_inverse=True)
        antennas = antennas.reshape(-1, 2)
        self._antennas_m = np.array([ANTENNA_M[i] for i in ids]) @ hardware.mounting.board_to_room.T
        self._tx_m, self._rx_m = self._antennas_m[antennas.T]
        # Pairs that share an antenna and a turn share that leg, which is then computed once.
        self._instants_s, instants = np.unique(hardware.turns_s(), return_inverse=True)
        spans = np.repeat(instants.reshape(-1, 2), 2, axis=0)
        legs = np.column_stack([antennas.ravel(), spans])
        self._legs, ends = np.unique(legs, axis=0, return_inverse=True)
        self._ends = ends.reshape(-1, 2)
        self._turns_s = hardware.turns_s().mean(axis=1)

        room = scene.room
        self._multipath = None
        fixed = [thing for thing in room.furniture if isinstance(thing, Reflector)]
        self._fixed_m = self._seen(np.reshape([thing.position_m for thing in fixed], (1, -1, 3)))
        self.fixed = np.zeros((len(fixed), len(antennas), len(self._tone_hz)), np.complex64)
        """(reflectors, pairs, tones): the furniture that never moves."""
        for echo, thing in zip(self.fixed, fixed, strict=True):
            echo[:] = self([thing], np.zeros(1))[0]
        if room.multipath_db is not None:
            self._multipath = DenseMultipath(room, hardware.sensor.wavelength_m, rng)

    def __call__(self, bodies: Sequence[Body], times_s: Reals) -> Complexes:
        """(frames, pairs, tones): what the bodies add to the sweeps whose middles are at `times_s`.
        That includes what their shadows take from `fixed`."""
        echoes = np.zeros((len(times_s), *self.fixed.shape[1:]), np.complex64)
        parts, casters, depth = [], [], self._scene.room.shadow
        for body in bodies:
            points_m, strength = body.scatterers(times_s[:, None] + self._instants_s)
            if strength.any():
                parts.append((points_m, np.broadcast_to(strength, points_m.shape[:-1])[:, 0]))
                if isinstance(body, Person) and depth:
                    casters.append(Scatterers(self._seen(points_m[:, 0]), parts[-1][1]))
        if not parts:
            return echoes
        if casters:
            echoes += np.tensordot(shadow(self._fixed_m, casters, depth) - 1, self.fixed, 1)
            for index, (points_m, strength) in enumerate(parts):
                middle_m = self._seen(points_m[:, 0].mean(axis=1, keepdims=True))
                parts[index] = points_m, strength * shadow(middle_m, casters, depth)
        points_m = np.concatenate([points_m for points_m, _ in parts], axis=-2)
        self._add_direct(echoes, points_m, np.concatenate([s for _, s in parts], axis=-1))
        if self._multipath:
            for points_m, strength in parts:
                echoes += self._detours(self._multipath, self._seen(points_m), strength)
        return echoes

    def _seen(self, points_m: Reals) -> Reals:
        return in_sensor_axes(points_m, self._scene.sensor)

    def _add_direct(self, echoes: Complexes, points_m: Reals, reflectivity: Complexes) -> None:
        """The exact sum over (frames, instants, points, 3) scatterers and their mirror images."""
        images_m, bounce = with_images(points_m, self._scene.room)
        images_m = np.ascontiguousarray(self._seen(images_m), float)
        reflectivity = ECHO_M * reflectivity.astype(complex)
        # Nobody moves far enough in one sweep to be seen through another part of the wall.
        middle_m = images_m.mean(axis=1)
        gain, excess_m, ripple, ripple_of = self._passage(middle_m.reshape(-1, 3))
        gain, excess_m = (a.reshape(-1, *middle_m.shape[:-1]) for a in (gain, excess_m))
        ripple = ripple.reshape(len(ripple), *middle_m.shape[:-1], -1)
        for frame in range(len(echoes)):
            echoes[frame] += sum_echoes(
                images_m[frame],
                np.ascontiguousarray(reflectivity[frame]),
                self._antennas_m,
                self._legs,
                self._ends,
                np.ascontiguousarray(gain[:, frame] * bounce[:, None]),
                np.ascontiguousarray(excess_m[:, frame]),
                np.ascontiguousarray(ripple[:, frame]),
                ripple_of,
                self._tone_hz,
            )

    def _detours(
        self, multipath: DenseMultipath, points_m: Reals, strength: Complexes
    ) -> Complexes:
        """One body's dense multipath, as plane waves that the wall treats as it does the body."""
        paths = multipath.paths(Scatterers(points_m.mean(axis=1), strength))
        wavenumber = 2 * np.pi * self._tone_hz / LIGHT_M_S
        range_m, toward = length_and_direction(points_m.mean(axis=2))
        sweep_s = np.ptp(self._instants_s) or 1.0
        speed_m_s = (range_m[:, -1] - range_m[:, 0]) / sweep_s
        nearer_m = self._tx_m @ paths.out.swapaxes(1, 2) + self._rx_m @ paths.back.swapaxes(1, 2)
        nearer_m -= np.outer(speed_m_s, self._turns_s)[..., None]
        weights = unit_phasors(wavenumber.mean() * nearer_m)
        weights *= paths.amplitude[:, None]
        delays = unit_phasors(-paths.length_m.astype("f4")[..., None] * wavenumber.astype("f4"))
        gain, excess_m, ripple, _ = self._passage(points_m.mean(axis=(1, 2)))
        one_way = ripple[0] * unit_phasors(-np.outer(excess_m.mean(axis=0), wavenumber))
        level = ECHO_M * gain.mean(axis=0) ** 2 * toward[:, 0, 2].clip(0) / range_m[:, 0] ** 2
        return np.asarray((weights @ delays) * (level.astype("f4")[:, None] * one_way**2)[:, None])

    def _passage(self, points_m: Reals) -> Passage:
        if self._scene.wall:
            return self._scene.wall.passage(self._antennas_m, points_m, self._tone_hz)
        shape = len(self._antennas_m), len(points_m)
        ripple = np.ones((1, len(points_m), len(self._tone_hz)), np.complex64)
        return Passage(np.ones(shape), np.zeros(shape), ripple, np.zeros(shape[0], np.intp))
