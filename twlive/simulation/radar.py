"""A simulated Walabot Pro. Levels are relative to the direct coupling, as on public traces."""

import numpy as np
from numpy.random import Generator

from twlive.sensor.antennas import INTERNAL_DELAY_S, LIGHT_M_S, pair_positions_m
from twlive.simulation.bodies import Body, Reflector
from twlive.simulation.echoes import Echoes
from twlive.simulation.flaws import Receiver
from twlive.simulation.hardware import Hardware
from twlive.simulation.scenes import Scene
from twlive.simulation.waves import phasors
from twlive.support.arrays import Complexes, Reals

COUPLING_PEAK = 0.076
_RINGING = ((0.65, -13.0), (1.1, -18.0))
"""Apparent range in metres, and level in dB."""
_DRIFT = 0.027 + 1j * np.radians(2.2)
"""The most that the log gain differs between two captures."""
_BACKGROUND_PERIOD_S = 0.05
_BACKGROUND_LOOKS = 64
"""The most instants at which a background looks at furniture that moves."""


class Radar:
    """One board in one scene. `seed` fixes the board and its drift, and with `take` its noise."""

    def __init__(
        self, scene: Scene, seed: int = 0, hardware: Hardware | None = None, take: int = 0
    ) -> None:
        self.scene = scene
        self.hardware = hardware = hardware or Hardware()
        self.sensor = sensor = hardware.sensor
        board, *noises = np.random.default_rng(seed).spawn(2 + take)
        self._receiver = Receiver(hardware.flaws, sensor, hardware.noise_db, noises[take])
        self._echoes = Echoes(scene, hardware, board.spawn(1)[0])

        count = len(sensor.pairs)
        self._coupling = _coupling(board, count, sensor.tone_hz)
        self._drift_hz = board.uniform(1 / 1800, 1 / 60, (2, 1, count + 1))
        self._drift_start = board.random((2, 1, count + 1))
        delay_s = INTERNAL_DELAY_S + board.normal(0, hardware.pair_delay_s, count)
        gain = np.exp(board.normal(0, hardware.pair_gain, count))
        turn = np.exp(1j * board.normal(0, hardware.pair_phase_rad, (count, 1)))
        self._chain = phasors(gain, delay_s * LIGHT_M_S, sensor.tone_hz) * turn.astype(np.complex64)
        taper = _taper(hardware.taper, sensor.tones)
        self._scale = (hardware.gain * COUPLING_PEAK * taper / taper.sum()).astype(np.float32)

        self._moving = tuple(t for t in scene.room.furniture if not isinstance(t, Reflector))
        self._furniture = self._echoes.fixed.sum(axis=0, keepdims=True)
        self._wall = self._wall_echo()

    def tones(self, time_s: float = 0.0, bodies: tuple[Body, ...] | None = None) -> Complexes:
        """(pairs, tones) complex64 of one trigger. `bodies` replace the scene's."""
        return np.asarray(self.sweeps(np.array([time_s], float), bodies)[0])

    def sweeps(self, times_s: Reals, bodies: tuple[Body, ...] | None = None) -> Complexes:
        """(frames, pairs, tones) of several triggers, which is cheaper than one at a time."""
        bodies = self.scene.bodies if bodies is None else bodies
        coupling, room = self._coupling, self._furniture + self._shaken_wall(times_s)
        if self.hardware.flaws.flutter_db is not None:
            flutter = self._receiver.flutter(coupling + room * self._chain, times_s)
            coupling = coupling + 10 ** (self.hardware.flaws.flutter_db / 20) * flutter
        echoes = self._echoes(bodies + self._moving, times_s)
        echoes += room
        return self._capture(coupling, echoes, times_s)

    def background(self, frames: int = 32, time_s: float = -600.0) -> Complexes:
        """(pairs, tones): the mean of `frames` triggers of the room without the scene's bodies."""
        looks_s = time_s + _BACKGROUND_PERIOD_S * np.arange(min(frames, _BACKGROUND_LOOKS))
        room = self._furniture + self._shaken_wall(looks_s).mean(axis=0)
        if self._moving:
            room += self._echoes(self._moving, looks_s).mean(axis=0)
        return np.asarray(self._capture(self._coupling, room, looks_s[:1], frames)[0])

    def _capture(
        self, coupling: Complexes, echoes: Complexes, times_s: Reals, averaged: int = 1
    ) -> Complexes:
        """What the board reports of (frames, pairs, tones) `echoes`, which it overwrites."""
        waves = np.sin(2 * np.pi * (self._drift_hz * times_s[:, None] + self._drift_start))
        gain, phase = (waves[..., :1] + waves[..., 1:]) / 4 * self.hardware.drift
        drift = np.exp(gain * _DRIFT.real + 1j * phase * _DRIFT.imag)[..., None].astype("c8")
        echoes *= self._chain
        if self.hardware.drift_all:
            echoes *= drift
        echoes += coupling * drift
        return np.asarray(self._receiver(echoes, times_s, averaged) * self._scale)

    def _wall_echo(self) -> Complexes:
        """(1, pairs, tones): the transmitter's mirror image in the wall."""
        if not (wall := self.scene.wall):
            return np.zeros((1, *self._coupling.shape), np.complex64)
        tx_m, rx_m = pair_positions_m(self.sensor.pairs).swapaxes(0, 1)
        path_m = np.hypot(np.linalg.norm(tx_m - rx_m, axis=1), 2 * wall.standoff_m)
        echo = phasors(1 / (path_m + 0.3), path_m, self.sensor.tone_hz)
        return np.asarray(echo[None] * wall.reflection(self.sensor.tone_hz), np.complex64)

    def _shaken_wall(self, times_s: Reals) -> Complexes:
        room = self.scene.room
        if not room.wall_vibration_m:
            return self._wall
        turns_s = times_s[:, None] + self.hardware.turns_s().mean(axis=1)
        shift_m = room.wall_vibration_m * np.sin(2 * np.pi * room.wall_vibration_hz * turns_s)
        return self._wall * phasors(np.ones(1), 2 * shift_m, self.sensor.tone_hz)


def _coupling(rng: Generator, pairs: int, tone_hz: Reals) -> Complexes:
    """(pairs, tones): the direct path and its ringing, different in every pair."""
    path_m = np.array([0.585e-9 * LIGHT_M_S] + [2 * range_m for range_m, _ in _RINGING])
    level = 10 ** (np.array([0.0] + [level_db for _, level_db in _RINGING]) / 20)
    path_m = path_m + rng.uniform(-1, 1, (pairs, 3)) * (0.055e-9 * LIGHT_M_S, 0.1, 0.1)
    peaks = phasors(level * rng.lognormal(0, 0.3, (pairs, 1)), path_m, tone_hz)
    turns = np.exp(2j * np.pi * rng.random((pairs, 3, 1)))
    return np.asarray((peaks * turns).sum(axis=1), np.complex64)


def _taper(kind: str, tones: int) -> Reals:
    from_edge = np.minimum(np.arange(1, tones + 1), np.arange(tones, 0, -1)) / (tones + 1)
    width = {"none": 1e-9, "edges": 0.1, "hann": 0.5}[kind]
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_edge / width, 1)) ** 2)
