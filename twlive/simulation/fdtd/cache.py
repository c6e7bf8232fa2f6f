"""Slow results on disk, in the user's cache folder, keyed by everything that made them."""

import contextlib
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from twlive.errors import UserError
from twlive.support.atomic import replacing
from twlive.support.kinds import OWN

log = logging.getLogger(__name__)


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "twlive" / "fdtd"


def cached(
    run: Callable[[], ArrayLike], *inputs: object, code: Path = Path(__file__).parent
) -> NDArray[Any]:
    """`run()`, computed once for a folder of `code` and `inputs`, whose `repr` must be complete."""
    sources = b"".join(map(Path.read_bytes, sorted(code.rglob("*.py"))))
    name = f"{hashlib.sha256(sources + repr(inputs).encode()).hexdigest()[:32]}.npz"
    # Absent or damaged, it is made again. A zip's checksum shows even one flipped bit, and a
    # damaged header raises errors of many kinds.
    with contextlib.suppress(Exception), np.load(cache_dir() / name) as stored:
        return np.asarray(stored["result"])
    result = np.asarray(run())
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        with replacing(cache_dir() / name, OWN) as file:
            np.savez(file, result=result)
    except (OSError, RuntimeError, UserError) as error:  # RuntimeError: there is no home folder
        log.warning("not cached, so it will be computed again (set XDG_CACHE_HOME): %s", error)
    return result
