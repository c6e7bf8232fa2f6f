"""Follows one walker from `points` alone, with a Kalman filter: python tracker.py [ENDPOINT]"""

import sys

import numpy as np

from twlive.stream import Subscriber

FAINTEST = 6.0  # in noise floors; weaker scatterers may be noise
BODY_M = 0.5  # scatterers this near to the strongest are of the same body
GATE_M = 1.0  # a body farther from the prediction is something else
ERROR_M, ACCELERATION_M_S2 = 0.15, 1.5
LOST_S = 2.0


def measure(points, expected_m):
    """The x and z of the strongest body near `expected_m`, or None."""
    places_m, amplitudes = points[:, [0, 2]], points[:, 3]
    is_candidate = amplitudes > FAINTEST
    if expected_m is not None:
        is_candidate &= np.linalg.norm(places_m - expected_m, axis=1) < GATE_M
    if not is_candidate.any():
        return None
    strongest_m = places_m[np.argmax(amplitudes * is_candidate)]
    is_body = np.linalg.norm(places_m - strongest_m, axis=1) < BODY_M
    return np.average(places_m[is_body], axis=0, weights=amplitudes[is_body] ** 2)


# The state's rows are place and velocity, and its columns x and z, which share one covariance.
state, covariance, stream, last_s, seen_s = None, None, None, 0.0, 0.0
with Subscriber(*sys.argv[1:], topics="points") as messages:
    for message in messages:
        now_s = message.mono_ns / 1e9
        if message.stream != stream or now_s - seen_s > LOST_S:
            state, stream = None, message.stream
        if state is not None:
            step_s = now_s - last_s
            motion = np.array([[1, step_s], [0, 1]])
            push = ACCELERATION_M_S2 * np.array([step_s**2 / 2, step_s])
            state = motion @ state
            covariance = motion @ covariance @ motion.T + np.outer(push, push)
        last_s = now_s
        place_m = measure(message.points, None if state is None else state[0])
        if place_m is None:
            continue
        if state is None:
            state, covariance = np.array([place_m, (0, 0)]), np.eye(2)
        gain = covariance[:, 0] / (covariance[0, 0] + ERROR_M**2)
        state = state + np.outer(gain, place_m - state[0])
        covariance = covariance - np.outer(gain, covariance[0])
        seen_s = now_s
        print(f"frame {message.seq}: x {state[0, 0]:.2f} m, z {state[0, 1]:.2f} m", flush=True)
