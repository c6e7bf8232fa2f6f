"""How an export is known by its content, so that it replaces only another and is no take."""

from pathlib import Path

from twlive.errors import UserError
from twlive.files.npz import array_names
from twlive.support.kinds import Kind

TARGETS_HEADER = "frame,seq,time_ns,elapsed_s,x_m,y_m,z_m,snr_db"
TRACKS_HEADER = (
    "frame,seq,time_ns,elapsed_s,id,activity,x_m,y_m,z_m,range_m,plan_x_m,plan_z_m,vx_m_s,vz_m_s,"
    "breaths_per_minute,confidence,zones,flags"
)
SCENE_LIBRARY = "twlive export"
"""What the MCAP header names as the writer."""

_ALWAYS = {"raw", "clean", "elevation_deg", "azimuth_deg", "seq", "time_ns", "targets"}
_SINCE_ADDED = {"profile", "range_m", "tracks", "occupancy", "flags", "points"}


def _has_only_our_arrays(path: Path) -> bool:
    try:
        return _ALWAYS <= set(array_names(path)) <= _ALWAYS | _SINCE_ADDED
    except UserError:
        return False


ARRAYS = Kind("an export", _has_only_our_arrays)
TARGETS = Kind.starting("an export", f"{TARGETS_HEADER}\n".encode())
TRACKS = Kind.starting("an export", f"{TRACKS_HEADER}\n".encode("utf-8-sig"))
SCENE = Kind.starting("an export", rb"\x89MCAP0\r\n\x01.{16}" + SCENE_LIBRARY.encode())
EXPORTS = ARRAYS, TARGETS, TRACKS, SCENE
