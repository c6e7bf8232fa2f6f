"""Transfer functions on disk, in the user's cache folder, keyed by everything that made them."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from twlive.errors import UserError
from twlive.support.arrays import Complexes
from twlive.support.atomic import replacing
from twlive.support.kinds import OWN

log = logging.getLogger(__name__)


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "twlive" / "fdtd"


def cached(run: Callable[[], Complexes], *inputs: object) -> Complexes:
    """`run()`, computed once for these `inputs` and this folder's code."""
    name = f"{fingerprint(Path(__file__).parent, inputs)}.npz"
    # Absent or damaged, it is made again. A zip's checksum shows even one flipped bit, and a
    # damaged header raises errors of many kinds.
    with contextlib.suppress(Exception), np.load(cache_dir() / name) as stored:
        return np.asarray(stored["field"])
    result = run()
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        with replacing(cache_dir() / name, OWN) as file:
            np.savez(file, field=result)
    except (OSError, RuntimeError, UserError) as error:  # RuntimeError: there is no home folder
        log.warning("not cached, so it will be computed again (set XDG_CACHE_HOME): %s", error)
    return result


def fingerprint(package: Path, inputs: object) -> str:
    """A digest of a package's code, and of `inputs`, whose `repr` must be complete."""
    code = b"".join(map(Path.read_bytes, sorted(package.rglob("*.py"))))
    return hashlib.sha256(code + repr(inputs).encode()).hexdigest()[:32]
