"""Examples for the network that reads a breathing rate: people at rest, alone and side by side."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from twlive.people.beams import RANGE_M
from twlive.people.breathing import LEAST_S
from twlive.people.vital_signs import Chest, vital_signs
from twlive.simulation.bodies import Person
from twlive.simulation.motion import Breathing
from twlive.simulation.multipath import in_sensor_axes
from twlive.simulation.wall_families import log_uniform
from twlive.training.people import scenes
from twlive.training.people.examples import Example, Sketched

_SECONDS, _EVERY_S, _MEAN_S = 68.0, 9.0, 30
"""A take's length, the time between its examples, and that over which a rate is the mean."""
_PLACE_ERRORS = 0.1, 0.06
"""Of a track's range, and of its direction cosine."""


def breaths(rng: Generator) -> Example:
    has_array = rng.random() < 0.6
    times_s = scenes.frame_times_s(rng, _SECONDS, has_array)
    scene = scenes.home(rng, times_s[-1], has_array)
    people = [_at_rest(rng, body) for body in scene.bodies if isinstance(body, Person)]
    if not people:
        return breaths(rng)
    take = Sketched(rng, replace(scene, bodies=tuple(people)), times_s, has_array)
    chests: dict[int, Chest] = {}
    features, labels, due_s = [], [], times_s[0] + LEAST_S - _EVERY_S * rng.random()
    for time_s in take.steps():
        if time_s < due_s:
            continue
        due_s = time_s + _EVERY_S
        for index, person in enumerate(people):
            truth = person.truths(np.array([time_s]))[0]
            assert truth, "nobody leaves"
            seen_m = in_sensor_axes(np.array([truth.x_m, truth.y_m, truth.z_m]), scene.sensor)
            range_m = float(np.linalg.norm(seen_m))
            chest = Chest(*rng.normal((range_m, seen_m[0] / range_m), _PLACE_ERRORS))
            others, still_s = [chests[i] for i in chests if i != index], time_s - times_s[0]
            maps, arc = vital_signs(take.history, take.beams, chest, others, still_s)
            chests[index] = chest._replace(arc=arc)
            if still_s >= LEAST_S and range_m < RANGE_M[take.beams.is_measured][-1]:
                features.append(maps)
                recent_s = time_s - np.arange(_MEAN_S)
                labels.append([[person.breathing.rate(recent_s, person.build.seed).mean()]])
    return Example(np.array(features, np.float16), np.array(labels, np.float16))


def _at_rest(rng: Generator, person: Person) -> Person:
    """Their breath may have any rate, depth and shape."""
    per_minute = log_uniform(rng, 4.8, 61) if rng.random() < 0.7 else rng.uniform(10, 22)
    depth_m = log_uniform(rng, 0.003, 0.014) * (12 / per_minute) ** 0.5
    inhale = rng.uniform(0.2, 0.55)
    shape = inhale, rng.uniform(0, 0.78 - inhale), rng.uniform(0.005, 0.07)
    return replace(scenes.at_rest(person), breathing=Breathing(per_minute, depth_m, *shape))
