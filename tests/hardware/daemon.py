"""The real `twlive run --source walabot` over a stand-in SDK, and a bare subscriber to it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import msgpack
import zmq

from tests.hardware.standin.sdk import PYTHON, StandIn, simulate, write_signals
from tests.hardware.waiting import PATIENCE_S

TWLIVE = Path(sys.executable).with_name("twlive")

Fields: TypeAlias = dict[str, Any]


class Daemon:
    """Its sockets, state and log are in the SDK's folder. `on_frame` sees every frame read."""

    def __init__(self, sdk: StandIn, *flags: str, settings: str = "") -> None:
        self.sdk, self.log = sdk, sdk.folder / "log"
        self.endpoint, self.control = (f"ipc://{sdk.folder}/{name}" for name in ("pub", "control"))
        self.on_frame: Callable[[Fields], object] = lambda frame: None
        self.on_tracks: Callable[[Fields], object] = lambda tracks: None
        config = sdk.folder / "config.toml"
        config.write_text(
            "state_dir = 'state'\n" + (f"walabot.python = '{PYTHON}'" if PYTHON else "") + settings
        )
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.rcvhwm = 0
        for topic in (b"frame ", b"tracks ", b"status "):
            self._socket.subscribe(topic)
        self._socket.connect(self.endpoint)
        sockets = ("--endpoint", self.endpoint, "--control", self.control)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [TWLIVE, "run", "--source", "walabot", "--config", config, *sockets, *flags],
                env={**os.environ, "PYTHONPATH": str(sdk.folder)},
                stderr=log,
            )

    def until(self, topic: str, wanted: Callable[[Fields], object] = bool) -> Fields:
        """Read on to the first such message."""
        end_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < end_s:
            if not self._socket.poll(500):
                assert self.process.poll() is None, f"the daemon ended:\n{self.log.read_text()}"
                continue
            name, _, body = self._socket.recv().partition(b" ")
            fields: Fields = msgpack.unpackb(body)
            if name == b"frame":
                self.on_frame(fields)
            if name == b"tracks":
                self.on_tracks(fields)
            if name.decode() == topic and wanted(fields):
                return fields
        raise AssertionError(f"no such {topic} came:\n{self.log.read_text()}")

    def fresh_frame(self) -> Fields:
        """The first frame to be triggered from now on."""
        now_ns = time.monotonic_ns()
        return self.until("frame", lambda frame: frame["mono_ns"] > now_ns)

    def outage(self, words: str) -> Fields:
        """The first status from now on that has no sensor, for a cause with these words."""
        now_ns = time.monotonic_ns()
        return self.until(
            "status",
            lambda status: (
                status["mono_ns"] > now_ns
                and status["state"] == "no_sensor"
                and words in status["cause"]
            ),
        )

    def calibrate(self, sweep_s: float = 0.01) -> None:
        """Empty the room, record it as the background, and put the signals back."""
        occupied = self.sdk.signals.rename(self.sdk.folder / "occupied")
        write_signals(self.sdk.signals, simulate(16, occupied=False), sweep_s=sweep_s)
        self.fresh_frame()
        self.fresh_frame()
        timing = ("--countdown", "0", "--duration", "1")
        command = [str(TWLIVE), "calibrate", "--control", self.control, *timing]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        occupied.replace(self.sdk.signals)
        self.fresh_frame()
        self.fresh_frame()

    def close(self) -> None:
        self.process.terminate()
        self.process.wait(PATIENCE_S)
        self._context.destroy(linger=0)
