"""Transfer functions on disk, in the user's cache folder, keyed by everything that made them."""

import contextlib
import dataclasses
import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from twlive.errors import UserError
from twlive.simulation.fdtd import kernels, medium, solver
from twlive.support.arrays import Complexes
from twlive.support.atomic import replacing
from twlive.support.kinds import OWN

log = logging.getLogger(__name__)

_ENGINE = "".join(map(inspect.getsource, (kernels, medium, solver)))


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "twlive" / "fdtd"


def cached(run: Callable[..., Complexes], *inputs: object) -> Complexes:
    """`run(*inputs)`, computed once for these inputs, this `run` and this solver's code."""
    name = f"{fingerprint(_ENGINE, inspect.getsource(run), *inputs)}.npz"
    # Absent or damaged, it is made again. A zip's checksum shows even one flipped bit, and a
    # damaged header raises errors of many kinds.
    with contextlib.suppress(Exception), np.load(cache_dir() / name) as stored:
        return np.asarray(stored["field"])
    result = run(*inputs)
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        with replacing(cache_dir() / name, OWN) as file:
            np.savez(file, field=result)
    except (OSError, RuntimeError, UserError) as error:  # RuntimeError: there is no home folder
        log.warning("not cached, so it will be computed again (set XDG_CACHE_HOME): %s", error)
    return result


def fingerprint(*values: Any) -> str:
    """A digest of dataclasses, arrays and anything whose `repr` is complete."""
    digest = hashlib.sha256()
    for value in values:
        if dataclasses.is_dataclass(value):
            digest.update(fingerprint(*vars(value).values()).encode())
        elif isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        else:
            digest.update(f"{value!r},".encode())
    return digest.hexdigest()[:32]
