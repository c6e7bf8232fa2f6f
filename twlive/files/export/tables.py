"""Results as numbers: every array in an .npz archive, or the targets in a CSV."""

import zipfile
from pathlib import Path

from twlive.errors import UserError
from twlive.files.export.spool import Spool
from twlive.files.npz import array_names, write_array, write_pieces
from twlive.result import AZIMUTH_DEG, ELEVATION_DEG
from twlive.support.atomic import replacing
from twlive.support.kinds import Kind

_ALWAYS = {"raw", "clean", "elevation_deg", "azimuth_deg", "seq", "time_ns", "targets"}
_CSV_HEADER = b"frame,seq,time_ns,elapsed_s,x_m,y_m,z_m,snr_db\n"


def _is_export(path: Path) -> bool:
    """One to which the user has added an array is the user's."""
    try:
        return _ALWAYS <= set(array_names(path)) <= _ALWAYS | {"profile", "range_m", "tracks"}
    except UserError:
        return False


ARRAYS = Kind("an export", _is_export)
TARGETS = Kind.starting("an export", _CSV_HEADER)


def write_npz(spool: Spool, path: Path) -> None:
    with replacing(path, ARRAYS) as file, zipfile.ZipFile(file, "w") as archive:
        write_array(archive, "elevation_deg", ELEVATION_DEG)
        write_array(archive, "azimuth_deg", AZIMUTH_DEG)
        write_array(archive, "range_m", spool.range_m)
        gates = spool.frames, len(spool.range_m)
        write_pieces(archive, "profile", gates, spool.profile.dtype, spool.profile.blocks())
        for name in ("raw", "clean", "seq", "time_ns", "targets", "tracks"):
            column = getattr(spool, name)
            write_pieces(archive, name, column.shape, column.dtype, column.blocks())


def write_csv(spool: Spool, path: Path) -> None:
    """A row for each target, strongest first within a frame. A frame without any has no row."""
    frames = enumerate(zip(spool.seq, spool.time_ns, spool.mono_ns, strict=True))
    index, (seq, time_ns, first_ns) = next(frames)
    mono_ns = first_ns
    with replacing(path, TARGETS) as file:
        file.write(_CSV_HEADER)
        for frame, x_m, y_m, z_m, snr_db in spool.targets:
            while index < frame:
                index, (seq, time_ns, mono_ns) = next(frames)
            when = f"{index},{seq},{time_ns},{(mono_ns - first_ns) / 1e9:.6f}"
            file.write(f"{when},{x_m:.3f},{y_m:.3f},{z_m:.3f},{snr_db:.1f}\n".encode())
