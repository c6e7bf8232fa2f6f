"""Examples for the detector's networks: a sketched take's features and labels, scan by scan."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from twlive.people.beams import CELLS_M, RANGE_M, Beams
from twlive.people.features import SCAN_S, Features
from twlive.people.history import SlowTime
from twlive.people.tracker import POSTURES
from twlive.room.plan import USUAL_HEIGHT_M, SensorPose
from twlive.simulation.bodies import Person
from twlive.simulation.multipath import in_sensor_axes
from twlive.simulation.scenes import Scene
from twlive.simulation.sketch import Sketch
from twlive.support.arrays import Complexes, Reals
from twlive.training.people import scenes

_SECONDS, _CHANCES = (85, 125, 205, 405), (0.4, 0.3, 0.22, 0.08)
"""Of a take. Short ones give more homes for the same work, and long ones teach it to remember."""
_CHEST_M, _CHEST_ASIDE, _FLAT_TOP = (0.2, 0.22), 0.09, 1.4
"""A hill's deviations along the beam and across it, its least in direction cosine, and the height
from which its top is cut off at 1."""
_LAG_S = 0.12
"""A scan is labelled with where people were this long before its end."""


class Example(NamedTuple):
    features: Reals
    """(scans, rows, columns, features)"""
    labels: Reals
    """(scans, rows, columns, 4): a hill at each chest, and its owner's moving, posture and
    elevation. For breathing, it is the rate alone."""


class Sketched:
    """A scene as one radar takes it, ready to be fed to the detector's history."""

    def __init__(self, rng: Generator, scene: Scene, times_s: Reals, has_array: bool) -> None:
        radar = scenes.instrument(rng, has_array)
        is_usual = abs((scene.sensor.height_m or 0) - USUAL_HEIGHT_M) < 0.2
        knows_pose = has_array and rng.random() < (0.3 if is_usual else 0.9)
        pose = scene.sensor if knows_pose else SensorPose()
        elements_m = radar.elements_m if has_array else None
        self.beams = Beams(elements_m, radar.wavelength_m, radar.range_m, pose)
        self.history = SlowTime(len(RANGE_M), len(radar.elements_m))
        self._times_s = times_s
        self._whole, background = Sketch(scene, radar, times_s, rng).paint()
        if has_array and rng.random() < 0.16:  # It lacks its outer columns, or some pairs.
            x_m = radar.elements_m[..., 0].sum(axis=1)
            is_outer = (np.abs(x_m - x_m.mean()) > 0.03) & (not self.beams.is_sideways)
            missing = is_outer if rng.random() < 0.6 else rng.random(len(x_m)) < 0.3
            self._whole[..., missing] = background[:, missing] = 0
        is_known = rng.random() < (0.6 if has_array else 0.2)
        self.background: Complexes | None = background[self.beams.nearest] if is_known else None

    def steps(self) -> Iterator[float]:
        """Fill the history, and give the time at which each step has been completed."""
        for wave, time_s in zip(self._whole, self._times_s.tolist(), strict=True):
            if self.history.add(wave[self.beams.nearest], time_s):
                yield time_s


def scans(rng: Generator, has_array: bool) -> Example:
    times_s = scenes.frame_times_s(rng, rng.choice(_SECONDS, p=_CHANCES), has_array)
    scene = scenes.home(rng, times_s[-1], has_array)
    take = Sketched(rng, scene, times_s, has_array)
    features, maps, scans_s, earlier_s = Features(take.beams, take.history), [], [], times_s[0]
    for time_s in take.steps():
        if (found := features.scan(take.background)) is not None:
            maps.append(found.astype(np.float16))
            scans_s.append(min(time_s, earlier_s + SCAN_S) - _LAG_S)  # A gap may have followed it.
        earlier_s = time_s
    return Example(np.array(maps), _labels(scene, take.beams, np.array(scans_s)))


def _labels(scene: Scene, beams: Beams, times_s: Reals) -> Reals:
    farthest_m = RANGE_M[beams.is_measured][-1]
    labels = np.zeros((len(times_s), len(beams.across), len(CELLS_M), 4), np.float32)
    for person in (body for body in scene.bodies if isinstance(body, Person)):
        truths = {scan: truth for scan, truth in enumerate(person.truths(times_s)) if truth}
        rows = [
            (each.x_m, each.y_m, each.z_m, each.moving, POSTURES.index(each.posture))
            for each in truths.values()
        ]
        table = np.reshape(rows, (-1, 1, 1, 5))
        x_m, y_m, z_m = np.moveaxis(in_sensor_axes(table[..., :3], scene.sensor), -1, 0)
        range_m = np.sqrt(x_m**2 + y_m**2 + z_m**2)
        aside = (beams.across[:, None] - x_m / range_m) * beams.has_directions
        width = np.hypot(_CHEST_M[1] / np.maximum(range_m, 0.3), _CHEST_ASIDE)
        depth_m = np.maximum(_CHEST_M[0], 0.75 * np.gradient(CELLS_M))
        spread = (aside / width) ** 2 + ((CELLS_M - range_m) / depth_m) ** 2
        hill = np.minimum(_FLAT_TOP * np.exp(-spread / 2), 1) * (z_m > 0) * (range_m < farthest_m)
        own = np.stack(np.broadcast_arrays(hill, table[..., 3], table[..., 4], y_m / range_m), -1)
        others = labels[list(truths)]
        labels[list(truths)] = np.where(own[..., :1] > others[..., :1], own, others)
    return labels.astype(np.float16)
