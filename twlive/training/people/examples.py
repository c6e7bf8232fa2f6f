"""Examples for the detector's networks: takes' features and labels, scan by scan."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from twlive.people.beams import CELLS_M, RANGE_M, Beams
from twlive.people.breathing import LEAST_S
from twlive.people.detector import PAUSES
from twlive.people.features import Features
from twlive.people.history import SCAN_S, SlowTime
from twlive.people.tracker import POSTURES
from twlive.people.vital_signs import Chest, vital_signs
from twlive.pipeline import RANGING, Chain
from twlive.room.plan import USUAL_HEIGHT_M, SensorPose
from twlive.sensor.antennas import pair_positions_m
from twlive.simulation import Flaws, Person, Scene, Take
from twlive.simulation.hardware import random_hardware
from twlive.simulation.multipath import in_sensor_axes
from twlive.simulation.sketch import Sketch
from twlive.simulation.wall_families import WALL_FAMILIES, log_uniform
from twlive.support.arrays import Bools, Complexes, Reals
from twlive.training.people import scenes

_SECONDS = 35, 300
"""Of a take. Short ones give more homes for the same work, and long ones teach it to remember."""
_LAG_S = 0.12
"""A scan is labelled with where people were this long before its end."""
_BREATHS_EVERY, _RATE_MEAN_S = 30, 30
"""The scans between examples of breathing, and the seconds over which a rate is the mean."""
_PLACE_ERRORS = 0.1, 0.06
"""Of a track's range, and of its direction cosine."""
_PAUSE_CHANGES = 0.1
"""The detector skips scans while little is in doubt. Here that changes at this share of scans."""
_SIMULATED, _WALLS = 0.4, ("none", "plasterboard", "brick", "rough", "studs", "hollow-block")
"""The share of an array's takes that are simulated in full, and their walls. A sketch is three
times as quick, but bends all of a body's echoes alike. Other walls are kept for scoring."""
MOST_PEOPLE = 5


class Reel(NamedTuple):
    """Takes laid end to end, so that all examples have one length."""

    maps: Reals
    """(scans, rows, columns, features)"""
    labels: Reals
    """(scans, MOST_PEOPLE, 6): whether each is in range, their range, their direction cosines along
    x and y, whether they move, and their posture. A reel of breathing has one scan, and a rate."""
    is_first: Bools
    """(scans,): whether a take begins there."""


def reel(seed: tuple[int, ...], has_array: bool, scans: int) -> tuple[Reel, list[Reel]]:
    rng, breaths = np.random.default_rng(seed), list[Reel]()
    rows: list[tuple[Reals, Reals, bool]] = []
    while len(rows) < scans:
        seconds = min(log_uniform(rng, *_SECONDS), (scans - len(rows)) * SCAN_S * 1.5 + 10)
        rows += _Take(rng, seconds, has_array).scans(breaths)
    return Reel(*(np.array(part) for part in zip(*rows[:scans], strict=True))), breaths


class _Take:
    """A home as one radar takes it."""

    def __init__(self, rng: Generator, seconds: float, has_array: bool) -> None:
        self._rng, self._times_s = rng, scenes.frame_times_s(rng, seconds, has_array)
        is_known = rng.random() < (0.6 if has_array else 0.2)
        if has_array and rng.random() < _SIMULATED:
            scene, self._beams, self._whole, background = self._simulate(is_known)
        else:
            scene, self._beams, self._whole, background = self._sketch(has_array)
        is_usual = abs((scene.sensor.height_m or 0) - USUAL_HEIGHT_M) < 0.2
        if has_array and rng.random() < (0.3 if is_usual else 0.9):
            self._beams.mount(scene.sensor)
        self._history = SlowTime(len(RANGE_M), self._whole.shape[-1])
        self._background: Complexes | None = background[self._beams.nearest] if is_known else None
        self._people = [body for body in scene.bodies if isinstance(body, Person)]
        # A scan ends with the frame that follows it, unless a gap comes between.
        ends_s = np.minimum(self._times_s, np.r_[0, self._times_s[:-1]] + SCAN_S)
        self._truths = self._label(scene, ends_s - _LAG_S)

    def _sketch(self, has_array: bool) -> tuple[Scene, Beams, Complexes, Complexes]:
        """A home, the beams of any radar, that radar's range profiles, and the empty room's."""
        rng, radar = self._rng, scenes.instrument(self._rng, has_array)
        scene = scenes.home(rng, self._times_s[-1], has_array and radar.shows_heights)
        elements_m = radar.elements_m if has_array else None
        beams = Beams(elements_m, radar.wavelength_m, radar.range_m, SensorPose())
        whole, background = Sketch(scene, radar, self._times_s, rng).paint()
        if has_array and rng.random() < (0.16 if radar.shows_heights else 0.8):  # Pairs are lost.
            x_m = radar.elements_m[..., 0].sum(axis=1)
            is_outer = (np.abs(x_m - x_m.mean()) > 0.03) & (not beams.is_sideways)
            missing = is_outer if rng.random() < 0.6 else rng.random(len(x_m)) < 0.3
            whole[..., missing] = background[:, missing] = 0
        return scene, beams, whole, background

    def _simulate(self, has_background: bool) -> tuple[Scene, Beams, Complexes, Complexes]:
        """The same of a Walabot behind a wall, from the full simulator and the chain's ranging."""
        rng = self._rng
        scene = scenes.home(rng, self._times_s[-1], True, WALL_FAMILIES[rng.choice(_WALLS)](rng))
        flaws = Flaws(flutter_db=rng.uniform(-55, -35))
        board = replace(random_hardware(rng), sweep_s=rng.uniform(0, 0.07), flaws=flaws)
        take = Take(scene, self._times_s, board, int(rng.integers(2**31)))
        chain = Chain(take.setup(has_background), stages=RANGING)
        profiles = [chain.run(frame).profiles for frame in take.frames()]
        elements_m, range_m = pair_positions_m(chain.transform.pairs), chain.transform.range_m
        beams = Beams(elements_m, board.sensor.wavelength_m, range_m, SensorPose())
        whole = np.array([each.echoes + each.clutter for each in profiles])
        return scene, beams, whole, profiles[0].clutter

    def scans(self, breaths: list[Reel]) -> list[tuple[Reals, Reals, bool]]:
        """The rows of a `Reel`. Examples of breathing are added to `breaths`."""
        beams, history, rows = self._beams, self._history, list[tuple[Reals, Reals, bool]]()
        features, moved_s = Features(beams, history), np.full(MOST_PEOPLE, self._times_s[0])
        chests: dict[int, Chest] = {}
        turn, scans, pause = self._rng.integers(_BREATHS_EVERY), 0, 0
        for wave, time_s, truth in zip(self._whole, self._times_s, self._truths, strict=True):
            moved_s[truth[:, 4] >= truth[:, 0]] = time_s
            if not (history.add(wave[beams.nearest], float(time_s)) and features.advance()):
                continue
            if self._rng.random() < _PAUSE_CHANGES:
                pause = self._rng.choice(PAUSES[: 1 + beams.has_directions])
                pause = pause if truth[:, 0].any() else self._rng.choice(PAUSES)
            if scans % (pause + 1) == 0:
                rows.append((features.maps(self._background).astype("f2"), truth, not rows))
            list(features.spectrum.work(beams, features.noise))
            if (scans := scans + 1) % _BREATHS_EVERY == turn:
                breaths += self._breaths(chests, truth, time_s, time_s - moved_s)
        return rows

    def _breaths(
        self, chests: dict[int, Chest], truth: Reals, time_s: float, still_s: Reals
    ) -> list[Reel]:
        """`chests` keeps each person's last arc, as the stage does."""
        for index, (is_there, range_m, across) in enumerate(truth[:, :3].tolist()):
            known = chests.pop(index, None)
            if is_there:
                arc = known.arc if known and still_s[index] > _BREATHS_EVERY * SCAN_S else None
                tracked_m, aside = self._rng.normal((range_m, across), _PLACE_ERRORS)
                chests[index] = Chest(tracked_m, aside, arc)
        breaths = []
        for index in np.flatnonzero(still_s > LEAST_S / 2).tolist():
            chest, person = chests.pop(index), self._people[index]
            others = [*chests.values()]
            spectra, arc = vital_signs(self._history, self._beams, chest, others, still_s[index])
            chests[index] = chest._replace(arc=arc)
            if still_s[index] >= LEAST_S:
                rates = person.breathing.rate(time_s - np.arange(_RATE_MEAN_S), person.build.seed)
                rate = rates.mean(dtype="f4", keepdims=True)
                breaths.append(Reel(spectra[None].astype("f2"), rate, np.ones(1, bool)))
        return breaths

    def _label(self, scene: Scene, times_s: Reals) -> Reals:
        """`Reel.labels` at each time."""
        labels = np.zeros((len(times_s), MOST_PEOPLE, 6), np.float32)
        farthest_m = min(RANGE_M[self._beams.is_measured][-1], CELLS_M[-1])
        for index, person in enumerate(self._people):
            truths = {frame: truth for frame, truth in enumerate(person.truths(times_s)) if truth}
            rows = [(*each[1:5], POSTURES.index(each.posture)) for each in truths.values()]
            table = np.reshape(rows, (-1, 5))
            x_m, y_m, z_m = in_sensor_axes(table[:, :3], scene.sensor).T
            range_m = np.sqrt(x_m**2 + y_m**2 + z_m**2)
            across, is_there = x_m / range_m, (z_m > 0) & (range_m < farthest_m)
            own = is_there, range_m, across * self._beams.has_directions, y_m / range_m
            labels[list(truths), index] = np.c_[*own, table[:, 3:]]
        return labels
