"""Paired capture files from the simulator, with the true places of their people."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from twlive.files.importers.capture import write_capture
from twlive.support.atomic import replacing
from twlive.support.kinds import NEW
from twlive.support.progress import with_progress
from twlive.training.synthetic import SimulatedSite

_WALK_PERIOD_S = 0.05
_SCENE_PERIOD_S = 10.0
"""Long enough for nothing to be carried from one scene into the next."""
_HEADER = "frame,time_s,person,x_m,y_m,z_m,moving,breaths_per_minute"


def write_pair(
    paths: Sequence[Path], family: str, frames: int, people: int, walking: bool, seed: int
) -> None:
    """Three files: through the wall with a sweep, clear with none, and the table of people."""
    site = SimulatedSite(np.random.default_rng([3, seed]), family, "test")
    times_s = np.arange(frames) * (_WALK_PERIOD_S if walking else _SCENE_PERIOD_S)
    if walking:
        casts = [site.people(people, walking=True)] * frames
    else:
        casts = [site.people(people) for _ in range(frames)]
    for path, radar in ((paths[0], site.walled), (paths[1], site.clear)):
        scenes = with_progress(zip(times_s, casts, strict=True), f"Simulating {path.name}", frames)
        tones = np.array([radar.tones(time_s, cast) for time_s, cast in scenes])
        write_capture(path, radar.sensor, tones, times_s, radar.background())
    lines = [_HEADER]
    for frame, (time_s, cast) in enumerate(zip(times_s, casts, strict=True)):
        for index, person in enumerate(cast):
            for truth in filter(None, person.truths(times_s[[frame]], index)):
                place = f"{truth.x_m:.3f},{truth.y_m + site.lift_m:.3f},{truth.z_m:.3f}"
                doing = f"{truth.moving:d},{truth.breaths_per_minute:.2f}"
                lines.append(f"{frame},{time_s:.2f},{index},{place},{doing}")
    with replacing(paths[2], NEW, mode=0o644) as file:
        file.writelines(f"{line}\n".encode() for line in lines)
