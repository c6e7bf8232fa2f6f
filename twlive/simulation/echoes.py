"""What bodies send back to each pair, through the wall and by way of the room, during a sweep."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from twlive.sensor.antennas import ANTENNA_M, LIGHT_M_S
from twlive.simulation.bodies import Body
from twlive.simulation.hardware import Hardware
from twlive.simulation.scenes import Scene
from twlive.simulation.walls import Passage
from twlive.simulation.waves import phasors, sum_echoes
from twlive.support.arrays import Complexes, Reals

_ECHO_M = 0.3
"""A scatterer of 1 m² straight ahead at 1 m, against the coupling: a chest at 2 m is -28 dB."""

# The tail behind a person in a public trace of a real room: it starts 0.4 m behind them and
# falls by about 20 dB a metre. That trace has one pair, so the spread of directions is a guess.
_TAIL_M = np.linspace(0.4, 1.4, 6)
_TAIL_DB_PER_M = 20.0
_TAIL_SPREAD = 0.25
"""RMS change of a direction cosine."""


class Echoes:
    """One board's view of one scene."""

    def __init__(self, scene: Scene, hardware: Hardware, rng: Generator) -> None:
        self._scene, self._tone_hz = scene, hardware.sensor.tone_hz
        ids, antennas = np.unique(hardware.sensor.pairs, return_inverse=True)
        antennas = antennas.reshape(-1, 2)
        self._antennas_m = np.array([ANTENNA_M[i] for i in ids]) @ hardware.mounting.board_to_room.T
        # Pairs that share an antenna and a turn share that leg, which is then computed once.
        self._instants_s, instants = np.unique(hardware.turns_s(), return_inverse=True)
        spans = np.repeat(instants.reshape(-1, 2), 2, axis=0)
        legs = np.column_stack([antennas.ravel(), spans])
        self._legs, ends = np.unique(legs, axis=0, return_inverse=True)
        self._ends = ends.reshape(-1, 2)
        self._multipath = 1 + self._tail(rng)[antennas].sum(axis=1)

    def __call__(self, bodies: Sequence[Body], times_s: Reals) -> Complexes:
        """(frames, pairs, tones) of the sweeps whose middles are at `times_s`."""
        echoes = np.zeros((len(times_s), *self._multipath.shape), np.complex64)
        if not bodies:
            return echoes
        parts = [body.scatterers(times_s[:, None] + self._instants_s) for body in bodies]
        points_m = self._with_images(np.concatenate([part.points_m for part in parts], axis=-2))
        strengths = [np.broadcast_to(s, places.shape[:-1])[:, 0] for places, s in parts]
        reflectivity = _ECHO_M * np.concatenate(strengths, axis=-1).astype(complex)

        # Nobody moves far enough in one sweep to be seen through another part of the wall.
        middle_m = points_m.mean(axis=1)
        gain, excess_m, ripple, ripple_of = self._passage(middle_m.reshape(-1, 3))
        gain, excess_m = (a.reshape(-1, *middle_m.shape[:-1]) for a in (gain, excess_m))
        ripple = ripple.reshape(len(ripple), *middle_m.shape[:-1], -1)
        bounce = np.full((middle_m.shape[1], 1), -self._scene.room.side_reflection)
        bounce[0] = 1
        for frame in range(len(times_s)):
            echoes[frame] = sum_echoes(
                points_m[frame],
                np.ascontiguousarray(reflectivity[frame]),
                self._antennas_m,
                self._legs,
                self._ends,
                np.ascontiguousarray(gain[:, frame] * bounce),
                np.ascontiguousarray(excess_m[:, frame]),
                np.ascontiguousarray(ripple[:, frame]),
                ripple_of,
                self._tone_hz,
            )
        echoes *= self._multipath
        return echoes

    def _with_images(self, points_m: Reals) -> Reals:
        """(..., images, points, 3): the points, and then their mirror image in each side wall."""
        sides_m = self._scene.room.side_walls_x_m
        mirrored_m = [points_m * (-1, 1, 1) + (2 * x_m, 0, 0) for x_m in sides_m]
        return np.ascontiguousarray(np.stack([points_m, *mirrored_m], axis=-3), float)

    def _passage(self, points_m: Reals) -> Passage:
        if self._scene.wall:
            return self._scene.wall.passage(self._antennas_m, points_m, self._tone_hz)
        shape = len(self._antennas_m), len(points_m)
        ripple = np.ones((1, len(points_m), len(self._tone_hz)), np.complex64)
        return Passage(np.ones(shape), np.zeros(shape), ripple, np.zeros(shape[0], np.intp))

    def _tail(self, rng: Generator) -> Complexes:
        """(antennas, tones): a leg's detours by the floor and furniture, over its direct way."""
        level_db = self._scene.room.multipath_db
        if level_db is None:
            return np.zeros((len(self._antennas_m), len(self._tone_hz)), np.complex64)
        behind_m = _TAIL_M + rng.uniform(-0.1, 0.1, len(_TAIL_M))
        # A pair has two legs, which share the level between them.
        level = 0.5 * 10 ** ((level_db - _TAIL_DB_PER_M * (behind_m - _TAIL_M[0])) / 20)
        turned = rng.normal(0, _TAIL_SPREAD, (3, len(_TAIL_M)))
        slip_m = rng.uniform(0, LIGHT_M_S / self._tone_hz[0], len(_TAIL_M))
        detour_m = 2 * behind_m + slip_m - self._antennas_m @ turned
        return np.asarray(phasors(level, detour_m, self._tone_hz).sum(axis=1))
