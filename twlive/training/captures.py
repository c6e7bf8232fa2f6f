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
_COLUMNS = {
    "frame": "%d",
    "time_s": "%.2f",
    "person": "%d",
    **dict.fromkeys(("x_m", "y_m", "z_m"), "%.3f"),
    "moving": "%d",
    "breaths_per_minute": "%.2f",
}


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
    rows = [
        (frame, times_s[frame], *truth._replace(y_m=truth.y_m + site.lift_m))[: len(_COLUMNS)]
        for frame, cast in enumerate(casts)
        for index, person in enumerate(cast)
        for truth in filter(None, person.truths(times_s[[frame]], index))
    ]
    with replacing(paths[2], NEW, mode=0o644) as file:
        table = np.reshape(rows, (-1, len(_COLUMNS)))
        np.savetxt(
            file, table, list(_COLUMNS.values()), ",", header=",".join(_COLUMNS), comments=""
        )
