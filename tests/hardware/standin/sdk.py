"""Builds the stand-in SDK in a folder, feeds it simulated signals and gives it faults."""

import fcntl
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from twlive.ranging.tones import to_signals
from twlive.sensor.description import WALABOT_PRO, SensorDescription
from twlive.simulation.bodies import Reflector
from twlive.simulation.hardware import Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene
from twlive.support.arrays import Complexes
from twlive.support.atomic import replacing
from twlive.support.kinds import OWN

HERE = Path(__file__).parent
COMPILER = os.environ.get("STANDIN_CC", "gcc")
PYTHON = os.environ.get("STANDIN_PYTHON")
"""Together they put the SDK and its worker on another architecture, as `make emulate` does."""
GENERATIONS = ("1.0", "1.2")
FAULTS = {
    "absent": "no Walabot found",
    "busy": "no Walabot found",
    "unplugged": "unplugged",
    "hung": "hung in a trigger",
    "crash": "Segmentation fault",
    "frozen": "frozen",
    "nan": "NaN",
    "short": "cut short",
    "small_board": "15-antenna",
}
"""The faults that users meet, and words that the reported cause must have."""

TARGET_M = (0.5, 0.2, 2.0)
SHUFFLED = replace(WALABOT_PRO, pairs=WALABOT_PRO.pairs[7:] + WALABOT_PRO.pairs[6::-1])
"""A real sensor's pair order is not known, so nothing may rely on ours."""


def simulate(frames: int, occupied: bool = True, sensor: SensorDescription = SHUFFLED) -> Complexes:
    """(frames, pairs, tones) of a room that holds a reflector at TARGET_M, or nothing."""
    radar = Radar(Scene((Reflector(TARGET_M, 1.0),)), hardware=Hardware(sensor))
    return np.array([radar.tones(0.05 * i, None if occupied else ()) for i in range(frames)])


def simulate_loop(moments: int, occupied: bool = True) -> Complexes:
    """(2 × moments, pairs, tones): one breath of a chest, or the empty room, then noise alone."""
    quiet = Radar(Scene(()), hardware=Hardware(SHUFFLED, noise_db=-200))
    x_m, y_m, z_m = TARGET_M
    chest_m = 0.002 * np.sin(2 * np.pi * np.arange(moments) / moments)
    chests = [Reflector((x_m, y_m, z_m + z), 1.0) for z in chest_m]
    loop = [quiet.tones(0, (chest,) if occupied else ()) for chest in chests]
    noisy = Radar(Scene(()), hardware=Hardware(SHUFFLED))
    room = np.array([noisy.tones(1e-6 * i) for i in range(moments)])
    return np.concatenate([loop, room - room.mean(axis=0)])


def build_library(path: Path, generation: str) -> Path:
    flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-Werror"]
    define = f"-DGENERATION={generation.replace('.', '')}"
    subprocess.run([COMPILER, *flags, define, "-o", path, HERE / "walabot.c"], check=True)
    return path


def install_binding(path: Path, generation: str, holds_gil: bool = False, **places: Path) -> None:
    """`places` are the `library`, the `settings` folder and the `config` file."""
    shutil.copy(HERE / "binding.py", path)
    installed = {"generation": generation, "holds_gil": holds_gil, **places}
    path.with_suffix(".json").write_text(json.dumps(installed, default=str))


def write_signals(
    path: Path,
    tones: Complexes,
    sensor: SensorDescription = SHUFFLED,
    sweep_s: float = 0.01,
    loop_s: float = 0,
) -> None:
    header = [
        len(tones),
        len(sensor.pairs),
        sensor.samples,
        round(sweep_s * 1e6),
        round(loop_s * 1e3),
    ]
    with replacing(path, OWN, mode=0o644) as file:
        file.write(np.append(header, sensor.pairs).astype("<i4").tobytes())
        file.write(sensor.time_s.tobytes())
        for frame in tones:
            file.write(to_signals(sensor, frame).tobytes())


class StandIn:
    """Put `folder` on PYTHONPATH. Only the binding there knows where its library is."""

    def __init__(self, folder: Path, generation: str, library: Path, holds_gil: bool = False):
        self.folder, self.generation, self.library = folder, generation, library
        self.binding, self.signals = folder / "WalabotAPI.py", folder / "signals"
        config = folder / "walabotsdk.conf"
        config.write_text(str(folder))
        install_binding(
            self.binding, generation, holds_gil, library=library, settings=folder, config=config
        )
        (folder / "device").touch()
        (folder / "calls").touch()

    def set_fault(self, name: str) -> None:
        with replacing(self.folder / "fault", OWN, mode=0o644) as file:
            file.write(name.encode())

    @contextmanager
    def fault(self, name: str) -> Iterator[None]:
        """Busy is another program that takes the device as soon as a glitch frees it."""
        with (self.folder / "device").open() as device:
            self.set_fault("absent" if name == "busy" else name)
            if name == "busy":
                fcntl.flock(device, fcntl.LOCK_EX)
                self.set_fault("")
            try:
                yield
            finally:
                self.set_fault("")

    def is_free(self) -> bool:
        with (self.folder / "device").open() as device:
            try:
                fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def calls(self) -> dict[int, list[str]]:
        """Each worker's calls, by its process id, oldest first."""
        by_worker: dict[int, list[str]] = {}
        for line in (self.folder / "calls").read_text().splitlines():
            pid, call = line.split()
            by_worker.setdefault(int(pid), []).append(call)
        return by_worker
