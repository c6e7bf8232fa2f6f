"""Paired capture files from the simulator."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from twlive.files.capture import write_capture
from twlive.progress import with_progress
from twlive.training.synthetic import random_site

_WALK_PERIOD_S = 0.05
_SCENE_PERIOD_S = 10.0
"""Long enough for nothing to be tracked from one scene into the next."""


def write_pair(
    paths: tuple[Path, Path], family: str, frames: int, people: int, walking: bool, seed: int
) -> None:
    """The wall's file and the clear one: the same people, frame for frame, at one site."""
    rng = np.random.default_rng([2, seed])
    site = replace(random_site(rng, family, held_out=True), held_out=False)
    times_s = np.arange(frames) * (_WALK_PERIOD_S if walking else _SCENE_PERIOD_S)
    if walking:
        casts = [site.people(rng, people, walking=True)] * frames
    else:
        casts = [site.people(rng, people) for _ in range(frames)]
    for path, radar in zip(paths, site.radars[:2], strict=True):
        scenes = with_progress(zip(times_s, casts, strict=True), f"Simulating {path.name}", frames)
        tones = np.array([radar.tones(time_s, cast) for time_s, cast in scenes])
        write_capture(path, radar.sensor, tones, times_s, radar.background())
