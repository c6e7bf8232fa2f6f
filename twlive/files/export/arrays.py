"""Results as arrays in an .npz archive."""

import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np

from twlive.files.export.kinds import ARRAYS
from twlive.files.export.spool import Spool
from twlive.files.npz import write_array, write_pieces
from twlive.result import AZIMUTH_DEG, ELEVATION_DEG, IMAGE_SHAPE, Result
from twlive.support.atomic import replacing

_OCCUPANCY = {"occupied": 1, "clear": 0, "unknown": -1}


@contextmanager
def writing_npz(path: Path, first: Result) -> Iterator[Callable[[int, Result], None]]:
    """The first frame's range axis serves for all. It moves if the settings change in a take."""
    rows = {
        **dict.fromkeys(("raw", "clean"), ("<f4", IMAGE_SHAPE)),
        **dict.fromkeys(("seq", "time_ns"), ("<i8", ())),
        "occupancy": ("i1", ()),
        "profile": ("<f4", first.range_m.shape),
        **dict.fromkeys(("targets", "points"), ("<f8", (5,))),
        "tracks": ("<f8", (7,)),
    }
    flags: list[str] = []

    def add(frame: int, result: Result) -> None:
        for name in ("raw", "clean", "seq", "time_ns"):
            spools[name].add(getattr(result, name))
        spools["occupancy"].add(_OCCUPANCY[result.occupancy])
        spools["profile"].add(np.interp(first.range_m, result.range_m, result.profile, 0, 0))
        spools["targets"].add([(frame, *target) for target in result.targets])
        spools["points"].add([(frame, *point) for point in result.points.tolist()])
        for track in result.tracks:
            place_m = track.x_m, track.y_m, track.z_m, track.range_m
            spools["tracks"].add([frame, track.id, *place_m, track.breaths_per_minute])
        flags.append(sys.intern(" ".join(result.flags)))

    with ExitStack() as files:
        spools = {name: files.enter_context(closing(Spool(path, *rows[name]))) for name in rows}
        yield add
        with replacing(path, ARRAYS) as file, zipfile.ZipFile(file, "w") as archive:
            write_array(archive, "elevation_deg", ELEVATION_DEG)
            write_array(archive, "azimuth_deg", AZIMUTH_DEG)
            write_array(archive, "range_m", first.range_m)
            write_array(archive, "flags", np.array(flags))
            for name, spool in spools.items():
                shape = spool.rows, *spool.row.shape
                write_pieces(archive, name, shape, spool.row.base, spool.blocks())
