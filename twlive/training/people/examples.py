"""Examples for the networks: sketched takes of homes, drawn far more widely than real ones vary."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from twlive.people import features
from twlive.people.beams import Beams
from twlive.people.detector import ELEVATION, MOVING, OUTPUTS, PERSON, SLOW_STEPS, THING, hill
from twlive.people.history import STEP_S, SlowTime
from twlive.people.vital_signs import vital_signs
from twlive.room.plan import SensorPose
from twlive.sensor.antennas import PRO_PAIRS, lattice_order, pair_positions_m
from twlive.sensor.mounting import USB_SIDES, Mounting
from twlive.simulation.bodies import Person, Reflector
from twlive.simulation.homes import Habits, Home
from twlive.simulation.motion import Breathing, Lie, Sit, Stand
from twlive.simulation.multipath import in_sensor_axes, with_images
from twlive.simulation.scenes import Scene
from twlive.simulation.sketch import Instrument, Sketch
from twlive.simulation.wall_families import log_uniform
from twlive.support.arrays import Reals

_LOOKS = 8
"""Examples from each take."""
_LEAST_STILL_S = 16
_THINGS = {"fan": 0.12, "turning fan": 0.3, "curtain": 0.2, "door": 0.25, "chair": 0.4}
_LOW_THINGS = {"robot": 0.15, "walking pet": 0.27, "sleeping pet": 0.12}
"""The chance of each in a take. Only an array can tell the low ones by their height."""


class Example(NamedTuple):
    network: str
    features: Reals
    label: Reals
    """The detector's (outputs, azimuths, cells), or (1,) of breaths a minute."""


def examples(job: tuple[str, int]) -> list[Example]:
    """Those of one take for the network of this name. Any take may add some for "breathing"."""
    network, seed = job
    rng = np.random.default_rng([seed, ("range", "array", "breathing").index(network)])
    has_array = network == "array" or (network == "breathing" and seed % 2 == 0)
    times_s = _frame_times_s(rng, has_array)
    scene, radar = _scene(rng, times_s[-1], has_array), _instrument(rng, has_array)
    if network == "breathing":
        scene = replace(scene, bodies=tuple(_odd_breather(rng, each) for each in _people(scene)))
    whole, background = Sketch(scene, radar, times_s, rng).paint()
    knows_pose = rng.random() < (0.85 if scene.sensor.tilt_deg < -15 else 0.3)
    pose = scene.sensor if knows_pose and has_array else SensorPose()
    beams = Beams(radar.elements_m if has_array else None, radar.wavelength_m, radar.range_m, pose)
    history, known = SlowTime(beams, whole.shape[2]), background if rng.random() < 0.5 else None

    # Looks crowd toward the start, where the history is short and each second counts.
    steps = (times_s[-1] - times_s[0]) / STEP_S
    looks = sorted({2 + int((steps - 3) * share**1.25) for share in rng.random(_LOOKS)})
    found: list[Example] = []
    slow, slow_due = None, looks[0] - rng.integers(SLOW_STEPS)
    for wave, time_s in zip(whole, times_s.tolist(), strict=True):
        if not (history.add(wave, time_s) and looks):
            continue
        if network != "breathing" and slow is None and history.steps >= slow_due:
            slow = features.slow_features(history)
        if history.steps >= looks[0]:
            if slow is not None:
                maps = np.vstack([features.quick_features(history, known), slow])
                label = _label(scene, beams, time_s)
                found.append(Example(network, maps.astype(np.float16), label.astype(np.float16)))
            found += _breaths(scene, history, time_s, rng)
            looks = [step for step in looks if step > history.steps]
            slow, slow_due = None, min(looks, default=0) - rng.integers(SLOW_STEPS)
    return found


def _frame_times_s(rng: Generator, has_array: bool) -> Reals:
    """Mostly slow rates, which cost least. A quick one differs little but in its noise."""
    rates_hz = (0.5, 1.8), (1.9, 2.1), (2.1, 6.0), (6.0, 22.0 if has_array else 50.0)
    chances = (0.02, 0.06, 0.67, 0.25) if has_array else (0.02, 0.28, 0.3, 0.4)
    rate_hz = log_uniform(rng, *rates_hz[rng.choice(len(chances), p=chances)])
    seconds, uneven = rng.uniform(25, 70), rng.choice([0, 0.05, 0.3])
    times_s = np.cumsum(rng.uniform(1 - uneven, 1 + uneven, round(seconds * rate_hz))) / rate_hz
    for _ in range(rng.poisson(0.25)):
        times_s[rng.integers(1, len(times_s)) :] += log_uniform(rng, 0.5, 30)
    return np.asarray(times_s + rng.uniform(0, 30))


def _scene(rng: Generator, seconds: float, has_array: bool) -> Scene:
    is_overhead = has_array and rng.random() < 0.1
    habits = Habits(
        stay_s=(1.0, 15.0) if rng.random() < 0.25 else (8.0, 150.0),
        away_s=(8.0, 40.0),
        speed_m_s=(0.07, 0.4) if rng.random() < 0.25 else (0.4, 2.1),
        range_m=(rng.uniform(0.6, 1.3), rng.uniform(3.0, 4.6) if rng.random() < 0.8 else 7.0),
        widest_deg=rng.uniform(35, 65),
        leaves=0.35 if has_array else 0.5,
        door_beyond_m=rng.choice([0.0, rng.uniform(0, 3)]),
    )
    if is_overhead:
        habits = replace(habits, range_m=(0.6, 4.0), widest_deg=40.0)
    chances = _THINGS | _LOW_THINGS if has_array else {k: v / 2 for k, v in _THINGS.items()}
    things = [name for name, chance in chances.items() if rng.random() < chance]
    crowds = (0.15, 0.32, 0.29, 0.2, 0.04) if has_array else (0.15, 0.67, 0.15, 0.03)
    scene = Home(rng, seconds, None, habits).scene(rng.choice(len(crowds), p=crowds), things)
    bodies = tuple(_varied(rng, b) if isinstance(b, Person) else b for b in scene.bodies)
    room = replace(
        scene.room,
        side_reflection=rng.uniform(0.05, 0.55),
        multipath_db=rng.uniform(-28, -7) if has_array else rng.uniform(-22, -3),
        multipath_db_per_m=log_uniform(rng, 2, 25) if has_array else log_uniform(rng, 0.5, 15),
        floor_reflection=rng.uniform(0, 0.5) * (rng.random() < 0.7),
        shadow=rng.uniform(0, 0.95),
    )
    height_m = rng.uniform(0.8, 1.4) if rng.random() < 0.8 else rng.uniform(0.5, 2.2)
    tilt_deg = rng.normal(0, 3) - (rng.uniform(0, 40) if height_m > 1.7 else 0)
    pose = SensorPose((0.0, 0.0), height_m, 0.0, tilt_deg)
    if is_overhead:
        pose = SensorPose((0.0, 2.2), rng.uniform(2.3, 3.2), rng.uniform(0, 360), -90.0)
    return replace(scene, bodies=bodies, room=room, sensor=pose)


def _varied(rng: Generator, person: Person) -> Person:
    breathing = replace(
        person.breathing,
        per_minute=person.breathing.per_minute * rng.uniform(0.8, 1.1),
        depth_m=person.breathing.depth_m * log_uniform(rng, 0.5, 1.6),
        variation=rng.uniform(0.005, 0.08),
    )
    return replace(person, breathing=breathing, sway_m=log_uniform(rng, 0.0007, 0.012))


def _odd_breather(rng: Generator, person: Person) -> Person:
    """They keep still throughout, and their breath may have any rate, depth and shape."""
    per_minute, inhale = log_uniform(rng, 4.8, 40), rng.uniform(0.2, 0.55)
    depth_m = log_uniform(rng, 0.002, 0.014) * (12 / per_minute) ** 0.5
    shape = inhale, rng.uniform(0, 0.78 - inhale), rng.uniform(0.005, 0.08)
    stay = (Stand, Sit, Sit, Lie)[rng.integers(4)](999.0, rng.normal(0, 50))
    return replace(person, breathing=Breathing(per_minute, depth_m, *shape), plan=(stay,))


def _instrument(rng: Generator, has_array: bool) -> Instrument:
    if has_array:
        pairs = [PRO_PAIRS[i] for i in lattice_order(PRO_PAIRS)]
        mounting = Mounting(USB_SIDES[rng.choice(4, p=(0.7, 0.1, 0.1, 0.1))])
        turn = rng.permutation(4)[np.unique([tx for tx, _ in pairs], return_inverse=True)[1]]
        sweep_s = rng.choice([0.0, 0.04, rng.uniform(0, 0.1)], p=(0.15, 0.5, 0.35))
        bin_m = 0.0937 if rng.random() < 0.8 else rng.uniform(0.08, 0.14)
        return Instrument(
            pair_positions_m(pairs) @ mounting.board_to_room.T,
            sweep_s * (turn - 1.5) / 4,
            0.042 if rng.random() < 0.85 else rng.uniform(0.036, 0.06),
            np.arange(
                rng.uniform(0.3, 0.4), 7.2 if rng.random() < 0.85 else rng.uniform(3, 7), bin_m
            ),
            rng.triangular(-22, -2, 14),
            rng.uniform(0, 0.3) if rng.random() < 0.6 else rng.uniform(0.3, 1.1),
        )
    count = rng.choice([1, 2, 4, 12, 40], p=(0.8, 0.05, 0.05, 0.05, 0.05))
    pairs = [PRO_PAIRS[i] for i in rng.permutation(len(PRO_PAIRS))[:count]]
    farthest_m = 7.2 if rng.random() < 0.5 else rng.uniform(1.5, 7.2)
    return Instrument(
        pair_positions_m(pairs),
        np.zeros(count),
        rng.uniform(0.032, 0.08),
        np.arange(rng.uniform(0.3, 0.4), farthest_m, rng.uniform(0.06, 0.17)),
        rng.triangular(-6, 17, 30) - 5 * np.log10(count),
        np.pi,
    )


def _people(scene: Scene) -> Iterator[Person]:
    return (body for body in scene.bodies if isinstance(body, Person))


def _label(scene: Scene, beams: Beams, time_s: float) -> Reals:
    """A flat-topped hill at each chest, and at each thing and each ghost in a side wall."""
    cells_m = features.cell_ranges_m(beams.range_m)
    label = np.zeros((OUTPUTS, len(beams.across), len(cells_m)))

    def hill_at(place_m: Reals) -> tuple[Reals, float]:
        x_m, y_m, z_m = seen_m = in_sensor_axes(place_m, scene.sensor)
        range_m = float(np.linalg.norm(seen_m))
        aside = (beams.across[:, None] - x_m / range_m) * beams.has_directions
        is_in_sight = z_m > 0 and range_m < beams.range_m[-1]
        return hill(cells_m - range_m, aside, range_m) * is_in_sight, y_m / range_m

    for body in (*scene.bodies, *scene.room.furniture):
        if isinstance(body, Person):
            before, now = body.truths(time_s - np.array([0.6, 0.1]))
            if now:
                chest_m = np.array([now.x_m, now.y_m, now.z_m])
                own, up = hill_at(chest_m)
                is_own = own > label[PERSON]
                label[PERSON, is_own], label[ELEVATION, is_own] = own[is_own], up
                label[MOVING, is_own] = now.moving or not before or before.moving
                walls = replace(scene.room, floor_reflection=0.0)
                for image_m in with_images(chest_m[None], walls)[0][1:, 0]:
                    label[THING] = np.maximum(label[THING], hill_at(image_m)[0])
        elif not isinstance(body, Reflector):
            place_m = body.scatterers(time_s).points_m.mean(axis=0)
            label[THING] = np.maximum(label[THING], hill_at(place_m)[0])
    return label


def _breaths(scene: Scene, history: SlowTime, time_s: float, rng: Generator) -> Iterator[Example]:
    """For each person who has kept still, from a place that is as far out as a track's may be."""
    for person in _people(scene):
        truths = person.truths(time_s - np.arange(min(history.steps * STEP_S, 60)))
        still_s = next((s for s, t in enumerate(truths) if not t or t.moving), len(truths))
        if still_s < _LEAST_STILL_S or not (now := truths[0]):
            continue
        seen_m = in_sensor_axes(np.array([now.x_m, now.y_m, now.z_m]), scene.sensor)
        range_m = float(np.linalg.norm(seen_m))
        if range_m < history.beams.range_m[-1]:
            place = range_m + rng.normal(0, 0.08), seen_m[0] / range_m + rng.normal(0, 0.05)
            rate = np.mean([t.breaths_per_minute for t in truths[: min(still_s, 30)] if t])
            maps = vital_signs(history, *place, still_s)[0]
            yield Example("breathing", maps.astype(np.float16), np.array([rate], np.float16))
