"""Another build of twlive in a process of its own, to measure beside this one."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from twlive.sensor.frame import Frame
from twlive.support.arrays import Complexes

SINGLE_FRAME_RELEASE = "c17bd91"
"""The last commit that looked at each frame alone."""
LAST_RELEASE = "714583a"
CHECKOUT = Path(__file__).parents[2]


class Build:
    def __init__(self, worker: subprocess.Popen[str], folder: Path) -> None:
        self._worker, self._take = worker, folder / "take.npz"

    def load(self, frames: Sequence[Frame], background: Complexes | None, **mounted: Any) -> None:
        """Start a new pipeline, with these frames waiting for it. `mounted` may have the side that
        the `usb` is on, and the fields of the sensor's `pose`."""
        arrays: dict[str, Any] = {} if background is None else {"background": background}
        stamps_ns = [frame.mono_ns for frame in frames]
        np.savez(self._take, tones=[frame.tones for frame in frames], mono_ns=stamps_ns, **arrays)
        self._ask("load", [str(self._take), mounted])

    def targets(self) -> list[list[list[float]]]:
        """Each frame's targets, as x, y, z and SNR."""
        return self._ask("targets", None)

    def tracks(self, file: Path | None = None) -> list[list[Any]]:
        """Each frame's occupancy, and its people as id, x, z, range and breaths a minute. Or those
        of `file`."""
        return self._ask("file_tracks", str(file)) if file else self._ask("tracks", None)

    def times_ms(self, frames: int, only_tracks: bool = False) -> list[float]:
        """The time of each of the next frames, from samples to packed messages."""
        return self._ask("times_ms", [frames, only_tracks])

    def _ask(self, job: str, argument: object) -> list[Any]:
        assert self._worker.stdin and self._worker.stdout
        print(json.dumps([job, argument]), file=self._worker.stdin, flush=True)
        return list(json.loads(self._worker.stdout.readline()))


def tree_of(commit: str) -> Path:
    """It is kept, and so are its compiled kernels."""
    if not (tree := CHECKOUT / "build" / commit).exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
        tree.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
    return tree


@contextmanager
def built(commit: str | None) -> Iterator[Build]:
    """The build at `commit`, or with None the working tree."""
    with tempfile.TemporaryDirectory() as name:
        tree = tree_of(commit) if commit else CHECKOUT
        with subprocess.Popen(
            [sys.executable, Path(__file__).with_name("worker.py")],
            env=os.environ | {"PYTHONPATH": str(tree), "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as worker:
            yield Build(worker, Path(name))
