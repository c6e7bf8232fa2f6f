"""Results as arrays in an .npz archive.

An array's header needs its length, so the rows wait in nameless files until the last is in. These
lie beside the output, because the system's temporary folder may be held in memory.
"""

import shutil
import sys
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from twlive.files.export.kinds import ARRAYS
from twlive.files.npz import appending_array
from twlive.result import AZIMUTH_DEG, ELEVATION_DEG, IMAGE_SHAPE, Result
from twlive.support.atomic import replacing

_OCCUPANCY = {"occupied": 1, "clear": 0, "unknown": -1}


def to_npz(path: Path, first: Result, results: Iterable[Result]) -> Generator[Result]:
    """The first frame's range axis serves for all. It moves if the settings change in a take."""
    rows = {
        **dict.fromkeys(("raw", "clean"), np.dtype(("<f4", IMAGE_SHAPE))),
        **dict.fromkeys(("seq", "time_ns"), np.dtype("<i8")),
        "occupancy": np.dtype("i1"),
        "profile": np.dtype(("<f4", first.range_m.shape)),
        **dict.fromkeys(("targets", "points"), np.dtype(("<f8", (5,)))),
        "tracks": np.dtype(("<f8", (7,))),
    }
    flags = []

    def add(name: str, values: object) -> None:
        spools[name].write(np.ascontiguousarray(values, rows[name].base).data)

    with ExitStack() as files:
        spools = {name: files.enter_context(TemporaryFile(dir=path.parent)) for name in rows}
        for frame, result in enumerate(results):
            for name in ("raw", "clean", "seq", "time_ns"):
                add(name, getattr(result, name))
            add("occupancy", _OCCUPANCY[result.occupancy])
            add("profile", np.interp(first.range_m, result.range_m, result.profile, 0, 0))
            add("targets", [(frame, *target) for target in result.targets])
            add("points", [(frame, *point) for point in result.points.tolist()])
            for track in result.tracks:
                place_m = track.x_m, track.y_m, track.z_m, track.range_m
                add("tracks", [frame, track.id, *place_m, track.breaths_per_minute])
            flags.append(sys.intern(" ".join(result.flags)))
            yield result
        with replacing(path, ARRAYS) as file:
            np.savez(
                file,
                elevation_deg=ELEVATION_DEG,
                azimuth_deg=AZIMUTH_DEG,
                range_m=first.range_m,
                flags=flags,
            )
            for name, row in rows.items():
                shape = spools[name].tell() // row.itemsize, *row.shape
                spools[name].seek(0)
                with appending_array(file, name, shape, row.base) as array:
                    shutil.copyfileobj(spools[name], array)
