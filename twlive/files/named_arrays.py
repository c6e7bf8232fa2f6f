"""Whole arrays in NumPy's and MATLAB's files: a researcher's images in, and weights out."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from twlive.errors import UserError, about
from twlive.files.export.kinds import ARRAYS
from twlive.files.npz import StoredArray, array_names
from twlive.result import IMAGE_SHAPE
from twlive.support.atomic import replacing
from twlive.support.kinds import Kind

_MAT_DAMAGE = (OSError, ValueError, TypeError, LookupError, RuntimeError, MemoryError, zlib.error)


def read_images(named: Path) -> NDArray[Any]:
    """`FILE`, or `FILE:NAME` where it holds several arrays. Of an export, `raw` is the default."""
    file, _, name = (str(named), "", "") if named.exists() else str(named).rpartition(":")
    if not (path := Path(file or named)).is_file():
        raise UserError(f"{path} is no file. Name a .npy, .npz or .mat file of images.")
    with about(path):
        arrays = _arrays(path)
        name = name or ("raw" if ARRAYS.describes(path) else " ".join(arrays))
        if name not in arrays:
            raise UserError(f"it holds {list(arrays)[:20]}. Name one, as in {path.name}:NAME.")
        images = np.asarray(arrays[name] if _is_mat(path) else StoredArray(path, name))
    *first, last = images.shape or (0,)
    is_long = _is_mat(path) and len(first) == 2 and last > 2 * max(first)
    if is_long or tuple(first) == IMAGE_SHAPE:
        raise UserError(
            f"{named} is {images.shape}, so it seems to count its images last. Save it as "
            "(n, rows, columns), with permute(x, [3 1 2]) or numpy.moveaxis(x, 2, 0)."
        )
    return images


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """It replaces only a file that holds the same names."""
    if path.suffix.lower() not in (".npz", ".mat"):
        raise UserError(f"cannot write {path}. Give a name that ends in .npz or .mat.")

    def is_earlier(path: Path) -> bool:
        try:
            return _arrays(path).keys() == arrays.keys()
        except UserError:
            return False

    with replacing(path, Kind("a file of the same arrays", is_earlier), mode=0o644) as file:
        if _is_mat(path):
            scipy.io.savemat(file, arrays, oned_as="column")
        else:
            np.savez(file, **arrays)


def _is_mat(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def _arrays(path: Path) -> dict[str, Any]:
    """Only a MATLAB file is read whole. NumPy's give just their arrays' names."""
    if not _is_mat(path):
        return dict.fromkeys([""] if path.suffix.lower() == ".npy" else array_names(path))
    try:
        return {k: v for k, v in scipy.io.loadmat(path).items() if not k.startswith("__")}
    except (scipy.io.matlab.MatReadError, *_MAT_DAMAGE) as error:
        raise UserError("it is damaged, or in MATLAB's format 7.3. Save it with -v7.") from error
